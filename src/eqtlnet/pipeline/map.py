"""``eqtlnet map``: the cis and trans scan."""

import shutil
import tempfile
import weakref
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.arrays import offsets_of, slices_by_weight
from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.columns import TableLike
from eqtlnet.io.expression import ExpressionLike
from eqtlnet.pipeline.fitting import FittedGroup, GroupFitter
from eqtlnet.pipeline.gene_table import gene_frame, summarise_genes
from eqtlnet.pipeline.inputs import Genome, Inputs, load_inputs, open_inputs
from eqtlnet.pipeline.job import Job, start_job
from eqtlnet.pipeline.scanning import GenomePass, Target, trans_nbytes
from eqtlnet.results import folder
from eqtlnet.results.columns import gene_schema, pair_schema
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.pair_writer import ensure_readable
from eqtlnet.results.provenance import versions
from eqtlnet.results.results import Results
from eqtlnet.scan.scanner import Scanner
from eqtlnet.scan.tiles.choice import choose_tile
from eqtlnet.scan.tiles.tile import Tile
from eqtlnet.scan.windows import chromosome_of
from eqtlnet.settings import RESOURCE_SETTINGS, Settings
from eqtlnet.study.study import build_study


def map(
    expression: ExpressionLike,
    genotypes: TableLike,
    genes: TableLike | None = None,
    *,
    out: str | Path | None = None,
    covariates: TableLike | None = None,
    kinship: TableLike = "auto",
    **options: Any,
) -> Results:
    """Test every variant against every gene.

    Parameters
    ----------
    expression
        An .h5ad file or AnnData object; a phenotype BED; a genes × samples table or data frame.
    genotypes
        A PLINK 1 or 2 prefix or file; a VCF or BCF; a table or data frame with ``variant_id``,
        ``chrom``, ``pos`` and a column per donor.
    genes
        A GTF, a BED, or a table or data frame with ``gene_id``, ``chrom``, ``start`` and ``end``.
        A phenotype BED does not need it.
    out
        The results folder. Without it, a temporary one lasts as long as the returned object.
    covariates
        A table or data frame by donor or sample, either way round.
    kinship
        A labelled matrix; "estimate"; "none"; or "auto", which estimates it only if genotype PCs
        cannot remove the donors' structure.
    options
        Any field of `eqtlnet.Settings`.
    """
    settings = Settings(**options)
    if out is not None:
        return _map(
            expression, genotypes, genes, Path(out).expanduser(), covariates, kinship, settings
        )
    path = Path(tempfile.mkdtemp(prefix="eqtlnet-"))
    try:
        results = _map(expression, genotypes, genes, path, covariates, kinship, settings)
    except BaseException:
        shutil.rmtree(path)
        raise
    weakref.finalize(results, shutil.rmtree, path, ignore_errors=True)
    return results


def _map(
    expression: ExpressionLike,
    genotypes: TableLike,
    genes: TableLike | None,
    out: Path,
    covariates: TableLike | None,
    kinship: TableLike,
    settings: Settings,
) -> Results:
    with start_job(settings) as job:
        with job.progress.step("Matching ids"):
            inputs = open_inputs(
                expression,
                genotypes,
                genes,
                covariates=covariates,
                kinship=kinship,
                settings=settings,
            )
        parameters = {k: v for k, v in asdict(settings).items() if k not in RESOURCE_SETTINGS}
        identity = {
            "parameters": parameters | {"kinship": inputs.kinship_rule},
            "inputs": inputs.fingerprints,
        }
        comparable = None not in inputs.fingerprints.values()
        tile = choose_tile(settings.device, len(inputs.roster.donors))
        with folder.staged(out, identity if comparable else None, settings.overwrite) as staging:
            record = _analyse(inputs, staging, tile, job)
            resources = {"threads": job.workers.count, "memory": job.memory.cap, "tile": tile.name}
            ending = {
                "resources": resources,
                "seconds": job.progress.seconds,
            }
            folder.write_record(staging, {"versions": versions()} | identity | record | ending)
    results = Results(out)
    results.remarks += [
        f"Donors left out for {reason.replace('_', ' ')}: {ids}"
        for reason, ids in inputs.roster.examples_removed.items()
    ]
    return results


def _analyse(inputs: Inputs, out: Path, tile: Tile, job: Job) -> dict[str, Any]:
    """Write every table into ``out``, and return what ``run.json`` says of them."""
    for table in (folder.CIS, folder.TRANS):
        (out / table).mkdir()
    with Scratch(job.memory.genotypes, out) as scratch:
        genome, groups, study = _fit(inputs, out, scratch, job)
        gene_ids = pa.array(inputs.genes["gene_id"], pa.string())
        store = IndividualData(out)
        for number, wave in enumerate(_waves(groups, genome, job)):
            with job.progress.step("Scoring donors"):
                targets = [t for group in wave for t in _targets(group, store, genome, tile, job)]
            trans = GenomePass(
                targets, genome, gene_ids, out=out, name=f"{number:03}", job=job
            ).run()
            with job.progress.step("Summarising genes"):
                for group in wave:
                    own = [target for target in targets if target.group == group.name]
                    store.save_lead_dosages(
                        group.number, summarise_genes(group, own, genome, job.workers)
                    )
                    group.record["n_trans_rows"], group.record["n_trans_significant"] = trans[
                        group.name
                    ]
            del targets, own
    _require_variants(groups, genome, job.settings)
    schema = gene_schema(job.settings)
    frames = [gene_frame(inputs.genes, group, schema.names) for group in groups]
    tables = [
        pa.Table.from_pandas(frame, schema, nthreads=1).replace_schema_metadata()
        for frame in frames
    ]
    pq.write_table(pa.concat_tables(tables), out / folder.GENES)
    for table in (folder.CIS, folder.TRANS):
        ensure_readable(out / table, pair_schema(job.settings, trans=table == folder.TRANS))
    return {
        "study": study,
        "groups": [group.record for group in groups],
    }


def _fit(
    inputs: Inputs, out: Path, for_genotypes: Scratch, job: Job
) -> tuple[Genome, list[FittedGroup], dict[str, Any]]:
    """Do all that needs cells, so that their memory is free before the scan."""
    roster = inputs.roster
    with Scratch(job.memory.cells, out) as for_cells:
        cells, genome = load_inputs(inputs, job, for_cells=for_cells, for_genotypes=for_genotypes)
        with job.progress.step("Quality control"):
            study = build_study(
                inputs.expression, roster, cells, settings=job.settings, workers=job.workers
            )
        groups = GroupFitter(inputs, study, genome, store=IndividualData(out), job=job).fit_all()
    genotypes = genome.genotypes
    placed = (inputs.genes["status"] == "ok").to_numpy()
    on_chromosomes = np.isin(chromosome_of(genome.tss), genome.chromosome_numbers)
    sites = {"multiallelic": genotypes.n_multiallelic} if genotypes.n_multiallelic else {}
    record = {
        "model": "linear",
        "normalization": study.normalization,
        "single_cell": study.rules.are_cells,
        "has_dosages": genotypes.has_dosages,
        "n_rows": len(roster.group),
        "n_genes": len(inputs.genes),
        "n_variants": genotypes.n_variants + genotypes.n_multiallelic,
        "n_genes_off_chromosomes": int((placed & ~on_chromosomes).sum()),
        "n_genotyped": len(inputs.genotypes.samples),
        "n_donors": len(roster.donors),
        "removed": roster.removed | {"variants": sites},
    }
    return genome, groups, record


def _waves(groups: list[FittedGroup], genome: Genome, job: Job) -> list[list[FittedGroup]]:
    """Put as many groups into each pass over the genotypes as memory allows."""
    settings, groups = job.settings, [group for group in groups if not group.record["skipped"]]
    n_genes = np.array([(group.status == "ok").sum() for group in groups])
    sizes = (
        np.array([group.scores_nbytes for group in groups]) + 8 * n_genes * settings.permutations
    )
    job.memory.require(int(sizes.max()), "one group's donor scores")
    trans = (
        0
        if settings.cis_only
        else trans_nbytes(int(n_genes.max()), genome.genotypes.n_variants, settings.trans_p)
    )
    job.memory.require(int(sizes.max()) + trans, f"the pairs under --trans-p {settings.trans_p:g}")
    return [
        groups[wave] for wave in slices_by_weight(offsets_of(sizes), job.memory.working - trans)
    ]


def _targets(
    group: FittedGroup, store: IndividualData, genome: Genome, tile: Tile, job: Job
) -> list[Target]:
    fit, targets = store.fit(group.number), []
    for each in fit.model.score_sets(job.workers):
        columns = genome.columns[group.donors[each.donors]]
        scanner = Scanner(
            each.scores, columns, fit.tss[each.genes], settings=job.settings, tile=tile
        )
        targets.append(
            Target(group.name, fit.genes[each.genes].astype(np.int32), scanner, scanner.new_tally())
        )
    return targets


def _require_variants(groups: list[FittedGroup], genome: Genome, settings: Settings) -> None:
    scanned = [group.record for group in groups if not group.record["skipped"]]
    if not any(record["n_variants"] for record in scanned):
        causes = ", ".join(f"{n:,} {why}" for why, n in scanned[0]["removed"]["variants"].items())
        raise InputError(
            f"{genome.genotypes.source}: no variant can be tested ({causes.replace('_', ' ')}) "
            f"with --maf {settings.maf:g} and --max-missing {settings.max_missing:g}"
        )
