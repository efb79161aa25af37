"""A faulty option ends in one line that names the cause, and leaves no folder."""

import pytest


@pytest.mark.parametrize(
    "flags, expected",
    [
        (
            ["--donor", "person"],
            "has no cell column 'person' for --donor; its cell columns are: 'donor'",
        ),
        (["--by", "type"], "no cell column 'type' for --by"),
        (["--adjust", "donor"], "39 donor-level covariates are too many for 40 donors"),
        (["--layer", "counts"], "--layer can be 'X'"),
        (["--depth", "donor"], "must hold positive numbers"),
        (["--categorical", "age"], "has 40 different values"),
        (["--normalize", "tmm"], "is for samples, not cells"),
        (["--normalize", "sqrt"], "sqrt"),
        (["--maf", "5"], "--maf must be a number from 0 to 0.5"),
        (["--threads", "0"], "--threads"),
        (["--permutations", "9"], "at least 100"),
        (["--factors", "38"], "too many"),
        (["--memory", "6"], "with a unit"),
        (["--memory", "100M"], "too small"),
        (["--kinship", "yes"], "--kinship must be a file or"),
        (["--unheard-of"], "--unheard-of"),
    ],
)
def test_faulty_option(refusal, flags, expected):
    assert expected in refusal(*flags)


def test_quality_control_that_would_remove_most_cells(refusal):
    assert "400 of them by --min-genes 100" in refusal(qc=True)


def test_genes_are_required(refusal):
    assert "--genes" in refusal(genes=None)


def test_out_is_a_file(refusal, input_paths):
    assert "cannot be made as a folder" in refusal(out=input_paths["genes"])
