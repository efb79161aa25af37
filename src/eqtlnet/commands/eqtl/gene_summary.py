"""Each gene's lead and gene-level test, from the totals of its scan."""

from collections import Counter, defaultdict

import numpy as np

from eqtlnet.arrays import Array, chunk_slices
from eqtlnet.commands.eqtl.genome_pass import GeneBatch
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

_LEAD_COLUMNS = {"af": "af", "beta": "beta", "se": "se", "pvalue": "pvalue_nominal"}


def summarise_genes(
    group: GroupOutcome, targets: list[GeneBatch], genome: GenotypePanel, workers: Workers
) -> Array:
    """Add to the group's columns and record, and return its fitted genes' lead dosages."""
    n_genes, fitted = len(group.status), np.flatnonzero(group.status == "ok")
    lead, n_variants = np.full(n_genes, -1), np.zeros(n_genes, int)
    for target in targets:
        lead[target.genes] = target.tally.genes.lead
        n_variants[target.genes] = target.tally.genes.n_variants
    has_lead = lead >= 0
    variants = np.unique(lead[has_lead])
    place = np.searchsorted(variants, lead)
    dosages = genome.genotypes.dosages(variants)
    columns: dict[str, Array] = defaultdict(lambda: np.full(n_genes, np.nan))
    for target in targets:
        tested = np.flatnonzero(has_lead[target.genes])
        for part in chunk_slices(len(tested), 2048):
            own, genes = tested[part].astype(np.int32), target.genes[tested[part]]
            leads = target.scanner.prepare(dosages[place[genes]])
            pairs = associate(
                target.scanner.scores, leads, np.arange(len(own), dtype=np.int32), own
            )
            values = {new: pairs.columns[old] for old, new in _LEAD_COLUMNS.items()}
            values |= gene_pvalues(target.tally, own, target.scanner.scores.df, workers)
            for name, column in values.items():
                columns[name][genes] = column
    columns |= qvalue_columns(columns["pvalue"]) | lead_labels(lead, genome)
    group.columns |= {**columns, "n_variants": n_variants}
    _record(group, targets, storey_pi0(columns["pvalue"]))
    lead_dosages = np.full((len(fitted), len(group.donors)), MISSING_CALL, dosages.dtype)
    lead_dosages[has_lead[fitted]] = dosages[
        np.ix_(place[has_lead], genome.donor_columns[group.donors])
    ]
    return lead_dosages


def _record(group: GroupOutcome, targets: list[GeneBatch], share: float) -> None:
    # Genes with missing samples filter variants on their own donors; the counts are for most genes.
    largest = next(target for target in targets if target.is_largest)
    tested, *verdicts = zip(FILTER_STATUSES, largest.tally.status_counts.tolist(), strict=True)
    statuses = Counter(group.status)
    group.record |= {
        "n_genes": statuses.pop("ok"),
        "n_variants": tested[1],
        "df": largest.scanner.scores.df,
        "n_batch_suspects": int(np.sum(group.columns.get("batch_suspect", 0))),
        "n_cis_genes": int((group.columns["n_variants"] > 0).sum()),
        "n_cis_tests": int(group.columns["n_variants"].sum()),
        "n_egenes": int((group.columns["qvalue"] <= REPORTED_FDR).sum()),
        "null_share": share,
        "n_trans_tests": sum(target.tally.n_trans_tests for target in targets),
    }
    group.record["removed"] |= {
        "genes": dict(statuses),
        "variants": {k: n for k, n in verdicts if n},
    }
