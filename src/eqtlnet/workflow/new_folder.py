"""Writes the results of `map`, `interact` or `compare` into a folder, whole or not at all."""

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
from eqtlnet.results.record import Fingerprints
from eqtlnet.results.results import Results
from eqtlnet.results.storage import folder, layout, manifest, staging
from eqtlnet.results.storage.provenance import versions, work_stamp
from eqtlnet.workflow.fingerprints import input_paths
from eqtlnet.workflow.job import Job

# Writes a command's tables into a folder, and returns the entries of ``run.json`` about them.
Writer: TypeAlias = Callable[[Path, Job], Mapping[str, Any]]
# Runs the steps that `run` adds to a scan, given the scan's results and job.
LaterStepsRunner: TypeAlias = Callable[[Results, Job], object]


def write_results_folder(
    out: PathLike | None,
    identity: Mapping[str, Any],
    write: Writer,
    job: Job,
    later_steps: LaterStepsRunner | None = None,
) -> Results:
    """Write a command's results into a folder, unless the folder already holds the same run.

    The results are written in a staging folder, and replace earlier ones only when complete. A
    run that was stopped resumes from its checkpoints.

    Parameters
    ----------
    out
        The folder. With None it is temporary, and is deleted with the returned object.
    identity
        The entries of ``run.json`` that tell this run from others: "command", "parameters" and
        "inputs".
    write
        Does the command's work.
    job
        The resources to work with.
    later_steps
        Adds to the results before they leave the staging folder.
    """
    settings = job.settings
    plan = _make_plan(identity, writes_report=later_steps is not None)
    if out is None and settings.scheduler is not None and not settings.dry_run:
        raise InputError("--scheduler needs --out, on storage that the workers share")
    path = Path(tempfile.mkdtemp(prefix="eqtlnet-") if out is None else out).expanduser().resolve()
    if staging.is_finished(path, plan) and not settings.overwrite:
        return _reuse_results(path, job, later_steps)

    # A run on Python objects cannot be resumed, but a cluster returns its work as checkpoints.
    needs_checkpoints = plan.identity is not None or settings.scheduler is not None
    with ExitStack() as cleanup:
        if out is None:
            cleanup.callback(remove, path)
        refusal = None
        with staging.staged(path, plan, settings.overwrite) as draft, ExitStack() as stack:
            if out is not None and needs_checkpoints:
                job = stack.enter_context(job.resumable(draft.parent, plan.stamp))
            if not (draft / layout.RECORD).exists():  # else a stopped run got this far
                _write_tables_and_record(draft, {**identity, "stamp": plan.stamp}, write, job)
            if later_steps is not None:
                refusal = _try_later_steps(later_steps, draft, path.name, job)
        if refusal is not None:
            raise InputError(f"{refusal}. The steps before that are in {path}") from refusal
        results = Results(path)
        weakref.finalize(results, cleanup.pop_all().close)

    n_resumed = results.record.get("n_parts_resumed")
    if n_resumed:
        results.remarks.append(f"A stopped run had finished {n_resumed:,} parts, which were kept.")
    return results


def _make_plan(identity: Mapping[str, Any], *, writes_report: bool) -> staging.RunPlan:
    """Return the run's plan, whose stamp is the same only for the same inputs and settings."""
    inputs: Fingerprints = identity["inputs"]
    paths = input_paths(inputs)
    if None in inputs.values():  # a Python object cannot be compared with an earlier run's
        return staging.RunPlan(None, secrets.token_hex(12), paths, writes_report)
    return staging.RunPlan(dict(identity), work_stamp(identity, paths), paths, writes_report)


def _reuse_results(path: Path, job: Job, later_steps: LaterStepsRunner | None) -> Results:
    """Open the results that the same run wrote earlier, and run any later steps on them."""
    results = Results(path)
    results.remarks.append("The folder had this scan already; --overwrite makes it anew.")
    if later_steps is not None:
        later_steps(results, job)
    return results


def _write_tables_and_record(
    draft: Path, first_entries: Mapping[str, Any], write: Writer, job: Job
) -> None:
    """Do the command's work, and then write ``run.json``, which marks the work as complete."""
    command_entries = write(draft, job)
    for unfinished_file in draft.rglob(DRAFT_PATTERN):
        remove(unfinished_file)
    record = {
        **first_entries,
        **command_entries,
        "versions": versions(),
        "files": manifest.list_files(draft),
        "n_parts_resumed": 0 if job.checkpoints is None else job.checkpoints.n_resumed,
        "seconds": job.progress.seconds,
    }
    folder.write_record(draft, record)


def _try_later_steps(
    later_steps: LaterStepsRunner, draft: Path, final_name: str, job: Job
) -> InputError | None:
    """Run the later steps on a staged scan, and return the error if one refuses its input.

    To raise the error here would discard the staging folder, and so cost the user the scan.
    """
    scan = Results(draft)
    scan.name = final_name
    try:
        later_steps(scan, job)
    except InputError as error:
        return error
    return None
