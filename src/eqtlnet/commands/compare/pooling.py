"""Pools one gene's effects over cohorts, and fine-maps the gene in all of them together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from eqtlnet.arrays import Indices
from eqtlnet.commands.compare.cohorts import Cohort
from eqtlnet.commands.finemapping.options import MAX_FINEMAPPED_PVALUE
from eqtlnet.finemapping.meta_analysis import CohortLocus, meta_analyse
from eqtlnet.finemapping.posterior import FinemapCalls, posterior_calls
from eqtlnet.finemapping.prior import SizePrior
from eqtlnet.finemapping.stepwise import ConditionalTests
from eqtlnet.results.pair_writer import PairLabels
from eqtlnet.scan.pairs import Associations
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.cauchy import cauchy_combination
from eqtlnet.workflow.reopening.stored_study import StoredGene

POOLED_GROUP = "pooled"  # what the column ``group`` calls all cohorts together
# The columns that a gene's row takes from its lead variant.
_LEAD_COLUMNS = ("n_cohorts", "i2", "heterogeneity_pvalue", "heterogeneous")


@dataclass(frozen=True)
class PooledGene:
    """One gene over all the cohorts that have it.

    Attributes
    ----------
    pairs
        The pooled tests and the fine-mapping of its variants, which have their common indices.
    log_p
        The gene-level ln p, by the Cauchy combination of the pooled tests.
    """

    pairs: Associations
    log_p: float
    calls: FinemapCalls

    @property
    def has_evidence(self) -> bool:
        """Whether the gene-level p-value is low enough for variants to be selected."""
        return bool(self.log_p <= np.log(MAX_FINEMAPPED_PVALUE))

    def gene_row(self, gene_id: str) -> dict[str, Any]:
        """Return the gene's row of the table ``genes``, without its q-value."""
        columns = self.pairs.columns
        lead = np.abs(columns["beta"] / columns["se"]).argmax()
        return {
            "group": POOLED_GROUP,
            "gene_id": gene_id,
            "n_variants": len(self.pairs),
            "pvalue": np.exp(self.log_p),
            "mlog10p": abs(self.log_p) / np.log(10),
            **{name: columns[name][lead] for name in _LEAD_COLUMNS},
        }

    def set_rows(self, gene_id: str, labels: PairLabels) -> Iterator[dict[str, Any]]:
        """Yield a row per credible set. Its lead is the first variant with the highest PIP."""
        for credible_set in self.calls.credible_sets():
            lead = int(credible_set.pip.argmax())
            variants = self.pairs.variant[credible_set.members]
            (label,) = labels.variants(variants[[lead]]).to_pylist()
            yield {
                "group": POOLED_GROUP,
                "gene_id": gene_id,
                **label,
                "chrom": labels.chromosomes[label["chrom"]].as_py(),
                **credible_set.columns(lead),
            }


def pooled_prior(cohorts: list[Cohort]) -> SizePrior:
    """Return the prior for fine-mapping: that of the cohort whose pi0 is the lowest."""
    priors = [SizePrior.from_gene_pvalues(cohort.group.pvalues) for cohort in cohorts]
    return SizePrior(min(prior.null for prior in priors))


def pool_gene(
    gene_by_cohort: dict[Cohort, StoredGene], gene_index: int, prior: SizePrior, seed: int
) -> PooledGene | None:
    """Pool and fine-map the variants that all of a gene's cohorts tested.

    Return None if there are no such variants, or fewer than two cohorts.
    """
    if len(gene_by_cohort) < 2:
        return None
    variants_by_cohort = [cohort.common_indices(gene) for cohort, gene in gene_by_cohort.items()]
    shared_variants = reduce(np.intersect1d, variants_by_cohort)
    n_shared = len(shared_variants)
    if n_shared == 0:
        return None
    columns, stack_loci = meta_analyse(
        [_cohort_locus(cohort, gene, shared_variants) for cohort, gene in gene_by_cohort.items()]
    )
    log_p = cauchy_combination(-columns["mlog10p"] * np.log(10))
    # A q-value is never below its p-value, so this fine-maps every gene that can be an eGene.
    if log_p <= np.log(REPORTED_FDR):
        calls = posterior_calls(stack_loci(), prior, seed)
    else:
        calls = FinemapCalls.not_finemapped(n_shared)
    pairs = Associations(shared_variants, np.full(n_shared, gene_index), columns | calls.columns)
    return PooledGene(pairs, log_p, calls)


def _cohort_locus(cohort: Cohort, gene: StoredGene, shared_variants: Indices) -> CohortLocus:
    """Return a cohort's locus and rank tests, at the shared variants and in their order."""
    _, rows, _ = np.intersect1d(cohort.common_indices(gene), shared_variants, return_indices=True)
    locus = gene.locus.take(rows)
    empty_basis = gene.conditioning_basis(np.empty(0, int))
    marginal_tests = ConditionalTests.from_basis(locus, gene.scores, empty_basis)
    return CohortLocus(
        locus=locus,
        donor_indices=cohort.link.donor_indices[gene.donor_columns],
        allele_signs=cohort.link.allele_signs[locus.variants],
        rank_r=marginal_tests.rank_r,
        log_p=marginal_tests.log_pvalues,
    )
