"""Reads gene positions from a GTF or GFF3 file, a BED file or a table."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import TableLike
from eqtlnet.io.tables.columns import (
    as_ids,
    find_column,
    is_missing,
    parse_positions,
    read_frame,
    require_column,
)
from eqtlnet.io.tables.text import TextTable
from eqtlnet.io.text_files import existing_file, line_chunks

NO_STRAND = "."
_STRAND_SPELLINGS = {
    **dict.fromkeys(["+", "1", "+1"], "+"),
    **dict.fromkeys(["-", "-1", "−"], "-"),
    **dict.fromkeys([NO_STRAND, "*", "?"], NO_STRAND),
}

_BED_COLUMN_INDICES = {"chrom": 0, "start": 1, "end": 2, "gene_id": 3, "strand": 5}

# A GTF or GFF3 line from its type of feature on, which is filled in. The groups are the start, the
# end, the strand and the attributes.
_FEATURE_PATTERN = rb"\t(?:%s)\t(\d{1,12})\t(\d{1,12})\t[^\t\n]*\t(.)\t[^\t\n]*\t(.*)"
_GTF_ATTRIBUTE = re.compile(r'\b(gene_id|gene_name|gene_type|gene_biotype) +"?([^";]*)')
_GFF3_ATTRIBUTE = re.compile(r"[\t;] ?(\w+)=([^;\r]*)")


def read_genes(genes: TableLike) -> pd.DataFrame:
    """Read gene positions in any format, as the table that ``parse_gene_table`` describes."""
    suffixes = [] if isinstance(genes, pd.DataFrame) else Path(str(genes).lower()).suffixes[-2:]
    if {".gtf", ".gff", ".gff3"} & set(suffixes):
        return parse_gene_table(_read_gtf(existing_file(genes)), str(genes), first_base=1)
    if ".bed" in suffixes and ".parquet" not in suffixes:
        table = TextTable(genes, has_header=False, comment_prefixes=("track ", "browser ", "# "))
        rows = table.read().to_pandas()
        has_header = rows.shape[1] > 1 and not rows.iloc[0, 1].isdigit()
        return parse_bed_genes(rows.iloc[1:] if has_header else rows, str(genes))
    source, frame = read_frame(genes, "genes")
    return parse_gene_table(frame, source, first_base=1)


def parse_bed_genes(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Parse genes from BED's columns: chromosome, start, end, id and, sixth, any strand."""
    n_columns = rows.shape[1]
    if n_columns < 4:
        raise InputError(f"{source}: a BED file needs a chromosome, start, end and gene id")
    columns = {
        name: rows.iloc[:, index]
        for name, index in _BED_COLUMN_INDICES.items()
        if index < n_columns
    }
    return parse_gene_table(pd.DataFrame(columns), source, first_base=0)


def parse_gene_table(frame: pd.DataFrame, source: str, *, first_base: int) -> pd.DataFrame:
    """Check a table of genes, and put it in the standard form. Genes with no position are dropped.

    ``first_base`` is what the table's starts count from: 0 in BED, and otherwise 1.

    Returns
    -------
    genes
        ``gene_id``, ``gene_name``, ``chrom``, ``start``, ``end``, ``strand``, ``tss`` and, if the
        table has any types, ``gene_type``. Positions count from 1. The strand is ``NO_STRAND`` only
        for a gene that could start at either end.
    """

    def column(name: str, default: pd.Series | None = None) -> pd.Series:
        """Return a column, which is required unless it has a default."""
        if default is not None and find_column(frame.columns, name) is None:
            return default
        return frame.iloc[:, require_column(frame.columns, name, source)]

    gene_id = column("gene_id")
    chrom = column("chrom")
    start = parse_positions(column("start"), source)
    end = parse_positions(column("end", default=column("start")), source)
    has_position = (start >= 0) & (end >= 0) & ~is_missing(chrom).to_numpy()
    is_reversed = has_position & (start > end)
    if is_reversed.any():
        raise InputError(
            f"{source}: gene {quote_examples(gene_id[is_reversed], 1)} ends before it starts"
        )
    start = np.minimum(start + 1 - first_base, end)
    strand = _parse_strands(column("strand", default=pd.Series(NO_STRAND, frame.index)), source)
    stated_tss = parse_positions(column("tss", default=pd.Series(np.nan, frame.index)), source)
    strand, tss = _complete_strand_and_tss(strand, stated_tss, start, end)

    columns = {
        "gene_id": as_ids(gene_id),
        "gene_name": as_ids(column("gene_name", default=gene_id)),
        "chrom": as_ids(chrom),
        "start": start,
        "end": end,
        "strand": strand,
        "tss": tss,
    }
    if find_column(frame.columns, "gene_type") is not None:
        gene_types = as_ids(column("gene_type"))
        if any(gene_types):
            columns["gene_type"] = gene_types
    return pd.DataFrame(columns)[has_position].reset_index(drop=True)


def _parse_strands(values: pd.Series, source: str) -> pd.Index:
    """Return each strand as +, - or ``NO_STRAND``."""
    values = values.astype(object)
    strand = as_ids(values.where(~is_missing(values), NO_STRAND)).map(_STRAND_SPELLINGS.get)
    if strand.hasnans:
        raise InputError(
            f"{source}: the strand {quote_examples(values[strand.isna()], 1)} is not + or -"
        )
    return strand


def _complete_strand_and_tss(
    strand: pd.Index, stated_tss: Indices, start: Indices, end: Indices
) -> tuple[pd.Index, Indices]:
    """Infer each gene's strand or TSS from the other. A ``stated_tss`` of -1 is missing."""
    has_tss = stated_tss >= 0
    tss = np.where(has_tss, stated_tss, np.where(strand == "-", end, start))
    # Without a strand, a gene's TSS is in doubt only if the gene has a length and none is stated.
    can_infer_strand = (strand == NO_STRAND) & (has_tss | (start == end))
    inferred_strand = np.where(tss - start > end - tss, "-", "+")
    return strand.where(~can_infer_strand, inferred_strand), tss


class _Feature(NamedTuple):
    """One line of a GTF or GFF3 file: a gene, or one of its transcripts or exons."""

    gene_id: str
    gene_name: str
    chrom: str
    strand: str
    gene_type: str
    start: int
    end: int


def _read_gtf(path: Path) -> pd.DataFrame:
    """Read the gene lines or, if there are none, the span of each gene's transcripts and exons."""
    for feature_types in (rb"\w*gene", rb"transcript|exon"):
        pattern = re.compile(_FEATURE_PATTERN % feature_types)
        features = [
            _parse_feature(chunk, match, path)
            for chunk in line_chunks(path)
            for match in pattern.finditer(chunk)
        ]
        features = [feature for feature in features if not feature.chrom.startswith("#")]
        if features:
            frame = pd.DataFrame(features, columns=list(_Feature._fields))
            gene_labels = ["gene_id", "gene_name", "chrom", "strand", "gene_type"]
            spans = frame.groupby(gene_labels, sort=False).agg({"start": "min", "end": "max"})
            return spans.reset_index()
    raise InputError(f"{path}: has no tab-separated gene, transcript or exon lines")


def _parse_feature(chunk: bytes, match: re.Match[bytes], path: Path) -> _Feature:
    """Parse the line of a chunk in which ``_FEATURE_PATTERN`` matched."""
    line_start = chunk.rfind(b"\n", 0, match.start()) + 1
    line = chunk[line_start : match.end()].decode("utf-8-sig", "replace")
    attributes = dict(_GTF_ATTRIBUTE.findall(line))
    if "gene_id" not in attributes:
        attributes = _gff3_attributes(line, is_gene=b"gene\t" in match[0])
    if "gene_id" not in attributes:
        raise InputError(f"{path}: the line that begins {line[:40]!r} has no gene_id")
    gene_id = attributes["gene_id"]
    return _Feature(
        gene_id=gene_id,
        gene_name=attributes.get("gene_name", gene_id),
        chrom=line.partition("\t")[0],
        strand=match[3].decode("latin-1"),
        gene_type=attributes.get("gene_type", attributes.get("gene_biotype", "")),
        start=int(match[1]),
        end=int(match[2]),
    )


def _gff3_attributes(line: str, *, is_gene: bool) -> dict[str, str]:
    """Return the attributes of a GFF3 line, with GTF's names added for those that differ."""
    attributes = {key: unquote(value) for key, value in _GFF3_ATTRIBUTE.findall(line)}
    gtf_keys = {"Name": "gene_name", "biotype": "gene_type"}
    if is_gene:  # on other lines, ID is the transcript's or the exon's
        gtf_keys["ID"] = "gene_id"
    for gff3_key, gtf_key in gtf_keys.items():
        if gff3_key in attributes:
            # Ensembl's ids start with gene: and NCBI's with gene-.
            attributes.setdefault(gtf_key, re.sub(r"^gene[:-]", "", attributes[gff3_key]))
    return attributes
