"""Cell states, against plain decompositions and the axes that a simulation put in."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import eqtlnet
from eqtlnet.cell_states.scanpy_steps import pseudotime
from eqtlnet.cli.app import main


def cells(seed=0, count=900, batch_sd=0):
    """Expression follows ``time`` most, and then ``mark``, which alone the proteins follow."""
    genes = np.random.default_rng(0)
    rng = np.random.default_rng(seed + 1)
    level, by_time, by_mark = genes.normal(0, [[0.7], [0.5], [0.25]], (3, 200))
    obs = pd.DataFrame({"time": rng.uniform(-2, 2, count), "mark": rng.normal(size=count)})
    obs["batch"] = rng.integers(3, size=count)
    obs["stage"] = np.where(obs["time"] < -1.8, "early", "late")
    logs = level + np.outer(obs["time"], by_time) + np.outer(obs["mark"], by_mark)
    logs += genes.normal(0, batch_sd, (3, 200))[obs["batch"]]
    obs = obs.rename(index=lambda n: f"cell{seed}-{n}")
    proteins = rng.poisson(np.exp(3 + np.outer(obs["mark"], genes.normal(0, 0.5, 6))))
    var = pd.DataFrame(index=[f"gene{n}" for n in range(200)])
    obsm = {"protein": pd.DataFrame(proteins, obs.index, [*"abcde", "IgG1 isotype"])}
    return anndata.AnnData(sparse.csr_matrix(rng.poisson(np.exp(logs))), obs, var, obsm=obsm)


def correlation(a, b):
    return abs(stats.spearmanr(a, b).statistic)


def z_scores(data):
    counts = data.X.toarray()
    return stats.zscore(np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))).clip(max=10)


def test_components_are_those_of_a_plain_decomposition():
    data = cells()
    unit = z_scores(data) / np.linalg.norm(z_scores(data), axis=1, keepdims=True)
    vectors, values, _ = np.linalg.svd(unit - unit.mean(axis=0), full_matrices=False)
    for matrix in (data.X, data.X.tocsc(), data.X.toarray()):
        data.X = matrix
        components = eqtlnet.states(data, n_states=3).obsm["PC"]
        np.testing.assert_allclose(np.abs(components), np.abs(vectors * values)[:, :3], atol=2e-4)


def test_canonical_variates_follow_the_proteins():
    data = cells()
    scores = eqtlnet.states(data, method="cca").obsm["CV"]
    assert scores.shape == (900, 5) and correlation(scores[:, 0], data.obs["mark"]) > 0.9
    np.testing.assert_allclose(scores.std(axis=0), 1, rtol=1e-3)


def test_variable_genes_are_chosen_and_named_ones_left_out():
    data = cells()
    states = eqtlnet.states(data, n_variable=40, n_states=2)
    spread = np.abs(np.corrcoef(z_scores(data).T, data.obs["time"])[-1, :-1])
    assert (
        states.n_vars == 40
        and spread[data.var_names.isin(states.var_names)].mean() > 1.4 * spread.mean()
    )
    reduced = eqtlnet.states(data, n_variable=40, n_states=2, exclude=states.var_names[0])
    assert reduced.var_names.tolist() == states.var_names[1:].tolist()


def batch_share(scores, batch):
    return (
        pd.DataFrame(scores).groupby(batch.to_numpy()).transform("mean").var().sum()
        / scores.var(axis=0).sum()
    )


def test_batches_are_removed_from_a_reference_and_from_cells_projected_on_it(tmp_path):
    data = cells(batch_sd=0.3)
    query = cells(1, 600, batch_sd=0.4)[:, 20:].copy()
    reference = eqtlnet.states(data, batch="batch", n_states=6, out=tmp_path / "reference.h5ad")
    assert (
        batch_share(reference.obsm["PC"], data.obs["batch"])
        < 0.02
        < 0.1
        < batch_share(reference.obsm["PC_uncorrected"], data.obs["batch"])
    )
    projected = eqtlnet.states(query, reference=tmp_path / "reference.h5ad", batch="batch").obsm
    shares = [batch_share(projected[name], query.obs["batch"]) for name in ("PC", "PC_uncorrected")]
    assert shares[0] < shares[1] / 2
    slopes = [
        np.polyfit(d.obs["time"], s[:, 0], 1)[0]
        for d, s in ((data, reference.obsm["PC"]), (query, projected["PC"]))
    ]
    assert slopes[1] == pytest.approx(slopes[0], rel=0.2)
    itself = eqtlnet.states(data, reference=reference).obsm["PC_uncorrected"]
    np.testing.assert_allclose(itself, reference.obsm["PC_uncorrected"], atol=1e-5)


def test_pseudotime_runs_from_the_root(tmp_path, capsys):
    data = cells()
    paths = [str(tmp_path / name) for name in ("cells.h5ad", "states.h5ad")]
    data.write_h5ad(paths[0])
    main(
        [
            "states",
            "--expression",
            paths[0],
            "--out",
            paths[1],
            "--n-states",
            "2",
            "--root",
            "stage=early",
        ]
    )
    assert "--state PC:2" in capsys.readouterr().out
    assert (
        stats.spearmanr(anndata.read_h5ad(paths[1]).obs["pseudotime"], data.obs["time"]).statistic
        > 0.85
    )


def test_copies_of_a_cell_get_its_pseudotime_and_change_no_other():
    scores = np.random.default_rng(0).normal(size=(200, 2))
    with_copies = np.vstack([scores, np.tile(scores[7], (40, 1))])
    expected = pseudotime(scores, np.arange(200) == 3, seed=0)
    times = pseudotime(with_copies, np.arange(240) == 3, seed=0)
    np.testing.assert_allclose(times, np.append(expected, np.full(40, expected[7])), atol=1e-6)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"method": "cca", "protein": "adt"}, "has no 'adt' in obsm"),
        ({"root": "stage=never"}, "--root 'stage=never'"),
        ({"n_states": 300}, "too few for --n-states"),
        ({"exclude": "XIST"}, "has no gene 'XIST'"),
        ({"reference": cells(count=60)}, "cannot be a reference"),
        ({"out": "states.csv"}, "ends in .h5ad"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(eqtlnet.InputError, match=message):
        eqtlnet.states(cells(count=400), **options)


def test_real_proteins_are_followed(public):
    data = anndata.read_h5ad(next((public / "citeseq").glob("*.h5ad")))
    scores = eqtlnet.states(data, method="cca", n_states=5).obsm["CV"]
    logs = np.log1p(pd.DataFrame(data.obsm["protein"]).to_numpy(float))
    relative = logs - logs.mean(axis=1, keepdims=True)
    assert np.abs(np.corrcoef(scores[:, 0], relative.T)[0, 1:]).max() > 0.7
