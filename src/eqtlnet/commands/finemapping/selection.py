"""Selects causal variants by a PIP threshold, which depends on all of a group's genes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eqtlnet.execute.scratch import Scratch
from eqtlnet.finemapping.posterior import PipThresholder
from eqtlnet.results.pair_writer import PairWriter
from eqtlnet.results.step_records import SelectionCounts
from eqtlnet.scan.pairs import Associations


class _PendingGene(NamedTuple):
    """A fine-mapped gene that waits for the threshold."""

    load_pairs: Callable[[], Associations]
    has_evidence: bool


class VariantSelector:
    """Keeps fine-mapped genes in scratch space until all are known, and then writes them.

    With ``by_probability``, the variants that reach the PIP threshold are selected besides each
    credible set's lead, and a gene without evidence of an eQTL has none selected. Otherwise the
    selection of the fine-mapping method stands.
    """

    def __init__(self, scratch: Scratch, *, by_probability: bool) -> None:
        self._scratch = scratch
        self._thresholder = PipThresholder() if by_probability else None
        self._genes: list[_PendingGene] = []

    def add(self, pairs: Associations, has_evidence: bool) -> None:
        """Add one gene's variants, with the columns of `FinemapCalls`."""
        load_pairs = self._scratch.store(pairs, pairs.nbytes)
        self._genes.append(_PendingGene(load_pairs, has_evidence))
        if self._thresholder is not None and has_evidence:
            self._thresholder.add(pairs.columns["pip"])

    def write(self, writer: PairWriter, group_name: str, n_causal: float) -> SelectionCounts:
        """Select and write all genes' variants, and return what ``run.json`` says of them.

        ``n_causal`` is the number of causal variants expected in the whole group.
        """
        threshold = None if self._thresholder is None else self._thresholder.threshold(n_causal)
        n_sets = 0
        n_selected = 0
        for gene in self._genes:
            pairs = gene.load_pairs()
            columns = pairs.columns
            if threshold is not None:
                is_selected = columns["selected"] | (columns["pip"] >= threshold)
                columns["selected"] = is_selected & gene.has_evidence
            # Sets are numbered from 1, and a variant outside any has NaN.
            n_sets += int(np.fmax.reduce(columns["credible_set"], initial=0))
            n_selected += int(columns["selected"].sum())
            writer.add(group_name, pairs)
        return {
            "n_genes": len(self._genes),
            "n_sets": n_sets,
            "n_selected": n_selected,
            "cutoff": threshold,
        }
