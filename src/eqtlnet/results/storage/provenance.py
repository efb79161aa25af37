"""Versions and input fingerprints, for ``run.json``."""

import hashlib
import platform
import sys
from collections.abc import Iterable
from functools import cache
from importlib import resources
from pathlib import Path

from eqtlnet.execute.checkpoints import digest
from eqtlnet.execute.files import size_of
from eqtlnet.results.record import Fingerprint

_LIBRARIES = (
    "eqtlnet",
    "numpy",
    "scipy",
    "numba",
    "pandas",
    "pyarrow",
    "h5py",
    "pgenlib",
    "cyvcf2",
    "torch",
)
_PIECE, _PIECES = 1 << 16, 64


def versions() -> dict[str, str]:
    """Return the versions of the libraries that this run has loaded."""
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    return {"python": platform.python_version()} | {k: str(v) for k, v in loaded.items() if v}


def fingerprint(path: Path) -> Fingerprint:
    """Identify a file by its size and a SHA-256 of 64 evenly spread pieces; up to 4 MiB, of all.

    A folder is identified by its files' names and sizes, and the start of each.
    """
    size, checksum = size_of(path), hashlib.sha256()
    for each in sorted(filter(Path.is_file, path.rglob("*"))):
        with each.open("rb") as file:
            checksum.update(bytes(each.relative_to(path)) + file.read(_PIECE // _PIECES))
    if path.is_file():
        with path.open("rb") as file:
            for piece in range(_PIECES):
                file.seek(max(piece * _PIECE, (size - _PIECE) * piece // (_PIECES - 1)))
                checksum.update(file.read(_PIECE))
    return {"path": str(path.resolve()), "bytes": size, "digest": checksum.hexdigest()}


def stamp_of(identity: object, files: Iterable[Path]) -> str:
    """Return what tells a piece of work from any other: its ``identity``, and the program.

    A fingerprint samples a large file, and could miss an edit, so those ``files``' times count too.
    """
    sampled = [path for path in files if path.is_dir() or size_of(path) > _PIECE * _PIECES]
    return digest(identity, list(map(_last_change, sampled)), _program())


def _last_change(path: Path) -> int:
    return max(file.stat().st_mtime_ns for file in (path, *path.rglob("*")) if file.is_file())


@cache
def _program() -> str:
    """The version stays the same from one commit to the next, so the source stands for it."""
    package_folder = Path(str(resources.files("eqtlnet")))
    sources = sorted(package_folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
