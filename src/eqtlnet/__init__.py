"""eQTLs and causal gene networks from single-cell or bulk expression and genotypes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eqtlnet.errors import InputError
from eqtlnet.settings import InteractionSettings, Settings, Slurm

if TYPE_CHECKING:
    from eqtlnet import plot
    from eqtlnet.pipeline.calibrate import calibrate
    from eqtlnet.pipeline.coloc import coloc
    from eqtlnet.pipeline.compare import compare
    from eqtlnet.pipeline.demo import demo
    from eqtlnet.pipeline.effects import effects
    from eqtlnet.pipeline.enrich import enrich
    from eqtlnet.pipeline.explore import explore
    from eqtlnet.pipeline.export import export
    from eqtlnet.pipeline.finemap import finemap
    from eqtlnet.pipeline.impute import impute
    from eqtlnet.pipeline.interact import interact
    from eqtlnet.pipeline.map import map
    from eqtlnet.pipeline.modules import modules
    from eqtlnet.pipeline.network import network
    from eqtlnet.pipeline.patterns import patterns
    from eqtlnet.pipeline.prepare import prepare
    from eqtlnet.pipeline.report import report
    from eqtlnet.pipeline.run import run
    from eqtlnet.pipeline.signals import signals
    from eqtlnet.pipeline.simulate import simulate
    from eqtlnet.pipeline.states import states
    from eqtlnet.pipeline.validate import validate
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
    """Load on first use, so that `eqtlnet --help` does not wait for pandas and Numba."""
    if name not in __all__:
        raise AttributeError(f"module 'eqtlnet' has no attribute {name!r}")
    if name == "plot":
        return import_module("eqtlnet.plot")
    home = "results.results" if name == "Results" else f"pipeline.{name}"
    return getattr(import_module(f"eqtlnet.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
