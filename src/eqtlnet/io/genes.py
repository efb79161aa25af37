"""Gene positions, from a GTF or GFF3, a BED file or a table."""

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import (
    TableLike,
    as_ids,
    find_column,
    is_missing,
    positions,
    read_frame,
    require_column,
)
from eqtlnet.io.text import TextTable, existing_file, line_chunks

NO_STRAND = "."
_STRANDS = {"+": "+", "1": "+", "+1": "+", "-": "-", "-1": "-", "−": "-"}
_STRANDS |= dict.fromkeys([NO_STRAND, "*", "?"], NO_STRAND)


def read_genes(genes: TableLike) -> pd.DataFrame:
    """Return ``gene_id gene_name chrom start end strand tss`` and any ``gene_type``, from 1."""
    suffixes = [] if isinstance(genes, pd.DataFrame) else Path(str(genes).lower()).suffixes[-2:]
    if {".gtf", ".gff", ".gff3"} & set(suffixes):
        return gene_table(_read_gtf(existing_file(genes)), str(genes), first_base=1)
    if ".bed" in suffixes and ".parquet" not in suffixes:
        rows = (
            TextTable(genes, header=False, skipped=("track ", "browser ", "# ")).read().to_pandas()
        )
        has_header = rows.shape[1] > 1 and not rows.iloc[0, 1].isdigit()
        return bed_genes(rows.iloc[int(has_header) :], str(genes))
    source, frame = read_frame(genes, "genes")
    return gene_table(frame, source, first_base=1)


def bed_genes(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Read BED's columns by place: chromosome, start, end, id and, sixth, the strand."""
    if rows.shape[1] < 4:
        raise InputError(f"{source}: a BED file needs a chromosome, start, end and gene id")
    places = {"chrom": 0, "start": 1, "end": 2, "gene_id": 3, "strand": 5}
    named = {name: rows.iloc[:, place] for name, place in places.items() if place < rows.shape[1]}
    return gene_table(pd.DataFrame(named), source, first_base=0)


def gene_table(frame: pd.DataFrame, source: str, *, first_base: int) -> pd.DataFrame:
    def column(name: str, default: pd.Series | None = None) -> pd.Series:
        if default is not None and find_column(frame.columns, name) is None:
            return default
        return frame.iloc[:, require_column(frame.columns, name, source)]

    gene_id, chrom = column("gene_id"), column("chrom")
    start = positions(column("start"), source)
    end = positions(column("end", column("start")), source)
    placed = (start >= 0) & (end >= 0) & ~is_missing(chrom).to_numpy()
    if (backwards := placed & (start > end)).any():
        raise InputError(f"{source}: gene {examples(gene_id[backwards], 1)} ends before it starts")
    start = np.minimum(start + 1 - first_base, end)
    strands = column("strand", pd.Series(NO_STRAND, frame.index)).astype(object)
    strand = as_ids(strands.where(~is_missing(strands), NO_STRAND)).map(_STRANDS.get)
    if strand.hasnans:
        raise InputError(
            f"{source}: the strand {examples(strands[strand.isna()], 1)} is not + or -"
        )
    given_tss = positions(column("tss", pd.Series(np.nan, frame.index)), source)
    tss = np.where(given_tss >= 0, given_tss, np.where(strand == "-", end, start))
    # Without a strand, a gene's start is open only if it has a length and no TSS is given.
    is_settled = (strand == NO_STRAND) & ((given_tss >= 0) | (start == end))
    strand = strand.where(~is_settled, np.where(tss - start > end - tss, "-", "+"))
    table = {
        "gene_id": as_ids(gene_id),
        "gene_name": as_ids(column("gene_name", gene_id)),
        "chrom": as_ids(chrom),
        "start": start,
        "end": end,
        "strand": strand,
        "tss": tss,
    }
    if find_column(frame.columns, "gene_type") is not None and any(
        types := as_ids(column("gene_type"))
    ):
        table["gene_type"] = types
    return pd.DataFrame(table)[placed].reset_index(drop=True)


def _read_gtf(path: Path) -> pd.DataFrame:
    """Read the gene lines or, in a file that has none, the span of each gene's other lines."""
    for feature in (rb"\w*gene", rb"transcript|exon"):
        pattern = re.compile(
            rb"\t(?:%s)\t(\d{1,12})\t(\d{1,12})\t[^\t\n]*\t(.)\t[^\t\n]*\t(.*)" % feature
        )
        rows = [
            _gtf_row(chunk, match, path)
            for chunk in line_chunks(path)
            for match in pattern.finditer(chunk)
        ]
        columns = ["gene_id", "gene_name", "chrom", "strand", "gene_type", "start", "end"]
        frame = pd.DataFrame([row for row in rows if not row[2].startswith("#")], columns=columns)
        if len(frame):
            spans = frame.groupby(columns[:5], sort=False).agg({"start": "min", "end": "max"})
            return spans.reset_index()
    raise InputError(f"{path}: has no tab-separated gene, transcript or exon lines")


def _gtf_row(
    chunk: bytes, match: re.Match[bytes], path: Path
) -> tuple[str, str, str, str, str, int, int]:
    line = chunk[chunk.rfind(b"\n", 0, match.start()) + 1 : match.end()].decode(
        "utf-8-sig", "replace"
    )
    found = dict(re.findall(r'\b(gene_id|gene_name|gene_type|gene_biotype) +"?([^";]*)', line))
    if "gene_id" not in found:  # GFF3, where Ensembl's ids start with gene: and NCBI's with gene-
        found = {key: unquote(value) for key, value in re.findall(r"[\t;] ?(\w+)=([^;\r]*)", line)}
        for key, theirs in (("gene_name", "Name"), ("gene_type", "biotype"), ("gene_id", "ID")):
            if theirs in found and (key != "gene_id" or b"gene\t" in match[0]):
                found.setdefault(key, re.sub(r"^gene[:-]", "", found[theirs]))
    if "gene_id" not in found:
        raise InputError(f"{path}: the line that begins {line[:40]!r} has no gene_id")
    name = found.get("gene_name", found["gene_id"])
    chrom, strand = line.split("\t")[0], match[3].decode("latin-1")
    kind = found.get("gene_type", found.get("gene_biotype", ""))
    return found["gene_id"], name, chrom, strand, kind, int(match[1]), int(match[2])
