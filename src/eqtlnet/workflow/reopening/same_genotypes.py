"""Checks that the genotypes given to a later step are those of the scan's donors.

They may have been converted or imputed since the scan, so the files cannot be compared. The genes'
lead variants are compared instead: first their allele frequencies, and then each donor's dosages.
"""

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Mask
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.results import Results

# These limits decide only whether genotypes are refused. They must let imputed calls pass, and stop
# swapped alleles or donors. They were chosen by judgement, not tuned.
_MAX_COMPARED_LEADS = 500
_AF_TOLERANCE = 0.02
_MAX_DISCORDANT_LEAD_FRACTION = 0.2
# A donor's mean absolute difference in dosage. It is about 0.6 between two people, and under 0.1
# between a person's calls and their imputed dosages.
_MAX_DOSAGE_DIFFERENCE = 0.3
# With fewer leads one wrong call could condemn a donor, so such donors count only if more than
# this fraction of all donors are discordant.
_MIN_LEADS_PER_DONOR = 10
_MAX_DISCORDANT_DONOR_FRACTION = 0.2


def require_same_genotypes(results: Results, genotypes: Genotypes, sample_ids: pd.Index) -> None:
    """Refuse genotypes of another genome build, with other alleles, or of other donors.

    ``sample_ids`` label the columns of the genotypes.
    """
    for group_number in results.analysed_groups:
        mismatch = _describe_mismatch(results, group_number, genotypes, sample_ids)
        if mismatch is not None:
            raise InputError(
                f"{genotypes.source}: are not the genotypes of {results.path}; {mismatch}"
            )


def _describe_mismatch(
    results: Results, group_number: int, genotypes: Genotypes, sample_ids: pd.Index
) -> str | None:
    """Say how the genotypes differ from those of one group's scan; None if they agree."""
    is_in_group = results.genes["group"] == results.analysed_groups[group_number]
    all_leads = results.genes[is_in_group].reset_index(drop=True).dropna(subset="af")
    stride = 1 + len(all_leads) // _MAX_COMPARED_LEADS
    leads = _locate_leads(all_leads.iloc[::stride], genotypes)
    if leads.empty:
        return None if all_leads.empty else "they have none of its leads at their positions"

    store = IndividualData(results.path)
    donor_ids = store.donor_ids(group_number)
    dosages = genotypes.dosages_in_any_order(leads["variant"].to_numpy())
    dosages = dosages.take(sample_ids.get_indexer(donor_ids), axis=1)
    dosages = np.ma.masked_less(dosages, 0)

    # A gene that lacks some samples has its lead's frequency among the remaining ones.
    has_all_donors = leads["n_donors"] == len(donor_ids)
    af = dosages.mean(axis=1).filled(np.nan) / 2
    has_same_af = (leads["af"] - af).abs() < _AF_TOLERANCE
    is_concordant = has_same_af[has_all_donors].groupby(leads["variant_id"]).any()
    discordant_variants = is_concordant.index[~is_concordant]
    if len(discordant_variants) > _MAX_DISCORDANT_LEAD_FRACTION * len(is_concordant):
        return f"{quote_examples(discordant_variants)} have other calls or alleles"

    if not store.has_lead_dosages(group_number):
        return None
    by_gene = pd.DataFrame(store.lead_dosages(group_number), store.fitted_genes(group_number))
    scanned = by_gene.reindex(leads["gene"], fill_value=-1).to_numpy()
    is_usable = (has_same_af | ~has_all_donors).to_numpy()
    discordant_donors = donor_ids[_find_discordant_donors(scanned[is_usable], dosages[is_usable])]
    if len(discordant_donors) == 0:
        return None
    examples = quote_examples(discordant_donors)
    return f"{len(discordant_donors):,} donors have other calls, such as {examples}"


def _locate_leads(leads: pd.DataFrame, genotypes: Genotypes) -> pd.DataFrame:
    """Return the leads that the genotypes have, with the numbers of their ``gene`` and ``variant``.

    A variant matches a lead if it has the same position, and the same id or alleles.
    """
    positions = leads["pos"].to_numpy(np.int64)
    is_at_lead = [np.isin(chunk, positions) for _, chunk in genotypes.position_chunks()]
    variants = np.flatnonzero(np.concatenate(is_at_lead))
    labels = genotypes.label_frame(variants).assign(variant=variants)
    numbered_leads = leads.assign(gene=leads.index, pos=positions)
    matches = numbered_leads.merge(labels, on="pos", suffixes=("", "_new"))

    has_same_id = matches["variant_id"] == matches["variant_id_new"]
    has_same_ref = matches["ref"] == matches["ref_new"]
    has_same_alt = matches["alt"] == matches["alt_new"]
    # Among variants at one position, the id counts for more than the alleles.
    quality = 2 * has_same_id + (has_same_ref & has_same_alt)
    matches = matches.assign(quality=quality)[quality > 0]
    best_matches = matches.sort_values("quality").drop_duplicates("gene", keep="last")
    return best_matches.reset_index(drop=True)


def _find_discordant_donors(scanned: Array, dosages: Array) -> Mask:
    """Mark the donors whose dosages are not the ones that were scanned.

    Both arrays are (leads, donors). A missing call is negative in ``scanned``, and masked in
    ``dosages``.
    """
    differences = np.abs(np.ma.masked_less(scanned, 0).astype(float) - dosages)
    is_discordant = differences.mean(axis=0).filled(0) > _MAX_DOSAGE_DIFFERENCE
    if is_discordant.mean() > _MAX_DISCORDANT_DONOR_FRACTION:
        return is_discordant
    return is_discordant & (differences.count(axis=0) >= _MIN_LEADS_PER_DONOR)
