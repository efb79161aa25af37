"""Identifies what made a result: the libraries' versions, the inputs, and eqtlnet's own source."""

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
# A fingerprint reads this many bytes at this many offsets. Results folders store fingerprints, so a
# change to either would make their inputs look modified.
_PIECE_BYTES = 1 << 16
_N_PIECES = 64


def versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that this run has loaded."""
    loaded_versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        version = getattr(sys.modules.get(name), "__version__", None)
        if version:
            loaded_versions[name] = str(version)
    return loaded_versions


def fingerprint(path: Path) -> Fingerprint:
    """Identify a file or a folder by its size and a SHA-256, without reading all of a large one.

    A file of up to 4 MiB is read whole, and a larger one in 64 evenly spread pieces. Of a folder,
    the names of the files and the start of each are read.
    """
    size = size_of(path)
    checksum = hashlib.sha256()
    if path.is_file():
        with path.open("rb") as file:
            for i in range(_N_PIECES):
                evenly_spread_offset = (size - _PIECE_BYTES) * i // (_N_PIECES - 1)
                file.seek(max(i * _PIECE_BYTES, evenly_spread_offset))
                checksum.update(file.read(_PIECE_BYTES))
    else:
        for member in sorted(filter(Path.is_file, path.rglob("*"))):
            checksum.update(bytes(member.relative_to(path)))
            with member.open("rb") as file:
                checksum.update(file.read(_PIECE_BYTES // _N_PIECES))
    return {"path": str(path.resolve()), "bytes": size, "digest": checksum.hexdigest()}


def work_stamp(identity: object, files: Iterable[Path]) -> str:
    """Return a digest that tells a piece of work from any other: of its identity, and of eqtlnet.

    A fingerprint only samples a large file or a folder, and could miss an edit. So the modification
    times of such ``files`` count too.
    """
    sampled_paths = [
        path for path in files if path.is_dir() or size_of(path) > _PIECE_BYTES * _N_PIECES
    ]
    return digest(identity, [_last_modified(path) for path in sampled_paths], _source_digest())


def _last_modified(path: Path) -> int:
    """Return the latest modification time of a file, or of any file in a folder."""
    return max(file.stat().st_mtime_ns for file in (path, *path.rglob("*")) if file.is_file())


@cache
def _source_digest() -> str:
    """Return a digest of eqtlnet's source, since many commits share one version number."""
    package_folder = Path(str(resources.files("eqtlnet")))
    sources = sorted(package_folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
