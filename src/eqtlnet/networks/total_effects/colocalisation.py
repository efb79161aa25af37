"""Colocalises each target's trans signal with its candidate regulator's cis-eQTL.

A signal that fits some other variant of the locus far better is not that regulator's, and gets no
edge. Each trait is assumed to have one causal variant in the locus.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import (
    Array,
    Floats,
    Indices,
    Mask,
    indices_by_label,
    offsets_from_sizes,
    weighted_chunk_slices,
)
from eqtlnet.compiled import kernel
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.attribution import Attribution, group_max, log_likelihood_ratio
from eqtlnet.networks.genes import row_products, unit_rows
from eqtlnet.networks.instruments import Instruments
from eqtlnet.scan.pairs import MIN_VARIANCE_FRACTION, Associations
from eqtlnet.scan.variants import TESTED, VariantFilter
from eqtlnet.scan.windows import VariantIndex

# All four were chosen by judgement. The first is the Bayes factor that turns prior odds of 1 to 10
# for an unknown regulator into posterior odds of 20 to 1.
_UNKNOWN_REGULATOR_LOG_BF = np.log(200)
_MIN_TARGETS_TO_SUM = 3
_KEEP_EDGE_LOG_BF = 2  # a target that favours its regulator by this overrules the sum of targets
_MIN_FLANK = 250_000  # LD can be longer than a narrow cis window
_DOSAGES_PER_BLOCK = 1 << 19


class LocusFits(NamedTuple):
    """How well phenotypes fit their candidate regulators' loci, with an entry per pair."""

    shared: Floats  # the ln likelihood ratio if the causal variant is the regulator's
    any_variant: Floats  # the same if it is any variant of the locus
    best_variant: Indices  # the variant that fits the phenotype best


@dataclass(frozen=True)
class Colocaliser:
    """Fits targets to all the variants around candidate regulators.

    Attributes
    ----------
    variant_index
        The study's variants in genomic order.
    read_dosages
        A function that returns the dosages (variants, samples) of ascending variant indices.
    donors
        The group's columns in those dosages.
    variant_filter
        The scan's filter of variants.
    """

    instruments: Instruments
    variant_index: VariantIndex
    read_dosages: Callable[[Indices], Array]
    donors: Indices
    variant_filter: VariantFilter
    workers: Workers

    def fit_pairs(self, pairs: Associations) -> LocusFits:
        """Fit each pair's target at its instrument's locus."""
        return self._fit(pairs.variant, self.instruments.genes.residuals, pairs.gene)

    def unexplained(
        self, pairs: Associations, signal: Indices, attribution: Attribution, fits: LocusFits
    ) -> tuple[Mask, Indices]:
        """Mark the signals that fit no candidate, and return the variants that fit them better."""
        genes = self.instruments.genes
        best_pair = attribution.best
        best_shared = group_max(signal, fits.shared)
        log_bf = group_max(signal, fits.any_variant) - best_shared
        is_unexplained = log_bf > _UNKNOWN_REGULATOR_LOG_BF
        better_variants = fits.best_variant[best_pair[is_unexplained]].tolist()

        # One weak target cannot tell, but the sum of a regulator's targets can.
        for signals, variant in self._unexplained_sums(pairs, signal, best_pair):
            targets = pairs.gene[best_pair[signals]]
            x, _ = self._whitened_variants(np.array([variant]))
            at_variant = log_likelihood_ratio(genes.residuals[targets] @ x[0], genes.df[targets])
            is_unexplained[signals[best_shared[signals] - at_variant < _KEEP_EDGE_LOG_BF]] = True
            better_variants.append(variant)
        return is_unexplained, np.array(better_variants, int)

    def _unexplained_sums(
        self, pairs: Associations, signal: Indices, best_pair: Indices
    ) -> list[tuple[Indices, int]]:
        """Find the regulators whose summed targets fit no candidate.

        Return each such regulator's signals, and the variant that fits their sum best.
        """
        signals_by_regulator = indices_by_label(pairs.variant[best_pair]).values()
        hubs = [signals for signals in signals_by_regulator if len(signals) >= _MIN_TARGETS_TO_SUM]
        if not hubs:
            return []
        residuals = self.instruments.genes.residuals
        sums = np.empty((len(hubs), residuals.shape[1]))
        hub_of_signal = np.full(len(best_pair), -1)
        for k, signals in enumerate(hubs):
            rows = best_pair[signals]
            sums[k] = pairs.columns["r"][rows] @ residuals[pairs.gene[rows]]
            hub_of_signal[signals] = k

        # Each sum is fitted at the locus of every candidate of any of its signals.
        hub_of_pair = hub_of_signal[signal]
        is_in_hub = hub_of_pair >= 0
        hub, instrument = np.unique([hub_of_pair[is_in_hub], pairs.variant[is_in_hub]], axis=1)
        fits = self._fit(instrument, unit_rows(sums), hub)
        hub_instrument = pairs.variant[best_pair[[signals[0] for signals in hubs]]]
        hub_row = np.flatnonzero(instrument == hub_instrument[hub])
        log_bf = fits.any_variant[hub_row] - group_max(hub, fits.shared)
        return [
            (hubs[k], int(fits.best_variant[hub_row[k]]))
            for k in np.flatnonzero(log_bf > _UNKNOWN_REGULATOR_LOG_BF)
        ]

    def _fit(self, instrument: Indices, phenotypes: Floats, phenotype_row: Indices) -> LocusFits:
        """Fit ``phenotypes[phenotype_row[k]]`` at the locus of ``instrument[k]``, for every k."""
        instruments = self.instruments
        fits = self._fit_single_variants(instrument, phenotypes, phenotype_row)
        # No single variant may fit as well as an instrument that sums several signals.
        summed = np.flatnonzero(np.isin(instrument, list(instruments.signal_dosages)))
        r = row_products(
            instruments.whitened, instrument[summed], phenotypes, phenotype_row[summed]
        )
        df = instruments.genes.df[instruments.regulator[instrument[summed]]]
        fits.shared[summed] = np.maximum(fits.shared[summed], log_likelihood_ratio(r, df))
        return fits

    def _fit_single_variants(
        self, instrument: Indices, phenotypes: Floats, phenotype_row: Indices
    ) -> LocusFits:
        """Fit blocks of loci in genomic order, so that neighbours share the variants read."""
        genes = self.instruments.genes
        by_locus = np.argsort(instrument, kind="stable")
        distinct_instruments, n_pairs = np.unique(instrument, return_counts=True)
        pair_starts = offsets_from_sizes(n_pairs)
        regulator = self.instruments.regulator[distinct_instruments]
        flank = max(genes.window, _MIN_FLANK)
        # Each locus is a range of the variants in genomic order. Part of it overlaps the last one.
        starts, stops = self.variant_index.spans(
            genes.tss[regulator] - flank, genes.windows.last_tss[regulator] + flank
        )
        new_starts = np.maximum(starts, np.append(0, stops[:-1]))
        fits = LocusFits(
            np.zeros(len(instrument)), np.zeros(len(instrument)), np.zeros(len(instrument), int)
        )

        def fit_block(block: slice) -> None:
            """Read a run of loci, and fill in their pairs' fits."""
            ranges = zip([starts[block.start], *new_starts[block][1:]], stops[block], strict=True)
            positions = np.concatenate([np.arange(start, stop) for start, stop in ranges])
            x, is_tested = self._whitened_variants(self.variant_index.order[positions])
            positions = positions[is_tested]
            rows = by_locus[pair_starts[block.start] : pair_starts[block.stop]]
            shared, any_variant, best_row = _fit_loci(
                x,
                positions.searchsorted([starts[block], stops[block]]),
                genes.residuals[regulator[block]].astype(x.dtype),
                phenotypes[phenotype_row[rows]].astype(x.dtype),
                pair_starts[block.start : block.stop + 1] - pair_starts[block.start],
                genes.df[regulator[block]],
            )
            fits.shared[rows] = shared
            fits.any_variant[rows] = any_variant
            fits.best_variant[rows] = self.variant_index.order[positions[best_row]]

        widest_locus = int((stops - starts).max(initial=1))
        block_size = max(_DOSAGES_PER_BLOCK // len(self.donors), 2 * widest_locus)
        self.workers.run(
            fit_block, weighted_chunk_slices(offsets_from_sizes(stops - new_starts), block_size)
        )
        return fits

    def _whitened_variants(self, variants: Indices) -> tuple[Floats, Mask]:
        """Return unit-length rows for the variants that pass the filter, and which those are.

        A variant that the covariates explain gets a row of zeros.
        """
        x, _, verdicts = self.variant_filter.apply(self.read_dosages(variants), self.donors)
        x = self.instruments.genes.whiten(x).astype(np.float32)
        squares = np.vecdot(x, x)
        x /= np.sqrt(np.where(squares > MIN_VARIANCE_FRACTION * squares.max(), squares, np.inf))[
            :, None
        ]
        return x, verdicts == TESTED


@kernel
def _fit_loci(
    x: Floats,
    spans: Indices,
    regulators: Floats,
    phenotypes: Floats,
    phenotype_starts: Indices,
    df: Indices,
) -> tuple[Floats, Floats, Indices]:
    """Return the fields of `LocusFits`, with the best variants as rows of x.

    Locus k has the rows of x from ``spans[0, k]`` to ``spans[1, k]``, and the phenotypes from
    ``phenotype_starts[k]``. A phenotype's likelihood is averaged over the variants twice: weighted
    by the regulator's posterior, and evenly.
    """
    shared = np.empty(len(phenotypes))
    any_variant = np.empty(len(phenotypes))
    best_row = np.empty(len(phenotypes), np.int64)
    for k in range(len(regulators)):
        locus_x = x[spans[0, k] : spans[1, k]]
        cis_fits = _log_likelihood_ratio(locus_x @ regulators[k], df[k])
        cis_weights = np.exp(cis_fits - cis_fits.max())
        start = phenotype_starts[k]
        stop = phenotype_starts[k + 1]
        r = phenotypes[start:stop] @ locus_x.T
        for j in range(start, stop):
            fits = _log_likelihood_ratio(r[j - start], df[k])
            best = np.argmax(fits)
            relative = np.exp(fits - fits[best])
            shared[j] = fits[best] + np.log(max(cis_weights @ relative / cis_weights.sum(), 1e-300))
            any_variant[j] = fits[best] + np.log(relative.mean())
            best_row[j] = spans[0, k] + best
    return shared, any_variant, best_row


_log_likelihood_ratio = kernel(log_likelihood_ratio)
