"""``eqtlnet calibrate``: the same analysis again, on data in which there is nothing to find."""

from pathlib import Path
from typing import Any, NamedTuple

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
from eqtlnet.plot.overview_panels import PvalueHistogram, draw_qq
from eqtlnet.plot.style import png_figure
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import CheckRecord
from eqtlnet.results.storage import layout
from eqtlnet.results.summary import CHECK_DESCRIPTIONS
from eqtlnet.results.tables import Tables
from eqtlnet.settings import Check, InteractionSettings, Settings
from eqtlnet.stats.uniformity import Uniformity
from eqtlnet.workflow.reopening.recorded_inputs import recorded_sources, require_same_files
from eqtlnet.workflow.reopening.steps import later_step
from eqtlnet.workflow.scanning.inputs import InputSources, Perturbation, open_inputs

# As in the airqtl paper, a variant with no cis effect is taken to have no trans effect either.
_MIN_NULL_CIS_PVALUE = 0.5
# The size of the trans check, which trades its precision for time. Chosen by judgement, not tuned.
_N_TRANS_TESTS = 3_000_000
_MIN_TRANS_VARIANTS = 50

_SMALLEST_PLOTTED_PVALUE = 1e-300  # keeps the logarithm finite
_QQ_PLOT_INCHES = (4.5, 4.5)


class _NullPvalues(NamedTuple):
    """The p-values of a null analysis, each with the index of a cluster of correlated tests."""

    pvalues: Floats
    cluster: Indices


def check_calibration(
    results: ResultsLike, check: Check, moved_inputs: dict[str, Any], options: Settings
) -> Results:
    """Rerun an analysis under a null, and record a verdict and a QQ plot.

    ``moved_inputs`` has None for each input that is still where the scan read it. ``options`` holds
    the check's seed and resources; all other settings are the scan's.
    """
    results = Results.coerce(results)
    if check != "genotypes":
        required_kind = FolderKind.MAP if check == "trans" else FolderKind.INTERACT
        results.require(required_kind, f"--check {check}")

    with later_step(results) as step:
        scan = step.scan
        sources = recorded_sources(results, moved_inputs)
        settings = _null_settings(scan, check, options)
        if any(source is not None for source in moved_inputs.values()):
            require_same_files(scan, open_inputs(sources, settings).fingerprints)

        plot_path = step.draft(f"{layout.CALIBRATION}/{check}.png")
        variant_ids = _variants_without_cis_effects(scan, options.seed) if check == "trans" else []
        perturbation = Perturbation(check, options.seed, variant_ids)
        with workspace(step.private_folder / WORK_FOLDER) as work_folder:
            null_results = _rerun(sources, settings, perturbation, work_folder)
            pvalues, cluster = _read_null_pvalues(null_results, check)

        uniformity = Uniformity.from_pvalues(pvalues, cluster)
        title = f"{CHECK_DESCRIPTIONS[check].capitalize()}: {uniformity.verdict}"
        _save_qq_plot(pvalues, title, plot_path)
        record: CheckRecord = {
            "n_tests": uniformity.n_tests,
            "shares": uniformity.shares,
            "errors": uniformity.errors,
            "verdict": uniformity.verdict,
            "seed": options.seed,
        }
        earlier_checks = scan.scan_record.get("calibration", {})
        return step.finish("calibration", {**earlier_checks, check: record})


def _null_settings(scan: Results, check: Check, options: Settings) -> Settings:
    """Return the scan's settings, changed to make only the tests that the check judges."""
    is_trans_check = check == "trans"
    # Each type of settings takes those of the arguments that it has.
    arguments = {
        **scan.record["parameters"],
        "trans": False,
        "all_tests": False,
        "permutations": 0,
        "dominance": False,
        "cis_only": not is_trans_check,
        "trans_p": 1 if is_trans_check else Settings.trans_p,
        "threads": options.threads,
        "memory": options.memory,
        "scheduler": options.scheduler,
        "quiet": options.quiet,
    }
    settings_type = InteractionSettings if scan.kind is FolderKind.INTERACT else Settings
    return settings_type.from_arguments(arguments)


def _variants_without_cis_effects(scan: Results, seed: int) -> list[str]:
    """Return the ids of a random sample of the variants whose cis p-values are all large."""
    cis = scan.dataset(Tables.cis).to_table(["variant_id", "pvalue"])
    smallest = cis.group_by("variant_id").aggregate([("pvalue", "min")])
    null_variants = smallest.filter(pc.field("pvalue_min") > _MIN_NULL_CIS_PVALUE)
    variant_ids = null_variants.sort_by("variant_id")["variant_id"]
    if len(variant_ids) == 0:
        raise InputError(
            f"{scan.path}: no variant has only cis p-values over {_MIN_NULL_CIS_PVALUE}"
        )
    n_genes = sum(group.get("n_genes", 0) for group in scan.scan_record["groups"])
    sample_size = max(_MIN_TRANS_VARIANTS, _N_TRANS_TESTS // n_genes)
    sample = np.random.default_rng(seed).permutation(len(variant_ids))[:sample_size]
    return variant_ids.take(sample).to_pylist()


def _rerun(
    sources: InputSources, settings: Settings, perturbation: Perturbation, out: Path
) -> Results:
    """Run `interact` or `map`, whichever the settings are for, on perturbed data."""
    if isinstance(settings, InteractionSettings):
        return map_interactions(sources, settings, out, perturbation=perturbation)
    return map_eqtls(sources, settings, out, perturbation=perturbation)


def _read_null_pvalues(null_results: Results, check: Check) -> _NullPvalues:
    """Read the p-values to judge. Cis tests are clustered by gene, and trans tests by variant."""
    row_filter = None
    if null_results.kind is FolderKind.INTERACT:
        table = Tables.interactions
        row_filter = (pc.field("state") == JOINT_TEST) & (pc.field("status") == "ok")
    elif check == "trans":
        table = Tables.trans
    else:
        table = Tables.cis
    cluster_column = "variant_id" if check == "trans" else "gene_id"

    tests = pq.read_table(
        null_results.path / table.file,
        columns=[cluster_column, "pvalue"],
        filters=row_filter,
        read_dictionary=[cluster_column],
    )
    if len(tests) == 0:
        raise InputError(f"--check {check} leaves no pair to test")
    cluster = tests[cluster_column].combine_chunks().indices.to_numpy()
    return _NullPvalues(tests["pvalue"].to_numpy(), cluster)


def _save_qq_plot(pvalues: Floats, title: str, path: Path) -> None:
    with png_figure(path, _QQ_PLOT_INCHES) as ax:
        mlog10p = -np.log10(pvalues.clip(_SMALLEST_PLOTTED_PVALUE))
        draw_qq(ax, PvalueHistogram.from_mlog10p(mlog10p), title)
