"""Checks options against their declared types, as the command line's parser does for flags."""

import functools
import inspect
from collections.abc import Callable
from numbers import Real
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

from eqtlnet.errors import InputError

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

_IN_WORDS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list[str]: "a list of names",
}


def flag(name: str) -> str:
    """Return the command-line spelling of an option."""
    return "--" + name.replace("_", "-")


def checked(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Have a public function's keywords conform to their annotations before it runs."""
    annotations = inspect.get_annotations(function)

    @functools.wraps(function)
    def with_checks(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        for name, value in keywords.items():
            keywords[name] = conformed(name, value, annotations.get(name))
        return function(*arguments, **keywords)

    return with_checks


def conformed(name: str, value: Any, annotation: Any) -> Any:
    """Return a value in its plain type, as 1000 for 1e3 and "pool" for ["pool"], or refuse it.

    Other kinds of option, such as files and choices, are checked where they are used.
    """
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    choices = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
    plain = [kind for kind in kinds if kind is not NoneType and get_origin(kind) is not Literal]
    if not plain or not all(kind in _IN_WORDS for kind in plain):
        return value
    if (value is None and NoneType in kinds) or (isinstance(value, str) and value in choices):
        return value
    given = value.tolist() if hasattr(value, "tolist") else value  # NumPy's and pandas'
    for kind in sorted(plain, key=lambda kind: kind is not type(given) and kind is str):
        if (converted := _converted(given, kind)) is not None:
            return converted
    wanted = " or ".join([*(_IN_WORDS[kind] for kind in plain), *choices])
    raise InputError(f"{flag(name)} must be {wanted}, not {value!r}")


def _converted(value: Any, kind: Any) -> Any:
    """Return the value as this kind, or None if that would change its meaning."""
    items = list(value) if isinstance(value, list | tuple | set | range) else [value]
    if kind == list[str]:
        return (
            [str(item) for item in items] if all(isinstance(k, str | int) for k in items) else None
        )
    if kind is str:
        return items[0] if len(items) == 1 and isinstance(items[0], str) else None
    if not isinstance(value, Real):
        return None
    if kind is bool:
        return bool(value) if value in (0, 1) else None
    if isinstance(value, bool) or (kind is int and not float(value).is_integer()):
        return None
    return kind(value)


def refuse_unused(reason: str, **are_given: object) -> None:
    """Refuse the first of these options that was given, since it cannot apply."""
    for name, is_given in are_given.items():
        if is_given:
            raise InputError(f"{flag(name)} {reason}")
