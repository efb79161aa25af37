"""Compact storage for genotypes in formats that have no random access, such as VCF and tables."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.genotypes.base import MISSING_CALL, Genotypes
from eqtlnet.io.genotypes.chunks import ChunkedRows

DOSAGES_PER_CHUNK = 1 << 21
_MAX_DOSAGE = 2.01  # two copies, and a margin for the rounding of the program that wrote the file
_FIXED_POINT_SCALE = 10_000  # four decimals, the most for which a dosage of 2 fits an int16

# One variant of a format that is read a variant at a time: its id, chromosome, position, ref and
# alt, and all samples' dosages. It is a plain tuple because millions are made, and quickly.
VariantRecord: TypeAlias = tuple[str, str, int, str, str, Any]


class ParsedGenotypes(Genotypes):
    """Genotypes whose file must be parsed from end to end, so they are parsed once and stored."""

    def __init__(self, source: str, scratch: Scratch) -> None:
        super().__init__(source, scratch)
        self._dosages: ChunkedRows[Array] = ChunkedRows()

    def add_records(
        self,
        records: Iterator[VariantRecord],
        n_samples: int,
        advance: Advance,
        stack_dosages: Callable[[Sequence[Any]], Array],
    ) -> None:
        """Append a stream of variants, a chunk at a time.

        ``stack_dosages`` turns the dosages of a chunk's records into a matrix (variants, samples).
        """
        chunk_size = max(1, DOSAGES_PER_CHUNK // n_samples)
        while chunk := list(islice(records, chunk_size)):
            ids, chrom, pos, ref, alt, dosages = zip(*chunk, strict=True)
            variant_id = pa.array(ids)
            self.add_labels(
                variant_id, pa.array(chrom), np.array(pos), pa.array(ref), pa.array(alt)
            )
            self.add_dosages(stack_dosages(dosages), variant_id)
            advance(len(chunk))

    def add_dosages(self, dosages: Array, variant_id: "pa.Array") -> None:
        """Check and append dosages (variants, samples), in which NaN or -9 is missing.

        An int8 matrix is trusted to hold valid calls. ``variant_id`` names the rows in messages.
        """
        if len(dosages) == 0:
            return
        if dosages.dtype != np.int8:
            dosages = np.where(np.isnan(dosages), MISSING_CALL, dosages)
            self._check_range(dosages, variant_id)
            dosages = _compact(dosages)
        self.has_dosages |= dosages.dtype != np.int8
        self._dosages.append(len(dosages), self._scratch.store(dosages, dosages.nbytes))

    def dosages(self, rows: Indices) -> Array:
        """Return the dosages as float64, or as int8 if the whole input has only hard calls."""
        parts = [chunk[local_rows] for chunk, local_rows in self._dosages.locate(rows)]
        parts = [part / _FIXED_POINT_SCALE if part.dtype == np.int16 else part for part in parts]
        return np.concatenate(parts, dtype=np.float64 if self.has_dosages else np.int8)

    def _check_range(self, dosages: Floats, variant_id: "pa.Array") -> None:
        """Refuse a value that is neither a possible dosage nor the code for a missing one."""
        is_invalid = ((dosages < 0) & (dosages != MISSING_CALL)) | (dosages > _MAX_DOSAGE)
        if is_invalid.any():
            row, column = np.argwhere(is_invalid)[0]
            raise InputError(
                f"{self.source}: variant {variant_id[row].as_py()!r} has the dosage "
                f"{dosages[row, column]:g}; dosages run from 0 to 2, and a missing one is NA"
            )


def _compact(dosages: Floats) -> Array:
    """Return the smallest form that loses nothing: int8 calls, int16 fixed point, or the floats."""
    calls = dosages.astype(np.int8, order="C")
    if (calls == dosages).all():
        return calls
    clipped = np.maximum(dosages, -1)  # the missing code, scaled, would overflow an int16
    fixed_point = np.rint(clipped * _FIXED_POINT_SCALE).astype(np.int16, order="C")
    is_exact = ((fixed_point / _FIXED_POINT_SCALE).astype(dosages.dtype) == clipped).all()
    return fixed_point if is_exact else np.ascontiguousarray(dosages)
