"""Finds a study's genes by the names that other files give them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.study.matching.genes import strip_ensembl_versions


class GeneNames:
    """Looks genes up by id, with or without its version, or else by name, in any letter case.

    A name that several genes share finds none of them.
    """

    def __init__(self, genes: pd.DataFrame) -> None:
        genes = genes.drop_duplicates("gene_id")
        self._gene_ids = genes["gene_id"].to_numpy(object)
        by_id = self._unambiguous_lookup(genes["gene_id"])
        by_name = self._unambiguous_lookup(genes["gene_name"])
        self._id_by_key = by_id.combine_first(by_name).drop("", errors="ignore")

    def ids(self, names: Iterable[str]) -> Array:
        """Return the gene id of each name, or NaN where there is none."""
        if isinstance(names, set):
            names = list(names)
        codes, distinct_names = pd.factorize(np.array(names, object))
        return self._id_by_key.reindex(_lookup_keys(distinct_names)).to_numpy(object)[codes]

    def listed(self, names: list[str], source: object) -> set[str]:
        """Return the ids of a list's genes, and refuse a list that has none of the study's."""
        self.require_any(names, source if isinstance(source, str | Path) else "the list")
        return set(self.ids(names))

    def require_any(self, names: Iterable[str], source: object, hint: str = "") -> None:
        """Refuse a file in which no name is that of a gene of the study."""
        if not pd.notna(self.ids(names)).any():
            raise InputError(
                f"{source}: none of its genes ({quote_examples(names)}) is one of the study's "
                f"({quote_examples(self._gene_ids)}){hint}"
            )

    def _unambiguous_lookup(self, labels: pd.Series) -> pd.Series:
        """Return the gene ids by these labels, without the labels that several genes have."""
        ids_by_key = pd.Series(self._gene_ids, _lookup_keys(labels.fillna("")))
        return ids_by_key[~ids_by_key.index.duplicated(keep=False)]


def _lookup_keys(names: Iterable[str]) -> pd.Index:
    """Return names in upper case, and without Ensembl's versions."""
    return strip_ensembl_versions(pd.Index(names, object).str.upper())
