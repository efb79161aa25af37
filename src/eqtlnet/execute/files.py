"""Files that appear whole or not at all, and folders that are cleaned up after use."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eqtlnet.errors import InputError

DRAFT_PATTERN = ".*.unfinished"  # a glob that matches every path from `draft_path`
WORK_FOLDER = ".eqtlnet-work"  # the name of a command's temporary folder, within its output


def draft_path(path: Path) -> Path:
    """Return a hidden path beside ``path``, at which to write the file until it is complete.

    Two workers can be given the same part, so every draft has a random name.
    """
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.unfinished")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces ``path`` only if the block succeeds."""
    draft = draft_path(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def ensured_folder(path: Path, mode: int = 0o777) -> Iterator[Path]:
    """Yield a folder, creating it if need be. New folders that stay empty are removed again."""
    new_folders = [folder for folder in (path, *path.parents) if not folder.exists()]
    try:
        path.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be made as a folder ({error.strerror})") from error
    try:
        yield path
    finally:
        with suppress(OSError):  # raised by the first folder that is not empty
            for folder in new_folders:
                folder.rmdir()


@contextmanager
def workspace(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that only its owner can enter, replacing one that a kill left."""
    remove(path)
    path.mkdir(0o700)
    try:
        yield path
    finally:
        remove(path)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        # On NFS a file that a worker still has open lingers for a while.
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def size_of(path: Path) -> int:
    """Return the size in bytes of a file or a folder, or 0 if it does not exist."""
    return sum(entry.stat().st_size for entry in (path, *path.rglob("*")) if entry.is_file())
