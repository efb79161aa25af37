"""Writes and reads the VCF files through which Beagle imputes one region at a time."""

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
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.io.text_files import line_chunks

# The bases added on either side of a region, so that variants at its edges have flanking
# haplotypes. A wider flank costs time. Chosen by judgement, not tuned.
FLANK_BASES = 250_000

_GENOTYPE_TEXT = np.array(["0/0", "0/1", "1/1", "./."], object)  # by call; -1 is missing
_FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
_CHROM_AND_POS = re.compile(rb"([^\t]+)\t(\d+)\t")
_META_LINES = """##fileformat=VCFv4.2
##INFO=<ID=AF,Number=A,Type=Float,Description="Estimated frequency of ALT">
##INFO=<ID=DR2,Number=A,Type=Float,Description="Estimated squared correlation with the true dosage">
##INFO=<ID=IMP,Number=0,Type=Flag,Description="Not typed">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Estimated dosage of ALT">
"""


@dataclass(frozen=True, order=True)
class ImputationRegion:
    """One of the consecutive regions of equal size into which a chromosome is cut."""

    chromosome_index: int  # an index into the genotypes' chromosomes
    number: int  # the region starts at this multiple of the size

    @property
    def name(self) -> str:
        """The stem of the region's file names."""
        return f"{self.chromosome_index}-{self.number}"


def format_header(samples: pd.Index, chromosomes: list[str]) -> bytes:
    """Return the header of a VCF file with these samples and contigs."""
    contig_lines = "".join(f"##contig=<ID={name}>\n" for name in chromosomes)
    column_line = "\t".join([*_FIXED_COLUMNS, *samples]) + "\n"
    return (_META_LINES + contig_lines + column_line).encode()


def format_records(variants: pd.DataFrame, dosages: Array) -> list[bytes]:
    """Return a VCF line per variant, with the dosages (variants, samples) rounded to calls."""
    genotype_text = _GENOTYPE_TEXT[np.rint(dosages).astype(int).clip(-1)]
    lines = []
    for variant, genotypes in zip(variants.itertuples(), genotype_text, strict=True):
        labels = [variant.chrom, str(variant.pos), variant.variant_id, variant.ref, variant.alt]
        fields = [*labels, ".", "PASS", ".", "GT", *genotypes]
        lines.append("\t".join(fields).encode() + b"\n")
    return lines


def split_panel(
    path: Path,
    chromosomes: list[str],
    regions: set[ImputationRegion],
    region_size: int,
    folder: Path,
) -> set[ImputationRegion]:
    """Write a file of a reference panel's variants for each region, with its flanks.

    The files use the genotypes' names of the ``chromosomes``. Returns the regions that got a file.
    """
    written_regions: set[ImputationRegion] = set()
    for column_line, lines_by_region in _read_panel(path, chromosomes, regions, region_size):
        for region, lines in lines_by_region.items():
            region_path = folder / f"{region.name}.panel.vcf.gz"
            if region not in written_regions:
                if region_path.exists():
                    raise InputError(
                        f"{path}: covers a region that another file of --panel does too"
                    )
                lines.insert(0, _META_LINES.encode() + column_line)
                written_regions.add(region)
            with gzip.open(region_path, "ab", compresslevel=1) as file:
                file.write(b"\n".join(lines) + b"\n")
    return written_regions


def _read_panel(
    path: Path, chromosomes: list[str], regions: set[ImputationRegion], region_size: int
) -> Iterator[tuple[bytes, dict[ImputationRegion, list[bytes]]]]:
    """For each chunk of a panel, yield the line of column names and each region's data lines."""
    column_line = b""
    index_by_label: dict[bytes, int] = {}
    for chunk in line_chunks(path):
        lines_by_region = defaultdict(list)
        for line in chunk.splitlines():
            if not line or line.startswith(b"#"):
                if line.startswith(b"#CHROM"):
                    column_line = _rename_panel_samples(line)
                continue
            match = _CHROM_AND_POS.match(line)
            if not column_line or not match:
                raise InputError(f"{path}: is not a VCF file with samples")
            label = match[1]
            if label not in index_by_label:
                index_by_label[label] = match_chromosomes([label.decode()], chromosomes)[0]
            chromosome_index = index_by_label[label]
            position = int(match[2])
            first_number = (position - FLANK_BASES) // region_size
            last_number = (position + FLANK_BASES) // region_size
            for number in range(first_number, last_number + 1):
                region = ImputationRegion(chromosome_index, number)
                if region in regions:
                    relabelled = chromosomes[chromosome_index].encode() + line[match.end(1) :]
                    lines_by_region[region].append(relabelled)
        yield column_line, lines_by_region


def _rename_panel_samples(column_line: bytes) -> bytes:
    """Give the panel's samples new ids.

    Beagle fails on a sample that is in the study too, as some of 1000 Genomes often are.
    """
    columns = column_line.split(b"\t")
    n_fixed = len(_FIXED_COLUMNS)
    sample_ids = [b"eqtlnet-panel-%d" % k for k in range(len(columns) - n_fixed)]
    return b"\t".join(columns[:n_fixed] + sample_ids)


def read_data_lines(path: Path) -> Iterator[bytes]:
    """Yield the lines of a VCF file below its header, with their line endings."""
    for chunk in line_chunks(path):
        for line in chunk.splitlines(keepends=True):
            if not line.startswith(b"#"):
                yield line


def parse_site(line: bytes) -> tuple[int, bytes, bytes]:
    """Return the POS, REF and ALT of a VCF line, which identify a variant on its chromosome."""
    fields = line.split(b"\t", 5)
    return int(fields[1]), fields[3], fields[4]
