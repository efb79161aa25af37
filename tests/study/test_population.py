"""Ancestry, relatedness and sex are found in the genotypes, and adjusted for."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import bulk, chromosome_x
from tests.helpers.results import tail_ratio

GENOME = {
    "n_donors": 120, "n_genes": 300, "n_variants": 10_000, "n_chromosomes": 10,
    "chromosome_length": 10**8, "egene_share": 0,
}  # fmt: skip


def ancestry(results):
    return results.record["groups"][0]["ancestry"]


def test_two_ancestries_are_found_and_removed():
    data = bulk(fst=0.05, ancestry_sd=0.4, **GENOME)
    results = data.map(trans_p=1e-3)
    assert (ancestry(results)["genotype_pcs"], ancestry(results)["kinship"]) == (1, False)
    assert 0.7 < tail_ratio(results, 1e-3) < 1.3
    assert tail_ratio(data.map(trans_p=1e-3, genotype_pcs=0), 1e-3) > 10


def test_ancestry_that_the_covariates_hold_needs_no_pc():
    data = bulk(fst=0.05, **GENOME)
    results = data.map(covariates=pd.DataFrame({"origin": data.cohort.ancestry}, data.donors))
    assert ancestry(results)["genotype_pcs"] == 0


@pytest.mark.parametrize("n_chromosomes", [1, 10])
def test_long_ld_without_structure_needs_no_pc(n_chromosomes):
    data = bulk(**GENOME | {"ld_length": 300, "n_chromosomes": n_chromosomes})
    adjustment = ancestry(data.map(cis_only=True))
    assert (adjustment["genotype_pcs"], adjustment["kinship"]) == (0, False)


def test_ancestry_is_removed_on_one_chromosome():
    data = bulk(fst=0.05, ancestry_sd=0.4, **GENOME | {"n_chromosomes": 1})
    results = data.map(trans_p=1e-3)
    assert ancestry(results)["genotype_pcs"] == 1
    assert 0.7 < tail_ratio(results, 1e-3) < 1.3
    assert results.record["groups"][0]["n_egenes"] <= 1
    assert tail_ratio(data.map(trans_p=1e-3, genotype_pcs=0), 1e-3) > 10


@pytest.mark.parametrize("morgans", [0.5, 1, 3])
def test_a_cross_on_one_chromosome_is_not_taken_for_ancestry(morgans):
    data = bulk(**GENOME | {"n_chromosomes": 1, "n_variants": 600})
    rng = np.random.default_rng(0)
    crossovers = rng.random((600, 240)) < morgans / 600
    gametes = (rng.integers(2, size=240) + crossovers.cumsum(axis=0)) % 2
    data.genotypes[data.donors] = gametes[:, ::2] + gametes[:, 1::2]
    adjustment = ancestry(data.map(cis_only=True))
    assert (adjustment["genotype_pcs"], adjustment["kinship"]) == (0, False)


def test_relatives_get_a_kinship_matrix():
    data = bulk(**GENOME)
    rng = np.random.default_rng(0)
    dosages = data.dosages
    dosages[:, 1::2] = np.where(rng.random((10_000, 60)) < 0.6, dosages[:, ::2], dosages[:, 1::2])
    data.genotypes[data.donors] = dosages
    data.expression += rng.normal(0, 0.4, (300, 60)).repeat(2, axis=1)
    results = data.map(trans_p=1e-3)
    assert ancestry(results)["kinship"]
    assert 0.7 < tail_ratio(results, 1e-3) < 1.3
    assert tail_ratio(data.map(trans_p=1e-3, genotype_pcs=0), 1e-3) > 3


def test_genes_that_differ_by_sex_get_no_eqtl_on_x():
    data = bulk(n_donors=60, egene_share=0)
    positions, doubled, _ = chromosome_x(n_males=20)
    is_male = np.arange(60) < 20
    doubled[0] = is_male  # a pseudoautosomal allele that only Y carries
    on_x = pd.DataFrame(doubled, columns=data.donors)
    on_x = on_x.assign(variant_id=positions, chrom="X", pos=positions, ref="A", alt="G")
    data = data.but(genotypes=pd.concat([data.genotypes, on_x]), expression=data.expression.copy())
    data.expression.iloc[:5] += 2 * is_male
    results = data.map()
    assert results.record["groups"][0]["covariates"] == ["sex from X"]
    assert results.record["groups"][0]["n_trans_significant"] == 0
    assert_same_tables(results, data.map(covariates=pd.DataFrame({"male": is_male}, data.donors)))
