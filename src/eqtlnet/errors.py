"""The error that users are meant to see."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Bad input or settings. The message is one line that names the source and the cause."""


def examples(values: Iterable[object], most: int = 3) -> str:
    """Quote the first few values, for a message."""
    first = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "") if first else "none"
