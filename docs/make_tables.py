"""Writes docs/tables.md from the registry of tables. ``make docs`` runs it."""

from pathlib import Path

from eqtlnet.results.tables import ALL_TABLES
from eqtlnet.results.tables.declaration import Column, Table

_INTRODUCTION = """\
# Tables

Every table of a [results folder](outputs.md), with its columns in their order. `make docs`
writes this page from `src/eqtlnet/results/tables/`.
"""


def tables_page() -> str:
    """Return the page: an index, and then a section per table."""
    index = ["| Table | Made by |", "|---|---|"]
    index += [f"| [`{table.name}`](#{table.name}) | `{table.made_by}` |" for table in ALL_TABLES]
    return "\n".join([_INTRODUCTION, *index, "", *map(_section, ALL_TABLES)])


def _section(table: Table) -> str:
    lines = [f"## {table.name}", "", f"`{table.file}`: {table.meaning}", ""]
    lines += ["| Column | Meaning |", "|---|---|", *map(_row, table.columns), ""]
    return "\n".join(lines)


def _row(column: Column) -> str:
    meaning = column.meaning
    if column.only_with:
        conditions = " or ".join(f"`{condition}`" for condition in column.only_with)
        meaning += f" (only with {conditions})"
    return f"| `{column.name}` | {meaning} |"


if __name__ == "__main__":
    Path(__file__).with_name("tables.md").write_text(tables_page(), "utf-8")
