"""Direct effects, against the truth of chains and loops."""

import pandas as pd
import pytest

import eqtlnet
from benchmarks.structural_model import StructuralScenario, simulate_structural_model
from tests.helpers.cohorts import NETWORK, single_cell
from tests.helpers.results import edge_set


@pytest.fixture(scope="module")
def loops():
    samples = simulate_structural_model(StructuralScenario(confounding=0.3), 0)
    return samples.true_edges, eqtlnet.map(**samples.inputs, cis_only=True)


def test_indirect_edges_are_dropped_and_intervals_cover(loops):
    true, results = loops
    total, direct = (eqtlnet.network(results, method=method).edges for method in ("iv", "2spls"))
    assert len(edge_set(total) - edge_set(true)) > 0.3 * len(total)
    assert len(edge_set(direct) - edge_set(true)) < 0.05 * len(direct)
    matched = direct.merge(true, on=["regulator", "target"], suffixes=("", "_true"))
    assert len(matched) > 0.85 * len(true)
    assert matched["effect_true"].between(matched["lower"], matched["upper"]).mean() > 0.9


def test_frequencies_follow_the_evidence_and_not_the_threads(loops):
    serial, threaded = (
        eqtlnet.network(loops[1], method="2spls", bootstrap=20, threads=n).edges for n in (1, 2)
    )
    pd.testing.assert_frame_equal(serial, threaded)
    assert serial.query("mlog10p > 12")["frequency"].mean() > 0.97
    assert 0.3 < serial.query("mlog10p < 5")["frequency"].mean() < 0.9
    with pytest.raises(eqtlnet.InputError, match="--bootstrap is for"):
        eqtlnet.network(loops[1], bootstrap=5)


def test_effects_in_cells_are_ratios_of_log_fold_changes():
    data = single_cell(n_cells=8000, **NETWORK)
    edges = eqtlnet.network(data.map(cis_only=True), method="2spls").edges
    matched = edges.merge(
        data.cohort.true_edges, on=["regulator", "target"], suffixes=("", "_true")
    )
    assert len(matched) > 0.8 * len(data.cohort.true_edges) and len(matched) > 0.88 * len(edges)
    assert matched["effect_true"].between(matched["lower"], matched["upper"]).mean() > 0.88
