"""The AnnData that ``states`` makes, which also serves as a reference for other cells."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.cell_states.axes import Axes
from eqtlnet.cell_states.batches import Clusters
from eqtlnet.errors import InputError
from eqtlnet.io.expression import read_element
from eqtlnet.io.text import existing_file

_KEY = "eqtlnet_states"


@dataclass(frozen=True)
class Reference:
    genes: pd.Index
    axes: Axes
    clusters: Clusters | None

    @property
    def name(self) -> str:
        return "PC" if self.axes.is_cosine else "CV"

    def with_cells(
        self, cells: pd.DataFrame, scores: Floats, uncorrected: Floats
    ) -> anndata.AnnData:
        model = vars(self.axes) | ({} if self.clusters is None else vars(self.clusters))
        embeddings = {self.name: scores}
        if scores is not uncorrected:
            embeddings[f"{self.name}_uncorrected"] = uncorrected
        genes = pd.DataFrame(index=pd.Index(self.genes, object))
        return anndata.AnnData(obs=cells, var=genes, obsm=embeddings, uns={_KEY: model})

    @classmethod
    def read(cls, source: "str | Path | anndata.AnnData") -> "Reference":
        if isinstance(source, str | Path):
            path = existing_file(source)
            name = str(path)
            genes = read_element(path, "var").index
            held = read_element(path, "uns")
        else:
            name, genes, held = "reference", source.var_names, source.uns
        if _KEY not in held:
            raise InputError(
                f"{name}: was not made by `eqtlnet states`, so it cannot be a reference"
            )
        model: dict[str, Any] = dict(held[_KEY])
        clusters = Clusters(model.pop("sizes"), model.pop("sums")) if "sizes" in model else None
        return cls(pd.Index(np.asarray(genes, object)), Axes(**model), clusters)
