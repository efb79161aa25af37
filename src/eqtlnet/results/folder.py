"""The layout of a results folder, and how it is replaced without losing anything."""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError
from eqtlnet.execute.files import replacing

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
# Each later step's tables, and the steps that read them and so go when it runs again.
MADE_BY = {
    "finemap": (FINEMAP, CREDIBLE_SETS),
    "signals": (SIGNALS, CONDITIONAL),
    "coloc": (COLOC, OVERLAP, OVERLAP_TESTS),
    "enrich": (ENRICHMENT, MOTIFS),
    "network": (EDGES, HOTSPOTS),
    "modules": (NODES,),
    "validate": (SUPPORT, VALIDATION),
    "patterns": (PATTERNS,),
    "gene_sets": (GENE_SETS,),
    "calibration": (),
}
READ_BY = {
    "finemap": ("enrich",),
    "network": ("modules", "validate", "gene_sets"),
    "modules": ("gene_sets",),
    "patterns": ("gene_sets",),
}
CALIBRATION, REPORT = "calibration", "report.html"
RECORD, INDIVIDUAL = "run.json", "individual_level"
# The record comes first when removing and last when adding, so that it vouches for the rest.
OURS: tuple[str, ...] = (RECORD, CIS, TRANS, GENES, EDGES, INDIVIDUAL, CALIBRATION)
OURS += (INTERACTIONS, TRANS_INTERACTIONS, FITS, PATTERNS)
OURS += (FINEMAP, CREDIBLE_SETS, SIGNALS, CONDITIONAL, COLOC, OVERLAP, OVERLAP_TESTS)
OURS += (REPORT, ENRICHMENT, MOTIFS, AGREEMENT, POOLED, ANOVA)
OURS += (HOTSPOTS, NODES, GENE_SETS, SUPPORT, VALIDATION, EDGE_AGREEMENT, EDGE_DIFFERENCES)
LONG = (CIS, TRANS, INTERACTIONS, TRANS_INTERACTIONS, FINEMAP, CONDITIONAL, POOLED)
UNFINISHED, PARTS = ".eqtlnet-unfinished", "parts"


def tables_in(folder: Path) -> list[str]:
    return [name for name in OURS if name.endswith(".parquet") and (folder / name).exists()]


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RECORD).read_text("utf-8"))
    except (OSError, ValueError) as error:
        why = f"no readable {RECORD}"
        if (folder / UNFINISHED).exists():
            why = "its run is going on, or was stopped; the same command resumes it"
        raise InputError(f"{folder}: has no finished results of eqtlnet ({why})") from error
    if not isinstance(record, dict) or record.get("program") != "eqtlnet":
        raise InputError(f"{folder / RECORD}: was not written by eqtlnet")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: was written by a newer eqtlnet; upgrade to open it")
    return record


def write_record(folder: Path, record: dict[str, Any]) -> None:
    head = {"program": "eqtlnet", "format_version": FORMAT_VERSION}
    with replacing(folder / RECORD) as draft:
        draft.write_text(as_json(head | record))


def as_json(record: object) -> str:
    return json.dumps(record, indent=2, default=lambda number: number.item())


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
