"""Finds a study's genes by the names that other files give them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.study.matching.genes import strip_ensembl_versions


class GeneNames:
    """An id, with or without its version, comes before a name. Letter case does not count."""

    def __init__(self, genes: pd.DataFrame) -> None:
        genes = genes.drop_duplicates("gene_id")
        self._ids = genes["gene_id"].to_numpy(object)
        by_name, by_id = (
            pd.Series(self._ids, _plain(genes[k].fillna(""))) for k in ("gene_name", "gene_id")
        )
        alone = [own[~own.index.duplicated(keep=False)] for own in (by_id, by_name)]
        self._known = alone[0].combine_first(alone[1]).drop("", errors="ignore")

    def ids(self, names: Iterable[str]) -> Array:
        """Return each one's id, or NaN."""
        codes, distinct = pd.factorize(
            np.array(list(names) if isinstance(names, set) else names, object)
        )
        return self._known.reindex(_plain(distinct)).to_numpy(object)[codes]

    def listed(self, names: list[str], source: object) -> set[str]:
        """Return the ids of a list's genes, of which there must be some."""
        self.require_any(names, source if isinstance(source, str | Path) else "the list")
        return set(self.ids(names))

    def require_any(self, names: Iterable[str], source: object, hint: str = "") -> None:
        if not pd.notna(self.ids(names)).any():
            raise InputError(
                f"{source}: none of its genes ({quote_examples(names)}) is one of the study's "
                f"({quote_examples(self._ids)}){hint}"
            )


def _plain(names: Iterable[str]) -> pd.Index:
    return strip_ensembl_versions(pd.Index(names, object).str.upper())
