"""``eqtlnet explore``: the explorer, on a network that was made elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.commands.networks.gene_sets import GeneSetTests
from eqtlnet.errors import InputError
from eqtlnet.execute.files import atomic_write
from eqtlnet.html_report.explorer_data import network_data
from eqtlnet.html_report.render import render
from eqtlnet.input_types import PathLike, TableLike
from eqtlnet.io.annotations.gene_lists import read_gene_names, read_gmt
from eqtlnet.io.genes import read_genes
from eqtlnet.io.networks import read_network
from eqtlnet.networks.graph import node_table
from eqtlnet.results.storage.outputs import check_output_file
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.study.matching.gene_names import GeneNames
from eqtlnet.study.matching.genes import annotate_genes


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
    edges, positions = read_network(network)
    title = "network" if isinstance(network, pd.DataFrame) else Path(network).name
    defaults = {"group": "all", "effect": np.nan, "qvalue": np.nan, "frequency": np.nan}
    edges = edges.assign(**{name: value for name, value in defaults.items() if name not in edges})
    edges = edges[edges["frequency"].fillna(1) >= min_frequency].drop_duplicates(
        ["group", "regulator", "target"]
    )
    if edges.empty:
        raise InputError(
            f"{title}: has no edge"
            + f" with a frequency of {min_frequency:g}" * bool(min_frequency)
        )
    edges = edges.assign(size=edges["effect"].abs()).sort_values(
        ["qvalue", "frequency", "size"], ascending=[True, False, False]
    )
    ids = pd.Index([*edges["regulator"], *edges["target"]], object).unique()
    positions = positions if genes is None else read_genes(genes)
    table = pd.DataFrame({"gene_id": ids, "gene_name": ids, "chrom": None, "end": np.nan})
    table = table if positions is None else annotate_genes(ids, positions, "--genes")
    names, networks = GeneNames(table), []
    tests = None if gene_sets is None else GeneSetTests(read_gmt(gene_sets), names, str(gene_sets))
    factors = set() if tfs is None else names.listed(read_gene_names(tfs), tfs)
    for name, own in edges.groupby("group", sort=False):
        nodes, terms = node_table(own, greedy=False, seed=0)[0], None
        nodes["is_tf"] = nodes["gene_id"].isin(factors)
        if tests is not None:
            terms = Tables.gene_sets.from_rows(
                tests.of("module", nodes, "module", "gene_id")
            ).to_pandas()
        networks.append(network_data(name, own, nodes, table, terms))
    with atomic_write(path) as draft:
        draft.write_text(
            render(
                {"title": title, "is_report": False, "has_network": True}, {"networks": networks}
            ),
            "utf-8",
        )
    return path
