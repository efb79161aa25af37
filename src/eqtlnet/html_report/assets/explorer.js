// The explorer: reads its controls, selects edges, and hands them to one of its four views.

const MAX_OPTIONS_PER_GROUP = 60;
const MAX_SUGGESTIONS = 12;
const MAX_UNKNOWN_NAMES = 10;
const TYPING_PAUSE_MS = 300;
// The filter with which a network opens if it has bootstrap frequencies and no error rate. Most
// edges that any resample chose are noise. It must be one of the template's options.
const DEFAULT_MIN_FREQUENCY = 0.8;

class Explorer {
  /** `groups` holds each group's network, as explorer_data.py makes it. */
  constructor(groups) {
    this.groups = groups;
    this.view = "graph"; // or "circle", "hubs" or "edges"
    this.graph = createGraph(byId("graph"));
    this.listenToGraph();
    this.listenToControls();
    byId("group").append(...groups.map((group, index) => new Option(group.name, index)));
    byId("group-control").hidden = groups.length === 1;
    this.openGroup();
  }

  listenToGraph() {
    const nodeOf = (event) => this.network.nodes[event.target.id()];
    const edgeOf = (event) => this.network.edges[event.target.data("index")];
    this.graph.on("tap", "edge", (event) => this.showEdgeEvidence(edgeOf(event)));
    this.graph.on("tap", "node", (event) => fillPanel(geneEvidence(this.network, nodeOf(event))));
    this.graph.on("dbltap", "node", (event) => this.centreOnGene(nodeOf(event)));
    this.graph.on("mouseover", "node", (event) => {
      const node = nodeOf(event);
      byId("graph").title = `${node.gene_name} (${node.gene_id})`;
    });
    this.graph.on("mouseout", "node", () => {
      byId("graph").title = "";
    });
  }

  listenToControls() {
    byId("group").onchange = () => this.openGroup();
    for (const id of ["steps", "qvalue", "frequency", "colour"]) {
      byId(id).onchange = () => this.redraw();
    }
    byId("module").onchange = () => {
      byId("search").value = "";
      this.redraw();
    };
    byId("search").oninput = () => this.suggestGenes();
    byId("search").onchange = () => {
      // A known gene is drawn as soon as it has been typed.
      if (!this.network.findGene(byId("search").value)) this.redraw();
    };
    byId("gene-list").oninput = () => {
      clearTimeout(this.typingTimer);
      this.typingTimer = setTimeout(() => this.redraw(), TYPING_PAUSE_MS);
    };
    for (const tab of viewTabs()) {
      tab.onclick = () => {
        this.view = tab.dataset.view;
        this.redraw();
      };
    }
    byId("save").onclick = () => this.savePicture();
  }

  /** Loads the chosen group's network, and offers the controls that apply to it. */
  openGroup() {
    const network = new Network(this.groups[byId("group").value]);
    this.network = network;
    fillClusterMenu(network);
    const hasQvalues = network.hasEdgeColumn("qvalue");
    const hasFrequencies = network.hasEdgeColumn("frequency");
    byId("qvalue-control").hidden = !hasQvalues;
    byId("frequency-control").hidden = !hasFrequencies;
    const opensFiltered =
      !hasQvalues && hasFrequencies && network.passing(1, DEFAULT_MIN_FREQUENCY).length > 0;
    byId("frequency").value = opensFiltered ? DEFAULT_MIN_FREQUENCY : 0;
    byId("unsigned-legend").hidden = network.edges.every((edge) => edge.effect);
    byId("tf-legend").hidden = !network.nodes.some((node) => node.is_tf);
    this.redraw();
  }

  /** Offers the names that start with the search box's text, and draws a gene that it names. */
  suggestGenes() {
    const prefix = byId("search").value.trim().toLowerCase();
    const isMatch = (node) => node.gene_name.toLowerCase().startsWith(prefix);
    const matches = prefix ? this.network.nodes.filter(isMatch) : [];
    const options = matches.slice(0, MAX_SUGGESTIONS).map((node) => new Option(node.gene_name));
    byId("suggestions").replaceChildren(...options);
    if (!prefix || this.network.findGene(prefix)) this.redraw();
  }

  /** Shows a gene's neighbourhood, as if the user had searched for it. */
  centreOnGene(node) {
    const isFoundByName = this.network.findGene(node.gene_name) === node;
    byId("search").value = isFoundByName ? node.gene_name : node.gene_id;
    byId("module").value = "";
    if (this.view === "hubs") this.view = "graph";
    this.redraw();
  }

  showEdgeEvidence(edge) {
    fillPanel(edgeEvidence(this.network, edge, (node) => this.centreOnGene(node)));
  }

  /** Brings the view, the line of status and the side panel up to date with the controls. */
  redraw() {
    revealView(this.view);
    const markedGenes = readMarkedGenes(this.network);
    const selection = selectEdges(this.network, markedGenes);
    const { edges } = selection;
    const noun = edges.length === 1 ? "edge" : "edges";
    let status = `${formatCount(edges.length)} ${noun} ${selection.description}.`;
    if (this.view === "graph") {
      status += this.drawGraphView(selection, markedGenes);
    } else if (this.view === "circle") {
      status += this.drawCircleView(edges);
    } else if (this.view === "hubs") {
      showHubTable(byId("hubs"), edges, (node) => this.centreOnGene(node));
    } else {
      showEdgeTable(byId("edges"), edges, (edge) => this.showEdgeEvidence(edge));
    }
    byId("status").textContent = status;
    fillPanel(selection.panel ?? networkSummary(this.network));
  }

  /** Draws as many edges as the graph takes, and returns what to add to the status. */
  drawGraphView({ edges, centralGene, isWholeNetwork }, markedGenes) {
    const drawnEdges = isWholeNetwork ? overviewEdges(edges) : edges.slice(0, MAX_GRAPH_EDGES);
    drawGraph(this.graph, drawnEdges, { centralGene, markedGenes, colourBy: byId("colour").value });
    if (drawnEdges.length === edges.length) return "";
    const advice = isWholeNetwork
      ? " of the largest regulators; search for a gene or choose a module for others"
      : "";
    return ` The graph has the ${drawnEdges.length} strongest${advice}.`;
  }

  /** Draws the circle, and returns what to add to the status. */
  drawCircleView(edges) {
    drawCircle(byId("circle"), this.network, edges);
    const legend = " Blue activates, and orange represses.";
    if (edges.length <= MAX_CHORDS) return legend;
    return `${legend} The strongest ${formatCount(MAX_CHORDS)} are drawn.`;
  }

  savePicture() {
    const url =
      this.view === "graph"
        ? this.graph.png({ full: true, scale: 2, bg: "white" })
        : byId("circle").querySelector("canvas")?.toDataURL();
    if (url) element("a", { href: url, download: "network.png" }).click();
  }
}

function viewTabs() {
  return document.querySelectorAll("[data-view]");
}

/** Hides the other views, and the legend and button that do not apply to this one. */
function revealView(view) {
  for (const tab of viewTabs()) {
    const isCurrent = tab.dataset.view === view;
    tab.ariaSelected = `${isCurrent}`;
    byId(tab.dataset.view).hidden = !isCurrent;
  }
  byId("legend").hidden = view !== "graph";
  byId("save").hidden = view === "hubs" || view === "edges";
}

function fillPanel(contents) {
  byId("panel").replaceChildren(...contents);
}

/** Fills the menu "Show". An option's value is a kind of cluster and a number, as "module 2". */
function fillClusterMenu(network) {
  const clusterOptions = (kind) =>
    network.clusters(kind).map(({ number, nGenes }) => {
      const cluster = `${kind} ${number}`;
      return new Option(`${cluster} (${formatCount(nGenes)} genes)`, cluster);
    });
  const termOptions = network.enrichedTerms().map((term) => {
    const cluster = `module ${term.list}`;
    return new Option(`${termName(term)} (${cluster})`, cluster);
  });
  const optionsByLabel = {
    Modules: clusterOptions("module"),
    Components: clusterOptions("component"),
    "Enriched terms": termOptions,
  };
  const menu = byId("module");
  menu.replaceChildren(new Option("everything", ""));
  for (const [label, options] of Object.entries(optionsByLabel)) {
    if (options.length === 0) continue;
    menu.append(element("optgroup", { label }, options.slice(0, MAX_OPTIONS_PER_GROUP)));
  }
}

/** Returns the set of nodes in the pasted list, and says under the list which were not found. */
function readMarkedGenes(network) {
  const lines = byId("gene-list").value.split(/[\r\n\t]+/);
  // A line is split further unless it is a gene's name, which may have spaces or commas.
  const names = lines
    .flatMap((line) => (network.findGene(line) ? [line] : line.split(/[\s,;]+/)))
    .filter((name) => name !== "");
  const nodes = names.map((name) => network.findGene(name)).filter((node) => node != null);
  const unknownNames = names.filter((name) => !network.findGene(name));

  let status = "";
  if (names.length) {
    status = `${formatCount(nodes.length)} of ${formatCount(names.length)} are in the network.`;
  }
  if (unknownNames.length) {
    status += ` Not found: ${unknownNames.slice(0, MAX_UNKNOWN_NAMES).join(", ")}`;
  }
  byId("list-status").textContent = status;
  return new Set(nodes);
}

/**
 * Returns the `edges` that the controls ask for, and a `description` of them for the status.
 *
 * A searched gene counts first, then a chosen cluster, and then the marked genes. The result may
 * also have the side `panel`, the `centralGene`, and whether it `isWholeNetwork`.
 */
function selectEdges(network, markedGenes) {
  const edges = network.passing(Number(byId("qvalue").value), Number(byId("frequency").value));
  const query = byId("search").value.trim();
  const gene = network.findGene(query);
  if (gene) {
    return {
      edges: edgesAround(edges, [gene], Number(byId("steps").value)),
      description: `around ${gene.gene_name}`,
      panel: geneEvidence(network, gene),
      centralGene: gene,
    };
  }
  if (query) return { edges: [], description: `for ${query}, which is not in this network` };
  if (byId("module").value) return selectCluster(network, edges, byId("module").value);
  if (markedGenes.size) {
    return { edges: edgesAround(edges, markedGenes, 1), description: "of the marked genes" };
  }
  const isFiltered = edges.length < network.edges.length;
  const description = isFiltered
    ? `of ${formatCount(network.edges.length)} pass the filter`
    : "in all";
  return { edges, description, isWholeNetwork: true };
}

/** Returns the selection of the edges that have both ends in a cluster, such as "module 2". */
function selectCluster(network, edges, cluster) {
  const [kind, numberText] = cluster.split(" ");
  const number = Number(numberText);
  return {
    edges: edges.filter((edge) => edge.from[kind] === number && edge.to[kind] === number),
    description: `in ${cluster}`,
    panel: kind === "module" ? moduleEvidence(network, numberText) : null,
  };
}
