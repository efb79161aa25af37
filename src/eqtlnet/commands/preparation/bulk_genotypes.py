"""Filters the genotypes that `prepare` takes, and writes them with their PCs."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices, Mask, chunk_slices
from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.chromosomes import is_autosome
from eqtlnet.io.cohort_writer import write_plink
from eqtlnet.io.genotypes.base import GenotypeFile
from eqtlnet.models.protocol import MIN_DONORS
from eqtlnet.plot.pcs import save_pc_plot
from eqtlnet.study.preparation.genotype_filters import GenotypeFilters
from eqtlnet.study.preparation.genotype_pcs import (
    find_ancestry_outliers,
    ld_pruned_grm,
    principal_components,
)
from eqtlnet.study.preparation.recipes import donor_id_of_sample
from eqtlnet.workflow.job import Job

BED_FILE = "genotypes.bed"
PC_PLOT_FILE = "pcs.png"

_N_PCS = 15  # shown for the user to choose from; they decide no other output
_VARIANTS_AT_ONCE = 4096  # bounds the memory of dosages that are not yet rounded
# The memory of the whole step: a call takes a byte in up to three copies, and labels take the rest.
_BYTES_PER_CALL = 3
_BYTES_PER_VARIANT = 200


@dataclass(frozen=True)
class WrittenGenotypes:
    """What `prepare_genotypes` kept, and what it removed, by reason."""

    donor_ids: pd.Index  # in the order of the genotypes
    n_variants: int
    n_variants_removed: dict[str, int]
    n_donors_removed: dict[str, int]


@dataclass(frozen=True)
class _HardCalls:
    """All the variants of a file, in memory."""

    calls: Array  # (variants, donors): the number of alt alleles, or negative if missing
    variants: pd.DataFrame  # their labels
    is_autosomal: Mask
    n_excluded: Counter[str]  # the variants that the reader left out, by reason


def prepare_genotypes(
    file: GenotypeFile,
    expression_donors: pd.Index,
    *,
    filters: GenotypeFilters,
    recipe: str,
    out: Path,
    job: Job,
) -> WrittenGenotypes:
    """Write into ``out`` the filtered hard calls and the PCs of the donors who have expression."""
    donor_of_sample = file.samples.map(donor_id_of_sample)
    is_first_sample = ~donor_of_sample.duplicated()
    sample_indices = np.flatnonzero(donor_of_sample.isin(expression_donors) & is_first_sample)
    genotypes = _read_hard_calls(file, sample_indices, out, job)

    is_variant_kept, is_donor_kept, n_filtered = filters.apply(
        genotypes.calls, genotypes.variants, genotypes.is_autosomal
    )
    n_variants = int(is_variant_kept.sum())
    if n_variants == 0 or is_donor_kept.sum() < MIN_DONORS:
        raise InputError(
            f"{file.source}: the filters leave {n_variants:,} variants and "
            f"{is_donor_kept.sum()} donors"
        )
    n_donors_removed = {"missing_calls": int((~is_donor_kept).sum())}

    grm = _relationship_matrix(genotypes, is_variant_kept, is_donor_kept)
    if not grm.any():
        raise InputError(f"{file.source}: has no common variant to compute PCs from")
    is_outlier = find_ancestry_outliers(grm) if recipe == "tcga" else np.zeros(len(grm), bool)
    n_donors_removed["outlying_ancestry"] = int(is_outlier.sum())
    is_donor_kept[np.flatnonzero(is_donor_kept)[is_outlier]] = False

    donor_ids = donor_of_sample[sample_indices[is_donor_kept]]
    _write_pcs(grm[np.ix_(~is_outlier, ~is_outlier)], donor_ids, out)
    kept_calls = genotypes.calls[is_variant_kept].compress(is_donor_kept, axis=1)
    write_plink(out / BED_FILE, genotypes.variants[is_variant_kept], kept_calls, donors=donor_ids)
    n_variants_removed = dict(genotypes.n_excluded + Counter(n_filtered))
    return WrittenGenotypes(donor_ids, n_variants, n_variants_removed, n_donors_removed)


def _read_hard_calls(
    file: GenotypeFile, sample_indices: Indices, scratch_folder: Path, job: Job
) -> _HardCalls:
    """Read some samples' genotypes, with dosages rounded to calls."""
    n_donors = len(sample_indices)
    with Scratch(job.memory.genotypes, scratch_folder) as scratch:
        genotypes = file.load(sample_indices, scratch, lambda _: None)
        bytes_per_variant = _BYTES_PER_CALL * n_donors + _BYTES_PER_VARIANT
        job.memory.require(bytes_per_variant * genotypes.n_variants, "the genotypes")
        rows = np.arange(genotypes.n_variants)
        variants = genotypes.label_frame(rows)
        calls = np.empty((len(rows), n_donors), np.int8)
        for chunk in chunk_slices(len(rows), _VARIANTS_AT_ONCE):
            calls[chunk] = genotypes.dosages(rows[chunk]).round()
    is_autosome_by_name = {name: is_autosome(name) for name in genotypes.chromosomes}
    is_autosomal = variants["chrom"].map(is_autosome_by_name).to_numpy(bool)
    return _HardCalls(calls, variants, is_autosomal, genotypes.exclusion_counts)


def _relationship_matrix(
    genotypes: _HardCalls, is_variant_kept: Mask, is_donor_kept: Mask
) -> Floats:
    """Return the kept donors' GRM, from the autosomes unless the genotypes have none."""
    is_used = is_variant_kept
    if genotypes.is_autosomal.any():
        is_used = is_variant_kept & genotypes.is_autosomal
    map_order = genotypes.variants[is_used].sort_values(["chrom", "pos"]).index
    return ld_pruned_grm(genotypes.calls[map_order].compress(is_donor_kept, axis=1))


def _write_pcs(grm: Floats, donor_ids: pd.Index, out: Path) -> None:
    """Write the top PCs as a table and as a plot."""
    pcs, variance_fractions = principal_components(grm, _N_PCS)
    names = [f"PC{number}" for number in range(1, len(variance_fractions) + 1)]
    table = pd.DataFrame(pcs, donor_ids, names).rename_axis("donor")
    table.to_csv(out / "pcs.tsv", sep="\t")
    save_pc_plot(pcs, variance_fractions, out / PC_PLOT_FILE)
