"""Opens and joins the inputs, then reads each large one once."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.airqtl import airqtl_folder
from eqtlnet.io.columns import TableLike, as_ids, read_frame, respelt
from eqtlnet.io.expression import Expression, ExpressionLike, open_expression
from eqtlnet.io.genes import read_genes
from eqtlnet.io.genotypes.formats import GenotypesLike, open_genotypes
from eqtlnet.io.genotypes.source import GenotypeFile, Genotypes
from eqtlnet.io.pairs import read_pairs
from eqtlnet.pipeline.job import Job
from eqtlnet.results.provenance import fingerprint
from eqtlnet.scan.windows import loci_of
from eqtlnet.settings import InteractionSettings, Settings
from eqtlnet.study.cells import LoadedCells, load_cells
from eqtlnet.study.covariates import StateRequest, listed_names
from eqtlnet.study.genes import number_chromosomes, place_genes
from eqtlnet.study.roster import Roster, build_roster
from eqtlnet.study.samples import with_samples

KINSHIP_RULES = ("auto", "estimate", "none")


@dataclass(frozen=True)
class Sources:
    """Files or objects, as the user gave them."""

    expression: ExpressionLike
    genotypes: GenotypesLike | None
    genes: TableLike | None = None
    covariates: TableLike | None = None
    kinship: TableLike = "auto"
    state_file: "ExpressionLike | None" = None
    pairs: TableLike | None = None
    samples: TableLike | None = None


@dataclass(frozen=True)
class Perturbation:
    """The check of `calibrate` for which the loaded data are to be changed.

    The check "trans" keeps only the variants with these ids.
    """

    check: str
    seed: int
    variant_ids: list[str]


@dataclass(frozen=True)
class Inputs:
    """Inputs whose labels agree. Nothing large has been read yet, but for a table of expression.

    ``kinship_rule`` is one of KINSHIP_RULES, or "given". A fingerprint is None for an object.
    """

    expression: Expression
    genotypes: GenotypeFile
    roster: Roster
    genes: pd.DataFrame
    kinship_rule: str
    fingerprints: dict[str, Any]
    pairs: tuple[str, pd.DataFrame] | None
    perturbation: Perturbation | None = None


@dataclass(frozen=True)
class Genome:
    """The variants, and the genes' loci on the same numbering of chromosomes.

    ``columns`` are the places of the roster's donors among the genotypes' samples.
    """

    genotypes: Genotypes
    columns: Indices
    chromosome_numbers: Indices
    tss: Indices

    def loci(self, variants: Indices) -> Indices:
        labels = self.genotypes.labels(variants)
        return loci_of(
            self.chromosome_numbers[labels["chrom"].to_numpy()], labels["pos"].to_numpy()
        )


def open_inputs(sources: Sources, settings: Settings) -> Inputs:
    kinship, genes = sources.kinship, sources.genes
    states = None
    if isinstance(settings, InteractionSettings):
        states = StateRequest(settings.state, sources.state_file)
    rule = kinship if isinstance(kinship, str) and kinship in KINSHIP_RULES else "given"
    matrix = kinship if rule == "given" else None
    if isinstance(matrix, str) and not Path(matrix).expanduser().exists():
        raise InputError(
            f"--kinship must be a file or one of {', '.join(KINSHIP_RULES)}, not {matrix!r}"
        )
    genotype_file = open_genotypes(_genotypes_of(sources))
    opened = _open_expression(sources, settings, genotype_file.samples)
    positions = opened.positions if genes is None else read_genes(genes)
    if positions is None:
        raise InputError(f"{opened.source}: has no gene positions; give them with --genes")
    roster = build_roster(
        opened,
        genotype_file,
        covariates=sources.covariates,
        kinship=matrix,
        states=states,
        settings=settings,
    )
    source = (
        opened.source if genes is None else str(genes) if isinstance(genes, str | Path) else "genes"
    )
    given = vars(sources) | {"kinship": matrix, "genotypes": None, "expression": None}
    fingerprints: dict[str, Any] = {
        role: [fingerprint(Path(each).expanduser())] if isinstance(each, str | Path) else None
        for role, each in given.items()
        if each is not None
    }
    for role, paths in (("expression", opened.paths), ("genotypes", genotype_file.paths)):
        fingerprints[role] = list(map(fingerprint, paths)) or None
    placed = place_genes(opened.gene_ids, positions, source)
    pairs = None if sources.pairs is None else read_pairs(sources.pairs)
    return Inputs(opened, genotype_file, roster, placed, rule, fingerprints, pairs)


def _genotypes_of(sources: Sources) -> GenotypesLike:
    if sources.genotypes is not None:
        return sources.genotypes
    given = sources.expression
    if isinstance(given, str | Path) and (folder := airqtl_folder(Path(given).expanduser())):
        return folder
    raise InputError("--genotypes is needed, unless --expression is one of airqtl's folders")


def _open_expression(sources: Sources, settings: Settings, genotyped: pd.Index) -> Expression:
    options = "donor", "by", "adjust", "batch", "depth", "categorical", "state"
    named = [
        k for name in options for k in listed_names(getattr(settings, name, None), pd.Index([]))
    ]
    known, table = genotyped, None
    if sources.samples is not None:
        source, table = read_frame(sources.samples, "samples")
        known = genotyped.append(as_ids(table.head(10_000).to_numpy().ravel()))
    opened = open_expression(sources.expression, settings.layer, known)
    if not (columns := respelt(opened.cells.columns, named)).equals(opened.cells.columns):
        opened = replace(opened, cells=opened.cells.set_axis(columns, axis=1))
    if table is None:
        return opened
    table = table.set_axis(respelt(table.columns, named), axis=1)
    return with_samples(opened, source, table, genotyped, settings.donor)


def load_inputs(
    inputs: Inputs, job: Job, *, for_cells: Scratch, for_genotypes: Scratch
) -> tuple[LoadedCells, Genome]:
    """Read cells and genotypes side by side; the first error stops both."""
    stop = threading.Event()
    with job.progress.step("Reading") as report:

        def advance(amount: float) -> None:
            if stop.is_set():
                raise CancelledError
            report(amount)

        def guarded(read: Callable[[], Any]) -> Any:
            try:
                return read()
            except CancelledError:
                return None
            except BaseException:
                stop.set()
                raise

        readers = (
            lambda: load_genome(inputs, for_genotypes, advance, job.settings),
            lambda: load_cells(inputs.expression, inputs.roster, for_cells, advance),
        )
        try:
            genome, cells = job.workers.run(guarded, readers)
        finally:
            stop.set()
    return cells, genome


def load_genome(
    inputs: Inputs, scratch: Scratch, advance: Callable[[float], None], settings: Settings
) -> Genome:
    places = inputs.genotypes.samples.get_indexer(inputs.roster.donors)
    genotypes = inputs.genotypes.load(np.sort(places), scratch, advance)
    if genotypes.n_variants == 0:
        raise InputError(f"{genotypes.source}: has no biallelic variants")
    of_variants, of_genes = number_chromosomes(
        genotypes.chromosomes,
        inputs.genes["chrom"],
        source=genotypes.source,
        need_cis=settings.cis_only,
    )
    tss = loci_of(of_genes, inputs.genes["tss"].fillna(0).to_numpy(np.int64))
    return Genome(genotypes, np.argsort(np.argsort(places)), of_variants, tss)
