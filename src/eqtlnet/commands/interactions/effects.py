"""``eqtlnet effects``: a variant's effect in each cell, from the cell's states."""

import anndata
import numpy as np
import pandas as pd

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.files import atomic_write
from eqtlnet.execute.memory import MemoryPlan
from eqtlnet.input_types import Names, PathLike
from eqtlnet.io.h5ad_writer import write_h5ad
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.results import Results
from eqtlnet.results.storage.outputs import check_output_file
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.study.joining.covariates import parse_names

_DEFAULT_GENES = 50


def effects_per_cell(
    results: ResultsLike, genes: Names | None, *, out: PathLike | None, overwrite: bool
) -> anndata.AnnData:
    """Return each lead variant's effect in every cell, and write them to ``out``."""
    results = Results.coerce(results).reopen()
    inputs = [file["path"] for files in results.record["inputs"].values() for file in files or ()]
    path = None if out is None else check_output_file(out, ".h5ad", overwrite, inputs)
    leads = _chosen(results, genes)
    ids = pd.Index(leads["gene_id"].unique(), object)
    store = IndividualData(results.path)
    parts = []
    n_cells = sum(group["n_rows"] for group in results.scan_record["groups"])
    MemoryPlan.from_cap(None, 1).require(
        24 * n_cells * len(ids), f"the effects of {len(ids):,} genes"
    )
    for number, group in enumerate(results.scan_record["groups"]):
        if group["skipped"]:
            continue
        cells, states, maps = store.states(number)
        loads = np.insert(states, 0, 1, axis=1)
        beta, se = np.full((2, len(cells), len(ids)), np.nan, np.float32)
        for lead in leads[leads["group"] == group["name"]].itertuples():
            covariance = lead.covariance.reshape(len(lead.effects), -1)
            place = ids.get_loc(lead.gene_id)
            beta[:, place] = loads @ lead.effects
            se[:, place] = np.sqrt(np.vecdot(loads @ covariance, loads))
        # A name with a slash cannot be a key of an HDF5 file.
        obs = pd.DataFrame(states, cells, [name.replace("/", "_") for name in group["states"]])
        obs = obs.assign(group=group["name"])
        parts.append(
            anndata.AnnData(beta, obs, pd.DataFrame(index=ids), obsm=maps, layers={"se": se})
        )
    cell_effects = anndata.concat(parts, join="outer") if len(parts) > 1 else parts[0]
    cell_effects.var["gene_name"] = (
        leads.groupby("gene_id")["gene_name"].first()[cell_effects.var_names].to_numpy(object)
    )
    labels = leads[["group", "gene_id", "variant_id"]].astype(object)
    cell_effects.uns["leads"] = (
        labels.assign(main_beta=leads["effects"].str[0]).reset_index(drop=True).rename(index=str)
    )
    if path is not None:
        with atomic_write(path) as draft:
            write_h5ad(draft, cell_effects)
    return cell_effects


def _chosen(results: Results, genes: str | list[str] | None) -> pd.DataFrame:
    leads = results.lead_effects("per-cell effects").sort_values(
        "mlog10p", ascending=False, kind="stable"
    )
    if genes is None:
        ids = leads["gene_id"][leads["qvalue"] <= REPORTED_FDR].unique()[:_DEFAULT_GENES]
        if len(ids) == 0:
            raise InputError(
                f"{results.path}: no gene interacts at {REPORTED_FDR:.0%} FDR; name some in --genes"
            )
        return leads[leads["gene_id"].isin(ids)]
    names = pd.Index(parse_names(genes, pd.Index(leads["gene_id"])), object)
    if (
        len(unknown := names.difference(leads["gene_id"]).difference(leads["gene_name"]))
        or names.empty
    ):
        raise InputError(f"{results.path}: has no tested gene {quote_examples(unknown)}")
    return leads[leads["gene_id"].isin(names) | leads["gene_name"].isin(names)]
