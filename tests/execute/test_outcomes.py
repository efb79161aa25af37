"""Saved outcomes come back as they were, and only as eqtlnet's classes."""

import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from eqtlnet.execute.outcomes import load_outcome, save_outcome
from eqtlnet.scan.pairs import Associations

_KINDS = st.sampled_from(["f4", "f8", "i1", "i8", "?", "U3"])


_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text()
    | arrays.arrays(_KINDS, arrays.array_shapes(min_side=0)),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.integers(), inner),
)  # fmt: skip


@given(_VALUES)
def test_outcomes_come_back_as_they_were(tmp_path_factory, value):
    path = tmp_path_factory.mktemp("part") / "a.part"
    save_outcome(path, Associations(np.arange(6)[::2], np.array(["a", None], object), value))
    loaded = load_outcome(path)
    assert repr(loaded.columns) == repr(value) and loaded.gene.tolist() == ["a", None]
    assert loaded.variant.tolist() == [0, 2, 4]


def test_an_outcome_can_name_no_foreign_class(tmp_path):
    save_outcome(tmp_path / "a.part", subprocess.CompletedProcess([], 0))
    with pytest.raises(ValueError, match="not one of eqtlnet's"):
        load_outcome(tmp_path / "a.part")
