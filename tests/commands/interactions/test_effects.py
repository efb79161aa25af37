"""Effects per cell, and their patterns across genes."""

import anndata
import numpy as np
import pytest

import eqtlnet

STATE_KEYS = ["group", "gene_id", "variant_id", "state"]


def test_per_cell_effects_follow_the_lead_and_the_states(scanned, tmp_path):
    data, results = scanned
    eqtlnet.effects(results, out=tmp_path / "effects.h5ad")
    cells = anndata.read_h5ad(tmp_path / "effects.h5ad")
    np.testing.assert_array_equal(
        cells.obsm["X_umap"], data.expression[cells.obs_names].obsm["X_umap"]
    )
    lead = cells.uns["leads"].iloc[0]
    rows = results.interactions.merge(lead[["gene_id", "variant_id"]].to_frame().T).set_index(
        "state"
    )
    states = data.expression.obs.loc[cells.obs_names, ["state1", "state2"]]
    gene_effects = cells[:, lead["gene_id"]]
    expected = rows.loc["joint", "main_beta"] + states @ rows["beta"][states.columns]
    np.testing.assert_allclose(gene_effects.X[:, 0], expected, atol=1e-5)
    # The variance is quadratic in the states, with the squared errors as its coefficients.
    a, b = states.to_numpy().T
    terms = np.linalg.lstsq(
        np.column_stack([a**0, a * a, b * b, a, b, a * b]), gene_effects.layers["se"][:, 0] ** 2
    )[0]
    np.testing.assert_allclose(
        np.sqrt(terms[:3]), [rows.loc["joint", "main_se"], *rows["se"][states.columns]], rtol=1e-3
    )
    with pytest.raises(eqtlnet.InputError, match="exists; choose another"):
        eqtlnet.effects(results, out=tmp_path / "effects.h5ad")


def test_patterns_part_strengthened_from_weakened_eqtls(scanned):
    data, results = scanned
    table = eqtlnet.patterns(results, min_states=1, resolution=0.2).patterns
    truth = data.cohort.true_eqtls.merge(data.cohort.true_interactions, on=STATE_KEYS[1:3]).merge(
        table
    )
    clear = truth[truth["beta_x"].abs() > 0.2]
    signs = np.sign(clear["beta_x"] * clear["beta_y"]).groupby(clear["pattern"])
    assert len(clear) > 8 and signs.nunique().eq(1).all() and signs.ngroups >= 2
