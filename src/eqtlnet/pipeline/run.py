"""``eqtlnet run``: every step in one go."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from eqtlnet.io.columns import TableLike
from eqtlnet.io.expression import ExpressionLike
from eqtlnet.io.genotypes.formats import GenotypesLike
from eqtlnet.options import checked, refuse_unused
from eqtlnet.pipeline.command import run_command
from eqtlnet.pipeline.finemap import finemap
from eqtlnet.pipeline.inputs import Sources
from eqtlnet.pipeline.job import Job
from eqtlnet.pipeline.network import network, network_options
from eqtlnet.pipeline.recorded import open_genotypes_of
from eqtlnet.pipeline.report import report
from eqtlnet.results import layout, manifest
from eqtlnet.results.results import Results
from eqtlnet.settings import EVIDENCE_P, NetworkMethod, Settings


@checked
def run(
    expression: ExpressionLike,
    genotypes: GenotypesLike | None = None,
    genes: TableLike | None = None,
    *,
    out: str | Path | None = None,
    covariates: TableLike | None = None,
    kinship: TableLike = "auto",
    samples: TableLike | None = None,
    method: NetworkMethod = "iv",
    fdr: float | None = None,
    bootstrap: int = 0,
    **options: Any,
) -> Results:
    """Run `map`, `finemap`, `network` and `report`, with the arguments of `map` and `network`."""
    settings = Settings(**options)
    refuse_unused(
        "cannot go with --method airqtl, which needs trans pairs",
        cis_only=settings.cis_only and method == "airqtl",
    )
    wanted = {
        "finemap": {"method": "posterior", "max_p": EVIDENCE_P, "region": "tss", "given": None}
        | {"window": settings.window, "seed": settings.seed},
        "network": network_options(method, fdr, bootstrap, settings.seed),
    }

    def sequel(results: Results, job: Job) -> None:
        """Leave out the steps that an earlier attempt finished."""
        done = {step for step in wanted if _is_done(results, step, wanted[step])}
        if done == wanted.keys() and results.has_current_report:
            return
        local: dict[str, Any] = {k: getattr(settings, k) for k in ("threads", "memory", "quiet")}
        shared: dict[str, Any] = dict(local, seed=settings.seed)
        shared["scheduler"] = job.cluster or settings.scheduler
        # Genotypes are read once, but only a cluster that is running can be given that reading.
        is_shareable = job.cluster is not None or settings.scheduler is None
        with open_genotypes_of(results, None, job) if is_shareable else nullcontext():
            if "finemap" not in done:
                finemap(results, **shared)
            if "network" not in done:
                network(results, method=method, fdr=fdr, bootstrap=bootstrap, **shared)
            report(results, **local)

    sources = Sources(expression, genotypes, genes, covariates, kinship, samples=samples)
    return run_command(sources, settings, out, sequel=sequel)


def _is_done(results: Results, step: str, options: dict[str, Any]) -> bool:
    """Tell whether a step has run with these options, and its tables are whole."""
    tables = manifest.entries(results.record["files"], layout.MADE_BY[step])
    has_run = options.items() <= results.record.get(step, {}).items()
    return has_run and manifest.first_fault(results.path, tables) is None
