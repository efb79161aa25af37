"""The model is chosen by what the values are."""

import pytest

import eqtlnet


def test_auto_takes_the_count_model_only_for_counts_left_as_they_are(cells):
    def model(**options):
        return cells.map(no_qc=True, **options).record["study"]["model"]

    assert (model(), model(normalize="log1p")) == ("count", "linear")
    cells.expression.X = cells.expression.X.log1p()
    assert model() == "linear"


def test_other_values_are_refused_with_the_layers_that_hold_counts(cells, tmp_path):
    data = cells.expression
    data.layers["umis"] = data.X.copy()
    data.layers["scaled"] = data.X / 3
    data.X = data.X.log1p()
    data.write_h5ad(tmp_path / "cells.h5ad")
    for expression in (data, tmp_path / "cells.h5ad"):
        with pytest.raises(eqtlnet.InputError, match=r"needs raw counts.*--layer 'umis'$"):
            cells.map(expression=expression, model="count")
    with pytest.raises(eqtlnet.InputError, match="--normalize cannot apply"):
        cells.map(model="nb", normalize="log1p")
