"""Chromosomes are matched whatever their labels."""

import numpy as np
import pandas as pd
import pytest

from eqtlnet.io.chromosomes import match_chromosomes


@pytest.mark.parametrize("label", ["PAR1", "PAR2", "XY", "25", "chrXY"])
def test_pseudoautosomal_variants_are_cis_to_genes_on_x(samples, label):
    genes = samples.genes.assign(chrom=samples.genes["chrom"].astype(str).replace("3", "X"))
    genotypes = samples.genotypes.assign(
        chrom=samples.genotypes["chrom"].astype(str).replace("3", label)
    )
    cis = samples.map(genes=genes, genotypes=genotypes).cis
    pd.testing.assert_frame_equal(
        cis.drop(columns="chrom"), samples.map().cis.drop(columns="chrom")
    )


@pytest.mark.parametrize("further_labels", [[], ["26", "27", "X"]], ids=["zebrafish", "cattle"])
def test_an_autosome_25_stays_itself(further_labels):
    chromosomes = [*map(str, range(1, 26)), *further_labels]
    assert match_chromosomes(["23"], chromosomes).tolist() == [22]
    assert match_chromosomes(["23", "25"], chromosomes).tolist() == [22, 24]


def test_other_contigs_than_human_ones(samples):
    expected = samples.map().cis
    for table in (samples.genes, samples.genotypes):
        table["chrom"] = "NC_00000" + table["chrom"].astype(str) + ".11"
    np.testing.assert_allclose(samples.map().cis["beta"], expected["beta"])
