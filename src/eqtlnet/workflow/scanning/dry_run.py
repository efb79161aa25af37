"""Forecasts a scan's time, memory and output, for ``--dry-run``.

The real analysis runs, with its reading and its filters, but each heavy step runs only a sample of
its parts. docs/validation.md says how close the forecasts come.
"""

import os
import resource
import shutil
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eqtlnet.execute.dry_run import DryRunSampler
from eqtlnet.execute.memory import BYTES_PER_TRANS_ROW
from eqtlnet.input_types import PathLike
from eqtlnet.results.record import ExpectedOutput, Forecast
from eqtlnet.results.storage.private import private_workspace
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.new_folder import Writer

# Steps of the progress display whose times the forecast reads.
MATCHING_STEP = "Matching ids"
TRANS_WRITING_STEP = "Writing trans pairs"

_STARTUP_SECONDS = 1  # to start Python and import the libraries
# The cost of the later steps of `run`, as measured where about a third of the genes have an eQTL.
_LATER_FIXED_SECONDS = 3
_LATER_THREAD_SECONDS_PER_CIS_PAIR = 2.5e-6
_LATER_FIXED_BYTES = 1.5e6
_LATER_BYTES_PER_CIS_PAIR = 7
# The entries of a group's record that do not depend on which parts were sampled.
_EXACT_GROUP_ENTRIES = (
    "name",
    "skipped",
    "n_donors",
    "n_rows",
    "covariates",
    "redundant_covariates",
    "n_genes",
    "ancestry",
)


def forecast_scan(
    write: Writer, draft: Path, job: Job, *, out: PathLike | None, has_later_steps: bool
) -> dict[str, Any]:
    """Run a sample of the work of ``write``, and return the record of a dry run.

    Its tables are discarded. Cells may spill to disk, so it works on the disk of ``out``, as the
    real run would, and on that of the temporary folder ``draft`` only if there is no ``out``.
    """
    target = draft if out is None else Path(out).expanduser().resolve()
    existing_folder = next(path for path in (target, *target.parents) if path.is_dir())
    if not os.access(existing_folder, os.W_OK):
        raise PermissionError(f"{existing_folder}: cannot be written to")

    sampler = DryRunSampler(job.workers.count)
    start_time = time.perf_counter()
    with private_workspace(target) as workspace:
        record = write(workspace, job.with_handler(sampler))
    elapsed_seconds = time.perf_counter() - start_time

    expected: ExpectedOutput = record["study"]["expected"]
    seconds = _scan_seconds(elapsed_seconds, sampler, job)
    n_bytes: float = expected["bytes"]
    if has_later_steps:
        thread_seconds = expected["cis_pairs"] * _LATER_THREAD_SECONDS_PER_CIS_PAIR
        seconds += _LATER_FIXED_SECONDS + thread_seconds / job.workers.count
        n_bytes += _LATER_FIXED_BYTES + expected["cis_pairs"] * _LATER_BYTES_PER_CIS_PAIR
    forecast: Forecast = {
        "seconds": round(seconds, 1),
        "memory": _scan_memory(expected["trans_pairs"], sampler, job),
        "bytes": int(n_bytes),
        "free": shutil.disk_usage(existing_folder).free,
    }
    groups = [_without_sampled_entries(group) for group in record["groups"]]
    return {**record, "groups": groups, "forecast": forecast}


def _scan_seconds(elapsed_seconds: float, sampler: DryRunSampler, job: Job) -> float:
    """Return the time of the whole scan, given that of the sampled run."""
    step_seconds = job.progress.seconds
    setup_seconds = _STARTUP_SECONDS + step_seconds[MATCHING_STEP]
    # The sampler does not time this step, which grows with the fraction of the scan that ran.
    writing_seconds = step_seconds.get(TRANS_WRITING_STEP, 0)
    skipped_writing_seconds = writing_seconds * (1 / sampler.fraction_run - 1)
    return setup_seconds + elapsed_seconds + sampler.seconds_skipped + skipped_writing_seconds


def _scan_memory(n_trans_pairs: int, sampler: DryRunSampler, job: Job) -> int:
    """Return the whole scan's peak memory: that so far, and the trans pairs that were skipped."""
    skipped_bytes = n_trans_pairs * BYTES_PER_TRANS_ROW * (1 - sampler.fraction_run)
    return int(_peak_memory() + skipped_bytes + min(skipped_bytes, job.memory.trans_rows))


def _peak_memory() -> int:
    """Return this process's peak resident memory in bytes. Linux reports it in KiB."""
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit


def _without_sampled_entries(group: Mapping[str, Any]) -> dict[str, Any]:
    """Return a group's record without the counts that hold only for the sample."""
    entries = {name: group.get(name) for name in _EXACT_GROUP_ENTRIES}
    removed = {kind: counts for kind, counts in group["removed"].items() if kind != "variants"}
    return {**entries, "removed": removed}
