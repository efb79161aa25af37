"""``eqtlnet map``: the cis and trans scan."""

import shutil
import tempfile
import weakref
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from eqtlnet.io.columns import TableLike
from eqtlnet.io.expression import ExpressionLike
from eqtlnet.pipeline.analysis import Analysis
from eqtlnet.pipeline.inputs import Inputs, open_inputs
from eqtlnet.pipeline.job import Job, start_job
from eqtlnet.results import folder
from eqtlnet.results.provenance import versions
from eqtlnet.results.results import Results
from eqtlnet.scan.tiles.choice import choose_tile
from eqtlnet.settings import RESOURCE_SETTINGS, Settings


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
    with start_job(settings) as job, ExitStack() as cleanup:
        with job.progress.step("Matching ids"):
            inputs = open_inputs(
                expression,
                genotypes,
                genes,
                covariates=covariates,
                kinship=kinship,
                settings=settings,
            )
        path = Path(tempfile.mkdtemp(prefix="eqtlnet-") if out is None else out).expanduser()
        if out is None:
            cleanup.callback(shutil.rmtree, path, ignore_errors=True)
        _write_results(inputs, path, job)
        results = Results(path)
        weakref.finalize(results, cleanup.pop_all().close)
    results.remarks += [
        f"Donors left out for {reason.replace('_', ' ')}: {ids}"
        for reason, ids in inputs.roster.examples_removed.items()
    ]
    return results


def _write_results(inputs: Inputs, out: Path, job: Job) -> None:
    settings = job.settings
    tile = choose_tile(settings.device, len(inputs.roster.donors))
    parameters = {k: v for k, v in asdict(settings).items() if k not in RESOURCE_SETTINGS}
    parameters["kinship"] = inputs.kinship_rule
    identity = {"parameters": parameters, "inputs": inputs.fingerprints}
    has_objects = None in inputs.fingerprints.values()  # which cannot be told from earlier ones
    with folder.staged(out, None if has_objects else identity, settings.overwrite) as staging:
        record = identity | Analysis(inputs, staging, tile, job).run()
        record["resources"] = {
            "threads": job.workers.count,
            "memory": job.memory.cap,
            "tile": tile.name,
        }
        folder.write_record(
            staging, record | {"versions": versions(), "seconds": job.progress.seconds}
        )
