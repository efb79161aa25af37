"""A disk cache for compiled kernels that is safe against stale code and concurrent writers.

Numba's cache has two faults here. It watches only the file that defines a kernel, although helpers
and constants from other files are compiled into the kernel too. And it numbers its files through an
index, so two machines that write at once can each be left with the other's code.

This cache has no index. A file's name is a digest of everything that decides its contents: the
sources, the versions of Numba and Python, the argument types and the processor. It is built on
private classes of Numba.
"""

import hashlib
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

_PACKAGE_ROOT = Path(__file__).parent
# Captures the submodule and the imported names. An import in any other form is not followed.
_IMPORT = re.compile(r"^\s*from eqtlnet([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):
    """One kernel's cache, in the folder that Numba chooses, with files named by digest."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        digest = _sources_digest(Path(function.__code__.co_filename))
        self._cache_file = _DigestNamedFiles(self.cache_path, self._impl.filename_base, digest)


class _DigestNamedFiles(IndexDataCacheFile):
    """A replacement for Numba's indexed files, which stores one file for each of Numba's keys.

    A key holds the kernel's argument types, the processor and the processor's features.
    """

    def __init__(self, folder: str, kernel_name: str, sources_digest: str) -> None:
        super().__init__(folder, kernel_name, sources_digest)
        self._kernel_name = kernel_name
        self._compiled_from = (sources_digest, numba.__version__, sys.version)

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._file_name(key), data)

    def load(self, key: Any) -> Any:
        """Return the stored code, or None, which makes Numba compile the kernel."""
        try:
            return self._load_data(self._file_name(key))
        except OSError:
            return None

    def _file_name(self, key: Any) -> str:
        """Return the kernel's name, followed by a digest of the sources, versions and key."""
        digest = hashlib.sha256(repr((self._compiled_from, key)).encode()).hexdigest()
        return f"{self._kernel_name}.{digest[:24]}.nbc"


@cache
def _sources_digest(module: Path) -> str:
    """Return a digest of a source file and of every eqtlnet module that it imports, recursively."""
    dependencies = {module}
    pending = [module]
    while pending:
        new_imports = _imported_files(pending.pop()) - dependencies
        dependencies |= new_imports
        pending += new_imports
    return hashlib.sha256(b"".join(sorted(map(_read_source, dependencies)))).hexdigest()


@cache
def _read_source(module: Path) -> bytes:
    return module.read_bytes()


@cache
def _imported_files(module: Path) -> set[Path]:
    """Return the files that a module's lines ``from eqtlnet... import ...`` refer to."""
    candidates = []
    for submodule, names in _IMPORT.findall(_read_source(module).decode()):
        origin = _PACKAGE_ROOT.joinpath(*submodule.split("."))
        candidates += [origin.with_suffix(".py"), origin / "__init__.py"]
        # An imported name may itself be a module.
        candidates += [origin / f"{name}.py" for name in re.findall(r"\w+", names)]
    return set(filter(Path.is_file, candidates))
