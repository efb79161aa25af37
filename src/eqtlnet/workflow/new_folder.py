"""Puts the results of `map`, `interact` or `compare` safely into a folder."""

import secrets
import tempfile
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias

from eqtlnet.errors import InputError
from eqtlnet.execute.files import DRAFT_PATTERN, remove
from eqtlnet.input_types import PathLike
from eqtlnet.results.results import Results
from eqtlnet.results.storage import folder, layout, manifest, staging
from eqtlnet.results.storage.provenance import stamp_of, versions
from eqtlnet.workflow.job import Job

# Writes a command's tables into a folder, and returns the entries of ``run.json`` about them.
Writer: TypeAlias = Callable[[Path, Job], Mapping[str, Any]]
# Runs the steps that `run` adds to a scan, given the scan's results and job.
LaterSteps: TypeAlias = Callable[[Results, Job], object]
Record = dict[str, Any]


def into_folder(
    out: PathLike | None,
    identity: Record,
    write: Writer,
    job: Job,
    later_steps: LaterSteps | None = None,
) -> Results:
    """Work on the same inputs and settings is not done twice. With no ``out``, it is temporary."""
    plan, settings = _plan(identity, later_steps is not None), job.settings
    if out is None and settings.scheduler is not None and not settings.dry_run:
        raise InputError("--scheduler needs --out, on storage that the workers share")
    path = Path(tempfile.mkdtemp(prefix="eqtlnet-") if out is None else out).expanduser().resolve()
    if staging.is_finished(path, plan) and not settings.overwrite:
        results = Results(path)
        results.remarks.append("The folder had this scan already; --overwrite makes it anew.")
        if later_steps is not None:
            later_steps(results, job)
        return results
    with ExitStack() as cleanup:
        if out is None:
            cleanup.callback(remove, path)
        with staging.staged(path, plan, settings.overwrite) as draft, ExitStack() as stack:
            if out is not None and (plan.identity or settings.scheduler is not None):
                job = stack.enter_context(job.resumable(draft.parent, plan.stamp))
            if not (draft / layout.RECORD).exists():
                _write_scan(draft, identity | {"stamp": plan.stamp}, write, job)
            refusal = later_steps and _refusal_of(later_steps, Results(draft), path.name, job)
        if refusal:
            raise InputError(f"{refusal}. The steps before that are in {path}") from refusal
        results = Results(path)
        weakref.finalize(results, cleanup.pop_all().close)
    if n_kept := results.record.get("n_parts_resumed"):
        results.remarks.append(f"A stopped run had finished {n_kept:,} parts, which were kept.")
    return results


def _write_scan(draft: Path, record: Record, write: Writer, job: Job) -> None:
    record = {**record, **write(draft, job)}
    for path in draft.rglob(DRAFT_PATTERN):
        remove(path)
    record |= {"versions": versions(), "files": manifest.listing(draft)}
    n_kept = job.checkpoints.n_resumed if job.checkpoints else 0
    folder.write_record(
        draft, record | {"n_parts_resumed": n_kept, "seconds": job.progress.seconds}
    )


def _refusal_of(later_steps: LaterSteps, scan: Results, name: str, job: Job) -> InputError | None:
    """A later step that refuses its input must not cost the user the scan."""
    scan.name = name
    try:
        later_steps(scan, job)
    except InputError as error:
        return error
    return None


def _plan(identity: Record, writes_report: bool) -> staging.Plan:
    roles = identity["inputs"].values()
    paths = [Path(file["path"]) for files in roles for file in files or ()]
    if None in roles:  # objects cannot be told from earlier ones
        return staging.Plan(None, secrets.token_hex(12), paths, writes_report)
    return staging.Plan(identity, stamp_of(identity, paths), paths, writes_report)
