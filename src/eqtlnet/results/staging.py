"""Results are made beside the earlier ones, and take their place only when whole."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError
from eqtlnet.execute.files import remove, replacing, size_of
from eqtlnet.results.folder import OURS, PARTS, RECORD, UNFINISHED, as_json, locked, read_record

_PLAN, _SWAPPING = "plan.json", "swapping"


@dataclass(frozen=True)
class Plan:
    """What a run is to make.

    ``identity`` has its command, parameters and inputs, and is None if some inputs are objects.
    ``stamp`` also changes with the files' times and the program's version.
    """

    identity: dict[str, Any] | None
    stamp: str

    def is_that_of(self, record: dict[str, Any]) -> bool:
        own = json.loads(as_json(self.identity))
        return own is not None and all(record.get(key) == own[key] for key in own)


def sizes_in(folder: Path) -> dict[str, int]:
    return {name: size_of(folder / name) for name in OURS if (folder / name).exists()}


def is_finished(folder: Path, plan: Plan) -> bool:
    """Whether the folder holds this very run, with all that it wrote."""
    if (folder / UNFINISHED / _SWAPPING).exists():
        with locked(folder):
            _swap(folder)
    if not (folder / RECORD).is_file():
        return False
    record = read_record(folder)
    sizes = record.get("bytes", {}).items()
    return record.get("stamp") == plan.stamp and all(size_of(folder / k) == n for k, n in sizes)


@contextmanager
def staged(folder: Path, plan: Plan, overwrite: bool) -> Iterator[Path]:
    """Yield a folder whose contents replace earlier results if the block succeeds.

    It has what an earlier attempt at the same plan left. Its parent is for the run's parts.
    """
    is_new, root = not folder.exists(), folder / UNFINISHED
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made as a folder ({error.strerror})") from error
    with locked(folder):
        if (root / _SWAPPING).exists():
            _swap(folder)
        _require_replaceable(folder, plan, overwrite)
        is_resumed = (staging := root / plan.stamp).exists()
        if not is_resumed:
            remove(root)
            staging.mkdir(parents=True)
            (root / _PLAN).write_text(as_json(plan.identity or {}))
        try:
            yield staging
        except BaseException as error:
            # Bad input will be changed, and then its parts are of no use.
            is_useless = plan.identity is None or (isinstance(error, InputError) and not is_resumed)
            if is_useless or not _has_parts(root):
                remove(root)
                if is_new:
                    with suppress(OSError):
                        folder.rmdir()
            raise
        with replacing(root / _SWAPPING) as draft:
            draft.write_text(" ".join([plan.stamp, *sizes_in(staging)]))
        _swap(folder)


def _has_parts(root: Path) -> bool:
    return any(root.glob(f"{PARTS}/*.part"))


def _swap(folder: Path) -> None:
    """Move finished results into place. A run that is killed here is completed by the next."""
    root = folder / UNFINISHED
    stamp, *new = (root / _SWAPPING).read_text().split()
    staging = root / Path(stamp).name
    if (staging / RECORD).exists():
        for name in OURS:
            if name not in new or (staging / name).exists():
                remove(folder / name)
        for name in reversed(OURS):
            if (staging / name).exists():
                (staging / name).rename(folder / name)
    for path in folder.glob(f"{UNFINISHED}-*"):  # later steps' parts, from the results that were
        remove(path)
    for name in (PARTS, staging.name, ""):
        remove(root / name)


def _require_replaceable(folder: Path, plan: Plan, overwrite: bool) -> None:
    present = [name for name in OURS if os.path.lexists(folder / name)]
    if present and RECORD not in present:
        raise InputError(
            f"{folder}: has a {present[0]} that eqtlnet did not write; choose another --out"
        )
    earlier = {"results": read_record(folder)} if present else {}
    if _has_parts(root := folder / UNFINISHED):
        with suppress(FileNotFoundError, ValueError):
            if stopped := json.loads((root / _PLAN).read_text()):
                earlier["a stopped run"] = stopped
    for kind, record in earlier.items():
        if not overwrite and not plan.is_that_of(record):
            raise InputError(
                f"{folder}: holds {kind} from other inputs or settings; choose another --out, or "
                "replace that with --overwrite"
            )
