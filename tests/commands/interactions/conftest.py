"""The scan for interactions that several modules read."""

from typing import NamedTuple

import numpy as np
import pytest

import eqtlnet
from tests.helpers.cohorts import Data, stateful


class ScannedCohort(NamedTuple):
    data: Data
    results: eqtlnet.Results


@pytest.fixture(scope="package")
def scanned():
    # Larger state effects would bend library sizes, and so the true slopes of relative expression.
    data = stateful(
        interacting_share=0.6, interaction_size=0.2, slope_sd=0.05, egene_share=0.6, state_sd=0.1
    )
    data.expression.obsm["X_umap"] = np.arange(6000.0).reshape(3000, 2)
    return ScannedCohort(data, data.interact())
