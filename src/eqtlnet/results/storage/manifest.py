"""The manifest: which files of a results folder are eqtlnet's, and whether they are intact.

``run.json`` lists them under ``files``, by their paths in the folder, with their sizes. Only those
are ever read, replaced or deleted. A size of None marks a file that a stopped step was replacing.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from eqtlnet.errors import InputError

Manifest: TypeAlias = dict[str, int | None]


def list_files(folder: Path) -> Manifest:
    """Return the manifest of a folder in which eqtlnet wrote every file."""
    # Hidden files are left out, since NFS makes them for deleted files that are still open.
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def entries(manifest: Manifest, names: Collection[str]) -> Manifest:
    """Return the part of a manifest that belongs to the named tables or subfolders."""
    return {file: size for file, size in manifest.items() if PurePosixPath(file).parts[0] in names}


def first_fault(folder: Path, manifest: Manifest) -> str | None:
    """Describe the first file that is missing or has another size; None if all are intact."""
    for file, size in manifest.items():
        if not (folder / file).is_file():
            return f"{file} is missing"
        if (folder / file).stat().st_size != size:
            return f"{file} is not as eqtlnet wrote it"
    return None


def require_intact(folder: Path, manifest: Manifest) -> None:
    """Refuse a folder in which one of these files is missing or has changed."""
    if fault := first_fault(folder, manifest):
        raise InputError(f"{folder}: is not whole, as {fault}; restore it, or make it anew")


def delete(folder: Path, files: Collection[str]) -> None:
    """Delete these files, and the subfolders that this leaves empty."""
    for file in files:
        (folder / file).unlink(missing_ok=True)
    subfolders = {(folder / file).parent for file in files} - {folder}
    for subfolder in subfolders:
        with suppress(OSError):  # it is not empty
            subfolder.rmdir()
