"""``eqtlnet modules``: a network's components, modules and master regulators."""

import pandas as pd

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.execute.progress import Progress
from eqtlnet.input_types import PathLike
from eqtlnet.io.annotations.gene_lists import read_gene_names
from eqtlnet.networks.graph import node_table
from eqtlnet.options import refuse_unused
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import ModuleCounts, ModulesRecord
from eqtlnet.results.tables import Tables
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
    """Divide each group's network into modules, and write ``nodes.parquet``."""
    with later_step(results) as step, Progress(settings.quiet).step("Finding modules"):
        edges = _frequent_edges(step.scan, min_frequency)
        genes = step.scan.genes
        tf_ids = None if tfs is None else GeneNames(genes).listed(read_gene_names(tfs), tfs)
        gene_labels = genes.loc[genes["status"] == "ok", ["group", "gene_id", "gene_name"]]
        node_tables = []
        counts: dict[str, ModuleCounts] = {}
        for group in step.scan.analysed_groups.values():
            group_edges = edges[edges["group"] == group]
            nodes, modularity = node_table(group_edges, greedy=greedy, seed=settings.seed)
            nodes = nodes.merge(gene_labels[gene_labels["group"] == group])
            nodes["is_tf"] = None if tf_ids is None else nodes["gene_id"].isin(tf_ids)
            node_tables.append(Tables.nodes.from_rows(nodes.to_dict("records")))
            counts[group] = {
                "n_components": nodes["component"].nunique(),
                "n_modules": nodes["module"].nunique(),
                "n_genes": len(nodes),
                "modularity": modularity,
            }
        step.save(Tables.nodes, node_tables)
        record: ModulesRecord = {
            "min_frequency": min_frequency,
            "greedy": greedy,
            "seed": settings.seed,
            "groups": counts,
        }
        return step.finish("modules", record)


def _frequent_edges(results: Results, min_frequency: float) -> pd.DataFrame:
    """Return the edges with at least this bootstrap frequency; all, if there was no bootstrap."""
    edges = results.edges  # read first, since it says so if there is no network
    has_bootstrap = results.scan_record["network"]["bootstrap"] > 0
    refuse_unused(
        "needs a network made with --bootstrap",
        min_frequency=min_frequency > 0 and not has_bootstrap,
    )
    return edges[edges["frequency"].fillna(1) >= min_frequency]
