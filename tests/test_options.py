"""Options have their declared types, and one that cannot apply is refused."""

import numpy as np
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import loci


@pytest.fixture(scope="module")
def scan():
    return eqtlnet.network(loci(n_donors=60, n_genes=6).map())


def test_values_that_can_mean_only_one_thing_are_taken(cells):
    cells.expression.obs["pool"] = np.resize(["a", "b"], 400)
    loose = cells.map(permutations=1e2, factors=2.0, batch=["pool"], seed=np.int64(1), no_qc=1)
    assert_same_tables(
        loose, cells.map(permutations=100, factors=2, batch="pool", seed=1, no_qc=True)
    )
    assert eqtlnet.network(loose, method="2spls", bootstrap=2.0).record["network"]["bootstrap"] == 2


@pytest.mark.parametrize(
    "options",
    [
        {"maf": None},
        {"factors": 2.5},
        {"batch": ["a", "b"]},
        {"cis_only": "no"},
        {"window": "1Mb"},
        {"genotype_pcs": None},
        {"threads": True},
    ],
    ids=str,
)
def test_values_of_another_type_are_refused_by_name(samples, options):
    with pytest.raises(
        eqtlnet.InputError, match=f"--{next(iter(options)).replace('_', '-')} must be"
    ):
        samples.map(**options)


def test_later_steps_check_types_too(scan):
    with pytest.raises(eqtlnet.InputError, match="--max-p must be a number"):
        eqtlnet.finemap(scan, max_p=None)


def test_hasattr_tells_which_tables_there_are(scan):
    assert hasattr(scan, "edges") and not hasattr(scan, "coloc")


def test_commands_with_a_progress_bar_can_be_quiet(scan, tmp_path):
    (tmp_path / "k.tsv").write_text("regulator\ttarget\ngene1\tgene2\n")
    main(["validate", str(scan.path), "--knockdowns", str(tmp_path / "k.tsv"), "--quiet"])
    assert {"validate", "modules"} <= eqtlnet.modules(scan, quiet=True).record.keys()


@pytest.mark.parametrize(
    "words",
    [
        "network DIR --method airqtl --fdr 0.05",
        "network DIR --method signet --fdr 0.1",
        "export DIR --out x --ld",
        "export DIR --out x --build GRCh38",
        "export DIR --out x --genotypes g",
        "map INPUTS --cis-only --trans-p 0.01",
        "map INPUTS --cis-only --device cuda",
        "map INPUTS --no-qc --min-reads 3",
        "run INPUTS --method airqtl --cis-only",
        "interact INPUTS --state s --trans-p 0.01",
        "coloc DIR --hits h --trait-sd 2",
        "modules DIR --min-frequency 0.8",
        "validate DIR --knockdowns k --distance 5",
        "states --expression e --out x.h5ad --protein adt",
        "simulate --expression e --out x --recipe airqtl --effect-sd 1",
    ],
)
def test_a_flag_that_cannot_apply_is_refused(scan, words, capsys):
    words = words.replace("DIR", str(scan.path)).replace("INPUTS", "--expression e --out x").split()
    with pytest.raises(SystemExit):
        main(words)
    last_flag = [word for word in words if word.startswith("--")][-1]
    assert capsys.readouterr().err.startswith(f"eqtlnet: error: {last_flag} ")
