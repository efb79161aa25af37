"""Prints the checks' results as Markdown tables, a row at a time."""


def print_header(*titles: str) -> None:
    """Print a table's column titles, and the line under them."""
    print_row(*titles)
    print("|" + "|".join("---" for _ in titles) + "|")


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table at once, so that a long run shows its progress."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
