"""``eqtlnet impute``: missing and untyped genotypes, by Beagle against a phased panel."""

import gzip
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eqtlnet.commands.preparation.beagle import Beagle, beagle_command
from eqtlnet.commands.preparation.region_imputer import RegionImputer
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.files import WORK_FOLDER, workspace
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import GenotypesLike, PathLike
from eqtlnet.io.genotypes.formats import open_genotypes
from eqtlnet.io.text_files import existing_file
from eqtlnet.options import require_range
from eqtlnet.results.storage.outputs import check_output_file
from eqtlnet.settings import Settings
from eqtlnet.study.preparation.regional_vcf import FLANK_BASES
from eqtlnet.workflow.job import Job, start_job

_MAX_REGION_SIZE = 10**11  # longer than any chromosome
_MAP_LINK = "genetic.map"


@dataclass(frozen=True)
class Imputed:
    """The outcome of `impute`.

    Attributes
    ----------
    path
        The gzipped VCF file.
    counts
        The numbers of variants that were "completed", "added" or left "unchanged", and of those
        that were left out, by reason.
    """

    path: Path
    counts: dict[str, int]

    def summary(self) -> str:
        """Say what became of the variants."""
        counts = Counter(self.counts)
        return (
            f"Completed {counts['completed']:,} typed variants, and added {counts['added']:,}. "
            f"The {counts['unchanged']:,} that the panel lacks, by position, ref and alt, stay as "
            f"they were; {counts['multiallelic']:,} sites with several alleles, "
            f"{counts['failed_filter']:,} that failed FILTER, {counts['poorly_imputed']:,} poorly "
            f"imputed ones and {counts['duplicate']:,} duplicates are left out.\n"
            f"They are in {self.path}"
        )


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
    """Impute regions in parallel, and write one VCF, which appears only once it is whole."""
    require_range("region_size", region_size, FLANK_BASES, _MAX_REGION_SIZE)
    command = beagle_command(beagle) + _beagle_options(settings.seed, typed_only)
    panel_paths = [existing_file(path) for path in panel]
    genotype_file = open_genotypes(genotypes)
    input_paths = [*panel_paths, *genotype_file.paths, genetic_map]
    out_path = check_output_file(out, ".vcf.gz", settings.overwrite, input_paths)

    with (
        start_job(settings) as job,
        workspace(out_path.with_name(f".{out_path.name}{WORK_FOLDER}")) as work_folder,
        Scratch(job.memory.genotypes, work_folder) as scratch,
    ):
        if genetic_map is not None:
            # The link gives Beagle a name without spaces.
            (work_folder / _MAP_LINK).symlink_to(existing_file(genetic_map).resolve())
            command.append(f"map={_MAP_LINK}")
        with job.progress.step("Reading") as advance:
            typed = genotype_file.load(np.arange(len(genotype_file.samples)), scratch, advance)
            imputer = RegionImputer(
                typed,
                genotype_file.samples,
                region_size=region_size,
                work_folder=work_folder,
                beagle=Beagle(command, job.memory),
            )
            for path in panel_paths:
                imputer.add_panel(path)

        draft = work_folder / out_path.name
        counts = _impute_into(draft, imputer, job)
        if not counts["completed"]:
            raise InputError(
                f"{panel_paths[0]}: shares no variants with {genotype_file.source}, by chromosome "
                f"({quote_examples(typed.chromosomes)}), position, ref and alt"
            )
        draft.replace(out_path)
    return Imputed(out_path, {**counts, **typed.exclusion_counts})


def _beagle_options(seed: int, typed_only: bool) -> list[str]:
    """Return the options that all regions share. Each has one thread, as they run side by side."""
    impute = "false" if typed_only else "true"
    return [f"seed={seed % 2**31}", "nthreads=1", f"impute={impute}"]


def _impute_into(path: Path, imputer: RegionImputer, job: Job) -> Counter[str]:
    """Write all regions to a gzipped VCF, in order, and return the counts of their variants."""
    counts: Counter[str] = Counter()
    with path.open("wb") as file, job.progress.step("Imputing", len(imputer.regions)) as advance:
        file.write(gzip.compress(imputer.header))
        for region in job.workers.stream(imputer.impute, imputer.regions):
            file.write(region.gzipped_lines)
            counts += region.counts
            advance(1)
    return counts
