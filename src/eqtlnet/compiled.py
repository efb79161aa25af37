"""The decorators that compile functions with Numba, so that all share one set of options."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numba

from eqtlnet.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])

# Division by zero gives infinity or NaN, as in NumPy. The fastmath flags let sums be reordered and
# fused, so that they vectorise. The flags that would assume away NaN and infinity are left off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile a loop that releases the GIL, and keep the machine code on disk.

    Numba uses the user's cache folder where the install folder is read-only.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder at all can be written, as in some containers
        compiled._cache = KernelCache(function)
    return compiled


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return numba.njit(inline="always", **_OPTIONS)(function)
