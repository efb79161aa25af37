"""``eqtlnet demo``: simulate a cohort, analyse it, and compare with the truth."""

from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError
from eqtlnet.io.cohort_files import write_cohort
from eqtlnet.pipeline.run import run
from eqtlnet.results import folder
from eqtlnet.results.results import Results
from eqtlnet.results.summary import REPORTED_FDR
from eqtlnet.settings import Settings
from eqtlnet.simulation.cohort import Scenario, simulate_cohort

_INPUTS = "demo_inputs"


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
    if (out / folder.RECORD).exists() and not _is_demo(out):
        raise InputError(f"{out}: holds results of your own; choose another --out")
    cohort = simulate_cohort(Scenario(), seed)
    results = run(**write_cohort(cohort, out / _INPUTS), out=out, overwrite=True, **options)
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


def _is_demo(out: Path) -> bool:
    expression = folder.read_record(out)["inputs"]["expression"]
    return bool(expression) and Path(expression[0]["path"]).parent.name == _INPUTS


def _score(things: str, found: set[Any], true: set[Any]) -> str:
    return (
        f"Found {len(found & true)} of the {len(true)} true {things}; "
        f"{len(found - true)} of the {len(found)} reported are false."
    )
