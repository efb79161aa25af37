"""Prints the checks' results as Markdown tables, a row at a time."""


def print_header(*titles: str) -> None:
    """Print a table's column titles, and the line under them."""
    print_row(*titles)
    print("|" + "|".join("---" for _ in titles) + "|")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
