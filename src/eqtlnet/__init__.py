"""eQTLs and causal gene networks from single-cell or bulk expression and genotypes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eqtlnet.commands.checks.api import calibrate, simulate
from eqtlnet.commands.compare.api import compare
from eqtlnet.commands.eqtl.api import demo, map, run
from eqtlnet.commands.finemapping.api import coloc, enrich, finemap, signals
from eqtlnet.commands.interactions.api import effects, interact, patterns, states
from eqtlnet.commands.networks.api import modules, network, validate
from eqtlnet.commands.output.api import explore, export, report
from eqtlnet.commands.preparation.api import impute, prepare
from eqtlnet.errors import InputError
from eqtlnet.settings import InteractionSettings, Settings, Slurm

if TYPE_CHECKING:
    from eqtlnet import plot
    from eqtlnet.results.results import Results

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "InteractionSettings",
    "Results",
    "Settings",
    "Slurm",
    "calibrate",
    "coloc",
    "compare",
    "demo",
    "effects",
    "enrich",
    "explore",
    "export",
    "finemap",
    "impute",
    "interact",
    "map",
    "modules",
    "network",
    "patterns",
    "plot",
    "prepare",
    "report",
    "run",
    "signals",
    "simulate",
    "states",
    "validate",
]


def __getattr__(name: str) -> Any:
    """Load `Results` and `plot` on first use, so that `eqtlnet --help` need not wait for pandas."""
    if name == "plot":
        return import_module("eqtlnet.plot")
    if name == "Results":
        return import_module("eqtlnet.results.results").Results
    raise AttributeError(f"module 'eqtlnet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
