"""Results are made apart from the earlier ones, and take their place only when whole."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError
from eqtlnet.execute.files import atomic_write, ensured_folder, remove
from eqtlnet.results.record import RunRecord
from eqtlnet.results.storage import layout, manifest
from eqtlnet.results.storage.folder import (
    as_json,
    has_our_report,
    is_inside,
    read_record,
    scan_files,
)
from eqtlnet.results.storage.layout import INDIVIDUAL, PARTS, RECORD, REPORT, UNFINISHED
from eqtlnet.results.storage.private import OWNER_ONLY, locked_private_folder
from eqtlnet.results.tables import (
    TABLE_FILES,
)

_PLAN, _SWAPPING = "plan.json", "swapping"


@dataclass(frozen=True)
class Plan:
    """What a run is to make.

    Attributes
    ----------
    identity
        Its command, parameters and inputs; None if some inputs are objects.
    stamp
        A digest of those, of the program, and of the times of files too large to be read whole.
    inputs
        The files that it reads.
    """

    identity: dict[str, Any] | None
    stamp: str
    inputs: list[Path]
    writes_report: bool

    def is_that_of(self, record: Mapping[str, Any]) -> bool:
        identity = json.loads(as_json(self.identity))
        return identity is not None and all(record.get(key) == identity[key] for key in identity)


def is_finished(folder: Path, plan: Plan) -> bool:
    """Whether the folder holds this very run, with all that it wrote."""
    if (folder / INDIVIDUAL / UNFINISHED / _SWAPPING).exists():
        with locked_private_folder(folder):
            _swap(folder)
    if not (folder / RECORD).is_file():
        return False
    record = read_record(folder)
    is_whole = manifest.first_fault(folder, scan_files(record)) is None
    return record.get("stamp") == plan.stamp and is_whole


@contextmanager
def staged(folder: Path, plan: Plan, overwrite: bool) -> Iterator[Path]:
    """Yield a folder whose contents replace earlier results if the block succeeds.

    It has what an earlier attempt at the same plan left. Its parent is for the run's parts.
    """
    with ensured_folder(folder), locked_private_folder(folder) as private:
        root = private / UNFINISHED
        if (root / _SWAPPING).exists():
            _swap(folder)
        earlier = _replaceable_files(folder, plan, overwrite)
        is_resumed = (staging := root / plan.stamp).exists()
        if not is_resumed:
            remove(root)
            root.mkdir(OWNER_ONLY)
            staging.mkdir()
            (root / _PLAN).write_text(as_json(plan.identity or {}))
        try:
            yield staging
        except BaseException as error:
            # Bad input will be changed, and then its parts are of no use.
            is_useless = plan.identity is None or (isinstance(error, InputError) and not is_resumed)
            if is_useless or not _has_parts(root):
                remove(root)
            raise
        new = [*read_record(staging)["files"], *([REPORT] if (staging / REPORT).exists() else [])]
        with atomic_write(root / _SWAPPING) as draft:
            draft.write_text(as_json({"stamp": plan.stamp, "earlier": earlier, "new": new}))
        _swap(folder)


def _has_parts(root: Path) -> bool:
    return any(root.glob(f"{PARTS}/*.part"))


def _swap(folder: Path) -> None:
    """Move finished results into place. A run that is killed here is completed by the next."""
    root = folder / INDIVIDUAL / UNFINISHED
    swap = json.loads((root / _SWAPPING).read_text())
    staging = root / Path(swap["stamp"]).name
    # The record goes first and comes last, so that it vouches for the rest.
    if (staging / RECORD).exists():
        gone = [file for file in swap["earlier"] if file not in swap["new"] and is_inside(file)]
        manifest.delete(folder, [RECORD, *gone])
        (folder / INDIVIDUAL).chmod(OWNER_ONLY)
        for file in [*filter(is_inside, swap["new"]), RECORD]:
            if (staging / file).exists():
                (folder / file).parent.mkdir(exist_ok=True)
                shutil.move(staging / file, folder / file)
    for path in root.parent.glob(f"{UNFINISHED}-*"):  # later steps' parts, of the results that were
        remove(path)
    for name in (PARTS, staging.name, ""):
        remove(root / name)


def _replaceable_files(folder: Path, plan: Plan, overwrite: bool) -> list[str]:
    """Return the files of earlier results, or refuse if the run would cost the user anything."""
    record = read_record(folder) if os.path.lexists(folder / RECORD) else None
    earlier = list(record["files"]) if record else []
    if has_our_report(folder):
        earlier.append(REPORT)
    for file in _files_in_the_way(folder, plan):
        if file not in earlier:
            raise InputError(
                f"{folder}: has a {file} that eqtlnet did not write; move it away, or choose "
                "another --out"
            )
    for file in earlier:
        if (folder / file).resolve() in plan.inputs:
            raise InputError(f"{folder / file}: is an input; choose another --out")
    if not overwrite and (holding := _earlier_work(folder, record, plan)):
        raise InputError(
            f"{folder}: holds {holding}; choose another --out, or replace that with --overwrite"
        )
    return earlier


def _files_in_the_way(folder: Path, plan: Plan) -> Iterator[str]:
    """Yield the files that a run could replace, or that readers would take for its own."""
    for name in [*TABLE_FILES, *([REPORT] if plan.writes_report else [])]:
        if (folder / name).is_dir():
            yield from (f"{name}/{part.name}" for part in (folder / name).glob("[!._]*.parquet"))
        elif os.path.lexists(folder / name):
            yield name
    for path in (folder / INDIVIDUAL).iterdir():
        if layout.INDIVIDUAL_FILE.fullmatch(path.name):
            yield f"{INDIVIDUAL}/{path.name}"


def _earlier_work(folder: Path, record: RunRecord | None, plan: Plan) -> str | None:
    """Describe the work that this run would discard, if there is any."""
    root = folder / INDIVIDUAL / UNFINISHED
    if _has_parts(root):
        with suppress(FileNotFoundError, ValueError):
            if (stopped := json.loads((root / _PLAN).read_text())) and not plan.is_that_of(stopped):
                return "a stopped run from other inputs or settings"
    if record is None:
        return None
    if not plan.is_that_of(record):
        return "results from other inputs or settings"
    if fault := manifest.first_fault(folder, scan_files(record)):
        return f"results that are not whole, as {fault}"
    return "results from before eqtlnet or a large input was modified"
