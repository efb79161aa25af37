"""A damaged file ends in a result or in one line, and never in a crash."""

import gzip
import re
import subprocess
import sys

import h5py
import pytest

import eqtlnet
from tests.helpers.files import GENOTYPE_WRITERS, write_bgen, write_tenx_folder, write_vcf
from tests.helpers.paths import REPOSITORY


def test_damaged_files_end_in_a_result_or_one_line(tmp_path):
    command = [sys.executable, "-m", "tests.helpers.mangling", tmp_path, "30", "0"]
    process = subprocess.run(command, capture_output=True, text=True, cwd=REPOSITORY)
    assert re.fullmatch(r"\d\d files\n", process.stdout), process.stdout + process.stderr[-2000:]


@pytest.mark.parametrize("kind", ["bed", "pgen", "vcf", "vcf.gz", "bcf", "table"])
def test_a_truncated_genotype_file_is_refused(samples, kind, tmp_path):
    source = GENOTYPE_WRITERS[kind](tmp_path, samples)
    path = source.with_suffix(".pgen") if kind == "pgen" else source
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(eqtlnet.InputError, match=path.name):
        samples.map(genotypes=source)


def test_a_truncated_plain_gzip_vcf_is_refused(samples, tmp_path):
    whole = gzip.compress(write_vcf(tmp_path / "g.vcf", samples).read_bytes())
    (tmp_path / "g.vcf.gz").write_bytes(whole[:-200])
    with pytest.raises(eqtlnet.InputError, match=r"g\.vcf\.gz"):
        samples.map(genotypes=tmp_path / "g.vcf.gz")


def test_headers_that_claim_impossible_sizes(cells, tmp_path):
    cells.expression.write_h5ad(path := tmp_path / "c.h5ad")
    with h5py.File(path, "a") as file:
        file["X"].attrs["shape"] = 10**12, 10**12
    matrix = write_tenx_folder(tmp_path, cells.expression, end="")
    matrix.write_text(matrix.read_text().replace("31 400 ", f"{10**12} {10**12} "))
    bgen = write_bgen(tmp_path / "g.bgen", cells)
    bgen.write_bytes(bgen.read_bytes()[:8] + b"\xff\xff\xff\x7f" * 2 + bgen.read_bytes()[16:])
    for change in (
        {"expression": path},
        {"expression": matrix, "samples": cells.expression.obs},
        {"genotypes": bgen},
    ):
        with pytest.raises(eqtlnet.InputError, match=next(iter(change.values())).name):
            cells.map(**change)


def test_a_vcf_that_ends_within_a_lines_first_fields(samples, tmp_path):
    path = write_vcf(tmp_path / "g.vcf", samples)
    path.write_text(path.read_text() + "3\t2999")
    with pytest.raises(eqtlnet.InputError, match="cut short"):
        samples.map(genotypes=path)
