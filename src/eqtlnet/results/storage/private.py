"""Manages ``individual_level/``, the subfolder for all donor-level data, stored or temporary."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eqtlnet.execute.files import WORK_FOLDER, ensured_folder, remove, workspace
from eqtlnet.results.storage.folder import locked
from eqtlnet.results.storage.layout import INDIVIDUAL

OWNER_ONLY = 0o700  # the permissions of a folder with donor-level data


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
    """Yield a temporary folder for donor-level data, and leave ``folder`` unchanged."""
    with (
        ensured_folder(folder),
        locked_private_folder(folder) as private,
        workspace(private / WORK_FOLDER) as work_folder,
    ):
        yield work_folder


def spill_folder(folder: Path) -> Path | None:
    """Return the folder in which a `Scratch` of these results' data should spill.

    If the results are read-only, it is None, which stands for the system's temporary folder.
    """
    return folder / INDIVIDUAL if os.access(folder / INDIVIDUAL, os.W_OK) else None
