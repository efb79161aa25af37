"""Files that appear whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eqtlnet.errors import InputError

DRAFT_PATTERN = ".*.unfinished"
WORK_FOLDER = ".eqtlnet-work"


def draft_of(path: Path) -> Path:
    """Two workers can be given the same part, so each draft has a name of its own."""
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.unfinished")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of ``path`` only once it is whole."""
    draft = draft_of(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def ensured_folder(path: Path, mode: int = 0o777) -> Iterator[Path]:
    """Yield a folder. What had to be made of its path is removed again if it stays empty."""
    new = [folder for folder in (path, *path.parents) if not folder.exists()]
    try:
        path.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be made as a folder ({error.strerror})") from error
    try:
        yield path
    finally:
        with suppress(OSError):
            for folder in new:
                folder.rmdir()


@contextmanager
def workspace(path: Path) -> Iterator[Path]:
    """Yield an empty folder that only its owner can enter, in place of any that a kill left."""
    remove(path)
    path.mkdir(0o700)
    try:
        yield path
    finally:
        remove(path)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # On NFS a file that a worker still has open lingers for a while.
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def size_of(path: Path) -> int:
    """Return the bytes of a file or folder; 0 if there is none."""
    return sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())
