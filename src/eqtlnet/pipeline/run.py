"""``eqtlnet run``: every step in one go."""

from typing import Any

from eqtlnet.io.columns import TableLike
from eqtlnet.io.expression import ExpressionLike
from eqtlnet.pipeline.finemap import finemap
from eqtlnet.pipeline.job import start_job
from eqtlnet.pipeline.map import map
from eqtlnet.pipeline.network import check_network_options, network
from eqtlnet.pipeline.recorded import open_genotypes_of
from eqtlnet.pipeline.report import report
from eqtlnet.results.results import Results
from eqtlnet.settings import NetworkMethod, Settings


def run(
    expression: ExpressionLike,
    genotypes: TableLike,
    genes: TableLike | None = None,
    *,
    method: NetworkMethod = "iv",
    fdr: float = 0.05,
    bootstrap: int = 0,
    **options: Any,
) -> Results:
    """Run `map`, `finemap`, `network` and `report`, with the arguments of `map` and `network`."""
    check_network_options(method, fdr, bootstrap)
    results = map(expression, genotypes, genes, **options)
    shared = {name: options[name] for name in ("threads", "memory", "quiet") if name in options}
    seed = options.get("seed", 0)
    with start_job(Settings(**shared)) as job, open_genotypes_of(results, None, job):
        finemap(results, seed=seed, **shared)
        network(results, method=method, fdr=fdr, bootstrap=bootstrap, seed=seed, **shared)
        return report(results, **shared)
