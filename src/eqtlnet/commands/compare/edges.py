"""How alike two cohorts' networks are, and whether each edge differs between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices
from eqtlnet.commands.compare.cohorts import Cohort
from eqtlnet.finemapping.locus import Locus
from eqtlnet.networks.instruments import MIN_INSTRUMENT_F
from eqtlnet.scan.variants import PERMISSIVE_FILTER
from eqtlnet.stats.tail import chi2_log_pvalues
from eqtlnet.study.matching.genes import strip_ensembl_versions
from eqtlnet.workflow.reopening.steps import with_qvalues

_PAIR = ["regulator", "target"]
Rows = list[dict[str, Any]]


def compare_networks(cohorts: list[Cohort], scales: dict[Cohort, str]) -> tuple[Rows, Rows]:
    """Return a row per two cohorts that have networks, and one per edge of either."""
    networks = {
        each: _edges(each) for each in cohorts if "network" in each.group.study.results.record
    }
    agreement, differences = [], []
    for first, second in combinations(networks, 2):
        names = {"group": first.name, "other": second.name}
        agreement.append(names | _agreement(networks[first], networks[second]))
        either = pd.concat([networks[first], networks[second]]).drop_duplicates(_PAIR)
        if scales[first] == scales[second]:
            differences += [
                names | row for row in with_qvalues(list(_differences(either, first, second)))
            ]
    return agreement, differences


def _edges(cohort: Cohort) -> pd.DataFrame:
    """Return the edges by unversioned ids, with the common number of the regulator's lead."""
    study, fitted = cohort.group.study, cohort.group.fitted_genes
    edges = study.results.edges.query("group == @cohort.group.name")
    leads = fitted[fitted["gene_id"].isin(edges["regulator"])].dropna(subset="variant_id")
    numbers = study.genotypes.find_by_id(leads["variant_id"].unique())[0]
    known = study.genotypes.label_frame(numbers).assign(lead=cohort.link.numbers[numbers])
    lead = (
        leads.merge(known, on=["variant_id", "pos", "ref", "alt"])
        .drop_duplicates("gene_id")
        .set_index("gene_id")["lead"]
    )
    ids = {name: strip_ensembl_versions(pd.Index(edges[name], object)) for name in _PAIR}
    return pd.DataFrame(
        ids
        | {
            "effect": edges["effect"].to_numpy(),
            "lead": lead.reindex(edges["regulator"]).to_numpy(),
        }
    )


def _agreement(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, float]:
    a, b = first.merge(second, on=_PAIR)[["effect_x", "effect_y"]].to_numpy(float).T
    found: dict[str, float] = {
        "n_edges": len(first),
        "n_other_edges": len(second),
        "n_shared": len(a),
    }
    if len(a):
        found |= {
            "overlap": len(a) / min(len(first), len(second)),
            "opposite_sign": np.mean(a * b < 0),
        }
    if len(a) >= 3 and np.ptp(a) and np.ptp(b):
        slope = np.polyfit(a, b, 1)[0]
        found |= {
            "r": np.corrcoef(a, b)[0, 1],
            "slope": slope,
            "scale": 1 / slope if 0 < slope < 1 else slope,
        }
    return found


@dataclass(frozen=True)
class _Estimate:
    """``errors`` are the target's residuals less the effect, of unit length, by ``people``."""

    effect: float
    se: float
    errors: Floats
    people: Indices


def _differences(edges: pd.DataFrame, first: Cohort, second: Cohort) -> Iterator[dict[str, Any]]:
    """Estimate each total effect in both cohorts, with the one instrument."""
    for (regulator, lead), own in edges.dropna(subset="lead").groupby(["regulator", "lead"]):
        targets = [gene for gene in own["target"] if gene in first.fitted and gene in second.fitted]
        found = [_estimates(cohort, regulator, int(lead), targets) for cohort in (first, second)]
        for target, a, b in zip(targets, *found, strict=False):
            row = {
                "regulator": first.fitted[regulator].gene_id,
                "target": first.fitted[target].gene_id,
            }
            if a and b:
                _, ours, theirs = np.intersect1d(a.people, b.people, return_indices=True)
                variance = a.se**2 + b.se**2 - 2 * a.se * b.se * (a.errors[ours] @ b.errors[theirs])
                log_p = chi2_log_pvalues(
                    np.array((a.effect - b.effect) ** 2 / max(variance, 1e-300)), 1
                )
                yield row | {
                    "effect": a.effect,
                    "se": a.se,
                    "other_effect": b.effect,
                    "other_se": b.se,
                    "pvalue": np.exp(log_p).item(),
                }


def _estimates(
    cohort: Cohort, regulator: str, lead: int, targets: list[str]
) -> list[_Estimate | None]:
    """Return none at all if the cohort lacks the instrument, or if it is weak there."""
    variant = np.flatnonzero(cohort.link.numbers == lead)[:1]
    if len(variant) == 0 or regulator not in cohort.fitted:
        return []
    dosages, width = cohort.group.study.genotypes.dosages(variant), len(cohort.link.people)

    def on_instrument(gene: str) -> tuple[float, float, Floats]:
        scores, own = cohort.group.scores(cohort.fitted[gene])
        donors = cohort.group.donor_columns[own]
        locus, errors = (
            Locus.from_dosages(scores, variant, dosages, donors, PERMISSIVE_FILTER),
            np.zeros(width),
        )
        if len(locus.r) == 0:
            return 0, 1, errors
        errors[donors] = (locus.y - locus.r[0] * locus.x[0]) / np.sqrt(1 - locus.r[0] ** 2)
        beta, se = locus.effects()
        return beta[0], se[0], errors

    cis, cis_se, cis_errors = on_instrument(regulator)
    found: list[_Estimate | None] = []
    for trans, trans_se, errors in map(
        on_instrument, targets if (cis / cis_se) ** 2 > MIN_INSTRUMENT_F else []
    ):
        errors = (trans_se * errors - trans / cis * cis_se * cis_errors) / cis
        se = float(np.linalg.norm(errors))
        found.append(_Estimate(trans / cis, se, errors / se, cohort.link.people) if trans else None)
    return found
