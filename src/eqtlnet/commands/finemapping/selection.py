"""Holds fine-mapped genes until all are known, since the best cut-off depends on all of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from eqtlnet.execute.scratch import Scratch
from eqtlnet.finemapping.posterior import PipThresholder
from eqtlnet.results.pair_writer import PairWriter
from eqtlnet.scan.pairs import Associations


class VariantSelector:
    def __init__(self, scratch: Scratch, *, by_probability: bool) -> None:
        self._scratch, self._selection = scratch, PipThresholder() if by_probability else None
        self._genes: list[tuple[Callable[[], Associations], bool]] = []

    def add(self, pairs: Associations, has_evidence: bool) -> None:
        self._genes.append((self._scratch.store(pairs, pairs.nbytes), has_evidence))
        if self._selection and has_evidence:
            self._selection.add(pairs.columns["pip"])

    def write(self, writer: PairWriter, group: str, n_causal: float) -> dict[str, Any]:
        """Return what ``run.json`` says of the group."""
        cutoff = self._selection and self._selection.threshold(n_causal)
        counts = {"n_genes": len(self._genes), "n_sets": 0, "n_selected": 0, "cutoff": cutoff}
        n_sets = n_selected = 0
        for fetch, has_evidence in self._genes:
            pairs = fetch()
            columns = pairs.columns
            if cutoff:
                columns["selected"] = (
                    columns["selected"] | (columns["pip"] >= cutoff)
                ) & has_evidence
            n_sets += int(np.fmax.reduce(columns["credible_set"], initial=0))
            n_selected += int(columns["selected"].sum())
            writer.add(group, pairs)
        return counts | {"n_sets": n_sets, "n_selected": n_selected}
