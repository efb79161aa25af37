"""How a `Results` object shows itself, at a prompt and in a notebook. No table is read for it."""

from html import escape
from pathlib import Path

import pandas as pd

from eqtlnet.results.record import GroupRecord, RunRecord, ScanRecord, kind_of
from eqtlnet.results.tables.declaration import Table

_MAX_GROUPS_SHOWN = 30


def as_text(path: Path, record: RunRecord, tables: list[Table]) -> str:
    """Return a few lines: the folder, what each group has, and the tables' names."""
    lines = [f"Results of {kind_of(record)} in {path}"]
    lines.append(_findings(record).to_string(index=False, max_rows=_MAX_GROUPS_SHOWN))
    if tables:
        lines.append("Tables: " + ", ".join(table.name for table in tables))
    return "\n".join(lines)


def as_html(path: Path, record: RunRecord, tables: list[Table]) -> str:
    """Return the same for a notebook, with what each table holds."""
    title = f"<p><b>Results of {kind_of(record)}</b> in <code>{escape(str(path))}</code></p>"
    findings = _findings(record).to_html(index=False, max_rows=_MAX_GROUPS_SHOWN)
    items = [f"<li><code>.{table.name}</code>: {escape(table.meaning)}</li>" for table in tables]
    return f"{title}{findings}<ul>{''.join(items)}</ul>"


def _findings(record: RunRecord) -> pd.DataFrame:
    """Return a row per group, or one for a comparison."""
    if record["command"] == "compare":
        pooled = record["pooled"]
        row = {
            "cohorts": ", ".join(record["cohorts"]),
            "pooled genes": f"{pooled['n_genes']:,}",
            "eGenes": f"{pooled['n_egenes']:,}",
        }
        return pd.DataFrame([row])
    rows = [_group_findings(record, group) for group in record["groups"]]
    return pd.DataFrame(rows).fillna("")


def _group_findings(record: ScanRecord, group: GroupRecord) -> dict[str, str]:
    """Return a group's sizes and discoveries, as text by the columns' headings."""
    unit = "cells" if record["study"]["single_cell"] else "samples"
    counts = {
        "donors": group["n_donors"],
        unit: group["n_rows"],
        "genes": group.get("n_genes"),
        "eGenes": group.get("n_egenes"),
        "interacting genes": group.get("n_interacting"),
    }
    name = group["name"]
    if "finemap" in record and name in record["finemap"]["groups"]:
        counts["credible sets"] = record["finemap"]["groups"][name]["n_sets"]
    if "network" in record and name in record["network"]["groups"]:
        counts["edges"] = record["network"]["groups"][name]["n_edges"]
    label = f"{name} (skipped)" if group["skipped"] else name
    formatted = {heading: f"{count:,}" for heading, count in counts.items() if count is not None}
    return {"group": label} | formatted
