"""Runs `map` or `interact` from end to end: opens the inputs, and writes a results folder."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from eqtlnet.input_types import PathLike
from eqtlnet.results.results import Results
from eqtlnet.settings import RESOURCE_SETTINGS, Settings
from eqtlnet.workflow.job import Job, start_job
from eqtlnet.workflow.new_folder import LaterStepsRunner, Writer, write_results_folder
from eqtlnet.workflow.scanning.dry_run import MATCHING_STEP, forecast_scan
from eqtlnet.workflow.scanning.inputs import InputSources, OpenedInputs, Perturbation, open_inputs


def run_scan(
    command: Literal["map", "interact"],
    writer_for: Callable[[OpenedInputs], Writer],
    sources: InputSources,
    settings: Settings,
    out: PathLike | None,
    *,
    perturbation: Perturbation | None = None,
    later_steps: LaterStepsRunner | None = None,
) -> Results:
    """Open the inputs, and have the command's analysis write its results into ``out``.

    ``writer_for`` returns that analysis. It is called before any folder is touched, so it can
    still refuse the inputs at no cost. A dry run's record goes to a temporary folder.
    """
    with start_job(settings) as job:
        with job.progress.step(MATCHING_STEP):
            inputs = replace(open_inputs(sources, settings), perturbation=perturbation)
        identity = {
            "command": command,
            "parameters": _recorded_parameters(settings, inputs),
            "inputs": inputs.fingerprints,
        }
        write = partial(_write_and_note_resources, writer_for(inputs))
        if settings.dry_run:
            has_later_steps = later_steps is not None
            forecast = partial(forecast_scan, write, out=out, has_later_steps=has_later_steps)
            results = write_results_folder(None, identity, forecast, job)
        else:
            results = write_results_folder(out, identity, write, job, later_steps)
    results.sources = sources
    for reason, donor_ids in inputs.metadata.removed_donor_examples.items():
        results.remarks.append(f"Donors left out for {reason.replace('_', ' ')}: {donor_ids}")
    return results


def _recorded_parameters(settings: Settings, inputs: OpenedInputs) -> dict[str, Any]:
    """Return the options that decide the results, as ``run.json`` records them."""
    names = [option.name for option in fields(settings) if option.name not in RESOURCE_SETTINGS]
    parameters = {name: getattr(settings, name) for name in names}
    parameters["kinship"] = inputs.kinship_rule
    return parameters


def _write_and_note_resources(write: Writer, out: Path, job: Job) -> dict[str, Any]:
    """Write the results, and add the threads and memory to the resources that they record."""
    record = write(out, job)
    resources = {
        "threads": job.workers.count,
        "memory": job.memory.cap,
        **record.get("resources", {}),
    }
    return {**record, "resources": resources}
