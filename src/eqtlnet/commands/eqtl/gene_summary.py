"""Finds each gene's lead variant and gene-level test, from the totals of its scan."""

from collections import Counter, defaultdict

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices
from eqtlnet.commands.eqtl.gene_batches import GeneBatch
from eqtlnet.execute.workers import Workers
from eqtlnet.io.genotypes.base import MISSING_CALL
from eqtlnet.scan.gene_level import gene_pvalues
from eqtlnet.scan.pairs import associate
from eqtlnet.scan.variants import FILTER_STATUSES
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.fdr import storey_pi0
from eqtlnet.workflow.scanning.gene_table import lead_labels, qvalue_columns
from eqtlnet.workflow.scanning.groups import GroupOutcome
from eqtlnet.workflow.scanning.inputs import GenotypePanel

# The columns of a lead's pair, and their names in the table of genes.
_LEAD_COLUMNS = {"af": "af", "beta": "beta", "se": "se", "pvalue": "pvalue_nominal"}
_GENES_AT_ONCE = 2048  # bounds the memory of the leads' centred dosages


def summarise_genes(
    group: GroupOutcome, batches: list[GeneBatch], panel: GenotypePanel, workers: Workers
) -> Array:
    """Add the scan's results to the group's columns and to its record.

    Returns
    -------
    Array
        (fitted genes, the group's donors): the dosages of each gene's lead variant, or
        `MISSING_CALL` for a gene that has none.
    """
    n_genes = len(group.gene_status)
    lead = np.full(n_genes, -1)
    n_variants = np.zeros(n_genes, int)
    for batch in batches:
        lead[batch.genes] = batch.totals.genes.lead
        n_variants[batch.genes] = batch.totals.genes.n_variants

    # Genes can share a lead, which is read once.
    has_lead = lead >= 0
    distinct_leads = np.unique(lead[has_lead])
    dosages = panel.genotypes.dosages(distinct_leads)
    dosage_row = np.searchsorted(distinct_leads, lead)

    columns: dict[str, Array] = defaultdict(lambda: np.full(n_genes, np.nan))
    for batch in batches:
        tested_in_batch = np.flatnonzero(has_lead[batch.genes]).astype(np.int32)
        for chunk in chunk_slices(len(tested_in_batch), _GENES_AT_ONCE):
            batch_genes = tested_in_batch[chunk]
            genes = batch.genes[batch_genes]
            tests = _test_genes(batch, batch_genes, dosages[dosage_row[genes]], workers)
            for name, values in tests.items():
                columns[name][genes] = values
    columns |= qvalue_columns(columns["pvalue"])
    columns |= lead_labels(lead, panel)
    columns["n_variants"] = n_variants
    group.gene_columns |= columns
    _record_counts(group, batches)

    is_fitted = group.gene_status == "ok"
    lead_dosages = np.full((is_fitted.sum(), len(group.donors)), MISSING_CALL, dosages.dtype)
    donor_columns = panel.donor_columns[group.donors]
    lead_dosages[has_lead[is_fitted]] = dosages[np.ix_(dosage_row[has_lead], donor_columns)]
    return lead_dosages


def _test_genes(
    batch: GeneBatch, batch_genes: Indices, lead_dosages: Array, workers: Workers
) -> dict[str, Floats]:
    """Return the columns of some genes' lead pairs and gene-level tests.

    ``batch_genes`` are indices within the batch, and ``lead_dosages`` has a row for each. The scan
    kept only the leads' identities, so their pairs are tested again.
    """
    scores = batch.scanner.scores
    leads = batch.scanner.prepare(lead_dosages)
    pairs = associate(scores, leads, np.arange(len(batch_genes), dtype=np.int32), batch_genes)
    columns = {name: pairs.columns[pair_column] for pair_column, name in _LEAD_COLUMNS.items()}
    return columns | gene_pvalues(batch.totals, batch_genes, scores.df, workers)


def _record_counts(group: GroupOutcome, batches: list[GeneBatch]) -> None:
    """Add to the group's record how many genes and variants were tested, removed and found."""
    # Genes with missing samples filter variants on their own donors; the counts are for most genes.
    largest = next(batch for batch in batches if batch.is_largest)
    variant_counts = dict(zip(FILTER_STATUSES, largest.totals.status_counts.tolist(), strict=True))
    n_tested_variants = variant_counts.pop("tested")
    gene_counts = Counter(group.gene_status)
    n_fitted_genes = gene_counts.pop("ok")

    columns = group.gene_columns
    group.record |= {
        "n_genes": n_fitted_genes,
        "n_variants": n_tested_variants,
        "df": largest.scanner.scores.df,
        "n_batch_suspects": int(np.sum(columns.get("batch_suspect", 0))),
        "n_cis_genes": int((columns["n_variants"] > 0).sum()),
        "n_cis_tests": int(columns["n_variants"].sum()),
        "n_egenes": int((columns["qvalue"] <= REPORTED_FDR).sum()),
        "null_share": storey_pi0(columns["pvalue"]),
        "n_trans_tests": sum(batch.totals.n_trans_tests for batch in batches),
    }
    group.record["removed"] |= {
        "genes": dict(gene_counts),
        "variants": {reason: count for reason, count in variant_counts.items() if count},
    }
