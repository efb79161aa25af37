"""How the memory cap is shared out."""

from dataclasses import dataclass

from eqtlnet.errors import InputError
from eqtlnet.execute.limits import available_memory
from eqtlnet.options import parse_size

BYTES_PER_TRANS_ROW = 48  # while q-values are made
_MIB = 1 << 20
_LIBRARIES = 450 * _MIB  # Python, its libraries, and Numba while it compiles
_PER_THREAD = 120 * _MIB  # one thread's blocks and unwritten rows


@dataclass(frozen=True)
class MemoryPlan:
    """A cap in bytes, and the number of threads that fit under it."""

    cap: int
    threads: int

    @classmethod
    def from_cap(cls, cap: str | None, threads: int) -> "MemoryPlan":
        size = parse_size(cap) if cap is not None else available_memory() * 3 // 4
        plan = cls(size, max(1, min(threads, (size - _LIBRARIES) // (3 * _PER_THREAD))))
        plan.require(64 * _MIB, "the program itself")
        return plan

    @property
    def _free(self) -> int:
        return self.cap - _LIBRARIES - self.threads * _PER_THREAD

    @property
    def cells(self) -> int:
        """Bytes of expression that stay in memory; the rest goes to disk."""
        return self._free // 4

    @property
    def genotypes(self) -> int:
        return self._free // 10

    @property
    def trans_rows(self) -> int:
        return self._free // 10

    @property
    def working(self) -> int:
        """Bytes for the arrays of the step at hand."""
        return self._free * 6 // 10

    def require(self, size: int, purpose: str) -> None:
        """Refuse a step whose arrays would break the cap."""
        if size > self.working:
            needed = (self.cap - self._free + size * 10 // 6) / (1 << 30)
            raise InputError(
                f"--memory: the cap of {self.cap / (1 << 30):.1f}G is too small for {purpose}; "
                f"it takes about {needed + 0.05:.1f}G"
            )
