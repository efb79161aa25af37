"""The error that users are meant to see, and helpers for wording its messages."""

from collections.abc import Iterable, Mapping
from itertools import islice

_MAX_QUOTED_LENGTH = 60


class InputError(ValueError):
    """Bad input or settings. The message is one line that names the source and the cause."""


def quote_examples(values: Iterable[object], limit: int = 3) -> str:
    """Quote the first ``limit`` values for a message, as in ``'a', 'b', 'c', ...``."""
    quoted = [repr(str(value)[:_MAX_QUOTED_LENGTH]) for value in islice(values, limit + 1)]
    if not quoted:
        return "none"
    text = ", ".join(quoted[:limit])
    return f"{text}, ..." if len(quoted) > limit else text


def format_exclusion_counts(counts: Mapping[str, int]) -> str:
    """Word the numbers excluded by reason, as in ``12 multiallelic, 3 failed filter``."""
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in counts.items())
