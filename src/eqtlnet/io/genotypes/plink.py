"""PLINK 1 (.bed, .bim, .fam) and PLINK 2 (.pgen, .pvar, .psam)."""

import os
import threading
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pgenlib
import pyarrow as pa
import pyarrow.compute as pc

from eqtlnet.arrays import Array, Indices, Mask, offsets_of
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.columns import as_ids, require_column
from eqtlnet.io.genotypes.sites import (
    FAILED_FILTER,
    MULTIALLELIC,
    POORLY_IMPUTED,
    R2_KEYS,
    SiteFilter,
)
from eqtlnet.io.genotypes.source import Genotypes
from eqtlnet.io.text import TextTable, existing_file, line_chunks

_FILE_SETS = ((".pgen", ".pvar", ".psam"), (".bed", ".bim", ".fam"))


def plink_paths(path: Path) -> tuple[Path, Path, Path] | None:
    """Return the three files that a prefix or any one of them stands for."""
    path = path.with_suffix("") if path.name.endswith(".pvar.zst") else path
    for suffixes in _FILE_SETS:
        if path.suffix in suffixes:
            prefix = str(path.with_suffix(""))
        elif not path.is_file() and Path(f"{path}{suffixes[0]}").exists():
            prefix = str(path)
        else:
            continue
        calls, variants, samples = (Path(prefix + suffix) for suffix in suffixes)
        if not variants.exists() and Path(f"{variants}.zst").exists():
            variants = Path(f"{variants}.zst")
        return existing_file(calls), existing_file(variants), existing_file(samples)
    return None


class PlinkFiles:
    def __init__(self, calls: Path, variants: Path, samples: Path, sites: SiteFilter) -> None:
        self._sites = sites
        self.source, self.paths = str(calls), [calls, variants, samples]
        self.samples = _read_sample_ids(samples)

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        genotypes = _PlinkGenotypes(self.paths[0], len(self.samples), samples, scratch)
        table = TextTable(self.paths[1], header=False)
        if table.first_rows[0][0] == "#CHROM":
            table = TextTable(self.paths[1])
            names = ("variant_id", "chrom", "pos", "ref", "alt")
            places = [require_column(table.columns, name, str(table.path)) for name in names]
        elif len(table.columns) == 6:
            places = [1, 0, 3, 5, 4]  # a .bim counts its first allele
        else:
            raise InputError(f"{table.path}: has {len(table.columns)} columns, not PLINK's six")
        quality = {
            name: table.columns.index(name) for name in ("FILTER", "INFO") if name in table.columns
        }
        unused = set(range(len(table.columns))) - {*places, *quality.values()}
        allele_counts, are_kept = [np.empty(0, np.uint8)], [np.empty(0, bool)]
        for chunk in table.chunks(whole=places[2:3], unused=unused):
            columns = [chunk[str(place)].combine_chunks() for place in places]
            alts = pc.dictionary_encode(columns[4])
            counts = 2 + pc.count_substring(alts.dictionary, ",").to_numpy().astype(np.uint8)
            allele_counts.append(counts[alts.indices.to_numpy()])
            faults = {MULTIALLELIC: allele_counts[-1] > 2}
            if "FILTER" in quality:
                faults[FAILED_FILTER] = self._failed(chunk[str(quality["FILTER"])])
            if "INFO" in quality:
                faults[POORLY_IMPUTED] = self._poorly_imputed(chunk[str(quality["INFO"])])
            is_kept = np.ones(len(chunk), bool)
            for reason, has_fault in faults.items():
                genotypes.left_out += Counter({reason: int((is_kept & has_fault).sum())})
                is_kept &= ~has_fault
            are_kept.append(is_kept)
            if not is_kept.all():
                columns = [column.filter(is_kept) for column in columns]
            pos = columns[2].fill_null(-1).to_numpy()
            genotypes.add_labels(columns[0], columns[1], pos, [columns[3], columns[4]])
            advance(len(chunk))
        genotypes.finish(np.concatenate(allele_counts), np.concatenate(are_kept), table.path)
        return genotypes

    def _failed(self, filters: "pa.ChunkedArray") -> Mask:
        coded = pc.dictionary_encode(filters.combine_chunks())
        fails = [self._sites.fails(text.split(";")) for text in coded.dictionary.to_pylist()]
        return np.array(fails, bool)[coded.indices.to_numpy()]

    def _poorly_imputed(self, info: "pa.ChunkedArray") -> Any:
        pattern = rf"(?:^|;)(?:{'|'.join(R2_KEYS)})=(?P<r2>-?\d*\.?\d+(?:[eE][-+]?\d+)?)"
        r2 = pc.struct_field(pc.extract_regex(info, pattern), "r2").cast("float64")
        return self._sites.is_poor(r2.to_numpy())


class _PlinkGenotypes(Genotypes):
    """Reads calls straight from the file, with a reader per thread."""

    def __init__(self, path: Path, n_samples: int, samples: Indices, scratch: Scratch) -> None:
        super().__init__(str(path), scratch)
        self._path, self._n_samples, self._samples = path, n_samples, samples.astype(np.uint32)
        self._local = threading.local()
        self._n_rows = 0
        self._allele_offsets: Indices | None = None
        self._file_rows: Indices | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_local": None, "_path": self._path.resolve()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _local=threading.local())
        self._path.stat()  # so that a machine which cannot see it says so

    def finish(self, allele_counts: Indices, is_kept: Mask, listed_in: Path) -> None:
        self._n_rows = len(allele_counts)
        if (allele_counts > 2).any():
            self._allele_offsets = offsets_of(allele_counts).astype(np.uintp)
        if not is_kept.all():
            self._file_rows = np.flatnonzero(is_kept)
        expected, size = 3 + self._n_rows * -(-self._n_samples // 4), self._path.stat().st_size
        if self._path.suffix == ".bed" and size != expected:
            raise InputError(
                f"{self._path}: has {size:,} bytes, but {self._n_samples:,} samples and the "
                f"{self._n_rows:,} variants of {listed_in.name} take {expected:,}; "
                "it is truncated or belongs to other files"
            )
        if self.n_variants:
            # This reads the last variant too, so a truncated file fails now and not later.
            spread = np.unique(np.linspace(self.n_variants - 1, 0, 200).astype(int))
            self.has_dosages = bool((self.dosages(spread) % 1).any())

    def dosages(self, rows: Indices) -> Array:
        rows = (rows if self._file_rows is None else self._file_rows[rows]).astype(np.uint32)
        is_bed = self._path.suffix == ".bed"
        out = np.empty((len(rows), len(self._samples)), np.int8 if is_bed else np.float64)
        try:
            reader = self._reader()
            (reader.read_list if is_bed else reader.read_dosages_list)(rows, out)
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            raise InputError(
                f"{self._path}: is damaged or belongs to other files ({cause})"
            ) from error
        return out

    def _reader(self) -> "pgenlib.PgenReader":
        if not hasattr(self._local, "reader"):
            self._local.reader = pgenlib.PgenReader(
                os.fsencode(self._path),
                raw_sample_ct=self._n_samples,
                variant_ct=self._n_rows,
                sample_subset=self._samples if len(self._samples) < self._n_samples else None,
                allele_idx_offsets=self._allele_offsets,
            )
        return self._local.reader


def _read_sample_ids(path: Path) -> pd.Index:
    """Return the IIDs. A .psam may have that one column alone, so it is not read as a table."""
    text = b"".join(line_chunks(path)).decode("utf-8-sig", "replace")
    rows = [line.split() for line in text.splitlines() if line.strip() and line[:2] != "##"]
    place = 1
    if rows and rows[0][0] in ("#FID", "#IID"):
        place = int(rows.pop(0)[0] == "#FID")
    if any(len(row) <= place for row in rows):
        raise InputError(f"{path}: a line has no sample id")
    return as_ids([row[place] for row in rows])
