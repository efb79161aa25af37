"""What `map` and `interact` share: open the inputs, and put an analysis safely into a folder."""

import secrets
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError
from eqtlnet.execute.files import DRAFTS, remove
from eqtlnet.pipeline.forecast import forecast
from eqtlnet.pipeline.inputs import Inputs, Perturbation, Sources, open_inputs
from eqtlnet.pipeline.job import Job, start_job
from eqtlnet.results import folder, layout, manifest, staging
from eqtlnet.results.provenance import stamp_of, versions
from eqtlnet.results.results import Results
from eqtlnet.settings import RESOURCE_SETTINGS, InteractionSettings, Settings

Record = dict[str, Any]
Writer = Callable[[Path, Job], Record]
# What `run` adds to a scan's results, given those and the scan's job.
Sequel = Callable[[Results, Job], object]


def run_command(
    sources: Sources,
    settings: Settings,
    out: str | Path | None,
    *,
    perturbation: Perturbation | None = None,
    sequel: Sequel | None = None,
) -> Results:
    """The kind of ``settings`` chooses the analysis."""
    with start_job(settings) as job:
        with job.progress.step("Matching ids"):
            inputs = replace(open_inputs(sources, settings), perturbation=perturbation)
        identity, write = _analysis(inputs, job)
        if settings.dry_run:
            write, out, sequel = partial(forecast, write, out, sequel is not None), None, None
        results = into_folder(out, identity, write, job, sequel)
    results.sources = sources
    results.remarks += [
        f"Donors left out for {reason.replace('_', ' ')}: {ids}"
        for reason, ids in inputs.roster.examples_removed.items()
    ]
    return results


def into_folder(
    out: str | Path | None, identity: Record, write: Writer, job: Job, sequel: Sequel | None = None
) -> Results:
    """Work on the same inputs and settings is not done twice. With no ``out``, it is temporary."""
    plan, settings = _plan(identity, sequel is not None), job.settings
    if out is None and settings.scheduler is not None and not settings.dry_run:
        raise InputError("--scheduler needs --out, on storage that the workers share")
    path = Path(tempfile.mkdtemp(prefix="eqtlnet-") if out is None else out).expanduser().resolve()
    if staging.is_finished(path, plan) and not settings.overwrite:
        results = Results(path)
        results.remarks.append("The folder had this scan already; --overwrite makes it anew.")
        if sequel is not None:
            sequel(results, job)
        return results
    with ExitStack() as cleanup:
        if out is None:
            cleanup.callback(remove, path)
        with staging.staged(path, plan, settings.overwrite) as draft, ExitStack() as stack:
            if out is not None and (plan.identity or settings.scheduler is not None):
                job = stack.enter_context(job.resumable(draft.parent, plan.stamp))
            if not (draft / layout.RECORD).exists():
                _write_scan(draft, identity | {"stamp": plan.stamp}, write, job)
            refusal = sequel and _refusal_of(sequel, Results(draft), path.name, job)
        if refusal:
            raise InputError(f"{refusal}. The steps before that are in {path}") from refusal
        results = Results(path)
        weakref.finalize(results, cleanup.pop_all().close)
    if n_kept := results.record.get("n_parts_resumed"):
        results.remarks.append(f"A stopped run had finished {n_kept:,} parts, which were kept.")
    return results


def _write_scan(draft: Path, record: Record, write: Writer, job: Job) -> None:
    record = record | write(draft, job)
    for path in draft.rglob(DRAFTS):
        remove(path)
    record |= {"versions": versions(), "files": manifest.listing(draft)}
    n_kept = job.workers.journal.n_kept if job.workers.journal else 0
    folder.write_record(
        draft, record | {"n_parts_resumed": n_kept, "seconds": job.progress.seconds}
    )


def _refusal_of(sequel: Sequel, scan: Results, name: str, job: Job) -> InputError | None:
    """A later step that refuses its input must not cost the user the scan."""
    scan.name = name
    try:
        sequel(scan, job)
    except InputError as error:
        return error
    return None


def _plan(identity: Record, writes_report: bool) -> staging.Plan:
    roles = identity["inputs"].values()
    paths = [Path(file["path"]) for files in roles for file in files or ()]
    if None in roles:  # objects cannot be told from earlier ones
        return staging.Plan(None, secrets.token_hex(12), paths, writes_report)
    return staging.Plan(identity, stamp_of(identity, paths), paths, writes_report)


def _analysis(inputs: Inputs, job: Job) -> tuple[Record, Writer]:
    settings = job.settings
    parameters = {f.name: getattr(settings, f.name) for f in fields(settings)}
    parameters = {k: v for k, v in parameters.items() if k not in RESOURCE_SETTINGS}
    parameters["kinship"] = inputs.kinship_rule
    resources: dict[str, Any] = {"threads": job.workers.count, "memory": job.memory.cap}
    analysis: Callable[..., Any]
    if isinstance(settings, InteractionSettings):
        from eqtlnet.pipeline.interactions.analysis import InteractionAnalysis

        command, analysis = "interact", partial(InteractionAnalysis, inputs, settings)
    else:
        from eqtlnet.pipeline.analysis import Analysis
        from eqtlnet.scan.tiles.choice import choose_tile

        tile = choose_tile(settings.device, len(inputs.roster.donors))
        command, analysis, resources["tile"] = "map", partial(Analysis, inputs, tile), tile.name
    identity = {"command": command, "parameters": parameters, "inputs": inputs.fingerprints}
    return identity, lambda out, own: analysis(out, own).run() | {"resources": resources}
