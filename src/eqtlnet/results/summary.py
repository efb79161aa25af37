"""Turns ``run.json`` into the closing summary, in words that need no knowledge of the method."""

from collections.abc import Iterator
from typing import Any

from eqtlnet.models.registry import MODELS
from eqtlnet.results.record import (
    CompareRecord,
    Exclusions,
    GroupRecord,
    RunRecord,
    ScanRecord,
    StudyRecord,
    step_entry,
)
from eqtlnet.results.step_summaries import STEP_SUMMARIES, format_reasons
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.uniformity import LEVELS

# The null data of each of `calibrate`'s checks.
CHECK_DESCRIPTIONS = {
    "genotypes": "shuffled genotypes",
    "state": "shuffled states",
    "bootstrap": "reads drawn from the null fit",
    "thinning": "thinned reads",
    "trans": "variants that have no cis effect",
}

_MAX_NAMES_LISTED = 8
_MAX_NAME_LENGTH = 30


def summarise(record: RunRecord) -> list[str]:
    """Return the lines of a results folder's summary."""
    if record["command"] == "compare":
        return list(_comparison_lines(record))
    unit = "cells" if record["study"]["single_cell"] else "samples"
    lines = list(_study_lines(record["study"], unit))
    for group in record["groups"]:
        lines += ["", *_group_lines(group, unit, record["parameters"])]
    if "forecast" in record:
        return [*lines, "", *_forecast_lines(record)]
    lines += _later_step_lines(record)
    verdicts = [verdict_line(record, check) for check in record.get("calibration", ())]
    return [*lines, "", *verdicts]


def verdict_line(record: ScanRecord, check: str) -> str:
    """Give the verdict of one of `calibrate`'s checks, with its fractions of small p-values."""
    result = record["calibration"][check]
    fractions = " and ".join(
        f"{fraction:.2%} under {level}"
        for fraction, level in zip(result["shares"], LEVELS, strict=True)
    )
    return (
        f"{result['verdict'].capitalize()}: with {CHECK_DESCRIPTIONS[check]}, "
        f"{result['n_tests']:,} null p-values have {fractions}."
    )


def exclusion_lines(removed: Exclusions, unit: str, indent: str) -> list[str]:
    """Return a line for each kind of thing that was left out. Cells are called ``unit``."""
    lines = []
    for kind, counts in removed.items():
        if counts:
            noun = unit if kind == "cells" else kind
            total = sum(counts.values())
            lines.append(f"{indent}Left out {total:,} {noun}: {format_reasons(counts)}.")
    return lines


def format_bytes(size: float) -> str:
    """Format a number of bytes in decimal units, from kB to TB."""
    for unit, unit_bytes in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6)):
        if size >= unit_bytes:
            return f"{size / unit_bytes:,.1f} {unit}"
    return f"{size / 1000:,.1f} kB"


def _format_duration(seconds: float) -> str:
    """Format a time in the largest unit of which it has at least two."""
    for unit, unit_seconds in (("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.0f} {unit}"
    return f"{seconds:.0f} s"


def _format_names(names: list[str]) -> str:
    """List the first few names, of which long ones keep only their ends."""
    tail_length = _MAX_NAME_LENGTH - len("...")
    text = ", ".join(
        name if len(name) <= _MAX_NAME_LENGTH else f"...{name[-tail_length:]}"
        for name in names[:_MAX_NAMES_LISTED]
    )
    if len(names) > _MAX_NAMES_LISTED:
        text += f" and {len(names) - _MAX_NAMES_LISTED} more"
    return text


def _study_lines(study: StudyRecord, unit: str) -> Iterator[str]:
    """Describe the inputs and the model."""
    genotype_kind = "dosages" if study["has_dosages"] else "hard calls"
    yield (
        f"Read {study['n_rows']:,} {unit}, {study['n_genes']:,} genes and {study['n_variants']:,} "
        f"variants ({genotype_kind}); {study['n_donors']:,} donors are in all inputs."
    )
    model = MODELS[study["model"]].in_summary
    if study["normalization"]:
        model += f", with the normalisation {study['normalization']}"
    yield f"Model: {model}."
    yield from exclusion_lines(study["removed"], unit, "")
    if study["has_x"]:
        yield "On X, a single copy counts as 0 or 2."
    if study["alt_is_minor"]:
        yield (
            "Alt is always the rarer allele, as PLINK 1.9 makes it, so ref may not be the genome's."
        )
    if study["n_genes_off_chromosomes"]:
        yield (
            f"{study['n_genes_off_chromosomes']:,} genes are on chromosomes that have no variants."
        )


def _group_lines(group: GroupRecord, unit: str, parameters: dict[str, Any]) -> Iterator[str]:
    """Describe one group's data, its covariates and what was found in it."""
    if group["skipped"]:
        yield f"{group['name']}: skipped, because {group['skipped']}."
        return
    is_dry_run = "n_variants" not in group
    sizes = f"{group['n_donors']:,} donors, {group['n_rows']:,} {unit}, {group['n_genes']:,} genes"
    if not is_dry_run:
        sizes += f", {group['n_variants']:,} variants"
    yield f"{group['name']}: {sizes}."
    yield from exclusion_lines(group["removed"], unit, "  ")
    yield f"  Adjusted for: {_format_names(group['covariates']) or 'no covariates'}."
    if group["redundant_covariates"]:
        redundant = _format_names(group["redundant_covariates"])
        yield f"  Constant or redundant, so not used: {redundant}."
    yield f"  Ancestry: {group['ancestry']['decision']}."
    if is_dry_run:
        return

    if "states" in group:
        yield from _interaction_lines(group, parameters["method"])
    else:
        yield from _cis_lines(group)
    if group["top_egenes"]:
        yield f"  Strongest: {', '.join(group['top_egenes'])}."
    if "n_trans_rows" in group and not parameters["cis_only"]:
        yield _trans_line(group, parameters["trans_p"])


def _cis_lines(group: GroupRecord) -> Iterator[str]:
    """Count a group's eGenes, and warn of genes that look like batch effects."""
    if group["n_batch_suspects"]:
        yield (
            f"  {group['n_batch_suspects']:,} genes differ so much between donors that it can be a "
            "batch effect (see batch_suspect)."
        )
    yield (
        f"  Cis: {group['n_egenes']:,} of {group['n_cis_genes']:,} genes with nearby variants have "
        f"an eQTL at {REPORTED_FDR:.0%} FDR ({group['n_cis_tests']:,} tests)."
    )


def _trans_line(group: GroupRecord, trans_p: float) -> str:
    """Count a group's significant trans pairs, and those that were stored."""
    n_significant = group["n_trans_significant"]
    n_tests = group["n_trans_tests"]
    counts = (
        f"{n_significant:,} pairs at {REPORTED_FDR:.0%} FDR, and {group['n_trans_rows']:,} kept "
        f"with p < {trans_p:g} ({n_tests:,} tests)."
    )
    # If the Benjamini-Hochberg threshold lies above --trans-p, some pairs that pass were not kept.
    is_lower_bound = REPORTED_FDR * n_significant > trans_p * n_tests
    if is_lower_bound:
        return f"  Trans: at least {counts} A larger --trans-p would keep the others that pass."
    return f"  Trans: {counts}"


def _interaction_lines(group: GroupRecord, method: str) -> Iterator[str]:
    """Name a group's cell states, and count its genes with an interaction."""
    yield f"  States: {_format_names(group['states'])}."
    if group["untested_states"]:
        yield f"  In too few donors to be tested: {_format_names(group['untested_states'])}."
    if method != "slopes":
        yield (
            "  This published test gives false positives where donors respond differently to a "
            "state; the default method does not."
        )
    yield (
        f"  Interactions: {group['n_interacting']:,} of {group['n_tested_genes']:,} tested genes "
        f"have one at {REPORTED_FDR:.0%} FDR ({group['n_tests']:,} pairs)."
    )


def _later_step_lines(record: ScanRecord) -> Iterator[str]:
    """Summarise the steps that have run on a scan, other than `calibrate`."""
    finished_steps = [step for step in STEP_SUMMARIES if step in record]
    if finished_steps:
        yield ""
    for step in finished_steps:
        yield from STEP_SUMMARIES[step](step_entry(record, step))
    if patterns := record.get("patterns"):
        yield f"Patterns: {patterns['n_genes']:,} genes fall into {patterns['n_patterns']:,}."


def _forecast_lines(record: ScanRecord) -> Iterator[str]:
    """Say what a dry run expects of the real one."""
    forecast = record["forecast"]
    expected = record["study"]["expected"]
    yield (
        f"This was a dry run. Expect about {expected['cis_pairs']:,} cis and "
        f"{expected['trans_pairs']:,} trans pairs, and:"
    )
    n_threads = record["resources"]["threads"]
    yield f"  Time: {_format_duration(forecast['seconds'])} on {n_threads} threads"
    yield f"  Memory: {format_bytes(forecast['memory'])}"
    disk = f"the disk has {format_bytes(forecast['free'])} free"
    if forecast["bytes"] > forecast["free"]:
        disk += ", which is not enough"
    yield f"  Output: {format_bytes(forecast['bytes'])}, and {disk}"


def _comparison_lines(record: CompareRecord) -> Iterator[str]:
    """Say how well the cohorts of `compare` agree, and what pooling them found."""
    yield f"Compared {', '.join(record['cohorts'])}."
    yield (
        f"{record['n_same_sign']:,} of {record['n_leads']:,} leads of shared eGenes agree in sign."
    )
    if record["n_edge_tests"]:
        yield (
            f"{record['n_differing']:,} of {record['n_edge_tests']:,} comparisons of an edge "
            "differ."
        )
    if len(record["scales"]) > 1:
        yield f"Nothing is pooled, as the scales differ: {', '.join(record['scales'])}."
    else:
        pooled = record["pooled"]
        yield (
            f"Pooled: {pooled['n_egenes']:,} eGenes of {pooled['n_genes']:,}, with "
            f"{pooled['n_sets']:,} credible sets; the leads of {pooled['n_heterogeneous']:,} are "
            "heterogeneous."
        )
