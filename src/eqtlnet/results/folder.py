"""The layout of a results folder, and how it is replaced without losing anything."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError

FORMAT_VERSION = 1
CIS, TRANS, GENES, EDGES = "cis.parquet", "trans.parquet", "genes.parquet", "edges.parquet"
INTERACTIONS, TRANS_INTERACTIONS = "interactions.parquet", "trans_interactions.parquet"
FITS, PATTERNS = "fits.parquet", "patterns.parquet"
FINEMAP, CREDIBLE_SETS = "finemap.parquet", "credible_sets.parquet"
SIGNALS, CONDITIONAL = "signals.parquet", "conditional.parquet"
COLOC, OVERLAP, OVERLAP_TESTS = "coloc.parquet", "overlap.parquet", "overlap_tests.parquet"
ENRICHMENT, MOTIFS = "enrichment.parquet", "motifs.parquet"
AGREEMENT, POOLED, ANOVA = "agreement.parquet", "pooled.parquet", "anova.parquet"
HOTSPOTS, NODES, GENE_SETS = "hotspots.parquet", "nodes.parquet", "gene_sets.parquet"
SUPPORT, VALIDATION = "support.parquet", "validation.parquet"
EDGE_AGREEMENT, EDGE_DIFFERENCES = "edge_agreement.parquet", "edge_differences.parquet"
# The tables of the steps that describe a network, and so go when it is replaced.
MADE_BY = {"modules": (NODES,), "validate": (SUPPORT, VALIDATION), "gene_sets": (GENE_SETS,)}
CALIBRATION, REPORT = "calibration", "report.html"
RECORD, INDIVIDUAL = "run.json", "individual_level"
# The record comes first when removing and last when adding, so that it vouches for the rest.
_OURS: tuple[str, ...] = (RECORD, CIS, TRANS, GENES, EDGES, INDIVIDUAL, CALIBRATION)
_OURS += (INTERACTIONS, TRANS_INTERACTIONS, FITS, PATTERNS)
_OURS += (FINEMAP, CREDIBLE_SETS, SIGNALS, CONDITIONAL, COLOC, OVERLAP, OVERLAP_TESTS)
_OURS += (REPORT, ENRICHMENT, MOTIFS, AGREEMENT, POOLED, ANOVA)
_OURS += (HOTSPOTS, NODES, GENE_SETS, SUPPORT, VALIDATION, EDGE_AGREEMENT, EDGE_DIFFERENCES)
LONG = (CIS, TRANS, INTERACTIONS, TRANS_INTERACTIONS, FINEMAP, CONDITIONAL, POOLED)
_STAGING = ".eqtlnet-unfinished"
_SWAPPING = "swapping"


def tables_in(folder: Path) -> list[str]:
    return [name for name in _OURS if name.endswith(".parquet") and (folder / name).exists()]


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RECORD).read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{folder}: has no finished results of eqtlnet (no readable {RECORD})"
        ) from error
    if not isinstance(record, dict) or record.get("program") != "eqtlnet":
        raise InputError(f"{folder / RECORD}: was not written by eqtlnet")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: was written by a newer eqtlnet; upgrade to open it")
    return record


def write_record(folder: Path, record: dict[str, Any]) -> None:
    head = {"program": "eqtlnet", "format_version": FORMAT_VERSION}
    with replacing(folder / RECORD) as draft:
        draft.write_text(json.dumps(head | record, indent=2, default=lambda number: number.item()))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of ``path`` only once it is whole."""
    draft = path.with_name(f".{path.name}.unfinished")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def new_file(out: str | Path, suffix: str, overwrite: bool) -> Path:
    """Check, before the work, that a file can be written without losing one."""
    path = Path(out).expanduser()
    if not path.name.lower().endswith(suffix) or path.is_dir():
        raise InputError(f"{path}: --out must name a file that ends in {suffix}")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: exists; choose another --out, or replace it with --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def filled(folder: Path) -> Iterator[Path]:
    """Yield a folder whose files go into a new or empty one if the block succeeds."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: is not an empty folder; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".eqtlnet-", dir=folder) as draft:
        yield Path(draft)
        for path in Path(draft).iterdir():
            path.rename(folder / path.name)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{folder}: another run is writing to it") from error
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(descriptor)


@contextmanager
def staged(folder: Path, identity: dict[str, Any] | None, overwrite: bool) -> Iterator[Path]:
    """Yield an empty folder whose contents replace earlier results if the block succeeds.

    Earlier results are replaced only with ``overwrite``, or if their record holds ``identity``.
    """
    is_new, staging = not folder.exists(), folder / _STAGING
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made as a folder ({error.strerror})") from error
    with locked(folder):
        if (staging / _SWAPPING).exists():
            _swap(staging, folder)
        _require_replaceable(folder, identity, overwrite)
        _remove(staging)
        staging.mkdir()
        try:
            yield staging
        except BaseException:
            _remove(staging)
            if is_new:
                with suppress(OSError):
                    folder.rmdir()
            raise
        (staging / _SWAPPING).write_text(
            "\n".join(name for name in _OURS if (staging / name).exists())
        )
        _swap(staging, folder)


def _swap(staging: Path, folder: Path) -> None:
    """Move finished results into place. A run that is killed here is completed by the next."""
    new = (staging / _SWAPPING).read_text().split()
    for name in _OURS:
        if name not in new or (staging / name).exists():
            _remove(folder / name)
    for name in reversed(_OURS):
        if (staging / name).exists():
            (staging / name).rename(folder / name)
    _remove(staging)


def _require_replaceable(folder: Path, identity: dict[str, Any] | None, overwrite: bool) -> None:
    present = [name for name in _OURS if os.path.lexists(folder / name)]
    if not present:
        return
    if RECORD not in present:
        raise InputError(
            f"{folder}: has a {present[0]} that eqtlnet did not write; choose another --out"
        )
    record = read_record(folder)
    if not overwrite and (identity is None or any(record.get(k) != v for k, v in identity.items())):
        raise InputError(
            f"{folder}: holds results from other inputs or settings; choose another --out, or "
            "replace them with --overwrite"
        )


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
