"""``eqtlnet explore``: the explorer, on a network that was made elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.execute.files import replacing
from eqtlnet.io.columns import TableLike
from eqtlnet.io.gene_lists import read_gmt, read_names
from eqtlnet.io.genes import read_genes
from eqtlnet.io.networks import read_network
from eqtlnet.networks.graph import node_table
from eqtlnet.options import checked
from eqtlnet.page.render import render
from eqtlnet.pipeline.explorer_data import network_data
from eqtlnet.pipeline.gene_names import GeneNames
from eqtlnet.pipeline.gene_sets import GeneSetTests
from eqtlnet.pipeline.steps import table_of
from eqtlnet.results.columns import GENE_SET_SCHEMA
from eqtlnet.results.outputs import new_file
from eqtlnet.settings import require_range
from eqtlnet.study.genes import place_genes


@checked
def explore(
    network: TableLike,
    *,
    out: str | Path,
    genes: TableLike | None = None,
    tfs: str | Path | list[str] | None = None,
    gene_sets: str | Path | None = None,
    min_frequency: float = 0,
    overwrite: bool = False,
) -> Path:
    """Write a page with the explorer alone, and return its path.

    Parameters
    ----------
    network
        A table of ``regulator`` and ``target``, optionally with ``effect``, ``qvalue``,
        ``frequency`` and ``group``; a .sif file; or the folder of SIGNET's matrices.
    out
        The .html file to write.
    genes
        Positions and names, as in `map`.
    tfs, min_frequency, gene_sets
        As in `modules` and `enrich`.
    overwrite
        Replace the file if it exists.
    """
    require_range("min_frequency", min_frequency, 0, 1)
    path = new_file(out, ".html", overwrite, [network, genes, tfs, gene_sets])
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
    table = table if positions is None else place_genes(ids, positions, "--genes")
    names, networks = GeneNames(table), []
    tests = None if gene_sets is None else GeneSetTests(read_gmt(gene_sets), names, str(gene_sets))
    factors = set() if tfs is None else names.listed(read_names(tfs), tfs)
    for name, own in edges.groupby("group", sort=False):
        nodes, terms = node_table(own, greedy=False, seed=0)[0], None
        nodes["is_tf"] = nodes["gene_id"].isin(factors)
        if tests is not None:
            terms = table_of(
                tests.of("module", nodes, "module", "gene_id"), GENE_SET_SCHEMA
            ).to_pandas()
        networks.append(network_data(name, own, nodes, table, terms))
    with replacing(path) as draft:
        draft.write_text(
            render(
                {"title": title, "is_report": False, "has_network": True}, {"networks": networks}
            ),
            "utf-8",
        )
    return path
