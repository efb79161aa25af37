"""``--dry-run``: reads and filters the inputs, and runs a sample of each step's parts."""

import os
import resource
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from eqtlnet.execute.dry_run import DryRunSampler
from eqtlnet.execute.memory import BYTES_PER_TRANS_ROW
from eqtlnet.results.storage.private import private_workspace
from eqtlnet.workflow.job import Job

_START_SECONDS = 1  # Python and its libraries
# The later steps of `run`, as measured where about a third of the genes have an eQTL.
_REPORT_SECONDS, _SECONDS_PER_CIS_PAIR, _BYTES_PER_CIS_PAIR, _REPORT_BYTES = 3, 2.5e-6, 7, 1.5e6
_KEPT_OF_A_GROUP = "name", "skipped", "n_donors", "n_rows", "covariates", "redundant_covariates"


def forecast(
    write: Callable[[Path, Job], dict[str, Any]],
    out: str | Path | None,
    has_sequel: bool,
    draft: Path,
    job: Job,
) -> dict[str, Any]:
    """Return the record of a dry run. Cells may spill, so it works on the disk of ``out``."""
    target = draft if out is None else Path(out).expanduser().resolve()
    disk = next(each for each in (target, *target.parents) if each.is_dir())
    if not os.access(disk, os.W_OK):
        raise PermissionError(f"{disk}: cannot be written to")
    sampler, start = DryRunSampler(job.workers.count), time.perf_counter()
    with private_workspace(target) as scratch:
        record = write(scratch, job.with_handler(sampler))
    expected, timed = record["study"]["expected"], job.progress.seconds
    seconds = (
        _START_SECONDS
        + timed["Matching ids"]
        + time.perf_counter()
        - start
        + sampler.seconds_skipped
    )
    seconds += timed.get("Writing trans pairs", 0) * (1 / sampler.fraction_run - 1)
    size = expected["bytes"]
    trans = expected["trans_pairs"] * BYTES_PER_TRANS_ROW * (1 - sampler.fraction_run)
    if has_sequel:
        seconds += (
            _REPORT_SECONDS + expected["cis_pairs"] * _SECONDS_PER_CIS_PAIR / job.workers.count
        )
        size += _REPORT_BYTES + expected["cis_pairs"] * _BYTES_PER_CIS_PAIR
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    found = {
        "seconds": round(seconds, 1),
        "memory": int(peak + trans + min(trans, job.memory.trans_rows)),
        "bytes": int(size),
        "free": shutil.disk_usage(disk).free,
    }
    return record | {"groups": [_known(group) for group in record["groups"]], "forecast": found}


def _known(group: dict[str, Any]) -> dict[str, Any]:
    """Leave out what is only the sample's."""
    removed = {kind: own for kind, own in group["removed"].items() if kind != "variants"}
    kept = {name: group.get(name) for name in (*_KEPT_OF_A_GROUP, "n_genes", "ancestry")}
    return kept | {"removed": removed}
