"""Divides the memory cap among the things that a command holds at once."""

from dataclasses import dataclass

from eqtlnet.errors import InputError
from eqtlnet.execute.limits import available_memory
from eqtlnet.options import parse_size

_MIB = 1 << 20
_GIB = 1 << 30

# These are rough allowances. They decide what spills to disk and what is refused.
BYTES_PER_TRANS_ROW = 48  # while q-values are computed
_LIBRARY_BYTES = 450 * _MIB  # Python, its libraries, and Numba while it compiles
_BYTES_PER_THREAD = 120 * _MIB  # one thread's blocks and unwritten rows
_MIN_WORKING_BYTES = 64 * _MIB
_WORKING_TENTHS = 6  # of what the libraries and threads leave


@dataclass(frozen=True)
class MemoryPlan:
    """A cap on memory, the number of threads that fit under it, and the budgets that remain.

    Cells, genotypes and trans rows that exceed their budgets go to disk.
    """

    cap: int  # bytes
    threads: int

    @classmethod
    def from_cap(cls, cap: str | None, threads: int) -> "MemoryPlan":
        """Plan for a cap such as "8G", which is by default three quarters of what is available."""
        cap_bytes = parse_size(cap) if cap is not None else available_memory() * 3 // 4
        # The threads may take a third of what the libraries leave.
        max_threads = (cap_bytes - _LIBRARY_BYTES) // (3 * _BYTES_PER_THREAD)
        plan = cls(cap_bytes, max(1, min(threads, max_threads)))
        plan.require(_MIN_WORKING_BYTES, "the program itself")
        return plan

    @property
    def cells(self) -> int:
        """The bytes of expression that stay in memory."""
        return self._data_bytes // 4

    @property
    def genotypes(self) -> int:
        """The bytes of genotypes that stay in memory."""
        return self._data_bytes // 10

    @property
    def trans_rows(self) -> int:
        """The bytes of result rows that stay in memory until they can be written."""
        return self._data_bytes // 10

    @property
    def working(self) -> int:
        """The bytes for the arrays of the current step."""
        return self._data_bytes * _WORKING_TENTHS // 10

    def require(self, size: int, purpose: str) -> None:
        """Refuse a step whose arrays, of ``size`` bytes, would break the cap."""
        if size > self.working:
            needed_gib = (self._overhead_bytes + size * 10 // _WORKING_TENTHS) / _GIB
            raise InputError(
                f"--memory: the cap of {self.cap / _GIB:.1f}G is too small for {purpose}; "
                f"it takes about {needed_gib + 0.05:.1f}G"  # rounded up
            )

    @property
    def _overhead_bytes(self) -> int:
        return _LIBRARY_BYTES + self.threads * _BYTES_PER_THREAD

    @property
    def _data_bytes(self) -> int:
        return self.cap - self._overhead_bytes
