"""``eqtlnet run``: the scan, fine-mapping, the network and the report in one go."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from typing import Any

from eqtlnet.commands.eqtl.analysis import map_eqtls
from eqtlnet.commands.finemapping.finemap import fine_map
from eqtlnet.commands.finemapping.options import FinemapOptions
from eqtlnet.commands.networks.network import build_network
from eqtlnet.commands.networks.options import NetworkOptions
from eqtlnet.commands.output.report import write_report
from eqtlnet.input_types import PathLike
from eqtlnet.results.record import step_entry
from eqtlnet.results.results import Results
from eqtlnet.results.storage import manifest
from eqtlnet.results.tables import files_of_step
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.reopening.recorded_inputs import reopen_genotypes
from eqtlnet.workflow.scanning.inputs import InputSources


def run_all_steps(
    sources: InputSources, settings: Settings, network_options: NetworkOptions, out: PathLike | None
) -> Results:
    """Scan, and run the later steps before the results take their place in ``out``."""
    later_steps = partial(_run_later_steps, network_options)
    return map_eqtls(sources, settings, out, later_steps=later_steps)


def _run_later_steps(network_options: NetworkOptions, results: Results, job: Job) -> None:
    """Run the steps that follow the scan, except those that an earlier attempt finished."""
    settings = job.settings
    finemap_options = FinemapOptions(window=settings.window, seed=settings.seed)
    has_finemap = _has_run(results, "finemap", finemap_options.as_recorded())
    has_network = _has_run(results, "network", asdict(network_options))
    if has_finemap and has_network and results.has_current_report:
        return

    # The steps share one reading of the genotypes. A cluster can be given that reading only if it
    # is already running.
    can_share_genotypes = job.cluster is not None or settings.scheduler is None
    with reopen_genotypes(results, None, job) if can_share_genotypes else nullcontext():
        if not has_finemap:
            fine_map(results, finemap_options, None, settings, job.cluster)
        if not has_network:
            build_network(results, network_options, None, settings, job.cluster)
        write_report(results, settings)


def _has_run(results: Results, step: str, options: Mapping[str, Any]) -> bool:
    """Tell whether a step has run with these options, and its tables are whole."""
    files = manifest.entries(results.record["files"], files_of_step(step))
    entry = step_entry(results.record, step) or {}
    has_same_options = options.items() <= entry.items()
    return has_same_options and manifest.first_fault(results.path, files) is None
