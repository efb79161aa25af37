"""Fixtures for every test, and Hypothesis's settings."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.helpers.cohorts import bulk, single_cell

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def cells():
    return single_cell()


@pytest.fixture
def samples():
    return bulk()


@pytest.fixture(scope="session")
def public():
    if "EQTLNET_DATA" not in os.environ:
        pytest.skip("EQTLNET_DATA does not name the folder of public data")
    return Path(os.environ["EQTLNET_DATA"])
