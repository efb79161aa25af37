"""How a table of results and its columns are declared."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self, overload

import pandas as pd
import pyarrow as pa

from eqtlnet.errors import InputError

TEXT = pa.string()
NUMBER = pa.float64()
NUMBERS = pa.list_(NUMBER)
INTEGER = pa.int64()
SMALL_INTEGER = pa.int32()
BOOLEAN = pa.bool_()
# Written from a dictionary, which spares making a string per row, and read back as plain text.
LABEL = pa.dictionary(pa.int32(), TEXT)

# The command or flag that gives a table some of its columns.
Condition = Literal[
    "map",
    "interact",
    "compare",
    "--dominance",
    "--permutations",
    "--method slopes",
    "--method nathan",
    "--method airqtl",
]


@dataclass(frozen=True)
class Column:
    """A column's name, Arrow type and meaning, as the manual gives it.

    If ``only_with`` names any conditions, a table has the column when one of them holds.
    """

    name: str
    type: "pa.DataType"
    meaning: str
    only_with: tuple[Condition, ...] = ()
    nullable: bool = True


def only_with(conditions: tuple[Condition, ...], *columns: Column) -> list[Column]:
    """Return these columns as ones that a table has only under one of the conditions."""
    return [replace(column, only_with=conditions) for column in columns]


def never_missing(*columns: Column) -> list[Column]:
    """Return these columns as ones with no nulls, which are quicker to write."""
    return [replace(column, nullable=False) for column in columns]


class NoSuchTable(InputError, AttributeError):
    """A table that has not been made. As an AttributeError, it lets `hasattr` ask for one."""


class TableReader(Protocol):
    """An object whose attributes are tables, such as `Results`."""

    def read(self, table: "Table") -> pd.DataFrame: ...


class Table:
    """A table of results. On the class it is this declaration, and on `Results` a data frame.

    Parameters
    ----------
    meaning
        What a row is.
    made_by
        The command that writes it, with any flag that it takes to do so.
    columns
        In the order in which they are written.
    step
        For a later step's table, that step's key in ``run.json``.
    derived_from
        The later steps that it is made from. It is deleted when one of those runs again.
    is_long
        Whether it has a row per pair of gene and variant, and so is compressed when exported.
    """

    def __init__(
        self,
        meaning: str,
        *,
        made_by: str,
        columns: Iterable[Column],
        step: str | None = None,
        derived_from: tuple[str, ...] = (),
        is_long: bool = False,
    ) -> None:
        self.meaning = meaning
        self.made_by = made_by
        self.columns = tuple(columns)
        self.step = step
        self.derived_from = derived_from
        self.is_long = is_long
        self.__doc__ = f"{meaning} From ``eqtlnet {made_by}``."

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.file = f"{name}.parquet"

    @overload
    def __get__(self, reader: None, owner: type) -> Self: ...
    @overload
    def __get__(self, reader: TableReader, owner: type) -> pd.DataFrame: ...
    def __get__(self, reader: TableReader | None, owner: type) -> Any:
        """Return this declaration on the class, and the table's rows on an object."""
        if reader is None:
            return self
        frame = reader.read(self)
        # A later step can be run again, so only the scan's own tables are remembered.
        if self.step is None:
            vars(reader)[self.name] = frame
        return frame

    def schema(self, *conditions: Condition) -> "pa.Schema":
        """Return the Arrow schema that the table has under these conditions."""
        return pa.schema(
            pa.field(column.name, column.type, column.nullable)
            for column in self.columns
            if not column.only_with or set(column.only_with) & set(conditions)
        )

    def from_rows(self, rows: list[dict[str, Any]], *conditions: Condition) -> "pa.Table":
        """Return rows as this table. Other keys are left out, and absent ones are missing."""
        schema = self.schema(*conditions)
        arrays = [
            pa.array([row.get(field.name) for row in rows], field.type, from_pandas=True)
            for field in schema
        ]
        return pa.table(arrays, schema=schema)

    def __repr__(self) -> str:
        return f"Table({self.name!r})"
