"""Results do not depend on order, storage, block sizes, threads or memory."""

import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from eqtlnet import InputError
from eqtlnet.commands.eqtl.analysis import EqtlAnalysis
from eqtlnet.execute.memory import MemoryPlan
from eqtlnet.scan.backends.cpu import BlasBackend
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import bulk, family_kinship, single_cell
from tests.helpers.results import KEYS

OPTIONS = {
    "min_genes": 18, "min_reads": 45, "min_gene_cells": 250, "trans_p": 0.02,
    "permutations": 100, "adjust": "mito", "dominance": True,
}  # fmt: skip


@pytest.fixture(scope="module")
def data():
    data = single_cell(n_cells=900, n_genes=40, n_variants=1500)
    data.expression.obs["mito"] = np.random.default_rng(0).random(900)
    return data


@pytest.fixture(scope="module")
def baseline(data):
    results = data.map(threads=1, **OPTIONS)
    removed = results.record["groups"][0]["removed"]
    assert removed["cells"] and removed["genes"] and len(results.trans) > 100
    return results


def test_threads_change_no_bit(data, baseline, monkeypatch):
    monkeypatch.setattr("eqtlnet.expression.matrix._VALUES_PER_THREAD", 10)
    results = data.map(threads=3, **OPTIONS)
    for name in ("cis", "trans", "genes"):
        pd.testing.assert_frame_equal(
            getattr(results, name), getattr(baseline, name), check_exact=True
        )


@pytest.mark.parametrize(
    "layout", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_matrix.toarray]
)
def test_small_blocks_on_disk(data, baseline, layout, monkeypatch, tmp_path):
    monkeypatch.setattr("eqtlnet.io.expression.blocks._VALUES_PER_BLOCK", 2_000)
    monkeypatch.setattr("eqtlnet.io.genotypes.table.DOSAGES_PER_CHUNK", 4_100)
    monkeypatch.setattr("eqtlnet.commands.eqtl.genome_pass._DOSAGES_PER_BLOCK", 500)
    monkeypatch.setattr("eqtlnet.scan.scanner._PAIRS_AT_ONCE", 50)
    monkeypatch.setattr("eqtlnet.results.pair_writer._MAX_BUFFERED_ROWS", 70)
    for share in ("cells", "genotypes", "trans_rows"):
        monkeypatch.setattr(MemoryPlan, share, 5_000)
    cells = data.expression.copy()
    cells.layers["counts"] = layout(cells.X)
    cells.X = None
    cells.write_h5ad(tmp_path / "cells.h5ad", compression="gzip")
    results = data.map(expression=tmp_path / "cells.h5ad", layer="counts", **OPTIONS)
    assert_same_tables(results, baseline, rtol=1e-5)


def test_the_blas_tile_gives_the_same_tables(data, baseline, monkeypatch):
    monkeypatch.setattr("eqtlnet.commands.eqtl.analysis.choose_backend", lambda *_: BlasBackend())
    assert_same_tables(data.map(**OPTIONS), baseline, rtol=1e-12)


def test_the_gpu_tile_gives_the_same_tables(data, baseline, monkeypatch):
    torch = pytest.importorskip("torch")
    from eqtlnet.scan.backends.gpu import TorchBackend

    if not torch.cuda.is_available():
        with pytest.raises(InputError, match="--device cuda: PyTorch finds no such GPU"):
            data.map(device="cuda", **OPTIONS)
        monkeypatch.setattr(
            "eqtlnet.commands.eqtl.analysis.choose_backend", lambda *_: TorchBackend("cpu")
        )
    results = data.map(device="cuda", **OPTIONS)
    assert results.record["resources"]["tile"].startswith("torch")
    assert_same_tables(results, baseline, rtol=1e-9)


def test_a_gpu_without_pytorch_names_the_extra(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"\[gpu\]"):
        data.map(device="cuda")


@pytest.mark.parametrize("related", [False, True])
def test_order_of_cells_genes_donors_and_variants(data, related):
    rng = np.random.default_rng(1)
    age = pd.DataFrame({"age": rng.normal(size=40)}, data.donors)
    kinship = pd.DataFrame(family_kinship(40), data.donors, data.donors)
    options = OPTIONS | {"genotype_pcs": 2, "factors": 2}
    shuffled = data.but(
        expression=data.expression[rng.permutation(900), rng.permutation(40)].copy(),
        genotypes=data.genotypes.sample(frac=1, random_state=1).sample(
            frac=1, axis=1, random_state=2
        ),
        genes=data.genes.sample(frac=1, random_state=3),
    )
    first = data.map(covariates=age, kinship=kinship if related else "none", **options)
    turned = kinship.sample(frac=1, random_state=4) if related else "none"
    second = shuffled.map(covariates=age.iloc[::-1].T, kinship=turned, **options)
    assert_same_tables(first, second, rtol=1e-5)


@pytest.mark.parametrize("one_pass", [True, False])
def test_a_group_is_analysed_as_if_alone(data, one_pass, monkeypatch):
    cells = data.expression.copy()
    cells.obs["kind"] = np.random.default_rng(2).choice(["B, naive", "T"], 900)
    cells.obs.loc[cells.obs["donor"] == "donor7", "kind"] = "T"
    if not one_pass:
        monkeypatch.setattr(
            EqtlAnalysis, "_groups_by_pass", lambda _, groups, __: [[g] for g in groups]
        )
    options = {"by": "kind", "no_qc": True, "trans_p": 0.01, "genotype_pcs": 0}
    together = data.map(expression=cells, **options)
    single_group = data.map(expression=cells[cells.obs["kind"] == "B, naive"], **options)
    assert set(together.cis["group"]) == {"B, naive", "T"}
    for name in ("cis", "trans", "genes"):
        table = getattr(together, name)
        setattr(together, name, table[table["group"] == "B, naive"])
    assert_same_tables(together, single_group)


def test_unsorted_and_repeated_sparse_entries_and_stored_zeros(data, baseline):
    x = data.expression.X
    rows = np.repeat(np.arange(900), np.diff(x.indptr))
    order = np.lexsort((np.random.default_rng(3).random(2 * x.nnz), np.tile(rows, 2)))
    values = np.concatenate([x.data - 1, np.ones(x.nnz)])
    columns = np.tile(x.indices, 2)
    messy = sparse.csr_matrix((values[order], columns[order], 2 * x.indptr), shape=x.shape)
    cells = anndata.AnnData(messy, data.expression.obs, data.expression.var)
    assert_same_tables(data.map(expression=cells, **OPTIONS), baseline)
    assert cells.X.nnz == 2 * x.nnz, "the caller's matrix must stay as it was"


def test_codings_of_a_covariate_agree(cells):
    is_male = np.random.default_rng(4).random(40) < 0.5
    codings = [is_male * 1, is_male + 1, np.where(is_male, "M", "F"), ~is_male]
    first, *recoded = (
        cells.map(covariates=pd.DataFrame({"sex": coding}, cells.donors), no_qc=True)
        for coding in codings
    )
    for other in recoded:
        assert_same_tables(first, other, rtol=1e-6)


def test_redundant_covariates_and_constant_variants_change_nothing(samples):
    table = pd.DataFrame({"age": np.random.default_rng(5).normal(size=40)}, samples.donors)
    constant = samples.genotypes.iloc[:2].assign(**dict.fromkeys(samples.donors, (0, 1)))
    padded = pd.concat([constant.assign(variant_id=["none", "all_het"]), samples.genotypes])
    results = samples.map(
        covariates=table.assign(months=12 * table["age"], site=3), genotypes=padded
    )
    assert_same_tables(results, samples.map(covariates=table))
    assert set(results.record["groups"][0]["redundant_covariates"]) == {"months", "site"}


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_genes_with_missing_samples_lose_no_trans_pair(share):
    data = bulk(n_donors=70, n_genes=60, n_variants=900)
    rng = np.random.default_rng(1)
    calls = data.genotypes.copy()
    calls[data.donors] = np.where(rng.random(data.dosages.shape) < 0.06, np.nan, data.dosages)
    data = data.but(
        expression=data.expression.mask(rng.random(data.expression.shape) < share), genotypes=calls
    )
    options = {"covariates": pd.DataFrame({"age": rng.normal(size=70)}, data.donors), "maf": 0.15}
    unscreened, screened = (data.map(trans_p=p, **options) for p in (1, 0.01))
    expected, actual = (
        results.trans.query("pvalue < 0.01").drop(columns="qvalue").set_index(KEYS).sort_index()
        for results in (unscreened, screened)
    )
    assert len(actual) > 100 and screened.record["groups"][0]["n_trans_tests"] == len(
        unscreened.trans
    )
    pd.testing.assert_frame_equal(actual, expected)
    pd.testing.assert_frame_equal(data.map(cis_only=True, **options).genes, unscreened.genes)
