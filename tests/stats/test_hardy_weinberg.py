"""The exact test of Hardy-Weinberg equilibrium, against PLINK."""

import numpy as np
import pandas as pd

from eqtlnet.stats.hardy_weinberg import hardy_weinberg_pvalues
from tests.helpers.paths import STORED


def test_hardy_weinberg_matches_plink():
    table = pd.read_csv(STORED / "hardy.tsv", sep="\t")
    counts = table.iloc[:, :3].to_numpy()
    calls = np.array([np.repeat([0, 1, 2, -9], [*row, 150 - row.sum()]) for row in counts])
    np.testing.assert_allclose(hardy_weinberg_pvalues(calls), table["P"], rtol=1e-5)
