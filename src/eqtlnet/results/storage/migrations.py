"""Brings the ``run.json`` of an earlier format up to date, as it is read."""

import re
from pathlib import Path
from typing import Any

from eqtlnet.results.storage import layout
from eqtlnet.results.storage.manifest import Manifest
from eqtlnet.results.tables import (
    files_of_step,
)

_PART = re.compile(r"part-(empty|[\d-]+)\.parquet|" + layout.INDIVIDUAL_FILE.pattern)


def from_format_1(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Add the list of files, and the options and counts that format 1 did not have."""
    record = dict(record)
    steps = [*record, *record.pop("being_replaced", ())]
    files = _files_of_the_scan(folder, record.pop("bytes", {}))
    later = [table for step in steps for table in files_of_step(step)]
    later += [f"{layout.CALIBRATION}/{check}.png" for check in record.get("calibration", ())]
    files |= {file: (folder / file).stat().st_size for file in later if (folder / file).is_file()}
    if record["command"] != "compare":
        # No variant was left out for its quality.
        record["parameters"] = record["parameters"] | {"min_r2": 0, "keep_failed": True}
        largest = max(group["n_donors"] for group in record["groups"] if not group["skipped"])
        record["study"] = record["study"] | {"n_analysed_donors": largest}
    return record | {"files": files}


def _files_of_the_scan(folder: Path, totals: dict[str, int]) -> Manifest:
    """Format 1 kept only each table's total size, so its parts are told by their names."""
    files: Manifest = {}
    for name, total in totals.items():
        if not (folder / name).is_dir():
            files[name] = total
            continue
        parts = sorted(path for path in (folder / name).iterdir() if _PART.fullmatch(path.name))
        sizes = {f"{name}/{path.name}": path.stat().st_size for path in parts}
        files |= sizes
        if sum(sizes.values()) != total:  # an entry that no file has, so that it is refused
            files[f"{name}/(one of its parts)"] = 0
    return files
