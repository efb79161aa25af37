"""The test for population structure, against shuffles of donors."""

import numpy as np
import pytest

from eqtlnet.stats.ancestry import structure_pvalue


@pytest.mark.parametrize("n_markers", [5, 200])
def test_the_pvalue_is_that_of_donor_shuffles(n_markers):
    rng = np.random.default_rng(n_markers)
    first, second = (x @ x.T for x in rng.normal(size=(2, 80, n_markers)))
    orders = [rng.permutation(80) for _ in range(1500)]
    pvalues = np.array(
        [structure_pvalue((first, second[np.ix_(o, o)]), np.ones((80, 1))) for o in orders]
    )
    assert 0.03 < (pvalues < 0.05).mean() < 0.075
    assert (pvalues < 0.005).mean() < 0.012
