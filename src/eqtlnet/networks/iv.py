"""Total effects of genes on genes, by Mendelian randomisation.

A pair is tested by the instrument's association with the target, which needs no strong instrument.
The effect is the ratio of the instrument's effects on target and regulator.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices, positions_by_label
from eqtlnet.networks.colocalised import Colocaliser
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.genes import centred
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.linked import Credit, largest, linked_groups, log_mediation
from eqtlnet.networks.significance import given_selection, regulator_weights, under_cutoff
from eqtlnet.networks.trans import TransTests
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.variants import ANY_VARIANT
from eqtlnet.scan.windows import chromosome_of
from eqtlnet.stats.basis import orthonormal
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.stats.tail import chi2_log_pvalues, critical_r2

Z_95 = 1.959964


def total_effects(
    instruments: Instruments, tests: TransTests, colocaliser: Colocaliser, fdr: float
) -> tuple[Edges, Indices]:
    """Return the edges, and variants that fit some targets better than any gene does."""
    genes = instruments.genes
    # These are each made once, and can be made side by side.
    shared = [(instruments, "background"), (instruments, "inflation"), (genes, "lead_directions")]
    colocaliser.workers.run(lambda each: getattr(*each), shared)
    per_instrument = genes.n_distant(instruments.loci)
    n_tests = int(per_instrument.sum())
    pairs = under_cutoff(
        lambda cutoff: tests.under(cutoff, instruments.dosages, instruments.loci, ANY_VARIANT),
        n_tests,
        fdr,
    )
    pairs, group = _candidates(
        _weighted(pairs, instruments, per_instrument, fdr), instruments, n_tests, fdr
    )
    fits = colocaliser.of_pairs(pairs)
    credit = Credit.of(group, pairs.variant, fits[0] + log_mediation(pairs, instruments))
    lost, variants = colocaliser.unexplained(pairs, group, credit, fits)
    # Linked candidates were one discovery, not several, so the q-values are made anew.
    qvalues = benjamini_hochberg(
        np.where(lost, np.nan, -largest(group, -pairs.columns["weighted"])), n_tests
    )
    qvalues = np.maximum(qvalues, pairs.columns["pvalue"][credit.best])
    passing = np.flatnonzero(qvalues <= fdr)
    edges = pairs.take(credit.best[passing])
    columns = _effects(edges, instruments) | {
        name: edges.columns[name] for name in ("pvalue", "mlog10p")
    }
    columns |= {"qvalue": qvalues[passing], "probability": credit.probability[credit.best[passing]]}
    columns["heterogeneity_pvalue"] = _heterogeneity(edges, instruments)
    others = [
        (instruments.gene[pairs.variant[k]], credit.probability[k]) for k in credit.others(passing)
    ]
    record = {"n_tests": n_tests, "n_unexplained": int(lost.sum())}
    return Edges(instruments.gene[edges.variant], edges.gene, columns, others, record), variants


def _weighted(
    pairs: Associations, instruments: Instruments, n_tests: Indices, fdr: float
) -> Associations:
    row, r = pairs.variant, pairs.columns["r"]
    shared = instruments.residual_correlation(row, pairs.gene, r)
    log_p = given_selection(
        -np.log(10) * pairs.columns["mlog10p"],
        shared * np.sign(r * instruments.r[row]),
        instruments.margin[row],
    )
    weights = regulator_weights(row, log_p, instruments.inflation, n_tests, fdr)
    found = {"pvalue": np.exp(log_p), "mlog10p": np.abs(log_p) / np.log(10), "shared": shared}
    return Associations(
        row, pairs.gene, pairs.columns | found | {"weighted": found["pvalue"] / weights}
    )


def _candidates(
    pairs: Associations, instruments: Instruments, n_tests: int, fdr: float
) -> tuple[Associations, Indices]:
    """Return the discoveries and their linked rivals, and each one's signal."""
    passing = benjamini_hochberg(pairs.columns["weighted"], n_tests) <= fdr
    locus = pairs.gene.astype(np.int64) << 32 | chromosome_of(instruments.loci)[pairs.variant]
    near = np.isin(locus, locus[passing])
    pairs, passing = pairs.take(near), passing[near]
    level = fdr * max(passing.sum(), 1) / max(n_tests, 1)
    group = linked_groups(pairs, instruments, critical_r2(level, int(instruments.genes.df.max())))
    kept = np.isin(group, group[passing])
    return pairs.take(kept), np.unique(group[kept], return_inverse=True)[1]


def _effects(edges: Associations, instruments: Instruments) -> dict[str, Floats]:
    """For samples this is two-stage least squares. The interval is Fieller's."""
    cis, cis_se = instruments.beta[edges.variant], instruments.se[edges.variant]
    trans, trans_se = edges.columns["beta"], edges.columns["se"]
    effect, both = trans / cis, edges.columns["shared"] * trans_se * cis_se
    variance = trans_se**2 + (effect * cis_se) ** 2 - 2 * effect * both
    a = cis**2 - (Z_95 * cis_se) ** 2
    b = cis * trans - Z_95**2 * both
    c = trans**2 - (Z_95 * trans_se) ** 2
    half = np.sqrt((b**2 - a * c).clip(0))
    return {
        "effect": effect,
        "se": np.sqrt(variance.clip(0)) / np.abs(cis),
        "lower": (b - half) / a,
        "upper": (b + half) / a,
    }


def _heterogeneity(edges: Associations, instruments: Instruments) -> Floats:
    """Sargan's test that a regulator's separate signals give the same effect."""
    genes, pvalues = instruments.genes, np.full(len(edges), np.nan)
    for row, own in positions_by_label(edges.variant).items():
        if row in instruments.parts:
            axes = orthonormal(genes.whiten(centred(instruments.parts[row])).T)
            regulator, targets = genes.white[instruments.gene[row]], genes.white[edges.gene[own]]
            fitted = regulator @ axes
            errors = targets - np.outer(targets @ axes @ fitted / (fitted @ fitted), regulator)
            share = ((errors @ axes) ** 2).sum(axis=1) / np.vecdot(errors, errors)
            pvalues[own] = np.exp(
                chi2_log_pvalues(share * genes.df[edges.gene[own]], max(len(fitted) - 1, 1))
            )
    return pvalues
