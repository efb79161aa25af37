"""Guards the outputs that are not results folders, so that no file of the user's is lost."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eqtlnet.errors import InputError
from eqtlnet.execute.files import WORK_FOLDER, ensured_folder, workspace
from eqtlnet.results.storage.folder import locked


def check_output_file(
    out: str | Path, suffix: str, overwrite: bool, inputs: Iterable[object]
) -> Path:
    """Check, before the work, that writing ``out`` would lose no file, and return its path.

    ``inputs`` are what the command reads: paths, objects or None. The file's folder is created.
    """
    path = Path(out).expanduser()
    if not path.name.lower().endswith(suffix) or path.is_dir():
        raise InputError(f"{path}: --out must name a file that ends in {suffix}")
    if path.exists() and any(_is_same_file(source, path) for source in inputs):
        raise InputError(f"{path}: is an input; choose another --out")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: exists; choose another --out, or replace it with --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _is_same_file(source: object, path: Path) -> bool:
    """Tell whether an input is this file, a link to it, or an AnnData object backed by it."""
    if not isinstance(source, str | Path):
        source = getattr(source, "filename", None)
    if not isinstance(source, str | Path):
        return False
    source = Path(source).expanduser()
    return source.exists() and source.samefile(path)


@contextmanager
def new_output_folder(folder: Path) -> Iterator[Path]:
    """Yield a draft folder, whose files move into a new or empty ``folder`` if all goes well."""
    if folder.exists() and not _is_empty_folder(folder):
        raise InputError(f"{folder}: is not an empty folder; choose another --out")
    with ensured_folder(folder), locked(folder), workspace(folder / WORK_FOLDER) as draft:
        yield draft
        for path in list(draft.iterdir()):
            path.rename(folder / path.name)


def _is_empty_folder(path: Path) -> bool:
    """Tell whether a path is a folder that holds at most the draft of a killed command."""
    return path.is_dir() and all(entry.name == WORK_FOLDER for entry in path.iterdir())
