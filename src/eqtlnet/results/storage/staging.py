"""Builds new results beside the earlier ones, and swaps them in only when they are complete.

Until then, a run keeps all of its work in ``individual_level/.eqtlnet-unfinished/``:

    plan.json      the run's identity, by which a later run tells whose checkpoints these are
    parts/         the checkpoints
    <stamp>/       the staging folder, laid out like a results folder
    swapping       once the results are complete: which files to delete, and which to move

A run that is killed before ``swapping`` is written leaves the earlier results untouched. If it is
killed afterwards, the next run finishes the swap.
"""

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
    is_results_path,
    read_record,
    scan_files,
)
from eqtlnet.results.storage.layout import INDIVIDUAL, PARTS, RECORD, REPORT, UNFINISHED
from eqtlnet.results.storage.private import OWNER_ONLY, locked_private_folder
from eqtlnet.results.tables import TABLE_FILES

_PLAN_FILE = "plan.json"
_SWAP_FILE = "swapping"


@dataclass(frozen=True)
class RunPlan:
    """What a run is to make.

    Attributes
    ----------
    identity
        Its command, parameters and inputs' fingerprints; None if some inputs are Python objects.
    stamp
        A digest of those, of the program, and of the times of files too large to be read whole.
    inputs
        The files that it reads.
    writes_report
        Whether it will write a report.html.
    """

    identity: dict[str, Any] | None
    stamp: str
    inputs: list[Path]
    writes_report: bool

    def matches(self, record: Mapping[str, Any]) -> bool:
        """Tell whether a record that was read from JSON has this plan's identity."""
        if self.identity is None:
            return False
        identity = json.loads(as_json(self.identity))  # so that a tuple compares as a list
        return all(record.get(key) == value for key, value in identity.items())


def is_finished(folder: Path, plan: RunPlan) -> bool:
    """Tell whether the folder holds this very run, with all that it wrote.

    A swap that was interrupted is finished first.
    """
    if (_unfinished_folder(folder) / _SWAP_FILE).exists():
        with locked_private_folder(folder):
            _swap(folder)
    if not (folder / RECORD).is_file():
        return False
    record = read_record(folder)
    is_intact = manifest.first_fault(folder, scan_files(record)) is None
    return record.get("stamp") == plan.stamp and is_intact


@contextmanager
def staged(folder: Path, plan: RunPlan, overwrite: bool) -> Iterator[Path]:
    """Yield a staging folder, whose contents replace any earlier results if the block succeeds.

    It still holds whatever an earlier attempt at the same plan left. The run's checkpoints belong
    in its parent.
    """
    with ensured_folder(folder), locked_private_folder(folder):
        unfinished = _unfinished_folder(folder)
        if (unfinished / _SWAP_FILE).exists():
            _swap(folder)
        earlier_files = _replaceable_files(folder, plan, overwrite)
        staging = unfinished / plan.stamp
        is_resumed = staging.exists()
        if not is_resumed:
            remove(unfinished)
            unfinished.mkdir(OWNER_ONLY)
            staging.mkdir()
            (unfinished / _PLAN_FILE).write_text(as_json(plan.identity or {}))
        try:
            yield staging
        except BaseException as error:
            # Bad input will be changed, and then these checkpoints are of no use.
            has_bad_input = isinstance(error, InputError) and not is_resumed
            if plan.identity is None or has_bad_input or not _has_checkpoints(unfinished):
                remove(unfinished)
            raise
        _write_swap_file(staging, earlier_files)
        _swap(folder)


def _unfinished_folder(folder: Path) -> Path:
    return folder / INDIVIDUAL / UNFINISHED


def _has_checkpoints(unfinished: Path) -> bool:
    return any(unfinished.glob(f"{PARTS}/*.part"))


def _write_swap_file(staging: Path, earlier_files: list[str]) -> None:
    """Commit to the swap, by writing down all that is needed to finish it."""
    new_files = list(read_record(staging)["files"])
    if (staging / REPORT).exists():
        new_files.append(REPORT)
    swap = {"stamp": staging.name, "earlier": earlier_files, "new": new_files}
    with atomic_write(staging.parent / _SWAP_FILE) as draft:
        draft.write_text(as_json(swap))


def _swap(folder: Path) -> None:
    """Move complete results into place, and clean up. It is safe to repeat after a kill."""
    unfinished = _unfinished_folder(folder)
    swap = json.loads((unfinished / _SWAP_FILE).read_text())
    staging = unfinished / Path(swap["stamp"]).name
    # The old record goes first and the new one comes last, so that a record vouches for the rest.
    if (staging / RECORD).exists():
        new_files = [file for file in swap["new"] if is_results_path(file)]
        earlier_files = [file for file in swap["earlier"] if is_results_path(file)]
        obsolete_files = [file for file in earlier_files if file not in new_files]
        manifest.delete(folder, [RECORD, *obsolete_files])
        (folder / INDIVIDUAL).chmod(OWNER_ONLY)
        for file in [*new_files, RECORD]:
            if (staging / file).exists():
                (folder / file).parent.mkdir(exist_ok=True)
                shutil.move(staging / file, folder / file)

    # Later steps' checkpoints belong to the results that have been replaced.
    for path in unfinished.parent.glob(f"{UNFINISHED}-*"):
        remove(path)
    # The swap file goes last, so that an interrupted cleanup is taken up again.
    remove(unfinished / PARTS)
    remove(staging)
    remove(unfinished)


def _replaceable_files(folder: Path, plan: RunPlan, overwrite: bool) -> list[str]:
    """Return the files of earlier results, or refuse if the run would cost the user anything."""
    record = read_record(folder) if os.path.lexists(folder / RECORD) else None
    earlier_files = list(record["files"]) if record else []
    if has_our_report(folder):
        earlier_files.append(REPORT)
    for file in _conflicting_files(folder, plan):
        if file not in earlier_files:
            raise InputError(
                f"{folder}: has a {file} that eqtlnet did not write; move it away, or choose "
                "another --out"
            )
    for file in earlier_files:
        if (folder / file).resolve() in plan.inputs:
            raise InputError(f"{folder / file}: is an input; choose another --out")
    earlier_work = None if overwrite else _describe_earlier_work(folder, record, plan)
    if earlier_work:
        raise InputError(
            f"{folder}: holds {earlier_work}; choose another --out, or replace that with "
            "--overwrite"
        )
    return earlier_files


def _conflicting_files(folder: Path, plan: RunPlan) -> Iterator[str]:
    """Yield the files that a run could replace, or that readers would take for its output."""
    names = list(TABLE_FILES)
    if plan.writes_report:
        names.append(REPORT)
    for name in names:
        if (folder / name).is_dir():
            # Parquet readers skip the files whose names start with a dot or an underscore.
            yield from (f"{name}/{part.name}" for part in (folder / name).glob("[!._]*.parquet"))
        elif os.path.lexists(folder / name):
            yield name
    for path in (folder / INDIVIDUAL).iterdir():
        if layout.INDIVIDUAL_FILE.fullmatch(path.name):
            yield f"{INDIVIDUAL}/{path.name}"


def _describe_earlier_work(folder: Path, record: RunRecord | None, plan: RunPlan) -> str | None:
    """Describe the work that this run would discard, if there is any."""
    unfinished = _unfinished_folder(folder)
    if _has_checkpoints(unfinished):
        with suppress(FileNotFoundError, ValueError):
            stopped_identity = json.loads((unfinished / _PLAN_FILE).read_text())
            if stopped_identity and not plan.matches(stopped_identity):
                return "a stopped run from other inputs or settings"
    if record is None:
        return None
    if not plan.matches(record):
        return "results from other inputs or settings"
    if fault := manifest.first_fault(folder, scan_files(record)):
        return f"results that are not whole, as {fault}"
    return "results from before eqtlnet or a large input was modified"
