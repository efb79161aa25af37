"""``eqtlnet modules``: a network's components, modules and master regulators."""

import pyarrow as pa

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.execute.progress import Progress
from eqtlnet.input_types import PathLike
from eqtlnet.io.annotations.gene_lists import read_gene_names
from eqtlnet.networks.graph import node_table
from eqtlnet.options import refuse_unused
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import Settings
from eqtlnet.study.matching.gene_names import GeneNames
from eqtlnet.workflow.reopening.steps import later_step


def find_modules(
    results: ResultsLike,
    settings: Settings,
    *,
    tfs: PathLike | list[str] | None,
    min_frequency: float,
    greedy: bool,
) -> Results:
    """Write ``nodes.parquet``."""
    seed = settings.seed
    with later_step(results) as step, Progress(settings.quiet).step("Finding modules"):
        edges, genes = step.scan.edges, step.scan.genes
        is_resampled = step.scan.scan_record["network"]["bootstrap"] > 0
        refuse_unused(
            "needs a network made with --bootstrap",
            min_frequency=min_frequency and not is_resampled,
        )
        factors = None if tfs is None else GeneNames(genes).listed(read_gene_names(tfs), tfs)
        edges = edges[edges["frequency"].fillna(1) >= min_frequency]
        tables, counts = list[pa.Table](), {}
        for name in step.scan.analysed_groups.values():
            nodes, modularity = node_table(edges[edges["group"] == name], greedy=greedy, seed=seed)
            nodes = nodes.merge(
                genes.query("group == @name and status == 'ok'")[["group", "gene_id", "gene_name"]]
            )
            nodes["is_tf"] = None if factors is None else nodes["gene_id"].isin(factors)
            tables.append(Tables.nodes.from_rows(nodes.to_dict("records")))
            counts[name] = {f"n_{k}s": nodes[k].nunique() for k in ("component", "module")}
            counts[name] |= {"n_genes": len(nodes), "modularity": modularity}
        step.save(Tables.nodes, tables)
        options = {"min_frequency": min_frequency, "greedy": greedy, "seed": seed}
        return step.finish("modules", options | {"groups": counts})
