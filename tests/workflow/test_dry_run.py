"""A dry run forecasts what the real run does, and writes nothing."""

import shutil

import numpy as np
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.execute.files import size_of
from eqtlnet.io.cohort_writer import write_cohort
from tests.helpers.cohorts import regulated
from tests.helpers.results import joint_tests


@pytest.fixture(scope="module")
def data():
    return regulated()


@pytest.mark.parametrize(
    ("command", "options"),
    [("map", {"trans_p": 0.05}), ("run", {"window": 5_000_000}), ("interact", {"state": "state1"})],
)
def test_filters_and_size_are_those_of_the_run(data, command, options, tmp_path):
    inputs = (
        write_cohort(data.cohort, tmp_path / "in")
        | options
        | {"out": tmp_path / "out", "threads": 1}
    )
    inputs |= {
        "min_genes": 10,
        "min_reads": int(np.quantile(data.expression.X.sum(axis=1).A1, 0.2)),
    }
    dry = getattr(eqtlnet, command)(**inputs, dry_run=True).record
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    results = getattr(eqtlnet, command)(**inputs)
    real = results.record["groups"][0]
    assert 0.6 < dry["forecast"]["bytes"] / size_of(inputs["out"]) < 1.6
    assert dry["groups"][0]["removed"]["cells"] == real["removed"]["cells"] != {}
    assert dry["groups"][0]["n_genes"] == real["n_genes"]

    # The forecast counts the pairs of a quarter of the variants.
    forecast = dry["study"]["expected"]
    if command == "interact":
        assert forecast["cis_pairs"] == pytest.approx(len(joint_tests(results)), rel=0.05)
        assert forecast["trans_pairs"] == 0
    else:
        assert forecast["cis_pairs"] == pytest.approx(len(results.cis), rel=0.05)
        n_by_chance = real["n_trans_tests"] * results.settings.trans_p
        assert forecast["trans_pairs"] == pytest.approx(n_by_chance, rel=0.05)
    if command == "map":  # at its threshold, nearly all stored pairs are there by chance
        assert forecast["trans_pairs"] == pytest.approx(len(results.trans), rel=0.1)


def test_the_command_says_what_to_expect(data, tmp_path, capsys):
    files = [f"--{k}={path}" for k, path in write_cohort(data.cohort, tmp_path).items()]
    main(["run", *files, "--no-qc", "--dry-run", f"--out={tmp_path / 'out'}"])
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("80 donors", "Time:", "Memory:", "Output:"))
    assert "eQTL" not in printed and not (tmp_path / "out").exists()


def test_output_that_would_not_fit_is_refused_before_the_fits(data, monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=10_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert len(data.map(no_qc=True).cis)
    monkeypatch.setattr("eqtlnet.commands.eqtl.analysis.fit_group", None)
    with pytest.raises(OSError, match=r"disk has 10\.0 MB free"):
        data.map(no_qc=True, trans_p=1)
