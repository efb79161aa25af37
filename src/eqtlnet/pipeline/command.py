"""What `map` and `interact` share: open the inputs, and put an analysis safely into a folder."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from eqtlnet.pipeline.inputs import Inputs, Perturbation, Sources, open_inputs
from eqtlnet.pipeline.job import Job, start_job
from eqtlnet.results import folder
from eqtlnet.results.provenance import versions
from eqtlnet.results.results import Results
from eqtlnet.settings import RESOURCE_SETTINGS, InteractionSettings, Settings

Record = dict[str, Any]
Writer = Callable[[Path], Record]


def run_command(
    sources: Sources,
    settings: Settings,
    out: str | Path | None,
    perturbation: Perturbation | None = None,
) -> Results:
    """The kind of ``settings`` chooses the analysis."""
    with start_job(settings) as job:
        with job.progress.step("Matching ids"):
            inputs = replace(open_inputs(sources, settings), perturbation=perturbation)
        results = into_folder(out, *_analysis(inputs, job), job)
    results.sources = sources
    results.remarks += [
        f"Donors left out for {reason.replace('_', ' ')}: {ids}"
        for reason, ids in inputs.roster.examples_removed.items()
    ]
    return results


def into_folder(out: str | Path | None, identity: Record, write: Writer, job: Job) -> Results:
    """Results with the same ``identity`` are replaced. Without ``out``, the folder is temporary."""
    has_objects = None in identity["inputs"].values()  # which cannot be told from earlier ones
    path = Path(tempfile.mkdtemp(prefix="eqtlnet-") if out is None else out).expanduser()
    with ExitStack() as cleanup:
        if out is None:
            cleanup.callback(shutil.rmtree, path, ignore_errors=True)
        with folder.staged(
            path, None if has_objects else identity, job.settings.overwrite
        ) as staging:
            record = identity | write(staging) | {"versions": versions()}
            folder.write_record(staging, record | {"seconds": job.progress.seconds})
        results = Results(path)
        weakref.finalize(results, cleanup.pop_all().close)
    return results


def _analysis(inputs: Inputs, job: Job) -> tuple[Record, Writer]:
    settings = job.settings
    parameters = {k: v for k, v in asdict(settings).items() if k not in RESOURCE_SETTINGS}
    parameters["kinship"] = inputs.kinship_rule
    resources: dict[str, Any] = {"threads": job.workers.count, "memory": job.memory.cap}
    if isinstance(settings, InteractionSettings):
        from eqtlnet.pipeline.interactions.analysis import InteractionAnalysis

        command, run = "interact", InteractionAnalysis(inputs, settings, job).run
    else:
        from eqtlnet.pipeline.analysis import Analysis
        from eqtlnet.scan.tiles.choice import choose_tile

        tile = choose_tile(settings.device, len(inputs.roster.donors))
        command, resources["tile"] = "map", tile.name
        run = lambda out: Analysis(inputs, out, tile, job).run()  # noqa: E731
    identity = {"command": command, "parameters": parameters, "inputs": inputs.fingerprints}
    return identity, lambda out: run(out) | {"resources": resources}
