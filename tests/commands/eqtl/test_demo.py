"""The demo finds its truth, and spares the user's files."""

import re

import pytest

import eqtlnet
from eqtlnet.cli.app import main


def test_demo_finds_most_of_the_truth(tmp_path, capsys):
    main(["demo", "--out", str(tmp_path)])
    scores = re.findall(
        r"Found (\d+) of the (\d+) true .*; (\d+) of the (\d+)", capsys.readouterr().out
    )
    assert len(scores) == 2
    for n_recovered, n_true, n_false, n_reported in [map(int, score) for score in scores]:
        assert n_recovered > 0.6 * n_true and n_false < 0.12 * n_reported


def test_the_demo_keeps_a_folder_of_the_users_that_has_its_name(tmp_path):
    (tmp_path / "demo_inputs").mkdir()
    (tmp_path / "demo_inputs" / "genes.tsv").write_text("mine")
    with pytest.raises(eqtlnet.InputError, match="not an empty folder"):
        eqtlnet.demo(tmp_path)
