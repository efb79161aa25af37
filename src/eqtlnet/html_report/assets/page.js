// Unpacks the page's data, and starts its tables and the explorer.

async function unpacked() {
  const text = atob(byId("data").textContent);
  const bytes = new Uint8Array(text.length).map((_, k) => text.charCodeAt(k));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function listGenes({ n_rows, columns }) {
  const rows = rowsOf(columns);
  const column = (title, name, format) => ({ title, value: (row) => row[name], format });
  sortableTable(byId("gene-table"), rows, [
    column("Gene", "gene_name"),
    { title: "Id", value: (row) => (row.gene_id === row.gene_name ? null : row.gene_id) },
    ...(new Set(columns.group).size > 1 ? [column("Group", "group")] : []),
    column("q-value", "qvalue", pValue),
    column("p-value", "pvalue", pValue),
    column("Effect", "beta", digits),
    column("Lead variant", "variant_id"),
    column("Frequency", "af", chance),
    column("Credible sets", "n_sets", count),
    column("Chromosome", "chrom"),
    column("TSS", "tss", count),
  ]);
  if (n_rows > rows.length) byId("gene-table").append(element("p", { className: "hint" }, `These are the strongest of ${count(n_rows)}; genes.parquet has all.`));
}

unpacked().then((data) => {
  if (data.genes) listGenes(data.genes);
  if (data.networks.length) window.explorer = new Explorer(data.networks);
  document.body.dataset.ready = "true";
});
