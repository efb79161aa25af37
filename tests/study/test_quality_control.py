"""Filters, statuses, and the counts that report them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import eqtlnet
from tests.helpers.cohorts import bulk_counts, single_cell
from tests.helpers.results import all_pairs


def test_filters_repeat_until_nothing_changes():
    data = single_cell(n_donors=50, n_cells=700, n_genes=120, reads_per_gene=0.6)
    counts = data.expression.X.toarray()
    donor = data.cohort.donor_of_cell
    cells = np.ones(700, bool)
    genes = np.ones(120, bool)
    for _ in range(30):
        cells &= ((counts[:, genes] > 0).sum(axis=1) >= 25) & (counts[:, genes].sum(axis=1) >= 45)
        cells &= np.bincount(donor[cells], minlength=50)[donor] >= 6
        genes &= (counts[cells] > 0).sum(axis=0) >= 100
    results = data.map(min_genes=25, min_reads=45, model="linear")
    prefiltered = data.map(expression=data.expression[cells, genes], no_qc=True, model="linear")
    pd.testing.assert_frame_equal(all_pairs(results), all_pairs(prefiltered))
    removed = results.record["groups"][0]["removed"]
    assert set(removed["cells"]) == {"few_genes", "few_reads", "donor_has_few_cells"}
    assert sum(removed["cells"].values()) == (~cells).sum()
    assert removed["genes"] == {"detected_in_few_cells": (~genes).sum()}
    assert removed["donors"] == {"few_cells": 50 - len(set(donor[cells]))}
    assert (results.genes["status"] == "ok").tolist() == genes.tolist()


def test_a_gene_in_few_donors_is_removed(cells):
    counts = cells.expression.X.toarray()
    counts[:, 0] = cells.cohort.donor_of_cell < 3
    cells.expression.X = sparse.csr_matrix(counts)
    genes = cells.map(min_genes=1, min_reads=1, min_gene_cells=1, min_cells=1).genes
    assert genes["status"].tolist() == ["detected_in_few_donors"] + ["ok"] * 29


def test_bad_genes_get_a_status_and_change_no_other(samples):
    table = samples.expression.copy()
    clean = samples.map(expression=samples.expression.iloc[9:])
    age = np.arange(40.0)
    table.iloc[0] = 0
    table.iloc[1] = 7.5
    table.iloc[2, 0] = np.inf
    table.iloc[3, 15:] = np.nan
    table.iloc[4] = np.nan
    table = table.rename(index={"gene6": "unknown", "gene8": "gene7"})
    genes = pd.concat([samples.genes, samples.genes.iloc[[8]].assign(chrom=2)])
    results = samples.map(expression=table, genes=genes)
    assert results.genes["status"].tolist()[:10] == [
        "not_expressed", "constant", "infinite_values", "too_few_donors", "not_expressed",
        "no_position", "duplicate_id", "duplicate_id", "ambiguous_position", "ok",
    ]  # fmt: skip
    pd.testing.assert_frame_equal(all_pairs(results), all_pairs(clean))
    assert results.genes["pvalue"][:9].isna().all()
    table.iloc[9] = 3 * age
    explained = samples.map(expression=table, covariates=pd.DataFrame({"age": age}, samples.donors))
    assert explained.genes["status"][9] == "constant"


def test_a_gene_with_a_missing_cell_is_left_out_of_normalisation(cells):
    clean = cells.map(expression=cells.expression[:, 1:], no_qc=True)
    counts = cells.expression.X.toarray()
    counts[5, 0] = np.nan
    cells.expression.X = counts
    results = cells.map(no_qc=True)
    assert results.genes["status"][0] == "missing_values"
    pd.testing.assert_frame_equal(all_pairs(results), all_pairs(clean))


def test_a_small_group_is_skipped_and_said_so(cells):
    cells.expression.obs["kind"] = np.where(cells.cohort.donor_of_cell < 12, "rare", "common")
    results = eqtlnet.network(cells.map(by="kind", no_qc=True))
    assert "rare: skipped, because it has 12 donors" in results.summary()
    assert results.genes.groupby("group")["status"].unique().map(list).to_dict() == {
        "common": ["ok"], "rare": ["group_skipped"],
    }  # fmt: skip


@pytest.mark.parametrize("options", [{}, {"normalize": "tmm"}], ids=str)
def test_a_counters_summary_rows_change_nothing(options):
    data = bulk_counts()
    rng = np.random.default_rng(2)
    names = ["N_unmapped", "N_noFeature", "__ambiguous"]
    extra = pd.DataFrame(rng.lognormal(10, 1, (3, 150)).round(), names, data.donors)
    results = data.map(expression=pd.concat([data.expression, extra]), **options)
    assert (results.genes["status"][-3:] == "counter_summary").all()
    pd.testing.assert_frame_equal(results.cis, data.map(**options).cis)


def test_given_library_sizes_decide_which_cells_have_few_reads():
    data = single_cell(n_cells=1200)
    data.expression.obs["library"] = np.where(np.arange(1200) % 10, 5000, 400)
    group = data.map(depth="library", min_cells=1).record["groups"][0]
    assert group["removed"]["cells"] == {"few_reads": 120}
