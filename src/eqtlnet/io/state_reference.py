"""Makes and reads the AnnData of `eqtlnet states`, on which other cells can later be projected."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.cell_states.axes import StateAxes
from eqtlnet.cell_states.batch_correction import ReferenceClusters
from eqtlnet.errors import InputError
from eqtlnet.io.expression import read_element
from eqtlnet.io.text_files import existing_file

# The entry of ``uns`` that stores the fields of the axes and the clusters, under their own names.
_UNS_KEY = "eqtlnet_states"


@dataclass(frozen=True)
class StateReference:
    """A fitted model of cell states: all that is needed to give new cells the same states.

    Attributes
    ----------
    genes
        The ids of the genes that the axes use.
    axes
        The principal components or canonical variates.
    clusters
        The clusters of the batch correction, or None if there was none.
    """

    genes: pd.Index
    axes: StateAxes
    clusters: ReferenceClusters | None

    @property
    def embedding_name(self) -> str:
        """The key of the states in ``obsm``: PC for principal components, and otherwise CV."""
        return "PC" if self.axes.is_cosine else "CV"

    def to_anndata(
        self, cells: pd.DataFrame, scores: Floats, uncorrected_scores: Floats
    ) -> anndata.AnnData:
        """Return an AnnData of this model and of the cells' scores (cells, states).

        The scores before batch correction are stored too, unless they are the same array.
        """
        model = dict(vars(self.axes))
        if self.clusters is not None:
            model |= vars(self.clusters)
        embeddings = {self.embedding_name: scores}
        if scores is not uncorrected_scores:
            embeddings[f"{self.embedding_name}_uncorrected"] = uncorrected_scores
        genes = pd.DataFrame(index=pd.Index(self.genes, object))
        return anndata.AnnData(obs=cells, var=genes, obsm=embeddings, uns={_UNS_KEY: model})

    @classmethod
    def read(cls, reference: "str | Path | anndata.AnnData") -> "StateReference":
        """Recover the model from an AnnData that ``to_anndata`` made, or from its file."""
        if isinstance(reference, str | Path):
            path = existing_file(reference)
            source = str(path)
            genes = read_element(path, "var").index
            uns = read_element(path, "uns")
        else:
            source = "reference"
            genes = reference.var_names
            uns = reference.uns
        if _UNS_KEY not in uns:
            raise InputError(
                f"{source}: was not made by `eqtlnet states`, so it cannot be a reference"
            )
        model: dict[str, Any] = dict(uns[_UNS_KEY])
        clusters = None
        if "sizes" in model:
            clusters = ReferenceClusters(model.pop("sizes"), model.pop("sums"))
        return cls(pd.Index(np.asarray(genes, object)), StateAxes(**model), clusters)
