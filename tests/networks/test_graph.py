"""Components and modules of a network."""

import pandas as pd
import pytest

from eqtlnet.networks.graph import node_table


@pytest.mark.parametrize("greedy", [False, True])
def test_two_stars_that_touch_are_two_modules_of_one_component(greedy):
    pairs = [(hub, f"{hub}{k}") for hub in "ab" for k in range(6 + (hub == "b"))] + [
        ("b", "a"),
        ("x", "y"),
    ]
    nodes, modularity = node_table(
        pd.DataFrame(pairs, columns=["regulator", "target"]).assign(effect=-1),
        greedy=greedy,
        seed=0,
    )
    nodes = nodes.set_index("gene_id")
    assert nodes.loc[
        ["b", "b3", "a", "a3", "x"], ["component", "module"]
    ].T.to_numpy().tolist() == [[1, 1, 1, 1, 2], [1, 1, 2, 2, 3]]
    assert (
        nodes.loc["b", ["rank", "n_targets", "n_repressed"]].tolist() == [1, 8, 8]
        and modularity > 0.4
    )
