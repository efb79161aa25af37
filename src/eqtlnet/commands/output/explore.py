"""``eqtlnet explore``: the report's explorer, on a network that was made elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.commands.networks.gene_sets import GeneSetTests
from eqtlnet.errors import InputError
from eqtlnet.execute.files import atomic_write
from eqtlnet.html_report.explorer_data import default_nodes, explorer_network
from eqtlnet.html_report.pages import explorer_page
from eqtlnet.input_types import PathLike, TableLike
from eqtlnet.io.annotations.gene_lists import read_gene_names, read_gmt
from eqtlnet.io.genes import read_genes
from eqtlnet.io.networks import read_network
from eqtlnet.results.storage.outputs import check_output_file
from eqtlnet.results.tables import Tables
from eqtlnet.settings import SINGLE_GROUP_NAME
from eqtlnet.study.matching.gene_names import GeneNames
from eqtlnet.study.matching.genes import annotate_genes

_OPTIONAL_COLUMNS = {
    "group": SINGLE_GROUP_NAME,
    "effect": np.nan,
    "qvalue": np.nan,
    "frequency": np.nan,
}


def write_explorer(
    network: TableLike,
    *,
    out: PathLike,
    genes: TableLike | None,
    tfs: PathLike | list[str] | None,
    gene_sets: PathLike | None,
    min_frequency: float,
    overwrite: bool,
) -> Path:
    """Write a page with the explorer alone, and return its path."""
    path = check_output_file(out, ".html", overwrite, [network, genes, tfs, gene_sets])
    all_edges, positions = read_network(network)
    title = "network" if isinstance(network, pd.DataFrame) else Path(network).name
    all_edges = _select_edges(all_edges, min_frequency, source=title)
    if genes is not None:
        positions = read_genes(genes)
    gene_table = _gene_table(all_edges, positions)
    gene_names = GeneNames(gene_table)
    gene_set_tests = None
    if gene_sets is not None:
        gene_set_tests = GeneSetTests(read_gmt(gene_sets), gene_names, str(gene_sets))
    tf_ids = set() if tfs is None else gene_names.listed(read_gene_names(tfs), tfs)

    networks = []
    for group, edges in all_edges.groupby("group", sort=False):
        nodes = default_nodes(edges)
        nodes["is_tf"] = nodes["gene_id"].isin(tf_ids)
        terms = None if gene_set_tests is None else _test_modules(nodes, gene_set_tests)
        networks.append(explorer_network(group, edges, nodes, gene_table, terms))
    with atomic_write(path) as draft:
        draft.write_text(explorer_page(title, networks), "utf-8")
    return path


def _select_edges(edges: pd.DataFrame, min_frequency: float, *, source: str) -> pd.DataFrame:
    """Return the distinct edges that are frequent enough, strongest first.

    An edge with no frequency is kept. Strength is by q-value, then frequency, then effect size.
    """
    absent_columns = {name: value for name, value in _OPTIONAL_COLUMNS.items() if name not in edges}
    edges = edges.assign(**absent_columns)
    edges = edges[edges["frequency"].fillna(1) >= min_frequency]
    edges = edges.drop_duplicates(["group", "regulator", "target"])
    if edges.empty:
        condition = f" with a frequency of {min_frequency:g}" if min_frequency else ""
        raise InputError(f"{source}: has no edge{condition}")
    edges = edges.assign(effect_size=edges["effect"].abs())
    return edges.sort_values(["qvalue", "frequency", "effect_size"], ascending=[True, False, False])


def _gene_table(edges: pd.DataFrame, positions: pd.DataFrame | None) -> pd.DataFrame:
    """Return a row for each of the edges' genes, with its name and position if those are known."""
    gene_ids = pd.Index([*edges["regulator"], *edges["target"]], object).unique()
    if positions is not None:
        return annotate_genes(gene_ids, positions, "--genes")
    return pd.DataFrame({"gene_id": gene_ids, "gene_name": gene_ids, "chrom": None, "end": np.nan})


def _test_modules(nodes: pd.DataFrame, gene_set_tests: GeneSetTests) -> pd.DataFrame:
    """Return each module's enrichment in each gene set, as the table ``gene_sets`` has it."""
    rows = gene_set_tests.test_lists("module", nodes, "module", "gene_id")
    return Tables.gene_sets.from_rows(rows).to_pandas()
