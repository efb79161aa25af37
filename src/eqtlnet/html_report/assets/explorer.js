// The explorer's controls, and the views that they fill.

// Okabe and Ito's colours, less those of the edges. Further modules repeat them.
const MODULE_COLOURS = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#6f6fb8", "#a6761d"];
const [MOST_CHOICES, MOST_SUGGESTIONS] = [60, 12];
const GRAPH_STYLE = [
  { selector: "node", style: { label: "data(label)", width: "data(size)", height: "data(size)", "background-color": "data(colour)", "border-width": 1, "border-color": "#566070", "font-size": 11, "min-zoomed-font-size": 7, color: "#1c2430", "text-outline-color": "white", "text-outline-width": 2, "text-max-width": 130, "text-wrap": "ellipsis" } },
  { selector: "node[?isHub]", style: { "font-size": "data(fontSize)", "font-weight": "bold", "min-zoomed-font-size": 0, "text-max-width": 260, "z-index": 2 } },
  { selector: "node[?isFactor]", style: { shape: "diamond" } },
  { selector: "node[?isMarked]", style: { "border-width": 5, "border-color": "black", "border-style": "double" } },
  { selector: "edge", style: { width: 1.6, "curve-style": "bezier", "line-color": "data(colour)", "target-arrow-color": "data(colour)", "target-arrow-shape": "triangle" } },
  { selector: "edge[?represses]", style: { "target-arrow-shape": "tee", "line-style": "dashed" } },
  { selector: "edge:selected", style: { width: 5 } },
];

class Explorer {
  constructor(groups) {
    this.groups = groups;
    this.view = "graph";
    this.graph = cytoscape({ container: byId("graph"), style: GRAPH_STYLE, minZoom: 0.1, maxZoom: 2, userZoomingEnabled: false });
    this.choose = (node) => {
      byId("search").value = this.network.find(node.gene_name) === node ? node.gene_name : node.gene_id;
      byId("module").value = "";
      this.show(this.view === "hubs" ? "graph" : this.view);
    };
    this.listen();
    byId("group").append(...groups.map((group, k) => new Option(group.name, k)));
    byId("group-control").hidden = groups.length === 1;
    this.open();
  }

  listen() {
    const { graph } = this;
    graph.on("tap", "edge", (event) => this.explain(this.network.edges[event.target.data("index")]));
    graph.on("tap", "node", (event) => this.tell(geneEvidence(this.network, this.network.nodes[event.target.id()])));
    graph.on("dbltap", "node", (event) => this.choose(this.network.nodes[event.target.id()]));
    graph.on("mouseover", "node", (event) => (byId("graph").title = `${event.target.data("label")} (${this.network.nodes[event.target.id()].gene_id})`));
    graph.on("mouseout", "node", () => (byId("graph").title = ""));
    // The wheel scrolls the page until the graph has been touched.
    graph.on("tapstart", () => graph.userZoomingEnabled(true));
    byId("graph").onmouseleave = () => graph.userZoomingEnabled(false);
    byId("group").onchange = () => this.open();
    for (const id of ["steps", "qvalue", "frequency", "colour"]) byId(id).onchange = () => this.show();
    byId("module").onchange = () => { byId("search").value = ""; this.show(); };
    byId("search").oninput = () => this.suggest();
    byId("search").onchange = () => { if (!this.network.find(byId("search").value)) this.show(); };
    byId("gene-list").oninput = () => { clearTimeout(this.pause); this.pause = setTimeout(() => this.show(), 300); };
    for (const tab of document.querySelectorAll("[data-view]")) tab.onclick = () => this.show(tab.dataset.view);
    byId("save").onclick = () => {
      const href = this.view === "graph" ? graph.png({ full: true, scale: 2, bg: "white" }) : byId("circle").firstChild.toDataURL?.();
      if (href) element("a", { href, download: "network.png" }).click();
    };
  }

  open() {
    const network = (this.network = new Network(this.groups[byId("group").value]));
    const options = (label, own) => own.length && element("optgroup", { label }, own.slice(0, MOST_CHOICES));
    const sets = (kind) => network.sets(kind).map(([number, size]) => new Option(`${kind} ${number} (${count(size)} genes)`, `${kind} ${number}`));
    const terms = (network.terms ?? []).filter((term) => term.qvalue <= 0.05).map((term) => new Option(`${termName(term)} (module ${term.list})`, `module ${term.list}`));
    byId("module").replaceChildren(new Option("everything", ""), ...[options("Modules", sets("module")), options("Components", sets("component")), options("Enriched terms", terms)].filter(Boolean));
    for (const column of ["qvalue", "frequency"]) byId(`${column}-control`).hidden = !network.has(column);
    // With no error rate, most edges that any resample chose are noise.
    byId("frequency").value = !network.has("qvalue") && network.has("frequency") && network.passing(1, 0.8).length ? "0.8" : "0";
    byId("unsigned-legend").hidden = network.edges.every((edge) => edge.effect);
    byId("tf-legend").hidden = !network.nodes.some((node) => node.is_tf);
    this.show();
  }

  suggest() {
    const text = byId("search").value.trim().toLowerCase();
    const starting = text ? this.network.nodes.filter((node) => node.gene_name.toLowerCase().startsWith(text)) : [];
    byId("suggestions").replaceChildren(...starting.slice(0, MOST_SUGGESTIONS).map((node) => new Option(node.gene_name)));
    if (!text || this.network.find(text)) this.show();
  }

  marked() {
    const lines = byId("gene-list").value.split(/[\r\n\t]+/);
    const names = lines.flatMap((line) => (this.network.find(line) ? [line] : line.split(/[\s,;]+/))).filter(Boolean);
    const absent = names.filter((name) => !this.network.find(name));
    byId("list-status").textContent = names.length
      ? `${count(names.length - absent.length)} of ${count(names.length)} are in the network.${absent.length ? ` Not found: ${absent.slice(0, 10).join(", ")}` : ""}` : "";
    return new Set(names.map((name) => this.network.find(name)).filter(Boolean));
  }

  /** Returns the edges that the controls ask for, words for them, and the panel's contents. */
  selection(marked) {
    const { network } = this;
    const edges = network.passing(+byId("qvalue").value, +byId("frequency").value);
    const [text, [kind, number]] = [byId("search").value.trim(), byId("module").value.split(" ")];
    const gene = network.find(text);
    if (gene) return { edges: around(edges, [gene], +byId("steps").value), words: `around ${gene.gene_name}`, panel: geneEvidence(network, gene), gene };
    if (text) return { edges: [], words: `for ${text}, which is not in this network` };
    if (kind) {
      const inside = edges.filter((edge) => edge.from[kind] === +number && edge.to[kind] === +number);
      return { edges: inside, words: `in ${kind} ${number}`, panel: kind === "module" && moduleEvidence(network, number) };
    }
    if (marked.size) return { edges: around(edges, marked, 1), words: "of the marked genes" };
    return { edges, words: edges.length < network.edges.length ? `of ${count(network.edges.length)} pass the filter` : "in all", isWhole: true };
  }

  show(view = this.view) {
    this.view = view;
    for (const tab of document.querySelectorAll("[data-view]")) {
      tab.ariaSelected = `${tab.dataset.view === view}`;
      byId(tab.dataset.view).hidden = tab.dataset.view !== view;
    }
    byId("legend").hidden = view !== "graph";
    byId("save").hidden = view === "hubs" || view === "edges";
    const marked = this.marked();
    const { edges, words, panel, gene, isWhole } = this.selection(marked);
    let status = `${count(edges.length)} ${edges.length === 1 ? "edge" : "edges"} ${words}.`;
    if (view === "graph") {
      const drawn = isWhole ? ofLargestRegulators(edges) : edges.slice(0, MOST_DRAWN);
      if (drawn.length < edges.length) status += ` The graph has the ${drawn.length} strongest${isWhole ? " of the largest regulators; search for a gene or choose a module for others" : ""}.`;
      this.drawGraph(drawn, marked, gene);
    } else if (view === "circle") {
      status += ` Blue activates, and orange represses.${edges.length > MOST_CHORDS ? ` The strongest ${count(MOST_CHORDS)} are drawn.` : ""}`;
      drawCircle(byId("circle"), this.network, edges);
    } else this[view === "hubs" ? "listHubs" : "listEdges"](edges);
    byId("status").textContent = status;
    this.tell(panel || networkSummary(this.network));
  }

  drawGraph(edges, marked, centre) {
    const nodes = [...new Set([...(centre ? [centre] : []), ...edges.flatMap((edge) => [edge.from, edge.to])])];
    const hubs = new Set(edges.map((edge) => edge.from));
    const colourOf = (node) => byId("colour").value === "role" ? MODULE_COLOURS[node.targets ? 1 : 0]
      : node.module == null ? "#c9d0d8" : MODULE_COLOURS[(node.module - 1) % MODULE_COLOURS.length];
    const fontSize = hubs.size > 20 ? 13 : 13 + Math.sqrt(nodes.length) * (byId("graph").clientWidth < 500 ? 1.4 : 0.6);
    this.graph.elements().remove();
    this.graph.resize().add([
      ...nodes.map((node) => ({ data: { id: `${node.index}`, label: node.gene_name, colour: colourOf(node), size: Math.min(50, 11 + 4 * Math.sqrt(node.targets + node.regulators)), isHub: hubs.has(node), fontSize, isFactor: node.is_tf, isMarked: marked.has(node) } })),
      ...edges.map((edge) => ({ data: { id: `e${edge.index}`, index: edge.index, source: `${edge.regulator}`, target: `${edge.target}`, colour: edgeColour(edge), represses: edge.effect < 0 } })),
    ]);
    // Forces start from rings, so the same edges always give the same picture.
    const isStar = centre && edges.every((edge) => edge.from === centre || edge.to === centre);
    const ring = (node, k) => (isStar ? (k ? Math.ceil(Math.sqrt(k / 24)) : 0) : hubs.has(node) ? 0 : 1);
    const rings = new Map(nodes.map((node, k) => [`${node.index}`, ring(node, k)]));
    this.graph.layout({ name: "concentric", concentric: (node) => -rings.get(node.id()), levelWidth: () => 1, minNodeSpacing: isStar ? 8 : 25, animate: false }).run();
    if (isStar || edges.length > 1.8 * nodes.length) return; // forces would pull these into a knot
    this.graph.layout({ name: "cose", animate: false, randomize: false, numIter: 300, initialTemp: 200, coolingFactor: 0.982, idealEdgeLength: 60, nodeRepulsion: 20000, nodeOverlap: 20, componentSpacing: 50, padding: 20 }).run();
  }

  listHubs(edges) {
    const counted = new Map(edges.flatMap((edge) => [edge.from, edge.to]).map((node) => [node, { ...node, node, targets: 0, regulators: 0 }]));
    for (const edge of edges) {
      counted.get(edge.from).targets += 1;
      counted.get(edge.to).regulators += 1;
    }
    const nodes = [...counted.values()];
    nodes.sort((a, b) => b.targets + b.regulators - a.targets - a.regulators);
    const numbers = [["Targets", "targets"], ["Regulators", "regulators"], ["Module", "module"], ["Component", "component"]];
    sortableTable(byId("hubs"), nodes, [
      { title: "Gene", value: (node) => node.gene_name },
      ...numbers.map(([title, name]) => ({ title, value: (node) => node[name], format: count })),
      { title: "Transcription factor", value: (node) => (node.is_tf ? "yes" : null) },
    ], (row) => this.choose(row.node));
  }

  listEdges(edges) {
    const numbers = [["Effect", "effect", digits], ["q-value", "qvalue", pValue], ["Probability", "probability", chance], ["Frequency", "frequency", chance], ["STRING", "string_score", count]];
    sortableTable(byId("edges"), edges, [
      { title: "Regulator", value: (edge) => edge.from.gene_name },
      { title: "Target", value: (edge) => edge.to.gene_name },
      ...numbers.map(([title, name, format]) => ({ title, value: (edge) => edge[name], format })),
    ], (edge) => this.explain(edge));
  }

  explain(edge) {
    this.tell(edgeEvidence(this.network, edge, this.choose));
  }

  tell(contents) {
    byId("panel").replaceChildren(...contents.filter(Boolean));
  }
}
