// One group's network, and the parts of it that can be shown.

const MOST_DRAWN = 300;
const [FIRST_REGULATORS, FIRST_TARGETS] = [9, 20];

class Network {
  constructor(data) {
    Object.assign(this, { name: data.name, total: data.n_edges, nodes: rowsOf(data.nodes), edges: rowsOf(data.edges) });
    this.chromosomes = rowsOf(data.chromosomes);
    this.terms = data.terms && rowsOf(data.terms);
    this.byName = new Map();
    for (const node of this.nodes) {
      Object.assign(node, { targets: 0, regulators: 0 });
      this.byName.set(node.gene_name.toLowerCase(), node);
    }
    for (const node of this.nodes) {
      const id = node.gene_id.toLowerCase();
      this.byName.set(id.replace(/^(ens[a-z]*\d+)\.\d+$/, "$1"), node).set(id, node);
    }
    for (const edge of this.edges) {
      [edge.from, edge.to] = [this.nodes[edge.regulator], this.nodes[edge.target]];
      edge.from.targets += 1;
      edge.to.regulators += 1;
    }
  }

  find(name) {
    return this.byName.get(name.trim().toLowerCase());
  }

  has(column) {
    return this.edges.some((edge) => edge[column] != null);
  }

  passing(qvalue, frequency) {
    return this.edges.filter((edge) => (edge.qvalue ?? 0) <= qvalue && (edge.frequency ?? 1) >= frequency);
  }

  /** Returns [number, genes] of the modules or components, in order. */
  sets(column) {
    const sizes = new Map();
    for (const node of this.nodes) if (node[column] != null) sizes.set(node[column], (sizes.get(node[column]) ?? 0) + 1);
    return [...sizes].sort((a, b) => a[0] - b[0]);
  }
}

/** Returns the edges within some steps of these genes, nearest first. */
function around(edges, genes, steps) {
  const found = new Set();
  let reached = new Set(genes);
  for (let step = 0; step < steps; step++) {
    const touching = edges.filter((edge) => reached.has(edge.from) || reached.has(edge.to));
    touching.forEach((edge) => found.add(edge));
    reached = new Set(touching.flatMap((edge) => [edge.from, edge.to]));
  }
  return [...found];
}

/** Returns the strongest edges of the regulators that have most. */
function ofLargestRegulators(edges) {
  if (edges.length <= FIRST_REGULATORS * FIRST_TARGETS) return edges;
  const byRegulator = new Map();
  for (const edge of edges) byRegulator.get(edge.from)?.push(edge) ?? byRegulator.set(edge.from, [edge]);
  const largest = [...byRegulator.values()].sort((a, b) => b.length - a.length);
  return largest.slice(0, FIRST_REGULATORS).flatMap((own) => own.slice(0, FIRST_TARGETS));
}
