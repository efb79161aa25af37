"""Reads PLINK 1 (.bed, .bim, .fam) and PLINK 2 (.pgen, .pvar, .psam) filesets.

Only the variants' labels are loaded. Dosages are read from the binary file when they are needed.
"""

import os
import threading
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pgenlib
import pyarrow as pa
import pyarrow.compute as pc

from eqtlnet.arrays import Array, Indices, Mask, offsets_from_sizes, round_up
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.genotypes.site_filter import (
    FAILED_FILTER,
    MULTIALLELIC,
    POORLY_IMPUTED,
    R2_KEYS,
    SiteFilter,
)
from eqtlnet.io.tables.columns import as_ids, require_column
from eqtlnet.io.tables.text import TextTable
from eqtlnet.io.text_files import existing_file, line_chunks

_FILESET_SUFFIXES = ((".pgen", ".pvar", ".psam"), (".bed", ".bim", ".fam"))
# A .bim has no header. Its first allele is the one that the .bed counts, so that one is alt.
_BIM_COLUMNS = {"variant_id": 1, "chrom": 0, "pos": 3, "ref": 5, "alt": 4}
_LABEL_COLUMNS = tuple(_BIM_COLUMNS)
_BED_HEADER_BYTES = 3
_BED_CALLS_PER_BYTE = 4
_R2_IN_INFO = rf"(?:^|;)(?:{'|'.join(R2_KEYS)})=(?P<r2>-?\d*\.?\d+(?:[eE][-+]?\d+)?)"
# So many variants, spread over the file, are read to see whether it has fractional dosages. More
# would find rarer ones, and make opening slower. Chosen by judgement.
_N_PROBED_VARIANTS = 200


class PlinkPaths(NamedTuple):
    """The three files of a PLINK fileset."""

    calls: Path  # .bed or .pgen
    variants: Path  # .bim or .pvar, which may be compressed as .zst
    samples: Path  # .fam or .psam


def find_plink_paths(path: Path) -> PlinkPaths | None:
    """Return the fileset that ``path`` is the prefix or a member of, or None if it is neither."""
    if path.name.endswith(".pvar.zst"):
        path = path.with_suffix("")
    for suffixes in _FILESET_SUFFIXES:
        if path.suffix in suffixes:
            prefix = str(path.with_suffix(""))
        elif not path.is_file() and Path(f"{path}{suffixes[0]}").exists():
            prefix = str(path)
        else:
            continue
        calls, variants, samples = (Path(prefix + suffix) for suffix in suffixes)
        compressed_variants = Path(f"{variants}.zst")
        if not variants.exists() and compressed_variants.exists():
            variants = compressed_variants
        return PlinkPaths(existing_file(calls), existing_file(variants), existing_file(samples))
    return None


class PlinkFiles:
    """The ``GenotypeFile`` for a PLINK fileset."""

    def __init__(self, fileset: PlinkPaths, site_filter: SiteFilter) -> None:
        self._fileset = fileset
        self._site_filter = site_filter
        self.source = str(fileset.calls)
        self.paths = list(fileset)
        self.samples = _read_sample_ids(fileset.samples)

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """Read and filter the variant file, and check that the binary file matches it."""
        genotypes = _PlinkGenotypes(self._fileset.calls, len(self.samples), samples, scratch)
        table, columns = _open_variant_table(self._fileset.variants)
        unused_columns = set(range(len(table.columns))) - set(columns.values())
        allele_counts: list[Indices] = [np.empty(0, np.uint8)]
        is_kept: list[Mask] = [np.empty(0, bool)]
        for chunk in table.chunks(integer_columns=[columns["pos"]], unused_columns=unused_columns):
            fields = {name: chunk[str(column)] for name, column in columns.items()}
            labels = {name: fields[name].combine_chunks() for name in _LABEL_COLUMNS}
            allele_counts.append(_count_alleles(labels["alt"]))
            is_kept.append(
                self._filter_sites(fields, allele_counts[-1], genotypes.exclusion_counts)
            )
            _add_kept_labels(genotypes, labels, is_kept[-1])
            advance(len(chunk))
        genotypes.attach_calls(np.concatenate(allele_counts), np.concatenate(is_kept), table.path)
        return genotypes

    def _filter_sites(
        self,
        fields: "dict[str, pa.ChunkedArray]",
        allele_counts: Indices,
        exclusion_counts: Counter[str],
    ) -> Mask:
        """Mark the sites to keep, and count each other site under its first reason to exclude."""
        failures = {MULTIALLELIC: allele_counts > 2}
        if "FILTER" in fields:
            failures[FAILED_FILTER] = self._fails_filter(fields["FILTER"])
        if "INFO" in fields:
            failures[POORLY_IMPUTED] = self._is_poorly_imputed(fields["INFO"])
        is_kept = np.ones(len(allele_counts), bool)
        for reason, has_failed in failures.items():
            n_excluded = int((is_kept & has_failed).sum())
            if n_excluded:
                exclusion_counts[reason] += n_excluded
            is_kept &= ~has_failed
        return is_kept

    def _fails_filter(self, filters: "pa.ChunkedArray") -> Mask:
        """Mark the sites that their FILTER excludes, judging each distinct value once."""
        encoded = pc.dictionary_encode(filters.combine_chunks())
        distinct_values = encoded.dictionary.to_pylist()
        has_failed = [self._site_filter.fails_filter(value.split(";")) for value in distinct_values]
        return np.array(has_failed, bool)[encoded.indices.to_numpy()]

    def _is_poorly_imputed(self, info: "pa.ChunkedArray") -> Any:
        """Mark the sites whose INFO has a low imputation r². A site with no r² passes."""
        r2 = pc.struct_field(pc.extract_regex(info, _R2_IN_INFO), "r2").cast("float64")
        return self._site_filter.is_poorly_imputed(r2.to_numpy())


class _PlinkGenotypes(Genotypes):
    """Genotypes that are read straight from a .bed or .pgen file, with one reader per thread."""

    def __init__(
        self, path: Path, n_file_samples: int, sample_indices: Indices, scratch: Scratch
    ) -> None:
        super().__init__(str(path), scratch)
        self._path = path
        self._is_bed = path.suffix == ".bed"
        self._n_file_samples = n_file_samples
        self._sample_indices = sample_indices.astype(np.uint32)
        self._thread_local = threading.local()
        self._n_file_variants = 0
        # Where each site's alleles start, which pgenlib needs only if some site is multiallelic.
        self._allele_offsets: Indices | None = None
        # Each variant's row in the file, which is needed only if some site was excluded.
        self._file_rows: Indices | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_thread_local": None, "_path": self._path.resolve()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the object on another machine, and fail at once if it cannot see the file."""
        vars(self).update(state, _thread_local=threading.local())
        self._path.stat()

    def attach_calls(self, allele_counts: Indices, is_kept: Mask, variant_path: Path) -> None:
        """Map the variants to the binary file's rows, and check that the file can be read.

        ``allele_counts`` and ``is_kept`` have an entry for every site in ``variant_path``.
        """
        self._n_file_variants = len(allele_counts)
        if (allele_counts > 2).any():
            self._allele_offsets = offsets_from_sizes(allele_counts).astype(np.uintp)
        if not is_kept.all():
            self._file_rows = np.flatnonzero(is_kept)
        if self._is_bed:
            self._check_bed_size(variant_path)
        if self.n_variants:
            # The last variant is always probed, so a truncated file fails here and not mid-scan.
            probed = np.unique(np.linspace(self.n_variants - 1, 0, _N_PROBED_VARIANTS).astype(int))
            self.has_dosages = bool((self.dosages(probed) % 1).any())

    def dosages(self, rows: Indices) -> Array:
        """Return int8 calls from a .bed, or float64 dosages from a .pgen."""
        file_rows = rows if self._file_rows is None else self._file_rows[rows]
        file_rows = file_rows.astype(np.uint32)
        shape = (len(rows), len(self._sample_indices))
        dosages = np.empty(shape, np.int8 if self._is_bed else np.float64)
        try:
            if self._is_bed:
                self._reader().read_list(file_rows, dosages)
            else:
                self._reader().read_dosages_list(file_rows, dosages)
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            raise InputError(
                f"{self._path}: is damaged or belongs to other files ({cause})"
            ) from error
        return dosages

    def _check_bed_size(self, variant_path: Path) -> None:
        """Refuse a .bed whose size does not follow from the numbers of samples and variants."""
        padded_calls = round_up(self._n_file_samples, _BED_CALLS_PER_BYTE)
        bytes_per_variant = padded_calls // _BED_CALLS_PER_BYTE
        expected_size = _BED_HEADER_BYTES + self._n_file_variants * bytes_per_variant
        size = self._path.stat().st_size
        if size != expected_size:
            raise InputError(
                f"{self._path}: has {size:,} bytes, but {self._n_file_samples:,} samples and the "
                f"{self._n_file_variants:,} variants of {variant_path.name} take "
                f"{expected_size:,}; it is truncated or belongs to other files"
            )

    def _reader(self) -> "pgenlib.PgenReader":
        """Return this thread's reader, which is opened on first use."""
        if not hasattr(self._thread_local, "reader"):
            is_subset = len(self._sample_indices) < self._n_file_samples
            self._thread_local.reader = pgenlib.PgenReader(
                os.fsencode(self._path),
                raw_sample_ct=self._n_file_samples,
                variant_ct=self._n_file_variants,
                sample_subset=self._sample_indices if is_subset else None,
                allele_idx_offsets=self._allele_offsets,
            )
        return self._thread_local.reader


def _open_variant_table(path: Path) -> tuple[TextTable, dict[str, int]]:
    """Open a .bim or .pvar, and return it with the index of each column to read, by name.

    Those columns are the labels, and FILTER and INFO if the file has them.
    """
    table = TextTable(path, has_header=False)
    if table.first_rows[0][0] != "#CHROM":
        if len(table.columns) != 6:
            raise InputError(f"{table.path}: has {len(table.columns)} columns, not PLINK's six")
        return table, _BIM_COLUMNS
    table = TextTable(path)
    source = str(table.path)
    columns = {name: require_column(table.columns, name, source) for name in _LABEL_COLUMNS}
    for name in ("FILTER", "INFO"):
        if name in table.columns:
            columns[name] = table.columns.index(name)
    return table, columns


def _count_alleles(alt: "pa.Array") -> Indices:
    """Return each site's number of alleles, from its comma-separated ALT."""
    encoded = pc.dictionary_encode(alt)
    n_commas = pc.count_substring(encoded.dictionary, ",").to_numpy().astype(np.uint8)
    return (2 + n_commas)[encoded.indices.to_numpy()]


def _add_kept_labels(genotypes: Genotypes, labels: "dict[str, pa.Array]", is_kept: Mask) -> None:
    """Add to ``genotypes`` the labels of the sites in a chunk that passed the filters."""
    if not is_kept.all():
        labels = {name: column.filter(is_kept) for name, column in labels.items()}
    pos = labels["pos"].fill_null(-1).to_numpy()  # a missing position is then refused
    genotypes.add_labels(labels["variant_id"], labels["chrom"], pos, labels["ref"], labels["alt"])


def _read_sample_ids(path: Path) -> pd.Index:
    """Return the IIDs of a .fam or .psam.

    A .psam may have that one column alone, so the file cannot be read as a ``TextTable``.
    """
    text = b"".join(line_chunks(path)).decode("utf-8-sig", "replace")
    rows = [
        line.split() for line in text.splitlines() if line.strip() and not line.startswith("##")
    ]
    first_word = rows[0][0] if rows else ""
    if first_word in ("#FID", "#IID"):
        rows = rows[1:]
    id_column = 0 if first_word == "#IID" else 1
    if any(len(row) <= id_column for row in rows):
        raise InputError(f"{path}: a line has no sample id")
    return as_ids([row[id_column] for row in rows])
