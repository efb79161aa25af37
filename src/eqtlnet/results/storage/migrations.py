"""Brings the ``run.json`` of an earlier format up to date, as it is read."""

import re
from pathlib import Path
from typing import Any

from eqtlnet.results.storage import layout
from eqtlnet.results.storage.manifest import Manifest
from eqtlnet.results.tables import files_of_step

# The names of the files that format 1 wrote in subfolders.
_PART_NAME = re.compile(r"part-(empty|[\d-]+)\.parquet|" + layout.INDIVIDUAL_FILE.pattern)


def from_format_1(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Add the manifest, and the options and counts that format 1 did not have."""
    record = dict(record)
    total_sizes = record.pop("bytes", {})
    interrupted_steps = record.pop("being_replaced", ())
    files = _scan_files(folder, total_sizes)
    files.update(_later_step_files(folder, record, interrupted_steps))
    if record["command"] != "compare":
        # Format 1 left no variant out for its quality.
        record["parameters"] = record["parameters"] | {"min_r2": 0, "keep_failed": True}
        donor_counts = [group["n_donors"] for group in record["groups"] if not group["skipped"]]
        record["study"] = record["study"] | {"n_analysed_donors": max(donor_counts)}
    record["files"] = files
    return record


def _scan_files(folder: Path, total_sizes: dict[str, int]) -> Manifest:
    """List the scan's files. Format 1 kept only each table's size, so parts are told by name."""
    files: Manifest = {}
    for name, total_size in total_sizes.items():
        if not (folder / name).is_dir():
            files[name] = total_size
            continue
        parts = [path for path in (folder / name).iterdir() if _PART_NAME.fullmatch(path.name)]
        sizes = {f"{name}/{path.name}": path.stat().st_size for path in sorted(parts)}
        files.update(sizes)
        if sum(sizes.values()) != total_size:
            # No file has this name, so the table is refused as incomplete.
            files[f"{name}/(one of its parts)"] = 0
    return files


def _later_step_files(
    folder: Path, record: dict[str, Any], interrupted_steps: list[str]
) -> Manifest:
    """List the files of later steps as they are on disk, since format 1 kept no sizes for them."""
    files = [file for step in (*record, *interrupted_steps) for file in files_of_step(step)]
    files += [f"{layout.CALIBRATION}/{check}.png" for check in record.get("calibration", ())]
    return {file: (folder / file).stat().st_size for file in files if (folder / file).is_file()}
