"""The cases that ``python -m benchmarks`` can run, by name."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from benchmarks import cluster, finemapping, interactions, networks, report, scans
from benchmarks.runner import Comparison, Runner


class Case(NamedTuple):
    """A benchmark, and the command-line options without which it cannot run."""

    run: Callable[[Runner], Iterator[Comparison]]
    required_options: tuple[str, ...] = ()

    def missing_options(self, options: Mapping[str, object]) -> list[str]:
        return [name for name in self.required_options if not options[name]]


CASES = {
    "floor": Case(scans.against_bare_product),
    "airqtl": Case(scans.against_airqtl, ("airqtl",)),
    "tensorqtl": Case(scans.against_tensorqtl_trans, ("tensorqtl",)),
    "permutations": Case(scans.against_tensorqtl_permutations, ("tensorqtl",)),
    "qtltools": Case(scans.against_qtltools, ("data",)),
    "count": Case(scans.count_models_against_linear),
    "lme4": Case(interactions.against_lme4, ("rscript",)),
    "interactions": Case(interactions.against_airqtl, ("airqtl",)),
    "finemap": Case(finemapping.against_peers, ("data", "rscript")),
    "networks": Case(networks.against_signet, ("rscript",)),
    "report": Case(report.large_report),
    "cluster": Case(cluster.two_workers),
    "growth": Case(scans.tenfold_growth),
    "million": Case(scans.million_cells),
}
