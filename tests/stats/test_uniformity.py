"""Verdicts on whether p-values are uniform."""

import numpy as np
import pytest

from eqtlnet.stats.uniformity import Uniformity


@pytest.mark.parametrize(
    "power, verdict", [(1, "calibrated"), (1.3, "inflated"), (0.7, "conservative")]
)
def test_verdicts(power, verdict):
    pvalues = np.random.default_rng(0).random(20_000) ** power
    assert Uniformity.from_pvalues(pvalues, np.arange(20_000) // 10).verdict == verdict


def test_a_few_genes_in_strong_ld_cannot_be_judged():
    assert (
        Uniformity.from_pvalues(
            np.repeat([0.01, 0.3, 0.5, 0.9], 1000), np.arange(4000) // 1000
        ).verdict
        == "inconclusive"
    )
