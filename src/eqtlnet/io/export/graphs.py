"""Exports a network for Cytoscape, and for other programs that read GraphML."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SIF_COLUMNS = ["source", "interaction", "target"]
_FORBIDDEN_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def cytoscape_edges(edges: pd.DataFrame) -> pd.DataFrame:
    """Return the edges as a table that starts with the `SIF_COLUMNS`.

    The edges' other columns follow, except any that is wholly missing.
    """
    interaction = np.select(
        [edges["effect"] > 0, edges["effect"] < 0], ["activates", "represses"], "regulates"
    )
    sif_columns = pd.DataFrame(
        {"source": edges["regulator"], "interaction": interaction, "target": edges["target"]}
    )
    attributes = edges.drop(columns=["regulator", "target"]).dropna(axis=1, how="all")
    return sif_columns.join(attributes)


def write_graphml(path: Path, edges: pd.DataFrame, genes: pd.DataFrame) -> None:
    """Write the edges as a directed graph, whose nodes have the columns of ``genes``."""
    import networkx

    graph = networkx.DiGraph()
    for row in cytoscape_edges(edges).to_dict("records"):
        attributes = _graphml_attributes(row)
        source = attributes.pop("source")
        target = attributes.pop("target")
        graph.add_edge(source, target, **attributes)
    for row in genes.to_dict("records"):
        attributes = _graphml_attributes(row)
        gene_id = attributes.pop("gene_id")
        if gene_id in graph:
            graph.nodes[gene_id].update(attributes)
    networkx.write_graphml(graph, path)


def _graphml_attributes(row: dict[str, Any]) -> dict[str, Any]:
    """Return the values of a row that GraphML can hold, which excludes lists and missing values."""
    attributes = {}
    for name, value in row.items():
        if np.ndim(value) > 0 or pd.isna(value) or value == "":
            continue
        attributes[name] = _FORBIDDEN_IN_XML.sub(" ", value) if isinstance(value, str) else value
    return attributes
