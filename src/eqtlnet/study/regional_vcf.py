"""Cuts genotypes and a panel into overlapping regions of plain VCF, and joins their results."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array
from eqtlnet.errors import InputError
from eqtlnet.io.chromosomes import same_chromosomes
from eqtlnet.io.text import line_chunks

OVERLAP = 250_000
_CALLS = np.array(["0/0", "0/1", "1/1", "./."], object)
_HEADER = """##fileformat=VCFv4.2
##INFO=<ID=AF,Number=A,Type=Float,Description="Estimated frequency of ALT">
##INFO=<ID=DR2,Number=A,Type=Float,Description="Estimated squared correlation with the true dosage">
##INFO=<ID=IMP,Number=0,Type=Flag,Description="Not typed">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Estimated dosage of ALT">
"""


@dataclass(frozen=True, order=True)
class Piece:
    """The ``number``-th stretch of the genotypes' ``chromosome``-th chromosome."""

    chromosome: int
    number: int

    @property
    def name(self) -> str:
        return f"{self.chromosome}-{self.number}"


def header(samples: pd.Index, chromosomes: list[str]) -> bytes:
    contigs = "".join(f"##contig=<ID={name}>\n" for name in chromosomes)
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    return (_HEADER + contigs + "\t".join([*columns, *samples]) + "\n").encode()


def records(variants: pd.DataFrame, dosages: Array) -> list[bytes]:
    calls = _CALLS[np.rint(dosages).astype(int).clip(-1)]
    return [
        "\t".join(
            [v.chrom, str(v.pos), v.variant_id, v.ref, v.alt, ".", "PASS", ".", "GT", *own]
        ).encode()
        + b"\n"
        for v, own in zip(variants.itertuples(), calls, strict=True)
    ]


def split_panel(
    path: Path, chromosomes: list[str], wanted: set[Piece], size: int, folder: Path
) -> set[Piece]:
    """Write each wanted piece's part of a panel, under the genotypes' chromosome names."""
    names, place_of, written = b"", dict[bytes, int](), set[Piece]()
    for chunk in line_chunks(path):
        parts = defaultdict(list)
        for line in chunk.splitlines():
            if not line or line.startswith(b"#"):
                names = _renamed(line) if line.startswith(b"#CHROM") else names
                continue
            if not names or not (match := re.match(rb"([^\t]+)\t(\d+)\t", line)):
                raise InputError(f"{path}: is not a VCF file with samples")
            if match[1] not in place_of:
                place_of[match[1]] = same_chromosomes([match[1].decode()], chromosomes)[0]
            place, pos = place_of[match[1]], int(match[2])
            for number in range((pos - OVERLAP) // size, (pos + OVERLAP) // size + 1):
                if Piece(place, number) in wanted:
                    parts[Piece(place, number)].append(
                        chromosomes[place].encode() + line[match.end(1) :]
                    )
        for piece, lines in parts.items():
            target = folder / f"{piece.name}.panel.vcf.gz"
            if piece not in written and target.exists():
                raise InputError(f"{path}: covers a region that another file of --panel does too")
            with gzip.open(target, "ab", compresslevel=1) as file:
                file.write(
                    b"\n".join([_HEADER.encode() + names] * (piece not in written) + lines) + b"\n"
                )
            written.add(piece)
    return written


def _renamed(names: bytes) -> bytes:
    """Beagle fails on a sample that is in the panel too, as some of 1000 Genomes often are."""
    columns = names.split(b"\t")
    return b"\t".join(columns[:9] + [b"eqtlnet-panel-%d" % k for k in range(len(columns) - 9)])


def data_lines(path: Path) -> Iterator[bytes]:
    for chunk in line_chunks(path):
        yield from (line for line in chunk.splitlines(keepends=True) if not line.startswith(b"#"))


def site(line: bytes) -> tuple[int, bytes, bytes]:
    fields = line.split(b"\t", 5)
    return int(fields[1]), fields[3], fields[4]
