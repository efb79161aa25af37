"""``eqtlnet demo``: simulate a cohort, analyse it, and compare with the truth."""

from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError
from eqtlnet.io.cohort_files import write_cohort
from eqtlnet.options import checked
from eqtlnet.pipeline.run import run
from eqtlnet.results import folder, layout
from eqtlnet.results.outputs import filled
from eqtlnet.results.results import Results
from eqtlnet.results.summary import REPORTED_FDR
from eqtlnet.settings import Settings
from eqtlnet.simulation.cohort import Scenario, simulate_cohort
from eqtlnet.simulation.record import Cohort

_INPUTS = "demo_inputs"


@checked
def demo(
    out: str | Path = "eqtlnet-demo",
    *,
    seed: int = 0,
    threads: int | None = None,
    quiet: bool = False,
) -> Results:
    """Analyse a simulated single-cell cohort; ``summary()`` says how much of the truth was found.

    The inputs and the truth are left in ``out/demo_inputs``, as examples of the formats.
    """
    options: dict[str, Any] = {"seed": seed, "threads": threads, "quiet": quiet}
    Settings(**options)
    out = Path(out).expanduser()
    has_results = (out / layout.RECORD).exists()
    if has_results and not _is_demo(out):
        raise InputError(f"{out}: holds results of your own; choose another --out")
    cohort = simulate_cohort(Scenario(), seed)
    results = run(**_written(cohort, out / _INPUTS), out=out, overwrite=has_results, **options)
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


def _written(cohort: Cohort, inputs: Path) -> dict[str, Any]:
    """Write the inputs over an earlier demo's, or else into an empty folder."""
    if (inputs / "true_edges.tsv").exists():
        return write_cohort(cohort, inputs)
    with filled(inputs) as draft:
        paths = write_cohort(cohort, draft)
    return {role: inputs / path.name for role, path in paths.items()}


def _is_demo(out: Path) -> bool:
    expression = folder.read_record(out)["inputs"].get("expression")
    return bool(expression) and Path(expression[0]["path"]).parent.name == _INPUTS


def _score(things: str, found: set[Any], true: set[Any]) -> str:
    return (
        f"Found {len(found & true)} of the {len(true)} true {things}; "
        f"{len(found - true)} of the {len(found)} reported are false."
    )
