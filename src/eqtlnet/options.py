"""Checks of the options that users give: their types, their ranges, and whether they apply."""

import functools
import inspect
import os
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

from eqtlnet.errors import InputError
from eqtlnet.input_types import DataFrame

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

_TYPES_IN_WORDS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
    DataFrame: "a data frame",
    list[str]: "a list of names",
    tuple[float, float]: "two numbers",
}


def flag(name: str) -> str:
    """Return the command-line spelling of an option."""
    return "--" + name.replace("_", "-")


def union_members(annotation: Any) -> tuple[Any, ...]:
    """Return the types that an annotation allows: those of a union, or else the one."""
    if get_origin(annotation) in (Union, UnionType):
        return get_args(annotation)
    return (annotation,)


def type_checked(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Have a public function's arguments take their declared types, or be refused, as it starts."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked_function(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        call = signature.bind(*args, **kwargs)
        for name, value in call.arguments.items():
            annotation = signature.parameters[name].annotation
            call.arguments[name] = as_declared_type(name, value, annotation)
        return function(*call.args, **call.kwargs)

    return checked_function


def as_declared_type(name: str, value: Any, annotation: Any) -> Any:
    """Return an option's value in its declared type, or refuse it by name.

    A value that can mean only one thing is converted, as 1e3 to 1000 and ["pool"] to "pool".
    """
    try:
        return _convert(value, annotation)
    except TypeError:
        expected = _in_words(annotation)
        raise InputError(f"{flag(name)} must be {expected}, not {reprlib.repr(value)}") from None


def require_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse an option that is not a number from ``low`` to ``high``."""
    if not isinstance(value, Real) or not low <= value <= high:
        raise InputError(f"{flag(name)} must be a number from {low} to {high}, not {value!r}")


def refuse_unused(reason: str, **is_given: object) -> None:
    """Refuse the first of these options that was given, since it cannot apply."""
    for name in is_given:
        if is_given[name]:
            raise InputError(f"{flag(name)} {reason}")


def parse_size(text: str) -> int:
    """Return the bytes in a size such as ``6G`` or ``512MiB``; units are powers of 1,024."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([KMGT])(I?B)?\s*", str(text).upper())
    if not match:
        raise InputError(f"--memory must be a size with a unit, such as 6G or 800M, not {text!r}")
    return int(float(match[1]) * 1024 ** (1 + "KMGT".index(match[2])))


def _convert(value: Any, annotation: Any) -> Any:
    """Return the value as one of the annotation's types; raise TypeError if it fits none."""
    if hasattr(type(value), "tolist"):  # NumPy's scalars and arrays, and pandas' columns
        value = value.tolist()
    allowed_types = union_members(annotation)
    if any(_is_instance(value, allowed) for allowed in allowed_types):
        return value
    # Text comes last, so that a list of one name stays a list where lists are allowed.
    for allowed in sorted(allowed_types, key=lambda allowed: allowed is str):
        try:
            return _convert_to(value, allowed)
        except TypeError:
            continue
    raise TypeError


def _is_instance(value: Any, allowed: Any) -> bool:
    """Tell whether a value needs no conversion. Collections always get their items checked."""
    if get_origin(allowed) is Literal:
        return isinstance(value, str) and value in get_args(allowed)
    if get_origin(allowed) is not None:
        return False
    if allowed is int:
        return type(value) is int  # True is an int to Python
    return isinstance(value, allowed)


def _convert_to(value: Any, allowed: Any) -> Any:
    """Convert a value to one type; raise TypeError if that would change its meaning."""
    if get_origin(allowed) in (list, Sequence, tuple, dict):
        return _convert_collection(value, allowed)
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if allowed is bool and is_number and value in (0, 1):
        return bool(value)
    if allowed is int and is_number and float(value).is_integer():
        return int(value)
    if allowed is float and is_number:
        return float(value)
    if allowed is Path and isinstance(value, os.PathLike):
        return Path(value)
    if allowed is str and isinstance(value, list | tuple) and len(value) == 1:
        return _convert(value[0], str)
    raise TypeError


def _convert_collection(value: Any, allowed: Any) -> Any:
    """Convert a value to a list, tuple or dictionary. A single item counts as a list of one."""
    item_types = get_args(allowed)
    if get_origin(allowed) is dict:
        if not isinstance(value, Mapping):
            raise TypeError
        return {key: _convert(item, item_types[1]) for key, item in value.items()}

    is_single = isinstance(value, str | Mapping | DataFrame) or not isinstance(value, Iterable)
    items = [value] if is_single else list(value)
    if get_origin(allowed) is tuple:
        if len(items) != len(item_types):
            raise TypeError
        return tuple(map(_convert, items, item_types))
    if item_types[0] is str:  # chromosomes and genes can be named by numbers
        items = [str(item) if isinstance(item, Integral) else item for item in items]
    return [_convert(item, item_types[0]) for item in items]


def _in_words(annotation: Any) -> str:
    """Describe the values that an annotation allows, for an error message."""
    allowed_types = union_members(annotation)
    phrases = []
    for allowed in allowed_types:
        if allowed is NoneType or (allowed is str and Path in allowed_types):
            continue
        if allowed in _TYPES_IN_WORDS:
            phrases.append(_TYPES_IN_WORDS[allowed])
        elif get_origin(allowed) is Literal:
            choices = get_args(allowed)
            phrases.append(choices[0] if len(choices) == 1 else "one of " + ", ".join(choices))
        elif get_origin(allowed) is dict:
            phrases.append("a dictionary of those")
        elif get_origin(allowed) is not None:
            phrases.append("a list of those" if phrases else "a list")
        else:
            phrases.append(f"an object of {allowed.__name__}")
    return " or ".join(phrases)
