// The side panel: what is known of an edge, a gene or a module.

const MOST_ALTERNATIVES = 12;

function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== "");
  return element("dl", {}, known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

const geneLink = (node, choose) => element("button", { className: "link", onclick: () => choose(node) }, node.gene_name);
const chance = (value) => (value == null ? "" : value.toFixed(2));

function edgeEvidence(network, edge, choose) {
  const verb = edge.effect > 0 ? "activates" : edge.effect < 0 ? "represses" : "acts on";
  const cis = edge.variant_id == null ? null : edge.from.beta;
  const others = edge.alternatives.map((index, k) => [geneLink(network.nodes[index], choose), chance(edge.alternative_probabilities?.[k]) || "–"]);
  return [
    element("h3", {}, geneLink(edge.from, choose), ` ${verb} `, geneLink(edge.to, choose)),
    facts([
      ["Effect", digits(edge.effect)],
      ["95% interval", edge.lower == null ? "" : `${digits(edge.lower)} to ${digits(edge.upper)}`],
      ["p-value", pValue(edge.pvalue)],
      ["q-value", pValue(edge.qvalue)],
      ["Bootstrap frequency", chance(edge.frequency)],
      ["STRING score", count(edge.string_score)],
    ]),
    edge.n_instruments != null && element("h3", {}, "Instrument"),
    facts([
      ["Lead variant", edge.variant_id],
      ["Instruments", count(edge.n_instruments)],
      ["Strength, F", count(edge.instrument_f && Math.round(edge.instrument_f))],
      ["Lead's effect on the regulator", digits(cis)],
      ["and through it on the target", digits(cis == null ? null : cis * edge.effect)],
      ["Heterogeneity p", pValue(edge.heterogeneity_pvalue)],
    ]),
    edge.probability != null && element("h3", {}, "Which gene is it?"),
    edge.probability != null && (others.length
      ? facts([[edge.from.gene_name, chance(edge.probability)], ...others.slice(0, MOST_ALTERNATIVES)])
      : element("p", {}, "No neighbour with an eQTL explains this signal too.")),
    others.length > MOST_ALTERNATIVES && element("p", { className: "hint" }, `And ${others.length - MOST_ALTERNATIVES} less likely ones.`),
  ];
}

function geneEvidence(network, node) {
  return [
    element("h3", {}, node.gene_name),
    facts([
      ["Id", node.gene_id],
      ["Place", node.chrom == null ? "" : `${node.chrom}:${count(node.tss)}`],
      ["Targets", count(node.targets)],
      ["Regulators", count(node.regulators)],
      ["Transcription factor", node.is_tf ? "yes" : ""],
      ["Component", node.component],
    ]),
    ...(node.module == null ? [] : moduleEvidence(network, node.module)),
  ];
}

const termName = (term) => (/^GO:\d+$/.test(term.gene_set) ? term.description : term.gene_set);

function moduleEvidence(network, module) {
  const title = element("h3", {}, `Module ${module}`);
  if (!network.terms) return [title, element("p", { className: "hint" }, "For its enriched terms, run eqtlnet modules and eqtlnet enrich --gene-sets before the report.")];
  const terms = network.terms.filter((term) => term.list === `${module}` && term.qvalue <= 0.05);
  const height = (term) => -Math.log10(Math.max(term.pvalue, 1e-300));
  return [title, element("p", { className: "hint" }, terms.length ? "Enriched terms at 5% FDR; bars are −log₁₀ p." : "No term is enriched at 5% FDR."),
    ...terms.map((term) => {
      const bar = element("div", { className: "term" }, `${termName(term)} (${term.n_with} genes, q = ${pValue(term.qvalue)})`);
      const share = (100 * height(term)) / height(terms[0]);
      bar.style.background = `linear-gradient(to right, #c5e0f2 ${share}%, transparent ${share}%)`;
      return bar;
    })];
}

function networkSummary(network) {
  const linked = network.nodes.filter((node) => node.targets + node.regulators);
  return [
    element("h3", {}, "The whole network"),
    facts([
      ["Edges", count(network.total)],
      ["In this page", network.total > network.edges.length ? `the strongest ${count(network.edges.length)}` : ""],
      ["Genes", count(linked.length)],
      ["Regulators", count(linked.filter((node) => node.targets).length)],
      ["Components", count(network.sets("component").length)],
      ["Modules", count(network.sets("module").length)],
    ]),
    element("p", { className: "hint" }, "Click an edge for its evidence, or a gene for its module. Double-click a gene for its neighbours."),
  ];
}
