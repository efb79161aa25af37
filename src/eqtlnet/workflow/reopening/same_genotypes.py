"""Checks that genotypes given to a later step are those of the scan's donors.

They may have been converted or imputed since, so the genes' leads are compared, not the files.
"""

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.results import Results

_COMPARED_LEADS = 500
_AF_TOLERANCE = 0.02
_MOST_DIFFERING_LEADS = 0.2
# Mean differences in dosage. It is about 0.6 between two people, and under 0.1 after imputation.
_SAME_PERSON = 0.3
_FEWEST_LEADS_PER_DONOR = 10


def require_same_genotypes(results: Results, genotypes: Genotypes, samples: pd.Index) -> None:
    """Refuse genotypes of another build, other alleles or other donors. ``samples`` label them."""
    store = IndividualData(results.path)
    for number, group in results.analysed_groups.items():
        genes = results.genes[results.genes["group"] == group].reset_index(drop=True)
        leads = genes.dropna(subset="af")
        leads = _located(leads.iloc[:: 1 + len(leads) // _COMPARED_LEADS], genotypes)
        if leads.empty:
            if genes["af"].isna().all():
                continue
            raise _refusal(results, genotypes, "they have none of its leads at their positions")
        donors = store.donor_ids(number)
        rows, place = np.unique(leads["variant"], return_inverse=True)
        dosages = genotypes.dosages(rows)[np.ix_(place, samples.get_indexer(donors))]
        dosages = np.ma.masked_less(dosages, 0)
        # A gene that lacks some samples has the frequency among the others.
        is_comparable = leads["n_donors"] == len(donors)
        is_near = (leads["af"] - dosages.mean(axis=1).filled(np.nan) / 2).abs() < _AF_TOLERANCE
        agrees = is_near[is_comparable].groupby(leads["variant_id"]).any()
        if (~agrees).sum() > _MOST_DIFFERING_LEADS * len(agrees):
            cause = f"{quote_examples(agrees.index[~agrees])} have other calls or alleles"
            raise _refusal(results, genotypes, cause)
        if store.has_lead_dosages(number):
            scanned = pd.DataFrame(store.lead_dosages(number), store.fitted_genes(number))
            scanned = scanned.reindex(leads["gene"], fill_value=-1).to_numpy()
            usable = (is_near | ~is_comparable).to_numpy()
            if len(strangers := donors[_are_strangers(scanned[usable], dosages[usable])]):
                examples = quote_examples(strangers)
                cause = f"{len(strangers):,} donors have other calls, such as {examples}"
                raise _refusal(results, genotypes, cause)


def _located(leads: pd.DataFrame, genotypes: Genotypes) -> pd.DataFrame:
    """Return the leads that the genotypes have, with the numbers of their gene and variant."""
    wanted = leads["pos"].to_numpy(np.int64)
    rows = np.flatnonzero(
        np.concatenate([np.isin(pos, wanted) for _, pos in genotypes.position_chunks()])
    )
    labels = genotypes.label_frame(rows).assign(variant=rows)
    both = leads.assign(gene=leads.index, pos=wanted).merge(
        labels, on="pos", suffixes=("", "_given")
    )
    has_alleles = (both["ref"] == both["ref_given"]) & (both["alt"] == both["alt_given"])
    has_id = both["variant_id"] == both["variant_id_given"]
    both = both.assign(fit=2 * has_id + has_alleles).query("fit > 0")
    return both.sort_values("fit").drop_duplicates("gene", keep="last").reset_index(drop=True)


def _are_strangers(scanned: Array, given: Array) -> Array:
    """Mark the donors whose dosages (leads, donors) are not those that were scanned."""
    apart = np.abs(np.ma.masked_less(scanned, 0).astype(float) - given)
    differs = apart.mean(axis=0).filled(0) > _SAME_PERSON
    # With few leads one wrong call would condemn a donor, so only many such donors count.
    if differs.mean() > _MOST_DIFFERING_LEADS:
        return differs
    return differs & (apart.count(axis=0) >= _FEWEST_LEADS_PER_DONOR)


def _refusal(results: Results, genotypes: Genotypes, cause: str) -> InputError:
    return InputError(f"{genotypes.source}: are not the genotypes of {results.path}; {cause}")
