// The explorer's views "Hubs" and "Edges", which are tables.

/** Lists the genes of some edges, by how many of those edges they have. */
function showHubTable(container, edges, onChooseGene) {
  const rowByNode = new Map();
  for (const node of nodesOfEdges(edges)) {
    rowByNode.set(node, { node, nTargets: 0, nRegulators: 0 });
  }
  for (const edge of edges) {
    rowByNode.get(edge.from).nTargets += 1;
    rowByNode.get(edge.to).nRegulators += 1;
  }
  const degree = (row) => row.nTargets + row.nRegulators;
  const rows = [...rowByNode.values()].sort((a, b) => degree(b) - degree(a));
  const columns = [
    { title: "Gene", value: (row) => row.node.gene_name },
    fieldColumn("Targets", "nTargets", formatCount),
    fieldColumn("Regulators", "nRegulators", formatCount),
    { title: "Module", value: (row) => row.node.module, format: formatCount },
    { title: "Component", value: (row) => row.node.component, format: formatCount },
    { title: "Transcription factor", value: (row) => (row.node.is_tf ? "yes" : null) },
  ];
  new SortableTable(rows, columns, (row) => onChooseGene(row.node)).showIn(container);
}

function showEdgeTable(container, edges, onChooseEdge) {
  const columns = [
    { title: "Regulator", value: (edge) => edge.from.gene_name },
    { title: "Target", value: (edge) => edge.to.gene_name },
    fieldColumn("Effect", "effect", formatEffect),
    fieldColumn("q-value", "qvalue", formatPValue),
    fieldColumn("Probability", "probability", formatFraction),
    fieldColumn("Frequency", "frequency", formatFraction),
    fieldColumn("STRING", "string_score", formatCount),
  ];
  new SortableTable(edges, columns, onChooseEdge).showIn(container);
}
