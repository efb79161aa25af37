"""Feeds truncated and mangled files to every parser. It runs as a process of its own."""

import contextlib
import faulthandler
import gzip
import io
import re
import resource
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io import covariates, networks, pairs
from eqtlnet.io.annotations import gene_lists, regions
from eqtlnet.io.expression import open_expression
from eqtlnet.io.genes import read_genes
from eqtlnet.io.genotypes.formats import open_genotypes
from eqtlnet.io.gwas import summary_statistics
from eqtlnet.io.tables.columns import read_frame
from eqtlnet.study.joining.sample_sheet import join_sample_sheet
from tests.helpers import files
from tests.helpers.cohorts import bulk, single_cell

SECONDS_PER_READ = 20
PEAK_BYTES = 1 << 30
# A file of these kinds says where it ends.
SELF_CHECKING = ".bed", ".pgen", ".bgen", ".gz", ".bcf", ".h5ad", ".h5", ".parquet", ".xlsx"
PIECES = (
    b'"',
    b"\t",
    b"\n",
    b"\r",
    b",",
    b" ",
    b"\0",
    b"\xff",
    b"-",
    b"9" * 30,
    b"1e999",
    b"nan",
    b"#",
)


def mangled(data, rng):
    """Return the bytes with one random insertion, replacement, deletion or repeat."""
    start, stop = np.sort(rng.integers(len(data), size=2) >> rng.choice([0, 0, 4]))
    piece = PIECES[rng.integers(len(PIECES))]
    return [
        data[:start] + piece + data[start:],
        data[:start] + piece + data[start + len(piece) :],
        data[:start] + data[stop:],
        data[:stop] + data[start:],
        data[:start] + rng.bytes(4) + data[start + 4 :],
        data.replace(data[start : start + 1], piece),
    ][rng.integers(6)]


def read_genotypes(path):
    """Read a genotype file to its end."""
    file = open_genotypes(path)
    loaded = file.load(np.arange(len(file.samples)), Scratch(1 << 30), lambda _: None)
    if loaded.n_variants:
        loaded.dosages(np.arange(loaded.n_variants))


def read_expression(path):
    """Read an expression file to its end."""
    return list(open_expression(path, None, pd.Index([])).blocks())


def cases(root):
    """Yield each file to damage, and what reads it."""
    data = bulk(n_genes=6, n_variants=12)
    cells = single_cell(n_genes=6, n_variants=12, n_cells=80)
    table = files.write_table
    donors = pd.DataFrame({"donor": data.donors, "age": range(40), "site": "a"})
    vcf = files.write_vcf(root / "g.vcf", data, "GT:DS")
    sources = [files.write_bed(root / "g.bed", data), files.write_pgen(root / "p", data), vcf]
    sources += [files.convert_vcf(vcf, root / name) for name in ("g.vcf.gz", "g.bcf")]
    sources += [
        files.write_bgen(root / "g.bgen", data, False),
        table(root / "g.csv", data.genotypes, sep=","),
    ]
    for path in sources:
        yield from (
            (member, partial(read_genotypes, path)) for member in open_genotypes(path).paths
        )
    cells.expression.write_h5ad(root / "c.h5ad")
    data.expression.to_parquet(root / "e.parquet")
    (root / "airqtl").mkdir()
    phenotypes = data.genes[["chrom", "start", "end", "gene_id"]].join(
        data.expression, on="gene_id"
    )
    sources = [
        root / "c.h5ad",
        root / "e.parquet",
        table(root / "e.tsv", data.expression, index=True),
    ]
    sources += [
        table(root / "e.bed.gz", phenotypes),
        files.write_tenx_h5(root / "c.h5", cells.expression),
    ]
    sources += [files.write_tenx_folder(root, cells.expression, end="")]
    sources += [files.write_airqtl(root / "airqtl", cells, {"dcdd": donors[["site"]]}, dense=True)]
    for path in sources:
        opened = open_expression(path, None, pd.Index([]))
        yield from ((member, partial(read_expression, path)) for member in opened.paths)
    yield from (
        (member, partial(read_genotypes, sources[-1]))
        for member in open_genotypes(sources[-1]).paths
    )
    donors.to_excel(root / "d.xlsx", index=False)
    opened = open_expression(data.expression.set_axis(range(40), axis=1), None, pd.Index([]))
    read_for_donors = partial(
        covariates.read_covariates, ids={"donor": data.donors}, categorical=[]
    )
    statistics = data.genotypes.iloc[:, :5].set_axis(["SNP", "CHR", "POS", "A2", "A1"], axis=1)
    statistics = statistics.assign(N=900, AF1=0.3, BETA=0.1, SE=0.05, P=0.04)
    kinship = pd.DataFrame(np.eye(40), data.donors, data.donors)
    edges = pd.DataFrame({"source": list("abc"), "effect": "0.5", "target": list("bcd")})
    gtf = '1\tx\tgene\t5\t90\t.\t-\t.\tgene_id "a"; gene_name "A";\n'
    for name, text in {"g.gtf": gtf * 3, "s.gmt": "set\tnote\ta\tb\n" * 3}.items():
        (root / name).write_text(text)
    for path, read in {
        table(root / "d.csv", donors, sep=";"): read_for_donors,
        root / "d.xlsx": read_for_donors,
        table(root / "s.tsv", donors): lambda p: join_sample_sheet(
            opened, *read_frame(p, ""), data.donors, "donor"
        ),
        table(root / "k.tsv", kinship, index=True): partial(
            covariates.read_kinship, donors=data.donors
        ),
        table(root / "genes.tsv", data.genes): read_genes,
        files.write_gff3(root / "g.gff3", data.genes): read_genes,
        root / "g.gtf": read_genes,
        table(root / "genes.BED", phenotypes.iloc[:, :4], header=False): read_genes,
        table(root / "peaks.BED", phenotypes.iloc[:, :3], header=False): regions.read_regions,
        table(root / "pairs.tsv", data.cohort.true_eqtls): pairs.read_pairs,
        table(root / "trait.tsv", statistics): lambda p: list(
            summary_statistics.GwasFile(p, "t").chunks()
        ),
        table(root / "edges.tsv", edges): networks.read_network,
        table(root / "edges.sif", edges, header=False): networks.read_network,
        root / "s.gmt": gene_lists.read_gmt,
    }.items():
        yield path, partial(read, path)


def fault(read, must_refuse):
    """Call ``read``, and say what was wrong with how it ended, if anything."""
    faulthandler.dump_traceback_later(SECONDS_PER_READ, exit=True)
    try:
        with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
            read()
    except InputError as error:
        return "a message of several lines" if "\n" in str(error) else None
    except Exception as error:
        return repr(error)[:150]
    return "a result from part of a file" if must_refuse else None


def main(root, count, seed):
    """Damage every file ``count`` times, and print the faults and the number of files."""
    rng = np.random.default_rng(seed)
    faults = set()
    files_and_readers = list(cases(root))
    # Memory that is only reserved counts too.
    resource.setrlimit(resource.RLIMIT_DATA, (12 * PEAK_BYTES,) * 2)
    for path, read in files_and_readers:
        intact = path.read_bytes()
        is_text = path.name.endswith((".tsv.gz", ".txt.gz", ".bed.gz"))
        read()
        for number in range(count):
            if is_cut := number % 3 == 0:
                damaged = intact[: rng.integers(1, len(intact))]
            else:
                damaged = (
                    gzip.compress(mangled(gzip.decompress(intact), rng))
                    if is_text
                    else mangled(intact, rng)
                )
            path.write_bytes(damaged)
            if description := fault(read, is_cut and path.suffix in SELF_CHECKING):
                faults.add(f"{path.name}: {description}")
        path.write_bytes(intact)
        # Unlike ru_maxrss, this peak is not inherited from the parent.
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
        if 1024 * int(peak) > PEAK_BYTES:
            sys.exit(f"{path.name}: took too much memory")
    print(*sorted(faults), f"{len(files_and_readers)} files", sep="\n")


if __name__ == "__main__":
    faulthandler.enable()
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
