"""``eqtlnet demo``: simulate a cohort, analyse it, and compare with the truth."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from eqtlnet.commands.eqtl.run import run_all_steps
from eqtlnet.commands.networks.options import NetworkOptions
from eqtlnet.errors import InputError
from eqtlnet.input_types import PathLike
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.results.results import Results
from eqtlnet.results.storage import folder, layout
from eqtlnet.results.storage.outputs import filling_folder
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.simulation.scenario import Scenario, simulate_cohort
from eqtlnet.simulation.simulated_cohort import SimulatedCohort
from eqtlnet.workflow.scanning.inputs import InputSources

_INPUTS = "demo_inputs"


def run_demo(out: PathLike, settings: Settings) -> Results:
    """Simulate a cohort into ``out``, analyse it there, and compare with the truth."""
    out = Path(out).expanduser()
    has_results = (out / layout.RECORD).exists()
    if has_results and not _is_demo(out):
        raise InputError(f"{out}: holds results of your own; choose another --out")
    cohort = simulate_cohort(Scenario(), settings.seed)
    sources = InputSources(**_written(cohort, out / _INPUTS))
    network = NetworkOptions.checked("iv", None, 0, settings.seed)
    results = run_all_steps(sources, replace(settings, overwrite=has_results), network, out)
    genes, edges = results.genes, results.edges
    egenes = set(genes["gene_id"][genes["qvalue"] <= REPORTED_FDR])
    found = set(zip(edges["regulator"], edges["target"], strict=True))
    true = set(zip(cohort.true_edges["regulator"], cohort.true_edges["target"], strict=True))
    results.remarks += [
        _score("genes with a cis-eQTL", egenes, set(cohort.true_eqtls["gene_id"])),
        _score("regulations", found, true),
        f"The simulated inputs and their truth are in {results.path / _INPUTS}",
    ]
    return results


def _written(cohort: SimulatedCohort, inputs: Path) -> dict[str, Any]:
    """Write the inputs over an earlier demo's, or else into an empty folder."""
    if (inputs / "true_edges.tsv").exists():
        return write_cohort(cohort, inputs)
    with filling_folder(inputs) as draft:
        paths = write_cohort(cohort, draft)
    return {role: inputs / path.name for role, path in paths.items()}


def _is_demo(out: Path) -> bool:
    expression = folder.read_record(out)["inputs"].get("expression")
    return any(Path(file["path"]).parent.name == _INPUTS for file in expression or ())


def _score(things: str, found: set[Any], true: set[Any]) -> str:
    return (
        f"Found {len(found & true)} of the {len(true)} true {things}; "
        f"{len(found - true)} of the {len(found)} reported are false."
    )
