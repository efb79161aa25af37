"""A results folder's record, ``run.json``, and its lock."""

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
from eqtlnet.results.storage import layout, manifest
from eqtlnet.results.storage.layout import INDIVIDUAL, RECORD, REPORT, UNFINISHED
from eqtlnet.results.storage.migrations import from_format_1
from eqtlnet.results.tables import (
    LATER_STEP_FILES,
    TABLE_FILES,
)

FORMAT_VERSION = 2
_REPORT_MARK = b'<link rel="icon" href="data:,">\n<title>eqtlnet: '


def read_record(folder: Path) -> RunRecord:
    try:
        record = json.loads((folder / RECORD).read_text("utf-8"))
    except (OSError, ValueError) as error:
        why = f"no readable {RECORD}"
        if (folder / INDIVIDUAL / UNFINISHED).exists():
            why = "its run is going on, or was stopped; the same command resumes it"
        raise InputError(f"{folder}: has no finished results of eqtlnet ({why})") from error
    if not isinstance(record, dict) or record.get("program") != "eqtlnet":
        raise InputError(f"{folder / RECORD}: was not written by eqtlnet")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: was written by a newer eqtlnet; upgrade to open it")
    if record["format_version"] == 1:
        record = from_format_1(record, folder)
    if not all(map(is_inside, record["files"])):
        raise InputError(f"{folder / RECORD}: lists files that eqtlnet does not write")
    return cast(RunRecord, record)


def is_inside(file: str) -> bool:
    """Tell whether a path can be that of a results folder's own file."""
    parts = PurePosixPath(file).parts
    is_known = bool(parts) and parts[0] in (*TABLE_FILES, INDIVIDUAL, layout.CALIBRATION, REPORT)
    return is_known and len(parts) <= 2 and ".." not in parts


def scan_files(record: RunRecord) -> manifest.Manifest:
    """Return the files of the command that made the folder, without those of later steps."""
    later = list(LATER_STEP_FILES)
    if record["command"] == "compare":
        later = []
    others = manifest.entries(record["files"], [*later, layout.CALIBRATION])
    return {file: size for file, size in record["files"].items() if file not in others}


def has_our_report(folder: Path) -> bool:
    """Tell whether the folder's report.html is one that eqtlnet wrote."""
    if not (folder / REPORT).is_file():
        return False
    with (folder / REPORT).open("rb") as file:
        return _REPORT_MARK in file.read(1024)


def write_record(folder: Path, record: dict[str, Any]) -> None:
    head = {"program": "eqtlnet", "format_version": FORMAT_VERSION}
    with atomic_write(folder / RECORD) as draft:
        draft.write_text(as_json(head | record | head))


def as_json(record: object) -> str:
    return json.dumps(record, indent=2, default=lambda number: number.item())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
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
