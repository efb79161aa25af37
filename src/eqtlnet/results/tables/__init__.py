"""The registry of result tables: each one's name, columns, meanings and the step that makes it.

`Results`, the steps that write tables, the exports and docs/tables.md all follow from it. To add a
table, declare it in its topic's class.
"""

from eqtlnet.results.tables.comparison import ComparisonTables
from eqtlnet.results.tables.declaration import Condition, Table
from eqtlnet.results.tables.finemapping import FinemappingTables
from eqtlnet.results.tables.interactions import InteractionTables
from eqtlnet.results.tables.networks import NetworkTables
from eqtlnet.results.tables.scan import ScanTables
from eqtlnet.settings import InteractionSettings, Settings

_METHOD_CONDITIONS: dict[str, Condition] = {
    "slopes": "--method slopes",
    "nathan": "--method nathan",
    "airqtl": "--method airqtl",
}


class Tables(ScanTables, InteractionTables, FinemappingTables, NetworkTables, ComparisonTables):
    """Every table, by its name."""


ALL_TABLES = tuple(
    table
    for topic in Tables.__bases__
    for table in vars(topic).values()
    if isinstance(table, Table)
)
TABLE_FILES = tuple(table.file for table in ALL_TABLES)
LATER_STEP_FILES = tuple(table.file for table in ALL_TABLES if table.step is not None)


def files_of_step(step: str) -> list[str]:
    """Return the files of the tables that a later step can write."""
    return [table.file for table in ALL_TABLES if table.step == step]


def steps_derived_from(step: str) -> set[str]:
    """Return the later steps whose tables are out of date once this step has run again."""
    return {table.step for table in ALL_TABLES if table.step and step in table.derived_from}


def conditions_of(settings: Settings) -> list[Condition]:
    """Return the conditions that decide which columns a scan's tables have."""
    if isinstance(settings, InteractionSettings):
        return ["interact", _METHOD_CONDITIONS[settings.method]]
    conditions: list[Condition] = ["map"]
    if settings.dominance:
        conditions.append("--dominance")
    if settings.permutations:
        conditions.append("--permutations")
    return conditions
