"""Exports effects by group, as the matrices that mashr fits.

mashr learns its covariances from the *strong* pairs, which are each gene's best lead in any group,
and its mixture weights from a *random* sample of all pairs.
"""

from collections.abc import Iterator

import pandas as pd

from eqtlnet.commands.output.formats.group_tables import GroupTables
from eqtlnet.errors import InputError
from eqtlnet.io.export import layouts
from eqtlnet.io.export.files import ExportChunk
from eqtlnet.results.tables import Tables

# About this many are sampled. It trades mashr's precision against its time; chosen by judgement.
_N_RANDOM_PAIRS = 100_000
_N_HASH_VALUES = 2**64


def mashr_chunks(groups: list[GroupTables]) -> Iterator[ExportChunk]:
    """Yield ``Bhat`` and ``Shat`` of the strong pairs, and then of the random ones."""
    if len(groups) < 2:
        raise InputError("mashr compares conditions, so it needs a scan made with --by")
    leads = pd.concat([group.leads() for group in groups])
    if leads.empty:
        return
    group_names = [group.name for group in groups]
    for subset, batches in _strong_and_random_pairs(groups, leads).items():
        matrices = layouts.mashr_matrices(pd.concat(batches), group_names)
        for name, matrix in matrices.items():
            yield ExportChunk(f"{subset}.{name}.tsv.gz", matrix)


def _strong_and_random_pairs(
    groups: list[GroupTables], leads: pd.DataFrame
) -> dict[str, list[pd.DataFrame]]:
    """Return every group's tests of both subsets, in batches.

    Pairs are sampled by a hash of their ids, so that every group gives the same ones.
    """
    leads_by_z = leads.assign(abs_z=(leads["beta"] / leads["se"]).abs()).sort_values("abs_z")
    strong_hashes = _hash_pairs(leads_by_z.drop_duplicates("gene_id", keep="last"))
    n_pairs_in_largest_group = leads.groupby("group")["n_variants"].sum().max()
    sampling_fraction = _N_RANDOM_PAIRS / max(n_pairs_in_largest_group, 1)

    strong_pairs = []
    random_pairs = []
    for group in groups:
        for pairs in group.batches(Tables.cis):
            hashes = _hash_pairs(pairs)
            strong_pairs.append(pairs[hashes.isin(strong_hashes)])
            random_pairs.append(pairs[hashes / _N_HASH_VALUES < sampling_fraction])
    return {"strong": strong_pairs, "random": random_pairs}


def _hash_pairs(pairs: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(pairs[["gene_id", "variant_id"]], index=False)
