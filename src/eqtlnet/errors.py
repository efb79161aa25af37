"""The error that users are meant to see."""

from collections.abc import Iterable, Mapping
from itertools import islice


class InputError(ValueError):
    """Bad input or settings. The message is one line that names the source and the cause."""


def examples(values: Iterable[object], most: int = 3) -> str:
    """Quote the first few values, for a message."""
    first = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "") if first else "none"


def counted_causes(counts: Mapping[str, int]) -> str:
    """Word the counts of what was left out by reason, for a message."""
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in counts.items())
