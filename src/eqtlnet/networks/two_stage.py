"""Direct effects, with cycles allowed, in which every edge rests on its regulator's instrument."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Floats, Indices, offsets_of, slices
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.workers import Workers
from eqtlnet.models.robust import ranked
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.genes import products, unit_rows
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.iv import Z_95
from eqtlnet.networks.linked import Credit, largest, linked_groups, log_fits, log_mediation
from eqtlnet.networks.pruning import fit_targets
from eqtlnet.networks.significance import given_selection, under_cutoff
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.stats.tail import critical_r2, log_pvalues

_TARGETS_AT_ONCE = 256
_MOST_CANDIDATES = 40


@dataclass(frozen=True)
class Sample:
    """Unit-length instruments, residuals and their ranks, on the donors or a resample."""

    instruments: Instruments
    z: Floats
    y: Floats
    robust: Floats
    workers: Workers

    @classmethod
    def of(
        cls, instruments: Instruments, workers: Workers, donors: Indices | None = None
    ) -> "Sample":
        arrays = [instruments.white, instruments.genes.white, instruments.genes.robust]
        if donors is not None:
            drawn = (each.take(donors, axis=1) for each in arrays)
            arrays = [unit_rows(each - each.mean(axis=1, keepdims=True)) for each in drawn]
        return cls(instruments, arrays[0], arrays[1], arrays[2], workers)

    @cached_property
    def df(self) -> int:
        return int(self.instruments.genes.df.max()) - 1

    @cached_property
    def own(self) -> Indices:
        """Each gene's instrument, or -1."""
        own = np.full(len(self.y), -1)
        own[self.instruments.gene] = np.arange(len(self.z))
        return own

    def first_screen(self, targets: Indices, cutoff: float) -> Associations:
        """Test the instruments on these genes, less their own eQTLs."""
        responses, own = self.robust[targets], self.own[targets]
        if len(self.z):
            along = np.vecdot(responses, self.z[own]) * (own >= 0)
            responses -= along[:, None] * self.z[own]
            responses /= np.sqrt(1 - along**2).clip(1e-6)[:, None]
        return self._screen(targets, responses, cutoff)

    def select(
        self, found: Associations, level: float
    ) -> tuple[Associations, Associations, Credit]:
        """Return the direct edges, all candidates, and the credit among those.

        With its regulators fitted a target is less noisy, so it is screened once more.
        """
        found = found.take(found.columns["pvalue"] <= level)
        _, targets, residuals, _ = self._fit(found, level)
        more = self._screen(targets, unit_rows(ranked(residuals)), level / 2)
        keys = [each.gene.astype(np.int64) << 32 | each.variant for each in (found, more)]
        more = more.take(~np.isin(keys[1], keys[0]) & (more.columns["pvalue"] <= level / 2))
        more.columns["log_p"] += np.log(2)  # for the second look
        found = Associations.concatenate([found, more])
        edges, _, _, credit = self._fit(found, level)
        return edges, found, credit

    def _screen(self, targets: Indices, responses: Floats, cutoff: float) -> Associations:
        own, z = self.instruments, self.z.astype(np.float32)
        least = np.float32(np.sqrt(critical_r2(cutoff, self.df)))

        def hits(part: slice) -> Indices:
            block = responses[part].astype(np.float32) @ z.T
            return part.start * len(z) + np.flatnonzero(np.abs(block, out=block) >= least)

        found = self.workers.run(hits, slices(len(targets), _TARGETS_AT_ONCE))
        place, row = np.divmod(np.concatenate([np.empty(0, int), *found]), max(len(z), 1))
        far = ~own.genes.are_near(own.loci, own.directions, (row, targets[place]))
        place, row = place[far], row[far]
        r, cis = products(self.z, row, responses, place), own.r[row]
        shared = (products(self.y, own.gene[row], responses, place) - cis * r) / np.sqrt(
            (1 - cis**2) * (1 - r**2).clip(1e-9)
        )
        log_p = given_selection(
            log_pvalues(r**2, self.df), shared * np.sign(r * cis), own.margin[row]
        )
        return Associations(row, targets[place], {"r": r, "log_p": log_p, "pvalue": np.exp(log_p)})

    def _fit(
        self, found: Associations, level: float
    ) -> tuple[Associations, Indices, Floats, Credit]:
        own = self.instruments
        group = linked_groups(found, own, critical_r2(level, self.df))
        evidence = log_fits(found.columns["r"], self.df) + log_mediation(found, own)
        credit, log_p = (
            Credit.of(group, found.variant, evidence),
            -largest(group, -found.columns["log_p"]),
        )
        signal = np.lexsort((log_p, found.gene[credit.best]))
        gene = found.gene[credit.best[signal]]
        signal = signal[
            np.arange(len(gene)) - gene.searchsorted(gene)
            < min(_MOST_CANDIDATES, max(1, self.df // 8))
        ]
        best = found.take(credit.best[signal])
        targets, sizes = np.unique(best.gene, return_counts=True)
        starts, places = offsets_of(sizes), (own.gene, self.own)

        def fit(part: slice) -> tuple[Floats, Floats, Floats]:
            runs = starts[part.start : part.stop + 1]
            candidates = targets[part], runs - runs[0], best.variant[runs[0] : runs[-1]]
            return fit_targets(self.z, self.y, places, candidates, self.df + 2)

        parts = self.workers.run(fit, slices(len(targets), _TARGETS_AT_ONCE) or [slice(0, 0)])
        effect, se, residuals = map(np.concatenate, zip(*parts, strict=True))
        t2 = (effect / se) ** 2
        columns = {"effect": effect, "se": se, "signal": signal}
        columns["log_p"] = np.maximum(log_p[signal], log_pvalues(t2 / (t2 + self.df), self.df))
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
    n_tests, everything = int(genes.n_distant(instruments.loci).sum()), np.arange(len(genes.tss))
    found = under_cutoff(lambda cutoff: sample.first_screen(everything, cutoff), n_tests, fdr)
    level = _threshold(found.columns["pvalue"], n_tests, fdr)
    edges, found, credit = sample.select(found, level)
    edges.columns["pvalue"] = np.exp(edges.columns["log_p"])
    edges.columns["qvalue"] = benjamini_hochberg(edges.columns["pvalue"], n_tests)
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
        # Targets are fitted apart, so only those with an edge need fitting again.
        keys, targets = edges.gene.astype(np.int64) << 32 | edges.variant, np.unique(edges.gene)
        last, counts = (
            np.log(_threshold(edges.columns["pvalue"], n_tests, fdr)),
            np.zeros(len(keys)),
        )
        for donors in resamples:
            drawn = Sample.of(instruments, workers, donors)
            own = drawn.select(drawn.first_screen(targets, level), level)[0]
            own = own.take(own.columns["log_p"] <= last)
            counts += np.isin(keys, own.gene.astype(np.int64) << 32 | own.variant)
            advance(1)
        columns["frequency"] = counts / len(resamples)
    others = [
        (instruments.gene[found.variant[k]], credit.probability[k]) for k in credit.others(signal)
    ]
    return Edges(regulator, edges.gene, columns, others, {"n_tests": n_tests})


def _threshold(pvalues: Floats, n_tests: int, fdr: float) -> float:
    return fdr * max(int((benjamini_hochberg(pvalues, n_tests) <= fdr).sum()), 1) / max(n_tests, 1)
