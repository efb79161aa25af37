// One group's network, and ways to select its edges.

const TERM_FDR = 0.05;

// The first two are Okabe and Ito's blue and vermilion, as in the legend.
const ACTIVATION_COLOUR = "#0072b2";
const REPRESSION_COLOUR = "#d55e00";
const UNSIGNED_COLOUR = "#7b838d";

/**
 * A network, from the `ExplorerNetwork` of explorer_data.py.
 *
 * Each edge gains its nodes as `from` and `to`, and each node `nTargets` and `nRegulators`. The
 * edges are strongest first.
 */
class Network {
  constructor(data) {
    this.nEdgesInResults = data.n_edges; // the page may hold fewer
    this.nodes = rowsFromColumns(data.nodes);
    this.edges = rowsFromColumns(data.edges);
    this.chromosomes = rowsFromColumns(data.chromosomes);
    this.terms = data.terms ? rowsFromColumns(data.terms) : null;
    this.nodeByName = indexByNameAndId(this.nodes);
    for (const node of this.nodes) {
      node.nTargets = 0;
      node.nRegulators = 0;
    }
    for (const edge of this.edges) {
      edge.from = this.nodes[edge.regulator];
      edge.to = this.nodes[edge.target];
      edge.from.nTargets += 1;
      edge.to.nRegulators += 1;
    }
  }

  /** Returns the node that has this name or id, in any letter case; undefined if there is none. */
  findGene(name) {
    return this.nodeByName.get(name.trim().toLowerCase());
  }

  hasEdgeColumn(column) {
    return this.edges.some((edge) => edge[column] != null);
  }

  /** Returns the edges that pass both thresholds. A missing value passes. */
  passing(maxQvalue, minFrequency) {
    return this.edges.filter(
      (edge) => (edge.qvalue ?? 0) <= maxQvalue && (edge.frequency ?? 1) >= minFrequency,
    );
  }

  /** Returns the `number` and `nGenes` of each cluster of a kind: "module" or "component". */
  clusters(kind) {
    const sizes = new Map();
    for (const node of this.nodes) {
      const number = node[kind];
      if (number != null) sizes.set(number, (sizes.get(number) ?? 0) + 1);
    }
    const clusters = [...sizes].map(([number, nGenes]) => ({ number, nGenes }));
    return clusters.sort((a, b) => a.number - b.number);
  }

  /** Returns the significant terms, by ascending p-value. A term's `list` is its module. */
  enrichedTerms() {
    return (this.terms ?? []).filter((term) => term.qvalue <= TERM_FDR);
  }
}

/** Maps lowercase names and ids to nodes. An id wins over a name, and needs no Ensembl version. */
function indexByNameAndId(nodes) {
  const nodeByName = new Map();
  for (const node of nodes) nodeByName.set(node.gene_name.toLowerCase(), node);
  for (const node of nodes) {
    const id = node.gene_id.toLowerCase();
    const unversionedId = id.replace(/^(ens[a-z]*\d+)\.\d+$/, "$1");
    nodeByName.set(unversionedId, node);
    nodeByName.set(id, node);
  }
  return nodeByName;
}

/** Returns the distinct nodes of some edges, in the order in which they first appear. */
function nodesOfEdges(edges) {
  return new Set(edges.flatMap((edge) => [edge.from, edge.to]));
}

/** Returns the edges within some steps of these genes, in either direction, nearest first. */
function edgesAround(edges, genes, nSteps) {
  const nearbyEdges = new Set();
  let reachedGenes = new Set(genes);
  for (let step = 0; step < nSteps; step++) {
    const touchingEdges = edges.filter(
      (edge) => reachedGenes.has(edge.from) || reachedGenes.has(edge.to),
    );
    for (const edge of touchingEdges) nearbyEdges.add(edge);
    reachedGenes = nodesOfEdges(touchingEdges);
  }
  return [...nearbyEdges];
}

function edgeColour(edge) {
  if (edge.effect > 0) return ACTIVATION_COLOUR;
  if (edge.effect < 0) return REPRESSION_COLOUR;
  return UNSIGNED_COLOUR;
}

/** Returns a term's name, which for a term of the Gene Ontology is its description. */
function termName(term) {
  return /^GO:\d+$/.test(term.gene_set) ? term.description : term.gene_set;
}
