"""Exports the network, as Cytoscape's SIF or as GraphML."""

from collections.abc import Iterator

from eqtlnet.commands.output.formats.group_tables import GroupTables
from eqtlnet.io.export.files import ExportChunk, ExportFolder
from eqtlnet.io.export.graphs import SIF_COLUMNS, cytoscape_edges, write_graphml


def sif_chunks(group: GroupTables, folder: ExportFolder) -> Iterator[ExportChunk]:
    """Yield a group's SIF file, and a table of the edges' columns, which SIF cannot hold."""
    stem = folder.safe_stem(group.name)
    edges = cytoscape_edges(group.edges())
    yield ExportChunk(f"{stem}.sif", edges[SIF_COLUMNS], has_header=False)
    yield ExportChunk(f"{stem}.edges.tsv", edges)


def write_group_graphml(group: GroupTables, folder: ExportFolder) -> None:
    """Write a group's network. Its nodes have their genes' names and positions, and any modules."""
    results = group.results
    genes = results.genes[results.genes["group"] == group.name]
    genes = genes[["gene_id", "gene_name", "chrom", "tss"]]
    if "modules" in results.record:
        nodes = results.nodes
        nodes = nodes[nodes["group"] == group.name]
        genes = genes.merge(nodes.drop(columns=["group", "gene_name"]))
    write_graphml(folder.path / f"{folder.safe_stem(group.name)}.graphml", group.edges(), genes)
