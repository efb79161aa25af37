"""VCF and BCF: dosages (DS) where a record has them, and otherwise calls (GT)."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.genotypes.source import (
    MISSING_CALL,
    Genotypes,
    StoredGenotypes,
)

_UNKNOWN = 3  # cyvcf2's code, given gts012
_HAPLOID_IN_SOME = {"X", "Y", "23", "24", "M", "MT"}
_BGZF_START = bytes.fromhex("1f8b0804")
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class VcfFile:
    def __init__(self, path: Path) -> None:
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
        rows = self._rows(self._open(self.samples[samples].tolist()), genotypes)
        genotypes.add_rows(rows, len(samples), advance, _stacked)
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

    def _rows(self, reader: Any, genotypes: Genotypes) -> Iterator[tuple[Any, ...]]:
        record = None
        try:
            for record in reader:
                if not record.FORMAT:  # cyvcf2 would crash on a line that ends before its alleles
                    raise InputError(f"{self.source}: the line at {record.POS} is cut short")
                alts = record.ALT
                if len(alts) > 1:
                    genotypes.n_multiallelic += 1
                    continue
                labels = record.ID or ".", record.CHROM, record.POS, record.REF
                yield *labels, alts[0] if alts else ".", self._dosages(record)
        except InputError:
            raise
        except Exception as error:  # cyvcf2 raises plain Exception
            place = (
                "first record" if record is None else f"record after {record.CHROM}:{record.POS}"
            )
            raise InputError(f"{self.source}: the {place} is malformed or cut short") from error

    def _dosages(self, record: Any) -> Array:
        fields = record.FORMAT
        if "DS" not in fields:
            if "GT" not in fields:
                raise InputError(
                    f"{self.source}: {record.CHROM}:{record.POS} has neither GT nor DS"
                )
            return record.gt_types.astype(np.int8)
        dosages = record.format("DS")
        if dosages.dtype.kind != "f":
            raise InputError(f"{self.source}: its header must declare DS with Type=Float")
        dosages = dosages[:, 0].copy()
        if "GT" in fields and record.CHROM.upper().removeprefix("CHR") in _HAPLOID_IN_SOME:
            # One copy counts as two, as it does in calls. Rows are alleles then phase; -2 pads.
            alleles = record.genotype.array()
            haploid = (alleles[:, 1] == -2) | (alleles.shape[1] == 2)
            if np.nanmax(dosages[haploid], initial=0) <= 1:
                dosages[haploid] *= 2
        return dosages


def _stacked(rows: Sequence[Array]) -> Array:
    dosages = np.array(rows)
    is_call = np.array([row.dtype == np.int8 for row in rows])
    dosages[is_call[:, None] & (dosages == _UNKNOWN)] = MISSING_CALL
    return dosages
