"""VCF and BCF: dosages (DS) where a donor has one, and otherwise calls (GT)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.chromosomes import is_autosome, is_x
from eqtlnet.io.genotypes.ploidy import ONE_COPY, with_single_copies_doubled
from eqtlnet.io.genotypes.sites import (
    FAILED_FILTER,
    MULTIALLELIC,
    POORLY_IMPUTED,
    R2_KEYS,
    SiteFilter,
)
from eqtlnet.io.genotypes.source import (
    MISSING_CALL,
    Genotypes,
    Row,
    StoredGenotypes,
)

_UNKNOWN = 3  # cyvcf2's code, given gts012
_NO_ALLELE = -2  # what pads a call of fewer copies than its neighbours
_BGZF_START = bytes.fromhex("1f8b0804")
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class _Uneven(NamedTuple):
    """A record of dosages in which donors may have one copy.

    ``copies`` is NaN where there is no call to tell, and so are ``calls``.
    """

    dosages: Floats
    calls: Floats
    copies: Floats


class VcfFile:
    def __init__(self, path: Path, sites: SiteFilter) -> None:
        self._sites = sites
        self.source, self.paths = str(path), [path]
        # A file cut at the end of a block decompresses without any error.
        with path.open("rb") as file:
            if file.read(4) == _BGZF_START:
                file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
                if file.read() != _BGZF_END:
                    raise InputError(f"{path}: is truncated; bgzip's end marker is missing")
        self.samples = pd.Index(self._open().samples, dtype=object)

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        genotypes = StoredGenotypes(self.source, scratch)
        records = _Records(self.source, self._sites, genotypes.left_out)
        rows = records.rows(self._open(self.samples[samples].tolist()))
        genotypes.add_rows(rows, len(samples), advance, _stacked)
        if records.has_x_dosages:
            return with_single_copies_doubled(genotypes, must_tell=not records.has_x_calls)
        return genotypes

    def _open(self, samples: list[str] | None = None) -> Any:
        from cyvcf2 import VCF
        from cyvcf2.cyvcf2 import set_htslib_log_level

        set_htslib_log_level(0)
        try:
            reader = VCF(self.source, gts012=True, strict_gt=True)
            count = len(reader.samples)  # which decodes them
        except Exception as error:  # cyvcf2 raises plain Exception
            raise InputError(f"{self.source}: has no valid VCF header") from error
        if samples is not None and len(samples) < count:
            if odd := [name for name in samples if "," in name or name.startswith("^")]:
                raise InputError(
                    f"{self.source}: htslib cannot select the sample {odd[0]!r}; rename it"
                )
            reader.set_samples(samples)
        return reader


class _Records:
    """Turns records into rows, counts those left out, and notes what X came with."""

    def __init__(self, source: str, sites: SiteFilter, left_out: Counter[str]) -> None:
        self._source, self._sites, self._left_out = source, sites, left_out
        self._may_be_haploid: dict[str, bool] = {}
        self.has_x_dosages = False
        self.has_x_calls = False

    def rows(self, reader: Any) -> Iterator[Row]:
        record = None
        try:
            for record in reader:
                if not record.FORMAT:  # cyvcf2 would crash on a line that ends before its alleles
                    raise InputError(f"{self._source}: the line at {record.POS} is cut short")
                alts = record.ALT
                if reason := MULTIALLELIC if len(alts) > 1 else self._fault(record):
                    self._left_out[reason] += 1
                    continue
                labels = record.ID or ".", record.CHROM, record.POS, record.REF
                yield *labels, alts[0] if alts else ".", self._dosages(record)
        except InputError:
            raise
        except Exception as error:  # cyvcf2 raises plain Exception
            place = (
                "first record" if record is None else f"record after {record.CHROM}:{record.POS}"
            )
            raise InputError(f"{self._source}: the {place} is malformed or cut short") from error

    def _fault(self, record: Any) -> str | None:
        """Return why the file itself says that a record is not to be used."""
        if (filters := record.FILTER) and self._sites.fails(filters.split(";")):
            return FAILED_FILTER
        for key in R2_KEYS:
            # A key that the header does not declare comes as text.
            if (r2 := record.INFO.get(key)) is not None:
                with suppress(ValueError, TypeError):
                    return POORLY_IMPUTED if self._sites.is_poor(float(r2)) else None
        return None

    def _dosages(self, record: Any) -> Array | _Uneven:
        fields = record.FORMAT
        has_calls = "GT" in fields
        if "DS" not in fields:
            if not has_calls:
                raise InputError(
                    f"{self._source}: {record.CHROM}:{record.POS} has neither GT nor DS"
                )
            return record.gt_types.astype(np.int8)
        dosages = record.format("DS")
        if dosages.dtype.kind != "f":
            raise InputError(f"{self._source}: its header must declare DS with Type=Float")
        dosages = dosages[:, 0].copy()
        if self._has_haploids(record):
            on_x = is_x(record.CHROM)
            self.has_x_dosages |= on_x
            self.has_x_calls |= on_x and has_calls
            unknown = np.full(len(dosages), np.nan)
            if has_calls:
                return _Uneven(dosages, _calls(record), _copies(record))
            return _Uneven(dosages, unknown, unknown)
        if has_calls and (is_missing := np.isnan(dosages)).any():
            dosages[is_missing] = _calls(record)[is_missing]
        return dosages

    def _has_haploids(self, record: Any) -> bool:
        """An autosome is judged by its first record, as the donors of a yeast cross are alike."""
        chromosome = record.CHROM
        if chromosome not in self._may_be_haploid:
            has_one = "GT" in record.FORMAT and bool((_copies(record) == 1).any())
            self._may_be_haploid[chromosome] = has_one or not is_autosome(chromosome)
        return self._may_be_haploid[chromosome]


def _calls(record: Any) -> Floats:
    codes = record.gt_types
    return np.where(codes == _UNKNOWN, np.nan, codes)


def _copies(record: Any) -> Floats:
    """Return each donor's ploidy. A lone "." stands for a missing call of any."""
    alleles = record.genotype.array()[:, :-1]  # the last column is the phase
    copies = (alleles != _NO_ALLELE).sum(axis=1)
    return np.where((copies <= 1) & (alleles[:, 0] < 0), np.nan, copies)


def _stacked(rows: Sequence[Array | _Uneven]) -> Array:
    """Join a run of records' dosages, all from 0 to 2."""
    uneven = [row for row in rows if isinstance(row, _Uneven)]
    evened = iter(_on_diploid_scale(uneven) if uneven else ())
    arrays = [next(evened) if isinstance(row, _Uneven) else row for row in rows]
    dosages = np.array(arrays)
    is_call = np.array([row.dtype == np.int8 for row in arrays])
    dosages[is_call[:, None] & (dosages == _UNKNOWN)] = MISSING_CALL
    return dosages


def _on_diploid_scale(records: list[_Uneven]) -> Floats:
    """Count one copy as two, as calls do. A donor with no call has the ploidy of its nearest."""
    dosages, calls, copies = map(np.array, zip(*records, strict=True))
    # htslib's missing value is a NaN that would signal in arithmetic.
    dosages[np.isnan(dosages)] = np.nan
    is_doubled_already = (dosages[copies == 1] > ONE_COPY).any()
    if not is_doubled_already:
        copies = pd.DataFrame(copies).ffill().bfill().to_numpy()
        dosages[(copies == 1) & (dosages <= ONE_COPY)] *= 2
    return np.where(np.isnan(dosages), calls, dosages).astype(np.float32)
