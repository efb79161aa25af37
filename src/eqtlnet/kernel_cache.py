"""Keeps kernels' machine code on disk, under names that say what it was compiled from and for.

Numba's own cache watches only a kernel's own file, although helpers and constants of other files
are compiled into it. It also numbers its files through an index, so that two machines which write
at once can each be left with the other's code. Here a file's name is a digest of all that decides
its contents, and there is no index.
"""

import hashlib
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^\s*from eqtlnet([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):
    """Numba's cache, in Numba's choice of folder, with files named by their contents."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        sources = sources_digest(Path(function.__code__.co_filename))
        self._cache_file = _KeyedFiles(self.cache_path, self._impl.filename_base, sources)


class _KeyedFiles(IndexDataCacheFile):
    """A file per key. Numba's key holds the argument types, the processor and its features."""

    def __init__(self, folder: str, kernel_name: str, sources: str) -> None:
        super().__init__(folder, kernel_name, sources)
        self._kernel_name = kernel_name
        self._compiled_from = sources, numba.__version__, sys.version

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._file_name(key), data)

    def load(self, key: Any) -> Any:
        try:
            return self._load_data(self._file_name(key))
        except OSError:
            return None

    def _file_name(self, key: Any) -> str:
        digest = hashlib.sha256(repr((self._compiled_from, key)).encode()).hexdigest()
        return f"{self._kernel_name}.{digest[:24]}.nbc"


@cache
def sources_digest(module: Path) -> str:
    """Return a digest of a source file, and of all of eqtlnet's that it imports, however deeply."""
    reached = {module}
    pending = [module]
    while pending:
        imported = _imports(pending.pop()) - reached
        reached |= imported
        pending += imported
    return hashlib.sha256(b"".join(sorted(map(_text, reached)))).hexdigest()


@cache
def _text(module: Path) -> bytes:
    return module.read_bytes()


@cache
def _imports(module: Path) -> set[Path]:
    """Return the files that a module's lines ``from eqtlnet... import ...`` refer to."""
    candidates = []
    for package, names in _IMPORT.findall(_text(module).decode()):
        origin = _PACKAGE.joinpath(*package.split("."))
        candidates += [origin.with_suffix(".py"), origin / "__init__.py"]
        candidates += [origin / f"{name}.py" for name in re.findall(r"\w+", names)]
    return set(filter(Path.is_file, candidates))
