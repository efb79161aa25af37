"""Direct effects, with cycles allowed, in which every edge rests on its regulator's instrument."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, offsets_of, slices
from eqtlnet.execute.journal import digest
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.workers import Workers
from eqtlnet.models.robust import ranked
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.genes import unit_rows
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.iv import Z_95
from eqtlnet.networks.linked import Credit, largest, linked_groups, log_fits, log_mediation
from eqtlnet.networks.pruning import fit_targets
from eqtlnet.networks.screening import TARGETS_AT_ONCE, Sample
from eqtlnet.networks.significance import EVEN_SHARE, under_cutoff
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.stats.tail import critical_r2, log_pvalues

_MOST_CANDIDATES = 40
_PRICES = np.array([6.63, 1])  # in χ², of any regulator and of a co-expressed one


@dataclass(frozen=True)
class _Selection:
    """``partner_weight`` is that of a co-expressed pair, and ``level`` is for weighted p-values."""

    sample: Sample
    partner_weight: float
    level: float = 0

    def weighted(self, log_p: Floats, is_partner: Mask) -> Floats:
        return np.exp(log_p) / np.where(is_partner, self.partner_weight, EVEN_SHARE)

    def joined(self, *parts: Associations) -> Associations:
        """Keep each pair's best test, with its weighted p-value as ``pvalue``."""
        pairs = Associations.concatenate(list(parts))
        pairs.columns["pvalue"] = self.weighted(pairs.columns["log_p"], pairs.columns["is_partner"])
        pairs = pairs.take(np.argsort(pairs.columns["pvalue"], kind="stable"))
        return pairs.take(np.unique(_keys(pairs), return_index=True)[1])

    def edges(self, found: Associations) -> tuple[Associations, Associations, Credit]:
        """Return the direct edges, all candidates, and the credit among those.

        With its regulators fitted a target is less noisy, so it is screened once more.
        """
        found = found.take(found.columns["pvalue"] <= self.level)
        _, targets, residuals, _ = self._fit(found)
        more = self.sample.screen(
            targets, unit_rows(ranked(residuals)), EVEN_SHARE * self.level / 2
        )
        more.columns["log_p"] += np.log(2)  # for the second look
        del found.columns["pvalue"]
        found = self.joined(found, more.take(~np.isin(_keys(more), _keys(found))))
        found = found.take(found.columns["pvalue"] <= self.level)
        edges, _, _, credit = self._fit(found)
        return edges, found, credit

    def _fit(self, found: Associations) -> tuple[Associations, Indices, Floats, Credit]:
        sample, own, df = self.sample, self.sample.instruments, self.sample.df
        group = linked_groups(found, own, critical_r2(self.level, df))
        evidence = log_fits(found.columns["r"], df) + log_mediation(found, own)
        credit = Credit.of(group, found.variant, evidence)
        weighted = -largest(group, -found.columns["pvalue"])
        signal = np.lexsort((weighted, found.gene[credit.best]))
        gene = found.gene[credit.best[signal]]
        signal = signal[
            np.arange(len(gene)) - gene.searchsorted(gene) < min(_MOST_CANDIDATES, max(1, df // 8))
        ]
        best = found.take(credit.best[signal])
        targets, sizes = np.unique(best.gene, return_counts=True)
        is_partner = best.columns["is_partner"]
        starts, prices = offsets_of(sizes), _PRICES[is_partner.astype(int)]

        def fit(part: slice) -> tuple[Floats, Floats, Floats]:
            runs = starts[part.start : part.stop + 1]
            rows = slice(runs[0], runs[-1])
            candidates = targets[part], runs - runs[0], best.variant[rows], prices[rows]
            return fit_targets(sample.z, sample.y, (own.gene, sample.own), candidates, df + 2)

        parts = sample.workers.run(fit, slices(len(targets), TARGETS_AT_ONCE) or [slice(0, 0)])
        effect, se, residuals = map(np.concatenate, zip(*parts, strict=True))
        t2 = (effect / se) ** 2
        direct = log_pvalues(t2 / (t2 + df), df) - np.log(2) * is_partner
        columns = {
            "effect": effect,
            "se": se,
            "signal": signal,
            "log_p": np.maximum(best.columns["log_p"], direct),
        }
        columns["weighted"] = np.maximum(weighted[signal], self.weighted(direct, is_partner))
        return (
            Associations(best.variant, best.gene, columns).take(~np.isnan(effect)),
            targets,
            residuals,
            credit,
        )


def direct_effects(
    instruments: Instruments,
    fdr: float,
    resamples: list[Indices],
    workers: Workers,
    advance: Advance,
) -> Edges:
    """An edge's p-value is the larger of its instrument's test and its coefficient's."""
    genes, sample = instruments.genes, Sample.of(instruments, workers)
    n_tests, targets = int(genes.n_distant(instruments.loci).sum()), np.arange(len(genes.tss))
    responses = sample.responses(targets)
    likely = sample.partners(targets, responses)
    rule = _Selection(sample, (1 - EVEN_SHARE) * max(n_tests, 1) / max(len(likely), 1))
    found = under_cutoff(
        lambda p: rule.joined(likely, sample.screen(targets, responses, EVEN_SHARE * p)),
        n_tests,
        fdr,
    )
    rule = _Selection(
        sample, rule.partner_weight, _threshold(found.columns["pvalue"], n_tests, fdr)
    )
    edges, found, credit = rule.edges(found)
    pvalues = edges.columns["pvalue"] = np.exp(edges.columns["log_p"])
    edges.columns["qvalue"] = np.maximum(
        benjamini_hochberg(edges.columns["weighted"], n_tests), pvalues
    )
    edges = edges.take(edges.columns["qvalue"] <= fdr)
    regulator, signal = instruments.gene[edges.variant], edges.columns["signal"]
    effect, se = (
        edges.columns[k] * genes.sizes[edges.gene] / genes.sizes[regulator]
        for k in ("effect", "se")
    )
    columns: dict[str, Floats] = {
        "effect": effect,
        "se": se,
        "lower": effect - Z_95 * se,
        "upper": effect + Z_95 * se,
    }
    columns |= {name: edges.columns[name] for name in ("pvalue", "qvalue")}
    columns["mlog10p"] = np.abs(edges.columns["log_p"]) / np.log(10)
    columns["probability"] = credit.probability[credit.best[signal]]
    if resamples:
        last = _threshold(edges.columns["weighted"], n_tests, fdr)
        columns["frequency"] = _frequencies(edges, rule, last, resamples, advance)
    others = [
        (instruments.gene[found.variant[k]], credit.probability[k]) for k in credit.others(signal)
    ]
    return Edges(regulator, edges.gene, columns, others, {"n_tests": n_tests})


def _frequencies(
    edges: Associations, rule: _Selection, last: float, resamples: list[Indices], advance: Advance
) -> Floats:
    """Targets are fitted apart, so only those with an edge need fitting again."""
    targets, counts = np.unique(edges.gene), np.zeros(len(edges))

    def refit(number: int) -> Mask:
        drawn = Sample.of(rule.sample.instruments, rule.sample.workers, resamples[number])
        own, responses = replace(rule, sample=drawn), drawn.responses(targets)
        screened = drawn.screen(targets, responses, EVEN_SHARE * rule.level)
        found = own.edges(own.joined(drawn.partners(targets, responses), screened))[0]
        return np.isin(_keys(edges), _keys(found)[found.columns["weighted"] <= last])

    step = f"resampling {digest(_keys(edges), resamples[0])}"
    for is_found in rule.sample.workers.resumable(step, partial(map, refit), range(len(resamples))):
        counts += is_found
        advance(1)
    return counts / len(resamples)


def _keys(pairs: Associations) -> Indices:
    return pairs.gene.astype(np.int64) << 32 | pairs.variant


def _threshold(pvalues: Floats, n_tests: int, fdr: float) -> float:
    return fdr * max(int((benjamini_hochberg(pvalues, n_tests) <= fdr).sum()), 1) / max(n_tests, 1)
