"""The example in every public docstring runs, and prints what it shows."""

import doctest
import shutil

import pytest
from matplotlib import pyplot

import eqtlnet
from eqtlnet.commands.declaration import COMMANDS

DOCUMENTED = [
    *(command.function for command in COMMANDS),
    *(getattr(eqtlnet.plot, name) for name in eqtlnet.plot.__all__),
    eqtlnet.Results,
    eqtlnet.Results.gene,
]


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    return eqtlnet.demo(tmp_path_factory.mktemp("demo"), quiet=True).path


@pytest.mark.parametrize("documented", DOCUMENTED, ids=lambda documented: documented.__name__)
def test_the_example_runs(documented, demo_folder, tmp_path, monkeypatch):
    def copy_of_demo(out="eqtlnet-demo", *, quiet):
        return eqtlnet.Results(shutil.copytree(demo_folder, out))

    monkeypatch.chdir(tmp_path)
    # Most examples start from the demo, which need not run anew for each of them.
    if documented is not eqtlnet.demo:
        monkeypatch.setattr(eqtlnet, "demo", copy_of_demo)
    example = doctest.DocTestParser().get_doctest(
        documented.__doc__, {"eqtlnet": eqtlnet}, documented.__name__, None, None
    )
    outcome = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert outcome.attempted > 0
    assert outcome.failed == 0
