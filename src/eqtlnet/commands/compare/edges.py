"""How alike two cohorts' networks are, and whether each edge differs between them."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.commands.compare.cohorts import Cohort
from eqtlnet.finemapping.locus import Locus
from eqtlnet.networks.differences import (
    EffectEstimate,
    difference_pvalue,
    edge_agreement,
    total_effect,
)
from eqtlnet.networks.instrument_choice import MIN_INSTRUMENT_F
from eqtlnet.results.tables.shared_columns import VARIANT_KEYS
from eqtlnet.scan.variants import PERMISSIVE_FILTER
from eqtlnet.stats.fdr import with_qvalues
from eqtlnet.study.matching.genes import strip_ensembl_versions

_EDGE_KEYS = ["regulator", "target"]


class NetworkComparison(NamedTuple):
    """The rows of the tables ``edge_agreement`` and ``edge_differences``."""

    agreement: list[dict[str, Any]]  # one per pair of cohorts
    differences: list[dict[str, Any]]  # one per pair of cohorts, and edge of either


def compare_networks(cohorts: list[Cohort], scales: dict[Cohort, str]) -> NetworkComparison:
    """Compare every two cohorts that have networks.

    ``scales`` name the units of each cohort's effects. Single edges are tested for a difference
    only between cohorts on the same scale.
    """
    networks = {
        cohort: _read_edges(cohort)
        for cohort in cohorts
        if "network" in cohort.group.study.results.record
    }
    agreement = []
    differences = []
    for first, second in combinations(networks, 2):
        names = {"group": first.name, "other": second.name}
        agreement.append(names | _agreement(networks[first], networks[second]))
        if scales[first] == scales[second]:
            all_edges = pd.concat([networks[first], networks[second]]).drop_duplicates(_EDGE_KEYS)
            rows = with_qvalues(list(_test_differences(all_edges, first, second)))
            differences += [names | row for row in rows]
    return NetworkComparison(agreement, differences)


def _read_edges(cohort: Cohort) -> pd.DataFrame:
    """Return a cohort's edges in terms that all cohorts share.

    Genes are ids without a version, and ``lead`` is the common number of the regulator's lead.
    """
    edges = cohort.group.study.results.edges
    edges = edges[edges["group"] == cohort.group.name]
    leads = _lead_numbers(cohort, edges["regulator"])
    return pd.DataFrame(
        {
            "regulator": strip_ensembl_versions(pd.Index(edges["regulator"], object)),
            "target": strip_ensembl_versions(pd.Index(edges["target"], object)),
            "effect": edges["effect"].to_numpy(),
            "lead": leads.reindex(edges["regulator"]).to_numpy(),
        }
    )


def _lead_numbers(cohort: Cohort, gene_ids: pd.Series) -> pd.Series:
    """Return the common number of each gene's lead variant, by gene id, if it has a lead."""
    genotypes = cohort.group.study.genotypes
    genes = cohort.group.fitted_genes
    genes = genes[genes["gene_id"].isin(gene_ids)].dropna(subset="variant_id")
    variants, _ = genotypes.find_by_id(genes["variant_id"].unique())
    labels = genotypes.label_frame(variants).assign(lead=cohort.link.variant_indices[variants])
    genes = genes.merge(labels, on=VARIANT_KEYS)
    return genes.drop_duplicates("gene_id").set_index("gene_id")["lead"]


def _agreement(edges: pd.DataFrame, other_edges: pd.DataFrame) -> dict[str, float]:
    """Return the statistics of the edges that two networks share."""
    shared = edges.merge(other_edges, on=_EDGE_KEYS, suffixes=("", "_other"))
    effects, other_effects = shared[["effect", "effect_other"]].to_numpy(float).T
    return edge_agreement(
        effects, other_effects, n_edges=len(edges), n_other_edges=len(other_edges)
    )


def _test_differences(
    edges: pd.DataFrame, first: Cohort, second: Cohort
) -> Iterator[dict[str, Any]]:
    """Yield a row for each edge whose total effect both cohorts can estimate, by the same lead."""
    _, first_shared, second_shared = np.intersect1d(
        first.link.donor_indices, second.link.donor_indices, return_indices=True
    )
    targets_by_regulator = edges.dropna(subset="lead").groupby(["regulator", "lead"])["target"]
    for (regulator, lead), all_targets in targets_by_regulator:
        targets = [
            gene
            for gene in all_targets
            if gene in first.fitted_genes and gene in second.fitted_genes
        ]
        estimates = _total_effects(first, regulator, int(lead), targets)
        other_estimates = _total_effects(second, regulator, int(lead), targets)
        for target, estimate in estimates.items():
            other = other_estimates.get(target)
            if other is None:
                continue
            yield {
                "regulator": first.fitted_genes[regulator].gene_id,
                "target": first.fitted_genes[target].gene_id,
                "effect": estimate.effect,
                "se": estimate.se,
                "other_effect": other.effect,
                "other_se": other.se,
                "pvalue": difference_pvalue(estimate, other, first_shared, second_shared),
            }


def _total_effects(
    cohort: Cohort, regulator: str, lead: int, targets: list[str]
) -> dict[str, EffectEstimate]:
    """Estimate a regulator's effects in one cohort, by target, with ``lead`` as the instrument.

    There are none if the cohort lacks that variant, or if it is a weak instrument there.
    """
    group = cohort.group
    variant = np.flatnonzero(cohort.link.variant_indices == lead)[:1]
    if len(variant) == 0 or regulator not in cohort.fitted_genes:
        return {}
    dosages = group.study.genotypes.dosages(variant)

    def lead_effect(gene: str) -> EffectEstimate | None:
        """Return the lead's effect on a gene; None if it cannot be tested in the gene's donors."""
        scores, donors = group.scores(cohort.fitted_genes[gene])
        samples = group.donor_columns[donors]
        locus = Locus.from_dosages(scores, variant, dosages, samples, PERMISSIVE_FILTER)
        if len(locus.variants) == 0:
            return None
        return EffectEstimate.from_locus(locus, samples, len(cohort.link.donor_indices))

    cis = lead_effect(regulator)
    if cis is None or not (cis.effect / cis.se) ** 2 > MIN_INSTRUMENT_F:
        return {}
    estimates = {}
    for target in targets:
        trans = lead_effect(target)
        if trans is not None and trans.effect != 0:
            estimates[target] = total_effect(cis, trans)
    return estimates
