"""``individual_level/``, which holds all donor-level data: what is kept, and work in progress."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eqtlnet.execute.files import WORK, made_folder, remove, workspace
from eqtlnet.results.folder import locked
from eqtlnet.results.layout import INDIVIDUAL

OWNER_ONLY = 0o700


@contextmanager
def held(folder: Path) -> Iterator[Path]:
    """Lock a results folder, clear what a killed command left, and yield its private subfolder."""
    with locked(folder), made_folder(folder / INDIVIDUAL, OWNER_ONLY) as private:
        remove(private / WORK)
        for leftover in folder.glob(".eqtlnet-*/"):  # where format 1 did its work
            remove(leftover)
        yield private


@contextmanager
def private_workspace(folder: Path) -> Iterator[Path]:
    """Yield an empty folder for donor-level data, and leave ``folder`` as it was found."""
    with made_folder(folder), held(folder) as private, workspace(private / WORK) as work:
        yield work


def spill_folder(folder: Path) -> Path | None:
    """Return where data that do not fit in memory go, in a file that has no name.

    For results that cannot be written to, None stands for the system's temporary folder.
    """
    return folder / INDIVIDUAL if os.access(folder / INDIVIDUAL, os.W_OK) else None
