"""The command line gives what the functions give, and starts quickly."""

import subprocess
import sys

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.io.cohort_writer import write_cohort
from tests.helpers.assertions import assert_same_tables


def test_commands_give_the_tables_of_the_functions(cells, tmp_path, capsys):
    files = [
        word
        for name, path in write_cohort(cells.cohort, tmp_path).items()
        for word in (f"--{name}", str(path))
    ]
    flags = [
        "--no-qc",
        "--trans-p",
        "0.01",
        "--genotype-pcs",
        "1",
        "--kinship",
        "estimate",
    ]
    main(["run", *files, *flags, "--fdr", "0.2", "--out", str(tmp_path / "a")])
    main(["map", *files, *flags, "--out", str(tmp_path / "b")])
    main(["network", str(tmp_path / "b"), "--method", "iv", "--fdr", "0.2"])
    assert capsys.readouterr().out.count("Network:") == 2
    expected = cells.map(no_qc=True, trans_p=0.01, genotype_pcs=1, kinship="estimate")
    for name in "ab":
        assert_same_tables(eqtlnet.Results(tmp_path / name), expected)
        assert eqtlnet.Results(tmp_path / name).record["network"]["fdr"] == 0.2


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from eqtlnet.cli.app import main; main(['map', '--help']); print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "--trans-p" in printed
    assert not {"numpy", "pandas", "numba", "scipy"} & set(printed.split())
