"""Total effects of genes on genes, with each regulator's lead cis variant as its instrument.

A pair is tested by the instrument's association with the target, which stays valid however weak
the instrument is. The effect is the ratio of the instrument's effects on target and regulator.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask, slices
from eqtlnet.execute.workers import Workers
from eqtlnet.models.scores import ScoreSet
from eqtlnet.networks.linked import credit_linked, in_linkage
from eqtlnet.scan.pairs import Associations, Variants, pair_products
from eqtlnet.scan.screen import Screen
from eqtlnet.scan.tiles.tile import Tile
from eqtlnet.scan.variants import ANY_VARIANT, TESTED, VariantFilter
from eqtlnet.scan.windows import chromosome_of
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.stats.tail import critical_r2

_REGULATORS_AT_ONCE = 128
_FIRST_CUTOFF = 2e-3


@dataclass(frozen=True)
class Leads:
    """Per gene: its TSS locus, and its lead cis variant's dosages, effect and standard error.

    A gene with no cis variant has NaN effects and missing dosages.
    """

    tss: Indices
    dosages: Array
    beta: Floats
    se: Floats


@dataclass(frozen=True)
class Network:
    """Edges as arrays. ``alternatives`` are linked regulators that could explain an edge too."""

    regulator: Indices
    target: Indices
    columns: dict[str, Floats]
    alternatives: list[Indices]
    n_tests: int


class InstrumentTests:
    """Tests every regulator's instrument against every gene that is not near it."""

    def __init__(
        self, sets: list[ScoreSet], leads: Leads, *, window: int, tile: Tile, workers: Workers
    ) -> None:
        self._sets, self._leads, self._window, self._workers = sets, leads, window, workers
        self._screens = [Screen(each.scores, tile) for each in sets]
        x, _, verdicts = ANY_VARIANT.apply(leads.dosages, np.arange(leads.dosages.shape[1]))
        self._directions = np.zeros(leads.dosages.shape)
        self._directions[verdicts == TESTED] = x / np.linalg.norm(x, axis=1, keepdims=True)
        self._df = np.zeros(len(leads.tss), int)
        for each in sets:
            self._df[each.genes] = each.scores.df

    def network(self, regulators: Indices, keep: VariantFilter, fdr: float) -> Network:
        pairs, n_tests = self._discoveries(regulators, keep, fdr)
        r = np.sign(pairs.columns["beta"]) * np.sqrt(pairs.columns["r2"])
        level = fdr * max(len(pairs), 1) / max(n_tests, 1)
        credit = credit_linked(
            (pairs.variant, pairs.gene),
            r,
            df=self._df[pairs.gene],
            directions=self._directions,
            tss=self._leads.tss,
            strength=np.abs(self._leads.beta / self._leads.se),
            separate_r2=critical_r2(level, int(self._df.max())),
        )
        # Linked candidates were one discovery, not several, so the q-values are made anew.
        qvalues = benjamini_hochberg(pairs.columns["pvalue"][credit.best], n_tests)
        passing = np.flatnonzero(qvalues <= fdr)
        edges = pairs.take(credit.best[passing])
        columns = self._effects(edges, r[credit.best[passing]])
        columns |= {name: edges.columns[name] for name in ("pvalue", "mlog10p")}
        columns |= {"qvalue": qvalues[passing], "probability": credit.probability[passing]}
        alternatives = [pairs.variant[credit.others(edge)] for edge in passing.tolist()]
        return Network(edges.variant, edges.gene, columns, alternatives, n_tests)

    def _discoveries(
        self, regulators: Indices, keep: VariantFilter, fdr: float
    ) -> tuple[Associations, int]:
        """Return the pairs that pass Benjamini-Hochberg, with regulators in place of variants."""
        blocks = [regulators[part] for part in slices(len(regulators), _REGULATORS_AT_ONCE)]
        cutoff = min(_FIRST_CUTOFF, fdr)
        while True:
            test = partial(self._test, keep=keep, cutoff=cutoff)
            found = self._workers.run(test, blocks or [regulators])
            pairs = Associations.concatenate([part for parts, _ in found for part in parts])
            n_tests = sum(count for _, count in found)
            passing = benjamini_hochberg(pairs.columns["pvalue"], n_tests) <= fdr
            # Look at larger p-values only while the threshold comes near the cutoff.
            if cutoff >= fdr or fdr * passing.sum() <= cutoff * n_tests / 2:
                return pairs.take(passing), n_tests
            cutoff = min(fdr, 5 * cutoff)

    def _test(
        self, regulators: Indices, keep: VariantFilter, cutoff: float
    ) -> tuple[list[Associations], int]:
        testable, dosages = ~self._near(regulators), self._leads.dosages[regulators]
        parts, n_tests = [], 0
        for each, screen in zip(self._sets, self._screens, strict=True):
            variants = Variants.prepare(dosages, each.donors, scores=each.scores, keep=keep)
            pairs = screen.significant(variants, cutoff)
            place, gene = variants.places[pairs.variant], each.genes[pairs.gene]
            parts.append(
                Associations(regulators[place], gene, pairs.columns).take(testable[place, gene])
            )
            n_tests += int(testable[variants.places][:, each.genes].sum())
        return parts, n_tests

    def _near(self, regulators: Indices) -> Mask:
        """Mark the genes whose own cis variants the instrument could be tagging."""
        tss = self._leads.tss
        near = np.abs(tss[regulators, None] - tss) <= 2 * self._window
        beside = chromosome_of(tss[regulators, None]) == chromosome_of(tss)
        genes = np.flatnonzero(beside.any(axis=0))
        correlation = self._directions[regulators] @ self._directions[genes].T
        near[:, genes] |= beside[:, genes] & in_linkage(correlation, self._leads.dosages.shape[1])
        return near

    def _effects(self, edges: Associations, trans_r: Floats) -> dict[str, Floats]:
        """Return ratios with delta-method errors; for samples, this is two-stage least squares."""
        regulator, target = edges.variant, edges.gene
        residuals, involved = np.zeros(self._directions.shape), np.union1d(regulator, target)
        for each in self._sets:
            own = np.flatnonzero(np.isin(each.genes, involved))
            for part in slices(len(own), 1024):
                residuals[np.ix_(each.genes[own[part]], each.donors)] = each.scores.residuals(
                    own[part]
                )
        cis, cis_se = self._leads.beta[regulator], self._leads.se[regulator]
        cis_r = cis / np.sqrt(cis**2 + self._df[regulator] * cis_se**2)
        shared = pair_products(
            residuals, regulator.astype(np.int32), residuals, target.astype(np.int32)
        )
        shared = ((shared - cis_r * trans_r) / np.sqrt((1 - cis_r**2) * (1 - trans_r**2))).clip(
            -1, 1
        )
        effect, trans_se = edges.columns["beta"] / cis, edges.columns["se"]
        variance = trans_se**2 + (effect * cis_se) ** 2 - 2 * effect * shared * trans_se * cis_se
        return {"effect": effect, "se": np.sqrt(variance.clip(0)) / np.abs(cis)}
