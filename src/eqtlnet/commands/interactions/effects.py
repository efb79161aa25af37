"""``eqtlnet effects``: each lead variant's effect in each cell, given the cell's states."""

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
from eqtlnet.scan.interactions.lead_effects import cell_contrasts, effects_in_cells
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.study.joining.covariates import parse_names
from eqtlnet.workflow.fingerprints import input_paths

_N_DEFAULT_GENES = 50  # chosen by judgement, since each gene costs two dense columns
_BYTES_PER_EFFECT = 24  # an effect and its standard error in float32, allowing for two copies


def effects_per_cell(
    results: ResultsLike, genes: Names | None, *, out: PathLike | None, overwrite: bool
) -> anndata.AnnData:
    """Return each lead variant's effect in every cell, and write them to ``out`` if it is given."""
    results = Results.coerce(results).reopen()
    path = None
    if out is not None:
        path = check_output_file(out, ".h5ad", overwrite, input_paths(results.record["inputs"]))
    leads = _select_leads(results, genes)
    gene_ids = pd.Index(leads["gene_id"].unique(), object)
    n_cells = sum(group["n_rows"] for group in results.scan_record["groups"])
    MemoryPlan.from_cap(None, 1).require(
        _BYTES_PER_EFFECT * n_cells * len(gene_ids), f"the effects of {len(gene_ids):,} genes"
    )

    parts = [_group_effects(results, number, leads, gene_ids) for number in results.analysed_groups]
    cell_effects = anndata.concat(parts, join="outer") if len(parts) > 1 else parts[0]
    _annotate_genes(cell_effects, leads)
    if path is not None:
        with atomic_write(path) as draft:
            write_h5ad(draft, cell_effects)
    return cell_effects


def _select_leads(results: Results, genes: Names | None) -> pd.DataFrame:
    """Return the rows of ``genes``, in all groups, of the named genes or else of the strongest."""
    leads = results.lead_effects("per-cell effects")
    leads = leads.sort_values("mlog10p", ascending=False, kind="stable")
    if genes is None:
        interacting_ids = leads["gene_id"][leads["qvalue"] <= REPORTED_FDR].unique()
        if len(interacting_ids) == 0:
            raise InputError(
                f"{results.path}: no gene interacts at {REPORTED_FDR:.0%} FDR; name some in --genes"
            )
        return leads[leads["gene_id"].isin(interacting_ids[:_N_DEFAULT_GENES])]
    names = pd.Index(parse_names(genes, pd.Index(leads["gene_id"])), object)
    unknown_names = names.difference(leads["gene_id"]).difference(leads["gene_name"])
    if len(unknown_names) or names.empty:
        raise InputError(f"{results.path}: has no tested gene {quote_examples(unknown_names)}")
    return leads[leads["gene_id"].isin(names) | leads["gene_name"].isin(names)]


def _group_effects(
    results: Results, group_number: int, leads: pd.DataFrame, gene_ids: pd.Index
) -> anndata.AnnData:
    """Return the effects in one group's cells. A gene with no lead in that group gets NaN."""
    group = results.scan_record["groups"][group_number]
    cell_ids, states, embeddings = IndividualData(results.path).states(group_number)
    contrasts = cell_contrasts(states)
    beta, se = np.full((2, len(cell_ids), len(gene_ids)), np.nan, np.float32)
    for lead in leads[leads["group"] == group["name"]].itertuples():
        covariance = lead.covariance.reshape(len(lead.effects), -1)
        column = gene_ids.get_loc(lead.gene_id)
        beta[:, column], se[:, column] = effects_in_cells(contrasts, lead.effects, covariance)

    # A name with a slash cannot be a key of an HDF5 file.
    state_names = [name.replace("/", "_") for name in group["states"]]
    obs = pd.DataFrame(states, cell_ids, state_names).assign(group=group["name"])
    var = pd.DataFrame(index=gene_ids)
    return anndata.AnnData(beta, obs, var, obsm=embeddings, layers={"se": se})


def _annotate_genes(cell_effects: anndata.AnnData, leads: pd.DataFrame) -> None:
    """Add the genes' names, and a table of each group's leads with their main effects."""
    gene_names = leads.groupby("gene_id")["gene_name"].first()
    cell_effects.var["gene_name"] = gene_names[cell_effects.var_names].to_numpy(object)
    lead_table = leads[["group", "gene_id", "variant_id"]].astype(object)
    lead_table = lead_table.assign(main_beta=leads["effects"].str[0])
    cell_effects.uns["leads"] = lead_table.reset_index(drop=True).rename(index=str)
