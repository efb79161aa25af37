"""The cohort that the checks share."""

import pytest

from tests.helpers.cohorts import stateful


@pytest.fixture(scope="package")
def data():
    return stateful(
        slope_sd=0.15, egene_share=1, interacting_share=0.5, n_genes=250, ld_length=1, cell_sd=0
    )
