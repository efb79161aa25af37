"""Versions and input fingerprints, for ``run.json``."""

import hashlib
import platform
import sys
from pathlib import Path
from typing import Any

from eqtlnet.execute.files import size_of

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


def fingerprint(path: Path) -> dict[str, Any]:
    """Identify a file by its size and a SHA-256 of 64 evenly spread pieces; up to 4 MiB, of all.

    A folder is identified by its files' names and sizes, and the start of each.
    """
    size, digest = size_of(path), hashlib.sha256()
    for each in sorted(filter(Path.is_file, path.rglob("*"))):
        with each.open("rb") as file:
            digest.update(bytes(each.relative_to(path)) + file.read(_PIECE // _PIECES))
    if path.is_file():
        with path.open("rb") as file:
            for piece in range(_PIECES):
                file.seek(max(piece * _PIECE, (size - _PIECE) * piece // (_PIECES - 1)))
                digest.update(file.read(_PIECE))
    return {"path": str(path.resolve()), "bytes": size, "digest": digest.hexdigest()}


def last_change(path: Path) -> int:
    return max(each.stat().st_mtime_ns for each in (path, *path.rglob("*")) if each.is_file())
