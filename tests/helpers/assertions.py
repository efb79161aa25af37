"""Assertions on whole tables and folders of results."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import reference
from tests.helpers.results import KEYS, all_pairs


def assert_same_tables(first, second, rtol=1e-7):
    for name in ("cis", "trans", "genes"):
        tables = [
            getattr(each, name).sort_values(KEYS, ignore_index=True) for each in (first, second)
        ]
        pd.testing.assert_frame_equal(*tables, rtol=rtol, atol=rtol / 100)
    assert len(first.cis) > 0


def assert_identical_folders(first, second):
    """To the last bit, with the same files and nothing left over."""
    names = [sorted(path.name for path in each.path.iterdir()) for each in (first, second)]
    assert names[0] == names[1] and not list(first.path.rglob(".*"))
    for name in (name for name in names[0] if name.endswith(".parquet")):
        tables = (getattr(each, name.removesuffix(".parquet")) for each in (first, second))
        pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert first.record["groups"] == second.record["groups"]


EVERYTHING = {"no_qc": True, "trans_p": 1, "genotype_pcs": 0, "maf": 0.02, "model": "linear"}


def assert_matches(results, data, y, covariates, donor, kinship=None):
    pairs, genes = all_pairs(results).loc["all"], results.genes.set_index("gene_id")
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for number, gene_id in list(enumerate(data.genes["gene_id"]))[::3]:
        gene, ours = reference.Gene(y[:, number], covariates, donor, kinship), pairs.loc[gene_id]
        assert len(ours) > 80
        expected = gene.test(dosages.loc[ours.index].to_numpy())
        for name, values in zip(("beta", "se", "stat", "pvalue"), expected, strict=True):
            np.testing.assert_allclose(ours[name], values, rtol=2e-5, atol=2e-6, err_msg=name)
        assert (ours["df"] == gene.rank - 1).all()
        ratio = genes.loc[gene_id, "variance_ratio"]
        assert ratio / (1 + ratio) == pytest.approx(gene.ratio / (1 + gene.ratio), abs=1e-5)
