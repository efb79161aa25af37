"""``eqtlnet run``: every step in one go."""

from typing import Any

from eqtlnet.io.columns import TableLike
from eqtlnet.io.expression import ExpressionLike
from eqtlnet.pipeline.finemap import finemap
from eqtlnet.pipeline.map import map
from eqtlnet.pipeline.network import check_network_options, network
from eqtlnet.results.results import Results
from eqtlnet.settings import NetworkMethod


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
    """Run `map`, `finemap` and `network`, with the arguments of the first and the last."""
    check_network_options(method, fdr, bootstrap)
    results = map(expression, genotypes, genes, **options)
    shared = {
        name: options[name] for name in ("seed", "threads", "memory", "quiet") if name in options
    }
    finemap(results, **shared)
    return network(results, method=method, fdr=fdr, bootstrap=bootstrap, **shared)
