// The explorer's side panel, which says what is known of an edge, a gene, a module or the network.
// Each of those four has a function that returns an array of elements.

const MAX_ALTERNATIVES = 12;

/** Returns a list of [name, value] pairs, without those whose value is missing or empty. */
function factList(facts) {
  const knownFacts = facts.filter(([, value]) => value != null && value !== "");
  const items = knownFacts.flatMap(([name, value]) => [
    element("dt", {}, name),
    element("dd", {}, value),
  ]);
  return element("dl", {}, items);
}

function heading(...contents) {
  return element("h3", {}, ...contents);
}

function geneLink(node, onChooseGene) {
  const properties = { className: "link", onclick: () => onChooseGene(node) };
  return element("button", properties, node.gene_name);
}

function edgeVerb(edge) {
  if (edge.effect > 0) return "activates";
  if (edge.effect < 0) return "represses";
  return "acts on";
}

function edgeEvidence(network, edge, onChooseGene) {
  const regulator = geneLink(edge.from, onChooseGene);
  const target = geneLink(edge.to, onChooseGene);
  const interval =
    edge.lower == null ? "" : `${formatEffect(edge.lower)} to ${formatEffect(edge.upper)}`;
  return [
    heading(regulator, ` ${edgeVerb(edge)} `, target),
    factList([
      ["Effect", formatEffect(edge.effect)],
      ["95% interval", interval],
      ["p-value", formatPValue(edge.pvalue)],
      ["q-value", formatPValue(edge.qvalue)],
      ["Bootstrap frequency", formatFraction(edge.frequency)],
      ["STRING score", formatCount(edge.string_score)],
    ]),
    ...instrumentEvidence(edge),
    ...alternativeRegulators(network, edge, onChooseGene),
  ];
}

/** Describes the cis-eQTL through which an edge was tested. */
function instrumentEvidence(edge) {
  const cisEffect = edge.variant_id == null ? null : edge.from.beta;
  const transEffect = cisEffect == null ? null : cisEffect * edge.effect;
  const roundedF = edge.instrument_f == null ? null : Math.round(edge.instrument_f);
  const facts = factList([
    ["Lead variant", edge.variant_id],
    ["Instruments", formatCount(edge.n_instruments)],
    ["Strength, F", formatCount(roundedF)],
    ["Lead's effect on the regulator", formatEffect(cisEffect)],
    ["and through it on the target", formatEffect(transEffect)],
    ["Heterogeneity p", formatPValue(edge.heterogeneity_pvalue)],
  ]);
  return edge.n_instruments == null ? [facts] : [heading("Instrument"), facts];
}

/** Lists the regulator's neighbours that could explain the edge too, with their probabilities. */
function alternativeRegulators(network, edge, onChooseGene) {
  const alternatives = edge.alternatives.slice(0, MAX_ALTERNATIVES).map((nodeIndex, rank) => [
    geneLink(network.nodes[nodeIndex], onChooseGene),
    formatFraction(edge.alternative_probabilities?.[rank]) || "–",
  ]);
  const contents = [];
  if (edge.probability != null) {
    contents.push(heading("Which gene is it?"));
    if (alternatives.length) {
      const regulator = [edge.from.gene_name, formatFraction(edge.probability)];
      contents.push(factList([regulator, ...alternatives]));
    } else {
      contents.push(element("p", {}, "No neighbour with an eQTL explains this signal too."));
    }
  }
  const nUnlisted = edge.alternatives.length - alternatives.length;
  if (nUnlisted > 0) contents.push(hint(`And ${nUnlisted} less likely ones.`));
  return contents;
}

function geneEvidence(network, node) {
  const contents = [
    heading(node.gene_name),
    factList([
      ["Id", node.gene_id],
      ["Place", node.chrom == null ? "" : `${node.chrom}:${formatCount(node.tss)}`],
      ["Targets", formatCount(node.nTargets)],
      ["Regulators", formatCount(node.nRegulators)],
      ["Transcription factor", node.is_tf ? "yes" : ""],
      ["Component", node.component],
    ]),
  ];
  if (node.module != null) contents.push(...moduleEvidence(network, node.module));
  return contents;
}

function moduleEvidence(network, moduleNumber) {
  const title = heading(`Module ${moduleNumber}`);
  if (!network.terms) {
    const advice =
      "For its enriched terms, run eqtlnet modules and eqtlnet enrich --gene-sets " +
      "before the report.";
    return [title, hint(advice)];
  }
  const terms = network.enrichedTerms().filter((term) => term.list === `${moduleNumber}`);
  if (!terms.length) return [title, hint("No term is enriched at 5% FDR.")];
  const bars = terms.map((term) => termBar(term, terms[0]));
  return [title, hint("Enriched terms at 5% FDR; bars are −log₁₀ p."), ...bars];
}

/** Returns a term's name over a bar of its -log10 p, which is full for the module's best term. */
function termBar(term, bestTerm) {
  const mlog10p = ({ pvalue }) => -Math.log10(Math.max(pvalue, 1e-300));
  const percent = (100 * mlog10p(term)) / mlog10p(bestTerm);
  const label = `${termName(term)} (${term.n_with} genes, q = ${formatPValue(term.qvalue)})`;
  const bar = element("div", { className: "term" }, label);
  bar.style.background = `linear-gradient(to right, #c5e0f2 ${percent}%, transparent ${percent}%)`;
  return bar;
}

function networkSummary(network) {
  // A gene that is only an alternative regulator is a node too, but has no edge.
  const linkedNodes = network.nodes.filter((node) => node.nTargets + node.nRegulators > 0);
  const regulators = linkedNodes.filter((node) => node.nTargets > 0);
  const isCut = network.nEdgesInResults > network.edges.length;
  return [
    heading("The whole network"),
    factList([
      ["Edges", formatCount(network.nEdgesInResults)],
      ["In this page", isCut ? `the strongest ${formatCount(network.edges.length)}` : ""],
      ["Genes", formatCount(linkedNodes.length)],
      ["Regulators", formatCount(regulators.length)],
      ["Components", formatCount(network.clusters("component").length)],
      ["Modules", formatCount(network.clusters("module").length)],
    ]),
    hint(
      "Click an edge for its evidence, or a gene for its module. " +
        "Double-click a gene for its neighbours.",
    ),
  ];
}
