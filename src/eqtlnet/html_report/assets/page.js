// Unpacks the page's data, and starts the table of genes and the explorer.

/** Returns the data that render.py embedded, as JSON that is compressed and then in base 64. */
async function readPageData() {
  const binary = atob(byId("data").textContent);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(json).json();
}

function showGeneTable(genes) {
  const rows = rowsFromColumns(genes.columns);
  const hasSeveralGroups = new Set(genes.columns.group).size > 1;
  const columns = [
    fieldColumn("Gene", "gene_name"),
    { title: "Id", value: (row) => (row.gene_id === row.gene_name ? null : row.gene_id) },
    ...(hasSeveralGroups ? [fieldColumn("Group", "group")] : []),
    fieldColumn("q-value", "qvalue", formatPValue),
    fieldColumn("p-value", "pvalue", formatPValue),
    fieldColumn("Effect", "beta", formatEffect),
    fieldColumn("Lead variant", "variant_id"),
    fieldColumn("Frequency", "af", formatFraction),
    fieldColumn("Credible sets", "n_sets", formatCount),
    fieldColumn("Chromosome", "chrom"),
    fieldColumn("TSS", "tss", formatCount),
  ];
  const container = byId("gene-table");
  new SortableTable(rows, columns).showIn(container);
  if (genes.n_rows > rows.length) {
    const nGenes = formatCount(genes.n_rows);
    container.append(hint(`These are the strongest of ${nGenes}; genes.parquet has all.`));
  }
}

async function startPage() {
  const data = await readPageData();
  if (data.genes) showGeneTable(data.genes);
  // The tests reach the explorer through the window, once the body says that it is ready.
  if (data.networks.length) window.explorer = new Explorer(data.networks);
  document.body.dataset.ready = "true";
}

startPage();
