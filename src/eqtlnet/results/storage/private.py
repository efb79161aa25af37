"""``individual_level/``, which holds all donor-level data: what is kept, and work in progress."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eqtlnet.execute.files import WORK_FOLDER, ensured_folder, remove, workspace
from eqtlnet.results.storage.folder import locked
from eqtlnet.results.storage.layout import INDIVIDUAL

OWNER_ONLY = 0o700


@contextmanager
def locked_private_folder(folder: Path) -> Iterator[Path]:
    """Lock a results folder, clear what a killed command left, and yield its private subfolder."""
    with locked(folder), ensured_folder(folder / INDIVIDUAL, OWNER_ONLY) as private:
        remove(private / WORK_FOLDER)
        for leftover in folder.glob(".eqtlnet-*/"):  # where format 1 did its work
            remove(leftover)
        yield private


@contextmanager
def private_workspace(folder: Path) -> Iterator[Path]:
    """Yield an empty folder for donor-level data, and leave ``folder`` as it was found."""
    with (
        ensured_folder(folder),
        locked_private_folder(folder) as private,
        workspace(private / WORK_FOLDER) as work,
    ):
        yield work


def spill_folder(folder: Path) -> Path | None:
    """Return where data that do not fit in memory go, in a file that has no name.

    For results that cannot be written to, None stands for the system's temporary folder.
    """
    return folder / INDIVIDUAL if os.access(folder / INDIVIDUAL, os.W_OK) else None
