"""Reads and writes a results folder's record, ``run.json``, and locks the folder."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, cast

from eqtlnet.errors import InputError
from eqtlnet.execute.files import atomic_write
from eqtlnet.results.record import RunRecord
from eqtlnet.results.storage import manifest
from eqtlnet.results.storage.layout import CALIBRATION, INDIVIDUAL, RECORD, REPORT, UNFINISHED
from eqtlnet.results.storage.migrations import from_format_1
from eqtlnet.results.tables import LATER_STEP_FILES, TABLE_FILES

FORMAT_VERSION = 2
# Every report that eqtlnet writes has this within its first kilobyte.
_REPORT_SIGNATURE = b'<link rel="icon" href="data:,">\n<title>eqtlnet: '


def read_record(folder: Path) -> RunRecord:
    """Return a folder's record in the current format, or refuse a folder that has none to trust."""
    try:
        record = json.loads((folder / RECORD).read_text("utf-8"))
    except (OSError, ValueError) as error:
        if (folder / INDIVIDUAL / UNFINISHED).exists():
            reason = "its run is going on, or was stopped; the same command resumes it"
        else:
            reason = f"no readable {RECORD}"
        raise InputError(f"{folder}: has no finished results of eqtlnet ({reason})") from error
    if not isinstance(record, dict) or record.get("program") != "eqtlnet":
        raise InputError(f"{folder / RECORD}: was not written by eqtlnet")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: was written by a newer eqtlnet; upgrade to open it")
    if record["format_version"] == 1:
        record = from_format_1(record, folder)
    if not all(is_results_path(file) for file in record["files"]):
        raise InputError(f"{folder / RECORD}: lists files that eqtlnet does not write")
    return cast(RunRecord, record)


def write_record(folder: Path, record: dict[str, Any]) -> None:
    """Write a folder's record, which then starts with the program and the current format."""
    header = {"program": "eqtlnet", "format_version": FORMAT_VERSION}
    contents = {key: value for key, value in record.items() if key not in header}
    with atomic_write(folder / RECORD) as draft:
        draft.write_text(as_json({**header, **contents}))


def as_json(record: object) -> str:
    """Return indented JSON, in which NumPy's scalars are plain numbers."""
    return json.dumps(record, indent=2, default=lambda number: number.item())


def is_results_path(file: str) -> bool:
    """Tell whether eqtlnet could have written a file at this path within a results folder.

    Listed files get replaced and deleted, so an edited list must not be able to point elsewhere.
    """
    parts = PurePosixPath(file).parts
    if not 1 <= len(parts) <= 2 or ".." in parts:
        return False
    return parts[0] in (*TABLE_FILES, INDIVIDUAL, CALIBRATION, REPORT)


def scan_files(record: RunRecord) -> manifest.Manifest:
    """Return the files of the command that made the folder, without those of later steps."""
    later_names = [CALIBRATION]
    if record["command"] != "compare":  # which writes some of those tables itself
        later_names += LATER_STEP_FILES
    later_files = manifest.entries(record["files"], later_names)
    return {file: size for file, size in record["files"].items() if file not in later_files}


def has_our_report(folder: Path) -> bool:
    """Tell whether the folder has a report.html that eqtlnet wrote."""
    if not (folder / REPORT).is_file():
        return False
    with (folder / REPORT).open("rb") as file:
        return _REPORT_SIGNATURE in file.read(1024)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder's lock for the block, or refuse at once if another run holds it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{folder}: another run is writing to it") from error
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(descriptor)
