// The explorer's view "Graph", which Cytoscape.js draws.

// These keep the graph legible and its layout quick. They were chosen by judgement.
const MAX_GRAPH_EDGES = 300;
const OVERVIEW_REGULATORS = 9;
const OVERVIEW_EDGES_PER_REGULATOR = 20;
const MAX_EDGES_PER_NODE_FOR_FORCES = 1.8;

// The first five are Okabe and Ito's colours, less those of the edges. Further modules repeat them.
const MODULE_COLOURS = [
  "#56b4e9",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#f0e442",
  "#6f6fb8",
  "#a6761d",
];
const NO_MODULE_COLOUR = "#c9d0d8";
const TARGET_COLOUR = MODULE_COLOURS[0];
const REGULATOR_COLOUR = MODULE_COLOURS[1];

const GRAPH_STYLE = [
  {
    selector: "node",
    style: {
      label: "data(label)",
      width: "data(size)",
      height: "data(size)",
      "background-color": "data(colour)",
      "border-width": 1,
      "border-color": "#566070",
      "font-size": 11,
      "min-zoomed-font-size": 7,
      color: "#1c2430",
      "text-outline-color": "white",
      "text-outline-width": 2,
      "text-max-width": 130,
      "text-wrap": "ellipsis",
    },
  },
  {
    selector: "node[?isRegulator]",
    style: {
      "font-size": "data(regulatorFontSize)",
      "font-weight": "bold",
      "min-zoomed-font-size": 0,
      "text-max-width": 260,
      "z-index": 2,
    },
  },
  { selector: "node[?isFactor]", style: { shape: "diamond" } },
  {
    selector: "node[?isMarked]",
    style: { "border-width": 5, "border-color": "black", "border-style": "double" },
  },
  {
    selector: "edge",
    style: {
      width: 1.6,
      "curve-style": "bezier",
      "line-color": "data(colour)",
      "target-arrow-color": "data(colour)",
      "target-arrow-shape": "triangle",
    },
  },
  { selector: "edge[?represses]", style: { "target-arrow-shape": "tee", "line-style": "dashed" } },
  { selector: "edge:selected", style: { width: 5 } },
];

const FORCE_LAYOUT = {
  name: "cose",
  animate: false,
  randomize: false,
  numIter: 300,
  initialTemp: 200,
  coolingFactor: 0.982,
  idealEdgeLength: 60,
  nodeRepulsion: 20000,
  nodeOverlap: 20,
  componentSpacing: 50,
  padding: 20,
};

/** Returns an empty graph. The mouse wheel scrolls the page until the graph has been touched. */
function createGraph(container) {
  const graph = cytoscape({
    container,
    style: GRAPH_STYLE,
    minZoom: 0.1,
    maxZoom: 2,
    userZoomingEnabled: false,
  });
  graph.on("tapstart", () => graph.userZoomingEnabled(true));
  container.onmouseleave = () => graph.userZoomingEnabled(false);
  return graph;
}

/** Returns what is drawn of a whole network: the strongest edges of its largest regulators. */
function overviewEdges(edges) {
  if (edges.length <= OVERVIEW_REGULATORS * OVERVIEW_EDGES_PER_REGULATOR) return edges;
  const edgesByRegulator = new Map();
  for (const edge of edges) {
    if (!edgesByRegulator.has(edge.from)) edgesByRegulator.set(edge.from, []);
    edgesByRegulator.get(edge.from).push(edge);
  }
  const regulons = [...edgesByRegulator.values()].sort((a, b) => b.length - a.length);
  return regulons
    .slice(0, OVERVIEW_REGULATORS)
    .flatMap((regulon) => regulon.slice(0, OVERVIEW_EDGES_PER_REGULATOR));
}

/**
 * Replaces the graph's contents with these edges.
 *
 * `centralGene` is the gene that was searched for, if any. `colourBy` is "module" or "role".
 */
function drawGraph(graph, edges, { centralGene, markedGenes, colourBy }) {
  const linkedNodes = nodesOfEdges(edges);
  const nodes = [...(centralGene ? new Set([centralGene, ...linkedNodes]) : linkedNodes)];
  const regulators = new Set(edges.map((edge) => edge.from));
  const fontSize = regulatorFontSize(regulators.size, nodes.length, graph.container().clientWidth);
  const nodeElements = nodes.map((node) => ({
    data: {
      id: `${node.index}`,
      label: node.gene_name,
      colour: nodeColour(node, colourBy),
      size: Math.min(50, 11 + 4 * Math.sqrt(node.nTargets + node.nRegulators)),
      isRegulator: regulators.has(node),
      regulatorFontSize: fontSize,
      isFactor: node.is_tf,
      isMarked: markedGenes.has(node),
    },
  }));
  graph.elements().remove();
  graph.resize();
  graph.add([...nodeElements, ...edges.map(edgeElement)]);
  layOutGraph(graph, nodes, edges, regulators, centralGene);
}

function edgeElement(edge) {
  return {
    data: {
      id: `e${edge.index}`,
      index: edge.index,
      source: `${edge.regulator}`,
      target: `${edge.target}`,
      colour: edgeColour(edge),
      represses: edge.effect < 0,
    },
  };
}

function nodeColour(node, colourBy) {
  if (colourBy === "role") return node.nTargets ? REGULATOR_COLOUR : TARGET_COLOUR;
  if (node.module == null) return NO_MODULE_COLOUR;
  return MODULE_COLOURS[(node.module - 1) % MODULE_COLOURS.length];
}

/** A larger graph is zoomed further out, so its regulators' labels grow, unless they are many. */
function regulatorFontSize(nRegulators, nNodes, graphWidth) {
  if (nRegulators > 20) return 13;
  const growth = graphWidth < 500 ? 1.4 : 0.6;
  return 13 + Math.sqrt(nNodes) * growth;
}

/** Places the nodes on rings, and lets forces start from there, so that a picture is repeatable. */
function layOutGraph(graph, nodes, edges, regulators, centralGene) {
  const touchesCentre = (edge) => edge.from === centralGene || edge.to === centralGene;
  const isStar = centralGene != null && edges.every(touchesCentre);
  const ringOf = (node, position) => {
    // A star's centre is its first node. Its first ring holds 24, and later ones hold more.
    if (isStar) return Math.ceil(Math.sqrt(position / 24));
    return regulators.has(node) ? 0 : 1;
  };
  const ringById = new Map();
  nodes.forEach((node, position) => ringById.set(`${node.index}`, ringOf(node, position)));
  const ringLayout = {
    name: "concentric",
    concentric: (node) => -ringById.get(node.id()),
    levelWidth: () => 1,
    minNodeSpacing: isStar ? 8 : 25,
    animate: false,
  };
  graph.layout(ringLayout).run();

  // Forces would pull a star, or a dense graph, into a knot.
  const isDense = edges.length > MAX_EDGES_PER_NODE_FOR_FORCES * nodes.length;
  if (!isStar && !isDense) graph.layout(FORCE_LAYOUT).run();
}
