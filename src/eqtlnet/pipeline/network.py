"""``eqtlnet network``: a causal network from a finished scan."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.networks.iv import InstrumentTests, Leads
from eqtlnet.pipeline.job import Job, start_job
from eqtlnet.pipeline.steps import step_on
from eqtlnet.results import folder
from eqtlnet.results.columns import EDGE_SCHEMA
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.results import Results
from eqtlnet.scan.tiles.choice import choose_tile
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.settings import NetworkMethod, Settings, require_choice, require_range

_INSTRUMENT_FDR = 0.05
_WEAKEST_F = 10


def network(
    results: str | Path | Results,
    *,
    method: NetworkMethod = "iv",
    fdr: float = 0.05,
    threads: int | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> Results:
    """Find which genes regulate which, and write ``edges.parquet``.

    Parameters
    ----------
    results
        A folder that `map` wrote, or the object that it returned. Its ``trans_p`` does not matter.
    method
        "iv" tests each regulator's lead cis variant against every distant gene.
    fdr
        Keep the edges with a q-value up to this.
    threads, memory, quiet
        As in `eqtlnet.Settings`.
    """
    check_network_options(method, fdr)
    settings = Settings(threads=threads, memory=memory, quiet=quiet)
    with step_on(results) as step, start_job(settings) as job:
        stored, scanned = step.stored, step.stored.analysed_groups
        stored.require("map", "a network")
        tables, counts = [], {}
        with job.progress.step("Testing regulators", len(scanned)) as advance:
            for number, name in scanned.items():
                table, counts[name] = _group_edges(stored, number, fdr, job)
                tables.append(table)
                advance(1)
        step.save(folder.EDGES, EDGE_SCHEMA, tables)
        found = {"method": method, "fdr": fdr, "groups": counts, "seconds": job.progress.seconds}
        return step.finish("network", found)


def check_network_options(method: str, fdr: float) -> None:
    require_choice("method", method, get_args(NetworkMethod))
    require_range("fdr", fdr, 1e-300, 1)


def _group_edges(
    results: Results, number: int, fdr: float, job: Job
) -> tuple["pa.Table", dict[str, Any]]:
    store, parameters = IndividualData(results.path), results.record["parameters"]
    name, fit = results.record["groups"][number]["name"], store.fit(number)
    job.memory.require(2 * fit.model.scores_nbytes, "one group's donor scores")
    genes: pd.DataFrame = results.genes[results.genes["group"] == name].iloc[fit.genes]
    leads = Leads(
        fit.tss, store.lead_dosages(number), genes["beta"].to_numpy(), genes["se"].to_numpy()
    )
    strength = (leads.beta / leads.se) ** 2
    regulators = np.flatnonzero((genes["qvalue"] <= _INSTRUMENT_FDR) & (strength > _WEAKEST_F))
    regulators = regulators[np.argsort(fit.tss[regulators], kind="stable")]
    tests = InstrumentTests(
        fit.model.score_sets(job.workers),
        leads,
        window=parameters["window"],
        tile=choose_tile("cpu", len(fit.donor_ids)),
        workers=job.workers,
    )
    edges = tests.network(
        regulators, VariantFilter(parameters["maf"], parameters["max_missing"]), fdr
    )
    ids = genes["gene_id"].to_numpy(object)
    columns = {
        "group": [name] * len(edges.target),
        "regulator": ids[edges.regulator],
        "target": ids[edges.target],
        "alternatives": [",".join(ids[others]) for others in edges.alternatives],
        "variant_id": genes["variant_id"].to_numpy(object)[edges.regulator],
        "instrument_f": strength[edges.regulator],
    }
    table = pa.table(columns | edges.columns, EDGE_SCHEMA).sort_by([("mlog10p", "descending")])
    return table, {
        "n_instruments": len(regulators),
        "n_tests": edges.n_tests,
        "n_edges": len(table),
        "n_regulators": len(np.unique(edges.regulator)),
        "top_regulators": Counter(ids[edges.regulator]).most_common(5),
        "n_targets": len(np.unique(edges.target)),
    }
