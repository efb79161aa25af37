"""``eqtlnet calibrate``: the same analysis again, on data in which there is nothing to find."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from eqtlnet.arrays import Floats, Indices
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.eqtl.analysis import map_eqtls
from eqtlnet.commands.interactions.analysis import map_interactions
from eqtlnet.errors import InputError
from eqtlnet.execute.files import WORK_FOLDER, workspace
from eqtlnet.io.states import JOINT_TEST
from eqtlnet.plot.overview_panels import Quantiles, draw_qq
from eqtlnet.plot.style import saved
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.storage import layout
from eqtlnet.results.summary import CHECK_DESCRIPTIONS
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import Check, InteractionSettings, Settings
from eqtlnet.stats.uniformity import Uniformity
from eqtlnet.workflow.reopening.recorded_inputs import recorded_sources, require_same_files
from eqtlnet.workflow.reopening.steps import later_step
from eqtlnet.workflow.scanning.inputs import Perturbation, open_inputs

_TRANS_TESTS = 3_000_000


def check_calibration(
    results: ResultsLike, check: Check, inputs: dict[str, Any], resources: Settings
) -> Results:
    """Rerun an analysis under a null, and record a verdict and a QQ plot."""
    seed = resources.seed
    results = Results.coerce(results)
    if check != "genotypes":
        results.require(
            FolderKind.MAP if check == "trans" else FolderKind.INTERACT, f"--check {check}"
        )
    with later_step(results) as step:
        stored = step.scan
        sources = recorded_sources(results, inputs)
        settings = _settings(
            stored,
            check,
            {
                name: getattr(resources, name)
                for name in ("threads", "memory", "scheduler", "quiet")
            },
        )
        if any(source is not None for source in inputs.values()):
            require_same_files(stored, open_inputs(sources, settings).fingerprints)
        plot = step.draft(f"{layout.CALIBRATION}/{check}.png")
        variant_ids = _without_cis_effects(stored, seed) if check == "trans" else []
        with workspace(step.private / WORK_FOLDER) as scratch:
            perturbation = Perturbation(check, seed, variant_ids)
            if isinstance(settings, InteractionSettings):
                null = map_interactions(sources, settings, scratch, perturbation=perturbation)
            else:
                null = map_eqtls(sources, settings, scratch, perturbation=perturbation)
            pvalues, cluster = _null_pvalues(null, check)
        uniformity = Uniformity.from_pvalues(pvalues, cluster)
        title = f"{CHECK_DESCRIPTIONS[check].capitalize()}: {uniformity.verdict}"
        with saved(plot, (4.5, 4.5)) as ax:
            draw_qq(ax, Quantiles.from_mlog10p(-np.log10(pvalues.clip(1e-300))), title)
        entry: dict[str, Any] = {
            check: asdict(uniformity) | {"verdict": uniformity.verdict, "seed": seed}
        }
        return step.finish("calibration", {**stored.scan_record.get("calibration", {}), **entry})


def _settings(results: Results, check: str, resources: dict[str, Any]) -> Settings:
    kind = InteractionSettings if results.kind is FolderKind.INTERACT else Settings
    changes: dict[str, Any] = {
        "trans": False,
        "all_tests": False,
        "permutations": 0,
        "dominance": False,
    }
    changes |= {
        "cis_only": check != "trans",
        "trans_p": 1 if check == "trans" else Settings.trans_p,
    }
    given = results.record["parameters"] | changes | resources
    return kind(**{f.name: given[f.name] for f in fields(kind) if f.init and f.name in given})


def _without_cis_effects(results: Results, seed: int) -> list[str]:
    """Sample the variants whose cis p-values are all over 0.5."""
    cis = results.dataset(Tables.cis).to_table(["variant_id", "pvalue"])
    least = cis.group_by("variant_id").aggregate([("pvalue", "min")])
    ids = least.filter(pc.field("pvalue_min") > 0.5).sort_by("variant_id")["variant_id"]
    if len(ids) == 0:
        raise InputError(f"{results.path}: no variant has only cis p-values over 0.5")
    n_genes = sum(group.get("n_genes", 0) for group in results.scan_record["groups"])
    chosen = np.random.default_rng(seed).permutation(len(ids))[: max(50, _TRANS_TESTS // n_genes)]
    return ids.take(chosen).to_pylist()


def _null_pvalues(null: Results, check: str) -> tuple[Floats, Indices]:
    """Return p-values, and numbers for the genes or variants that make them correlated."""
    name, cluster = (Tables.trans, "variant_id") if check == "trans" else (Tables.cis, "gene_id")
    rows = None
    if null.kind is FolderKind.INTERACT:
        name = Tables.interactions
        rows = (pc.field("state") == JOINT_TEST) & (pc.field("status") == "ok")
    table = pq.read_table(
        null.path / name.file, columns=[cluster, "pvalue"], filters=rows, read_dictionary=[cluster]
    )
    if len(table) == 0:
        raise InputError(f"--check {check} leaves no pair to test")
    return table["pvalue"].to_numpy(), table[cluster].combine_chunks().indices.to_numpy()
