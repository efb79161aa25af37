"""Tests instruments on targets by dense products, on the donors or on a bootstrap resample."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from eqtlnet.arrays import Floats, Indices, chunk_slices
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.direct_effects.coexpression import select_coexpressed
from eqtlnet.networks.genes import row_products
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.significance import selective_log_pvalues
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.tail import critical_r2, log_pvalues

_TARGETS_PER_BLOCK = 256
# A co-expressed regulator needs a χ² of 2·ln(regulators + this). 2·ln m is about the largest of m
# null χ² values, and the offset, chosen by judgement, keeps the bar up when there are few.
_N_REGULATORS_OFFSET = 30


def target_blocks(n_targets: int) -> list[slice]:
    """Cut targets into blocks. With none, one empty block still gives results their types."""
    return chunk_slices(n_targets, _TARGETS_PER_BLOCK) or [slice(0, 0)]


@dataclass(frozen=True)
class InstrumentScreen:
    """The instruments and genes on one draw of the donors, and the tests between them.

    Tests are returned as pairs whose ``variant`` is the index of an instrument. Their columns are
    the correlation ``r``, ``log_p``, and ``is_coexpressed``.

    Attributes
    ----------
    z
        Unit-length instruments (regulators, donors).
    y, y_ranks
        Unit-length residuals of expression, and of its ranks (genes, donors).
    """

    instruments: Instruments
    z: Floats
    y: Floats
    y_ranks: Floats
    workers: Workers

    @classmethod
    def from_instruments(
        cls, instruments: Instruments, workers: Workers, resample: Indices | None = None
    ) -> "InstrumentScreen":
        """Use the donors as they are, or those of a bootstrap ``resample``."""
        genes = instruments.genes
        matrices = [instruments.whitened, genes.residuals, genes.rank_residuals]
        if resample is not None:
            matrices = workers.run(partial(_resampled, donors=resample), matrices)
        z, y, y_ranks = matrices
        return cls(instruments, z, y, y_ranks, workers)

    @cached_property
    def df(self) -> int:
        """The degrees of freedom of a test, with one spent on the target's own instrument."""
        return int(self.instruments.genes.df.max()) - 1

    def responses(self, targets: Indices) -> Floats:
        """Return what instruments are tested on: the targets' ranks, less their own eQTLs."""
        return self._without_cis_effects(self.y_ranks, targets)

    def test_coexpressed(self, targets: Indices, responses: Floats) -> Associations:
        """Test each target's co-expressed regulators, in the direction that this suggests."""
        regulators = self._without_cis_effects(self.y, self.instruments.regulator)
        regulators32 = regulators.astype(np.float32)
        min_partial_r2 = 2 * np.log(len(regulators) + _N_REGULATORS_OFFSET) / self.df

        def select(block: slice) -> tuple[Indices, Indices, Floats]:
            """Return a block's pairs, as rows of ``targets`` and instruments, and their signs."""
            expression = self._without_cis_effects(self.y, targets[block])
            target_row, instrument, sign = select_coexpressed(
                expression.astype(np.float32) @ regulators32.T,
                regulators,
                expression,
                self.instruments.index_of_gene[targets[block]],
                min_partial_r2,
            )
            return target_row + block.start, instrument, sign

        by_block = self.workers.run(select, target_blocks(len(targets)))
        target_row, instrument, sign = map(np.concatenate, zip(*by_block, strict=True))
        return self._test(targets, responses, target_row, instrument, sign)

    def test_all(self, targets: Indices, responses: Floats, cutoff: float) -> Associations:
        """Test all pairs, and return at least those whose two-sided p-value is below the cutoff."""
        z32 = self.z.astype(np.float32)
        min_r = np.float32(np.sqrt(critical_r2(cutoff, self.df)))

        def find_hits(block: slice) -> Indices:
            """Return flat indices into the matrix of (targets, instruments)."""
            r = responses[block].astype(np.float32) @ z32.T
            return block.start * len(z32) + np.flatnonzero(np.abs(r, out=r) >= min_r)

        hits = np.concatenate(self.workers.run(find_hits, target_blocks(len(targets))))
        target_row, instrument = np.divmod(hits, max(len(z32), 1))
        return self._test(targets, responses, target_row, instrument, np.zeros(len(hits)))

    def _without_cis_effects(self, matrix: Floats, genes: Indices) -> Floats:
        """Return these genes' rows with their own instruments regressed out, at unit length."""
        rows = matrix[genes]
        if len(self.z):
            instrument = self.instruments.index_of_gene[genes]
            z = self.z[instrument]
            cis_r = np.vecdot(rows, z) * (instrument >= 0)
            rows -= np.multiply(z, cis_r[:, None], out=z)
            rows /= np.sqrt((1 - cis_r**2).clip(1e-12))[:, None]
        return rows

    def _test(
        self,
        targets: Indices,
        responses: Floats,
        target_row: Indices,
        instrument: Indices,
        expected_sign: Floats,
    ) -> Associations:
        """Test those pairs that are trans, allowing for the winner's curse.

        ``expected_sign`` is the sign of the effect for a one-sided test, or 0 for a two-sided one.
        """
        instruments = self.instruments
        is_trans = ~instruments.genes.could_be_cis(
            instruments.loci,
            instruments.unit_dosages,
            instrument,
            targets[target_row],
            is_adjusted=instruments.index_of_gene >= 0,
        )
        target_row = target_row[is_trans]
        instrument = instrument[is_trans]
        expected_sign = expected_sign[is_trans]

        trans_r = row_products(self.z, instrument, responses, target_row)
        cis_r = instruments.cis_r[instrument]
        coexpression = row_products(
            self.y, instruments.regulator[instrument], responses, target_row
        )
        residual_r = coexpression - cis_r * trans_r
        residual_r /= np.sqrt((1 - cis_r**2) * (1 - trans_r**2).clip(1e-9))
        sign = np.sign(trans_r * cis_r)
        is_coexpressed = expected_sign != 0
        log_p = selective_log_pvalues(
            log_pvalues(trans_r**2, self.df),
            residual_r * sign,
            instruments.z_margin[instrument],
            is_one_sided=is_coexpressed,
        )
        columns = {
            "r": trans_r,
            "log_p": np.where(expected_sign == -sign, 0, log_p),
            "is_coexpressed": is_coexpressed,
        }
        return Associations(instrument, targets[target_row], columns)


def _resampled(matrix: Floats, donors: Indices) -> Floats:
    """Take the donors' columns, and centre and scale each row again, making one copy only."""
    rows = matrix.take(donors, axis=1)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.sqrt(np.vecdot(rows, rows)).clip(1e-30)[:, None]
    return rows
