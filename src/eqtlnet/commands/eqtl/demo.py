"""``eqtlnet demo``: simulate a cohort, analyse it, and compare with the truth."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from eqtlnet.commands.eqtl.run import run_all_steps
from eqtlnet.commands.networks.options import NetworkOptions
from eqtlnet.errors import InputError
from eqtlnet.input_types import PathLike
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.results.results import Results
from eqtlnet.results.storage import folder, layout
from eqtlnet.results.storage.outputs import new_output_folder
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.simulation.scenario import Scenario, simulate_cohort
from eqtlnet.simulation.simulated_cohort import SimulatedCohort
from eqtlnet.workflow.scanning.inputs import InputSources

_INPUTS_FOLDER = "demo_inputs"


def run_demo(out: PathLike, settings: Settings) -> Results:
    """Simulate a cohort into ``out``, analyse it there, and compare with the truth."""
    out = Path(out).expanduser()
    has_results = (out / layout.RECORD).exists()
    if has_results and not _is_earlier_demo(out):
        raise InputError(f"{out}: holds results of your own; choose another --out")

    cohort = simulate_cohort(Scenario(), settings.seed)
    sources = InputSources(**_write_inputs(cohort, out / _INPUTS_FOLDER))
    network_options = NetworkOptions.checked("iv", fdr=None, bootstrap=0, seed=settings.seed)
    results = run_all_steps(sources, replace(settings, overwrite=has_results), network_options, out)

    genes = results.genes
    egenes = set(genes["gene_id"][genes["qvalue"] <= REPORTED_FDR])
    results.remarks += [
        _describe_accuracy("genes with a cis-eQTL", egenes, set(cohort.true_eqtls["gene_id"])),
        _describe_accuracy("regulations", _edge_set(results.edges), _edge_set(cohort.true_edges)),
        f"The simulated inputs and their truth are in {results.path / _INPUTS_FOLDER}",
    ]
    return results


def _is_earlier_demo(out: Path) -> bool:
    """Tell whether the results in a folder were made from a demo's inputs."""
    expression_files = folder.read_record(out)["inputs"].get("expression") or []
    return any(Path(file["path"]).parent.name == _INPUTS_FOLDER for file in expression_files)


def _write_inputs(cohort: SimulatedCohort, inputs_folder: Path) -> dict[str, Any]:
    """Write the inputs over an earlier demo's, or else into an empty folder.

    Returns their paths, as arguments of `map`.
    """
    if (inputs_folder / "true_edges.tsv").exists():
        return write_cohort(cohort, inputs_folder)
    with new_output_folder(inputs_folder) as draft:
        draft_paths = write_cohort(cohort, draft)
    return {role: inputs_folder / path.name for role, path in draft_paths.items()}


def _edge_set(edges: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(edges["regulator"], edges["target"], strict=True))


def _describe_accuracy(noun: str, reported: set[Any], true: set[Any]) -> str:
    """Say how many of the true items were reported, and how many of those reported are false."""
    return (
        f"Found {len(reported & true)} of the {len(true)} true {noun}; "
        f"{len(reported - true)} of the {len(reported)} reported are false."
    )
