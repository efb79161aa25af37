"""Tests instruments on targets by dense products, on the donors or on a resample of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Floats, Indices, slices
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.genes import products
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.partners import partners
from eqtlnet.networks.significance import given_selection
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.tail import critical_r2, log_pvalues

TARGETS_AT_ONCE = 256


@dataclass(frozen=True)
class Sample:
    """Unit-length instruments, residuals, and the residuals' ranks."""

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

        def drawn(values: Floats) -> Floats:
            own = values.take(donors, axis=1)  # type: ignore[arg-type]
            own -= own.mean(axis=1, keepdims=True)
            return np.divide(own, np.sqrt(np.vecdot(own, own)).clip(1e-30)[:, None], out=own)

        z, y, robust = arrays if donors is None else workers.run(drawn, arrays)
        return cls(instruments, z, y, robust, workers)

    @cached_property
    def df(self) -> int:
        return int(self.instruments.genes.df.max()) - 1

    @cached_property
    def own(self) -> Indices:
        """Each gene's instrument, or -1."""
        own = np.full(len(self.y), -1)
        own[self.instruments.gene] = np.arange(len(self.z))
        return own

    def responses(self, genes: Indices) -> Floats:
        """Return the genes' ranks, less their own eQTLs."""
        return self._less_own(self.robust, genes)

    def partners(self, targets: Indices, responses: Floats) -> Associations:
        """Test each target's co-expressed regulators, in the direction that this suggests."""
        regulators = self._less_own(self.y, self.instruments.gene)
        narrow, least = regulators.astype(np.float32), 2 * np.log(len(regulators) + 30) / self.df

        def find(part: slice) -> tuple[Indices, Indices, Floats]:
            own = self._less_own(self.y, targets[part])
            place, row, sign = partners(
                own.astype(np.float32) @ narrow.T, regulators, own, self.own[targets[part]], least
            )
            return place + part.start, row, sign

        found = self.workers.run(find, slices(len(targets), TARGETS_AT_ONCE) or [slice(0, 0)])
        place, row, sign = map(np.concatenate, zip(*found, strict=True))
        return self._test(targets, responses, (place, row), sign)

    def screen(self, targets: Indices, responses: Floats, cutoff: float) -> Associations:
        """Return the pairs whose two-sided p-value is under the cutoff, at least."""
        z, least = self.z.astype(np.float32), np.float32(np.sqrt(critical_r2(cutoff, self.df)))

        def hits(part: slice) -> Indices:
            block = responses[part].astype(np.float32) @ z.T
            return part.start * len(z) + np.flatnonzero(np.abs(block, out=block) >= least)

        found = np.concatenate(
            [np.empty(0, int), *self.workers.run(hits, slices(len(targets), TARGETS_AT_ONCE))]
        )
        return self._test(
            targets, responses, np.divmod(found, max(len(z), 1)), np.zeros(len(found))
        )

    def _less_own(self, values: Floats, genes: Indices) -> Floats:
        rows, own = values[genes], self.own[genes]
        if len(self.z):
            z = self.z[own]
            along = np.vecdot(rows, z) * (own >= 0)
            rows -= np.multiply(z, along[:, None], out=z)
            rows /= np.sqrt((1 - along**2).clip(1e-12))[:, None]
        return rows

    def _test(
        self, targets: Indices, responses: Floats, pairs: tuple[Indices, Indices], expected: Floats
    ) -> Associations:
        """``expected`` is the effect's sign for a one-sided test, or 0."""
        own = self.instruments
        far = ~own.genes.are_near(
            own.loci, own.directions, (pairs[1], targets[pairs[0]]), self.own >= 0
        )
        place, row, expected = pairs[0][far], pairs[1][far], expected[far]
        r, cis = products(self.z, row, responses, place), own.r[row]
        shared = products(self.y, own.gene[row], responses, place) - cis * r
        shared /= np.sqrt((1 - cis**2) * (1 - r**2).clip(1e-9))
        sign, log_p = np.sign(r * cis), log_pvalues(r**2, self.df)
        log_p = given_selection(log_p, shared * sign, own.margin[row], one_sided=expected != 0)
        columns = {
            "r": r,
            "log_p": np.where(expected == -sign, 0, log_p),
            "is_partner": expected != 0,
        }
        return Associations(row, targets[place], columns)
