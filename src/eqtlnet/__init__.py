"""eQTLs and causal gene networks from single-cell or bulk expression and genotypes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eqtlnet.errors import InputError
from eqtlnet.settings import Settings

if TYPE_CHECKING:
    from eqtlnet.pipeline.demo import demo
    from eqtlnet.pipeline.map import map
    from eqtlnet.pipeline.network import network
    from eqtlnet.pipeline.run import run
    from eqtlnet.results.results import Results

__version__ = "0.1.0"
__all__ = ["InputError", "Results", "Settings", "demo", "map", "network", "run"]

# Loaded on first use, so that `eqtlnet --help` does not wait for pandas and Numba.
_HOMES = {
    "Results": "results.results",
    "demo": "pipeline.demo",
    "map": "pipeline.map",
    "network": "pipeline.network",
    "run": "pipeline.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eqtlnet' has no attribute {name!r}")
    return getattr(import_module(f"eqtlnet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
