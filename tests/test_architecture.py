"""The source keeps the shape that docs/architecture.md describes."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import pytest

import eqtlnet
from tests.helpers.paths import REPOSITORY

SOURCE = Path(eqtlnet.__file__).parent
MAX_LOOSE_MODULES = 15


def module_name(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in SOURCE.rglob("*.py")}


def layers():
    """Return the packages and loose modules, lowest first, as the manual's table lists them."""
    page = (REPOSITORY / "docs" / "architecture.md").read_text("utf-8")
    table = page.split("| Package |")[1].split("\n\n")[0]
    first_cells = re.findall(r"(?m)^\| ([^|]*)\|", table)
    return [name for cell in first_cells for name in re.findall(r"`(\w+)`", cell)]


def imported_modules(source):
    """Yield the modules of eqtlnet that a text imports, by a statement or by a name in a string."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute, which the kernels' cache relies on"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant) and re.fullmatch(r"eqtlnet(\.\w+)+", str(node.value)):
            names = [node.value]
        elif isinstance(node, ast.JoinedStr):
            assert not ast.unparse(node)[2:].startswith("eqtlnet."), "a module's name is computed"
        for name in names:
            while name and name not in MODULES:
                name = name.rpartition(".")[0]
            if name:
                yield name


IMPORTS = {name: set(imported_modules(path.read_text("utf-8"))) for name, path in MODULES.items()}


@pytest.mark.parametrize(
    "source",
    [
        "from eqtlnet.cli.app import main",
        "from eqtlnet.cli import app",
        "def later():\n    import eqtlnet.cli.app",
        "import_module('eqtlnet.cli.app')",
    ],
)
def test_every_way_to_import_is_noticed(source):
    assert list(imported_modules(source)) == ["eqtlnet.cli.app"]


def test_no_import_runs_upward():
    # The package itself gathers the commands, so only the command line is above it.
    order = layers()
    order.insert(order.index("cli"), "")
    order.append("__main__")

    def layer_of(module):
        return order.index(f"{module}.".split(".")[1])

    upward = [
        (module, imported)
        for module in MODULES
        for imported in IMPORTS[module]
        if layer_of(imported) > layer_of(module)
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: imports - {module} for module, imports in IMPORTS.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_folder_has_too_many_loose_modules():
    paths = [*MODULES.values()]
    for folder in ("tests", "benchmarks", "validation"):
        paths += (REPOSITORY / folder).rglob("*.py")
    counts = Counter(path.parent for path in paths if not path.name.startswith("__"))
    assert {folder: n for folder, n in counts.items() if n > MAX_LOOSE_MODULES} == {}


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for path in MODULES.values()
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_no_name_is_a_word_that_could_mean_anything():
    vague = []
    for folder in ("src", "tests", "benchmarks", "validation"):
        for path in (REPOSITORY / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                names = [getattr(node, field, None) for field in ("id", "arg", "attr", "name")]
                if {"own", "found", "each"} & set(names):
                    vague.append(f"{path}:{node.lineno}")
    assert vague == []
