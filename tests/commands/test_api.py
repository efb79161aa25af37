"""Each public function declares all of its options, and its command follows from that."""

import inspect
import typing
from dataclasses import MISSING, fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.cli.app import app
from eqtlnet.commands.declaration import COMMANDS
from eqtlnet.commands.docstrings import parameter_descriptions
from eqtlnet.input_types import GenotypesLike, Names, TablesLike
from eqtlnet.options import as_declared_type, flag

FUNCTIONS = [command.function for command in COMMANDS]
PLOTS = [getattr(eqtlnet.plot, name) for name in eqtlnet.plot.__all__]


def name_of(function):
    return function.__name__


def test_every_command_is_a_public_function():
    assert all(getattr(eqtlnet, function.__name__) is function for function in FUNCTIONS)


@pytest.mark.parametrize("function", FUNCTIONS + PLOTS, ids=name_of)
def test_help_shows_every_option_with_its_type_and_meaning(function):
    parameters = inspect.signature(function).parameters
    assert all(option.kind is not option.VAR_KEYWORD for option in parameters.values())
    assert set(typing.get_type_hints(function)) == {*parameters, "return"}
    assert list(parameter_descriptions(function.__doc__)) == list(parameters)
    docstring = inspect.getdoc(function)
    assert "\nReturns\n---" in docstring
    assert "\nExamples\n---" in docstring


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.function.__name__)
def test_every_option_is_a_flag_with_help(command):
    arguments = app[command.function.__name__].assemble_argument_collection(parse_docstring=True)
    help_of_flags = {name: option.parameter.help for option in arguments for name in option.names}
    for name in inspect.signature(command.function).parameters:
        if name != command.positional:
            assert help_of_flags[flag(name)]


@pytest.mark.parametrize(
    ("function", "settings"),
    [
        (eqtlnet.map, eqtlnet.Settings),
        (eqtlnet.run, eqtlnet.Settings),
        (eqtlnet.interact, eqtlnet.InteractionSettings),
    ],
)
def test_a_scans_signature_has_every_setting(function, settings):
    parameters = inspect.signature(function).parameters
    for option in fields(settings):
        if option.init:
            default = inspect.Parameter.empty if option.default is MISSING else option.default
            assert parameters[option.name].annotation == option.type
            assert parameters[option.name].default == default


@pytest.mark.parametrize(
    ("value", "annotation", "expected"),
    [
        (1e3, int, 1000),
        (np.float32(0.5), float | None, 0.5),
        (["pool"], str | None, "pool"),
        (("pool",), Names, ["pool"]),
        (pd.Series(["a", "b"]), Names, ["a", "b"]),
        (range(21, 23), list[str], ["21", "22"]),
        ([0, 0.5], tuple[float, float], (0.0, 0.5)),
        ((Path("a"), "b"), GenotypesLike, [Path("a"), "b"]),
        ({"height": "h.tsv"}, TablesLike, {"height": "h.tsv"}),
    ],
)
def test_a_value_with_one_meaning_takes_its_declared_type(value, annotation, expected):
    converted = as_declared_type("option", value, annotation)
    assert converted == expected
    assert type(converted) is type(expected)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (eqtlnet.map, {"expression": 3}, "--expression must be a path or a data frame or"),
        (eqtlnet.map, {"expression": "e", "out": 3}, "--out must be a path, not 3"),
        (eqtlnet.map, {"expression": "e", "genotypes": [1.5]}, "--genotypes must be a path"),
        (eqtlnet.map, {"expression": "e", "model": "glm"}, "--model must be one of auto, linear"),
        (eqtlnet.map, {"expression": "e", "scheduler": 8786}, "--scheduler must be"),
        (eqtlnet.finemap, {"results": None}, "--results must be a path or"),
        (eqtlnet.finemap, {"results": "r", "penalties": [1]}, "--penalties must be two numbers"),
        (eqtlnet.coloc, {"results": "r", "gwas": {"height": 3}}, "--gwas must be a path"),
    ],
)
def test_a_file_or_choice_of_another_type_is_refused_by_name(function, arguments, message):
    with pytest.raises(eqtlnet.InputError, match=message):
        function(**arguments)
