"""Puts a page together as one file."""

import base64
import gzip
import json
import math
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

_SCRIPTS = "dom.js table.js network.js circle.js evidence.js explorer.js page.js"


def script_columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    """Return a table for the scripts, with four digits of each fraction."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | list):
            return [plain(each) for each in value]
        if not isinstance(value, float):
            return None if value is pd.NA else value
        if value.is_integer() and abs(value) < 1e15:
            return int(value)
        return float(f"{value:.4g}") if math.isfinite(value) else None

    return {name: [plain(value) for value in table[name].tolist()] for name in table}


def asset(name: str) -> Markup:
    return Markup((files("eqtlnet.html_report") / "assets" / name).read_text("utf-8"))


def render(text: dict[str, Any], data: dict[str, Any]) -> str:
    """``text`` is escaped into the template. ``data`` is packed for the scripts."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["count"] = "{:,}".format
    packed = gzip.compress(
        json.dumps(data, separators=(",", ":"), allow_nan=False).encode(), 6, mtime=0
    )
    return environment.from_string(asset("page.html")).render(
        **text,
        styles=asset("page.css"),
        library=asset("cytoscape.min.js") if data["networks"] else "",
        scripts=Markup("\n").join(map(asset, _SCRIPTS.split())),
        data=base64.b64encode(packed).decode(),
    )
