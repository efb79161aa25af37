"""Fills in the template, and embeds the styles, the scripts and their data in it."""

import base64
import gzip
import json
import math
from importlib.resources import files
from typing import Any, TypeAlias

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

# A table as the scripts read it: a list of JSON values for each column.
ScriptTable: TypeAlias = dict[str, list[Any]]

# They are joined into one script, and so share their names. The last starts the page.
_SCRIPTS = (
    "dom.js",
    "format.js",
    "table.js",
    "network.js",
    "graph.js",
    "circle.js",
    "network_tables.js",
    "evidence.js",
    "explorer.js",
    "page.js",
)
_MAX_EXACT_INTEGER = 1e15  # JavaScript's numbers hold every integer up to this


def read_asset(name: str) -> str:
    """Return the text of a file in ``assets``."""
    return (files("eqtlnet.html_report") / "assets" / name).read_text("utf-8")


def script_table(table: pd.DataFrame) -> ScriptTable:
    """Return a table for the scripts. To keep the page small, fractions have four digits."""
    return {name: [_json_value(value) for value in table[name].tolist()] for name in table}


def _json_value(value: Any) -> Any:
    """Return a table's entry as JSON can hold it, with None for what is missing or infinite."""
    if isinstance(value, np.ndarray | list):
        return [_json_value(item) for item in value]
    if not isinstance(value, float):
        return None if value is pd.NA else value
    if value.is_integer() and abs(value) < _MAX_EXACT_INTEGER:
        return int(value)
    return float(f"{value:.4g}") if math.isfinite(value) else None


def render_page(title: str, report: object | None, script_data: dict[str, Any]) -> str:
    """Return a page's HTML.

    Parameters
    ----------
    title
        The name of the results, or of the network.
    report
        What the template shows, with its text escaped; None for a page of the explorer alone.
    script_data
        What the scripts show. It is embedded as compressed JSON, and must have ``networks``.
    """
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["with_commas"] = "{:,}".format
    json_text = json.dumps(script_data, separators=(",", ":"), allow_nan=False)
    compressed = gzip.compress(json_text.encode(), compresslevel=6, mtime=0)
    has_network = bool(script_data["networks"])
    return environment.from_string(read_asset("page.html")).render(
        title=title,
        report=report,
        has_network=has_network,
        styles=Markup(read_asset("page.css")),
        cytoscape=Markup(read_asset("cytoscape.min.js")) if has_network else "",
        scripts=Markup("\n".join(read_asset(name) for name in _SCRIPTS)),
        script_data=base64.b64encode(compressed).decode(),
    )
