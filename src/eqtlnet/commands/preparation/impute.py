"""``eqtlnet impute``: missing and untyped genotypes, by Beagle against a phased panel."""

import gzip
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.commands.preparation.beagle import Beagle, beagle_command
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.files import WORK_FOLDER, workspace
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import GenotypesLike, PathLike
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.genotypes.formats import open_genotypes
from eqtlnet.io.tables.text import existing_file
from eqtlnet.options import require_range
from eqtlnet.results.storage.outputs import check_output_file
from eqtlnet.settings import Settings
from eqtlnet.study.preparation import regional_vcf
from eqtlnet.study.preparation.regional_vcf import FLANK_BASES, ImputationRegion
from eqtlnet.workflow.job import start_job

_FEWEST_SHARED = 2


@dataclass(frozen=True)
class Imputed:
    path: Path
    counts: dict[str, int]

    def summary(self) -> str:
        return (
            "Completed {completed:,} typed variants, and added {added:,}. The {unchanged:,} that "
            "the panel lacks, by position, ref and alt, stay as they were; {multiallelic:,} sites "
            "with several alleles, {failed_filter:,} that failed FILTER, {poorly_imputed:,} poorly "
            "imputed ones and {duplicate:,} duplicates are left out.\n"
        ).format_map(Counter(self.counts)) + f"They are in {self.path}"


def impute_genotypes(
    genotypes: GenotypesLike,
    panel: list[PathLike],
    *,
    out: PathLike,
    typed_only: bool,
    genetic_map: PathLike | None,
    region_size: int,
    beagle: PathLike,
    settings: Settings,
) -> Imputed:
    """Impute regions in parallel, and write one VCF."""
    require_range("region_size", region_size, FLANK_BASES, 10**11)
    command = beagle_command(beagle)
    panels = [existing_file(path) for path in panel]
    file = open_genotypes(genotypes)
    path = check_output_file(
        out, ".vcf.gz", settings.overwrite, [*panels, *file.paths, genetic_map]
    )
    command += [f"seed={settings.seed % 2**31}", "nthreads=1", f"impute={not typed_only}".lower()]
    with (
        start_job(settings) as job,
        workspace(path.with_name(f".{path.name}{WORK_FOLDER}")) as work,
        Scratch(job.memory.genotypes, work) as scratch,
        (work / path.name).open("wb") as written,
    ):
        counts = Counter[str]()
        if genetic_map is not None:
            (work / "genetic.map").symlink_to(existing_file(genetic_map).resolve())
            command.append("map=genetic.map")
        with job.progress.step("Reading") as advance:
            loaded = file.load(np.arange(len(file.samples)), scratch, advance)
            regions = _Regions(loaded, file.samples, region_size, work, Beagle(command, job.memory))
            for each in panels:
                regional_vcf.split_panel(
                    each, loaded.chromosomes, set(regions.pieces), region_size, work
                )
        written.write(gzip.compress(regions.header))
        with job.progress.step("Imputing", len(regions.pieces)) as advance:
            for data, own in job.workers.stream(regions.impute, regions.pieces):
                written.write(data)
                counts += own
                advance(1)
        if not counts["completed"]:
            raise InputError(
                f"{panels[0]}: shares no variants with {file.source}, by chromosome "
                f"({quote_examples(loaded.chromosomes)}), position, ref and alt"
            )
        written.close()
        (work / path.name).replace(path)
    return Imputed(path, {**counts, **loaded.exclusion_counts})


class _Regions:
    def __init__(
        self, genotypes: Genotypes, samples: pd.Index, size: int, work: Path, beagle: Beagle
    ) -> None:
        self._genotypes, self._size, self._work, self._beagle = genotypes, size, work, beagle
        self.header = regional_vcf.format_header(samples, genotypes.chromosomes)
        self._chromosome, self._pos = map(
            np.concatenate, zip(*genotypes.position_chunks(), strict=True)
        )
        places = np.unique(np.column_stack([self._chromosome, self._pos // size]), axis=0)
        self.pieces = [ImputationRegion(*place) for place in places.tolist()]

    def impute(self, piece: ImputationRegion) -> tuple[bytes, Counter[str]]:
        """Return the piece's own records, compressed, and their counts."""
        first, last = piece.number * self._size, (piece.number + 1) * self._size
        near = (self._pos >= first - FLANK_BASES) & (self._pos < last + FLANK_BASES)
        rows = np.flatnonzero(near & (self._chromosome == piece.chromosome_index))
        lines = regional_vcf.format_records(
            self._genotypes.label_frame(rows), self._genotypes.dosages(rows)
        )
        lines.sort(key=lambda line: regional_vcf.parse_site(line)[0])
        found, counts, kept = self._run(piece, lines), Counter[str](), []
        typed, done = ({regional_vcf.parse_site(line) for line in each} for each in (lines, found))
        for line in found + [line for line in lines if regional_vcf.parse_site(line) not in done]:
            if first <= (site := regional_vcf.parse_site(line))[0] < last:
                counts[
                    "added" if site not in typed else "completed" if site in done else "unchanged"
                ] += 1
                kept.append((site[0], line))
        kept.sort(key=lambda each: each[0])
        return gzip.compress(b"".join(line for _, line in kept), 3), counts

    def _run(self, piece: ImputationRegion, lines: list[bytes]) -> list[bytes]:
        panel, typed, out = (
            self._work / f"{piece.name}.{k}" for k in ("panel.vcf.gz", "vcf", "out")
        )
        known = (
            set(map(regional_vcf.parse_site, regional_vcf.read_data_lines(panel)))
            if panel.exists()
            else set()
        )
        shared = {site: line for line in lines if (site := regional_vcf.parse_site(line)) in known}
        if len({site[0] for site in shared}) < _FEWEST_SHARED:
            return []
        typed.write_bytes(self.header + b"".join(shared.values()))
        # Plain names, since Debian's wrapper splits its arguments at spaces.
        files = [f"gt={typed.name}", f"ref={panel.name}", f"out={out.name}"]
        if failure := self._beagle.failure_of(files, self._work):
            where = (
                f"{self._genotypes.chromosomes[piece.chromosome_index]}:{piece.number * self._size}"
            )
            raise InputError(f"Beagle failed on the region from {where}: {failure}")
        found = list(regional_vcf.read_data_lines(Path(f"{out}.vcf.gz")))
        for path in (panel, typed, Path(f"{out}.vcf.gz")):
            path.unlink()
        return found
