"""Assertions on whole tables and folders of results."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import reference
from tests.helpers.results import KEYS, all_pairs


def assert_same_tables(first, second, rtol=1e-7):
    """Assert that two scans have the same pairs and genes, in any order, and are not empty."""
    for name in ("cis", "trans", "genes"):
        tables = [
            getattr(results, name).sort_values(KEYS, ignore_index=True)
            for results in (first, second)
        ]
        pd.testing.assert_frame_equal(*tables, rtol=rtol, atol=rtol / 100)
    assert len(first.cis) > 0


def assert_identical_folders(first, second):
    """Assert that two folders have the same files, the same tables to the bit, and no leftovers."""
    names = [sorted(path.name for path in results.path.iterdir()) for results in (first, second)]
    assert names[0] == names[1] and not list(first.path.rglob(".*"))
    for name in (name for name in names[0] if name.endswith(".parquet")):
        tables = (getattr(results, name.removesuffix(".parquet")) for results in (first, second))
        pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert first.record["groups"] == second.record["groups"]


# Options under which the linear model tests and stores every pair, as the reference does.
EVERY_PAIR = {"no_qc": True, "trans_p": 1, "genotype_pcs": 0, "maf": 0.02, "model": "linear"}


def assert_matches_reference(results, data, y, covariates, donor, kinship=None):
    """Assert that every third gene's statistics are those of the dense model of ``y``."""
    pairs = all_pairs(results).loc["all"]
    genes = results.genes.set_index("gene_id")
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for number, gene_id in list(enumerate(data.genes["gene_id"]))[::3]:
        gene = reference.Gene(y[:, number], covariates, donor, kinship)
        gene_pairs = pairs.loc[gene_id]
        assert len(gene_pairs) > 80
        expected = gene.test(dosages.loc[gene_pairs.index].to_numpy())
        for name, values in zip(("beta", "se", "stat", "pvalue"), expected, strict=True):
            np.testing.assert_allclose(gene_pairs[name], values, rtol=2e-5, atol=2e-6, err_msg=name)
        assert (gene_pairs["df"] == gene.rank - 1).all()
        ratio = genes.loc[gene_id, "variance_ratio"]
        assert ratio / (1 + ratio) == pytest.approx(gene.ratio / (1 + gene.ratio), abs=1e-5)
