"""Imputes one region of the genome at a time, through VCF files in a working folder."""

import gzip
from collections import Counter
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.commands.preparation.beagle import Beagle
from eqtlnet.errors import InputError
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.study.preparation.regional_vcf import (
    FLANK_BASES,
    ImputationRegion,
    format_header,
    format_records,
    parse_site,
    read_data_lines,
    split_panel,
)

# A region is imputed only if the panel has typed variants at this many positions, which is the
# fewest that make a haplotype.
_MIN_SHARED_POSITIONS = 2
_GZIP_LEVEL = 3  # quicker than the default, for somewhat larger output


class ImputedRegion(NamedTuple):
    """A region's part of the output."""

    gzipped_lines: bytes  # gzip members can be joined end to end
    counts: Counter[str]  # of variants that were "completed", "added" or left "unchanged"


class RegionImputer:
    """Cuts typed genotypes and their panel into regions, which threads can impute side by side.

    Attributes
    ----------
    header
        The header of a VCF file of the study's samples.
    regions
        The regions that have typed variants, in map order.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        samples: pd.Index,
        *,
        region_size: int,
        work_folder: Path,
        beagle: Beagle,
    ) -> None:
        self._genotypes = genotypes
        self._region_size = region_size
        self._work_folder = work_folder
        self._beagle = beagle
        self.header = format_header(samples, genotypes.chromosomes)

        chromosome_chunks, position_chunks = zip(*genotypes.position_chunks(), strict=True)
        self._chromosome_indices = np.concatenate(chromosome_chunks)
        self._positions = np.concatenate(position_chunks)
        region_numbers = self._positions // region_size
        occupied = np.unique(np.column_stack([self._chromosome_indices, region_numbers]), axis=0)
        self.regions = [
            ImputationRegion(chromosome_index, number)
            for chromosome_index, number in occupied.tolist()
        ]

    def add_panel(self, path: Path) -> None:
        """Cut one of the panel's files into a file per region."""
        chromosomes = self._genotypes.chromosomes
        split_panel(path, chromosomes, set(self.regions), self._region_size, self._work_folder)

    def impute(self, region: ImputationRegion) -> ImputedRegion:
        """Impute a region with its flanks, and return the VCF lines of the region itself."""
        start = region.number * self._region_size
        stop = start + self._region_size
        typed_lines = self._typed_lines(region, start - FLANK_BASES, stop + FLANK_BASES)
        imputed_lines = self._run_beagle(region, typed_lines)
        lines, counts = _merge_lines(typed_lines, imputed_lines, start, stop)
        return ImputedRegion(gzip.compress(b"".join(lines), _GZIP_LEVEL), counts)

    def _typed_lines(self, region: ImputationRegion, start: int, stop: int) -> list[bytes]:
        """Return the VCF lines of the typed variants from ``start`` up to ``stop``, in order."""
        is_in_span = (self._positions >= start) & (self._positions < stop)
        rows = np.flatnonzero(is_in_span & (self._chromosome_indices == region.chromosome_index))
        lines = format_records(self._genotypes.label_frame(rows), self._genotypes.dosages(rows))
        return sorted(lines, key=_position_of)

    def _run_beagle(self, region: ImputationRegion, typed_lines: list[bytes]) -> list[bytes]:
        """Return Beagle's lines for a region; none if the panel has too few of its variants."""
        panel_path = self._work_folder / f"{region.name}.panel.vcf.gz"
        if not panel_path.exists():
            return []
        panel_sites = {parse_site(line) for line in read_data_lines(panel_path)}
        shared_lines = {
            site: line for line in typed_lines if (site := parse_site(line)) in panel_sites
        }
        if len({position for position, _, _ in shared_lines}) < _MIN_SHARED_POSITIONS:
            return []

        typed_path = self._work_folder / f"{region.name}.vcf"
        typed_path.write_bytes(self.header + b"".join(shared_lines.values()))
        output_stem = f"{region.name}.out"
        # Bare file names, since Debian's wrapper splits its arguments at spaces.
        arguments = [f"gt={typed_path.name}", f"ref={panel_path.name}", f"out={output_stem}"]
        failure = self._beagle.run_for_error(arguments, self._work_folder)
        if failure:
            chromosome = self._genotypes.chromosomes[region.chromosome_index]
            start = region.number * self._region_size
            raise InputError(f"Beagle failed on the region from {chromosome}:{start}: {failure}")

        output_path = self._work_folder / f"{output_stem}.vcf.gz"
        imputed_lines = list(read_data_lines(output_path))
        for path in (panel_path, typed_path, output_path):
            path.unlink()
        return imputed_lines


def _merge_lines(
    typed_lines: list[bytes], imputed_lines: list[bytes], start: int, stop: int
) -> tuple[list[bytes], Counter[str]]:
    """Join Beagle's lines with the typed ones that it did not return, and drop the flanks.

    Returns the lines from ``start`` up to ``stop`` in order, and counts of what became of them.
    """
    typed_sites = {parse_site(line) for line in typed_lines}
    imputed_sites = {parse_site(line) for line in imputed_lines}
    unchanged_lines = [line for line in typed_lines if parse_site(line) not in imputed_sites]

    positioned_lines = []
    counts: Counter[str] = Counter()
    for line in imputed_lines + unchanged_lines:
        site = parse_site(line)
        position, _, _ = site
        if not start <= position < stop:
            continue
        positioned_lines.append((position, line))
        if site not in typed_sites:
            counts["added"] += 1
        elif site in imputed_sites:
            counts["completed"] += 1
        else:
            counts["unchanged"] += 1
    positioned_lines.sort(key=itemgetter(0))
    return [line for _, line in positioned_lines], counts


def _position_of(line: bytes) -> int:
    position, _, _ = parse_site(line)
    return position
