"""Public functions take their options by keyword."""

import inspect

import pytest

import eqtlnet


@pytest.mark.parametrize(
    "name", [name for name in eqtlnet.__all__ if name.islower() and name != "plot"]
)
def test_public_functions_take_few_positional_arguments(name):
    parameters = inspect.signature(getattr(eqtlnet, name)).parameters.values()
    assert sum(parameter.kind == parameter.POSITIONAL_OR_KEYWORD for parameter in parameters) <= 3
