"""A network for Cytoscape, and for other programs that read GraphML."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def cytoscape_edges(edges: pd.DataFrame) -> pd.DataFrame:
    """Its first three columns are a SIF file."""
    kind = np.select(
        [edges["effect"] > 0, edges["effect"] < 0], ["activates", "represses"], "regulates"
    )
    first = pd.DataFrame(
        {"source": edges["regulator"], "interaction": kind, "target": edges["target"]}
    )
    return first.join(edges.drop(columns=["regulator", "target"]).dropna(axis=1, how="all"))


def write_graphml(path: Path, edges: pd.DataFrame, genes: pd.DataFrame) -> None:
    import networkx

    graph = networkx.DiGraph()
    for row in map(_attributes, cytoscape_edges(edges).to_dict("records")):
        graph.add_edge(row.pop("source"), row.pop("target"), **row)
    for row in map(_attributes, genes.to_dict("records")):
        if (gene := row.pop("gene_id")) in graph:
            graph.nodes[gene].update(row)
    networkx.write_graphml(graph, path)


def _attributes(row: dict[str, Any]) -> dict[str, Any]:
    """GraphML has neither lists nor missing values."""
    known = {k: v for k, v in row.items() if np.ndim(v) == 0 and pd.notna(v) and v != ""}
    return {k: _NOT_IN_XML.sub(" ", v) if isinstance(v, str) else v for k, v in known.items()}
