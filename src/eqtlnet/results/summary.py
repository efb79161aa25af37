"""The closing summary, in words that need no knowledge of the method."""

from typing import Any

from eqtlnet.models.registry import MODELS
from eqtlnet.results.record import GroupRecord, RunRecord, ScanRecord, step_entry
from eqtlnet.results.step_summaries import STEP_SUMMARIES, comparison
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.uniformity import LEVELS

CHECK_DESCRIPTIONS = {
    "genotypes": "shuffled genotypes",
    "state": "shuffled states",
    "bootstrap": "reads drawn from the null fit",
    "thinning": "thinned reads",
    "trans": "variants that have no cis effect",
}


def summarise(record: RunRecord) -> list[str]:
    if record["command"] == "compare":
        return list(comparison(record))
    study = record["study"]
    unit = "cells" if study["single_cell"] else "samples"
    lines = [
        f"Read {study['n_rows']:,} {unit}, {study['n_genes']:,} genes and {study['n_variants']:,} "
        f"variants ({'dosages' if study['has_dosages'] else 'hard calls'}); "
        f"{study['n_donors']:,} donors are in all inputs.",
        f"Model: {MODELS[study['model']].in_summary}"
        + (
            f", with the normalisation {study['normalization']}." if study["normalization"] else "."
        ),
        *exclusion_lines(study["removed"], unit, ""),
    ]
    if study["has_x"]:
        lines.append("On X, a single copy counts as 0 or 2.")
    if study["alt_is_minor"]:
        lines.append(
            "Alt is always the rarer allele, as PLINK 1.9 makes it, so ref may not be the genome's."
        )
    if elsewhere := study["n_genes_off_chromosomes"]:
        lines.append(f"{elsewhere:,} genes are on chromosomes that have no variants.")
    for group in record["groups"]:
        lines += ["", *_group(group, unit, record["parameters"])]
    if "forecast" in record:
        return [*lines, "", *_forecast(record)]
    lines += [""] * bool(STEP_SUMMARIES.keys() & record.keys())
    lines += [
        line
        for name, say in STEP_SUMMARIES.items()
        if name in record
        for line in say(step_entry(record, name))
    ]
    if found := record.get("patterns"):
        lines.append(f"Patterns: {found['n_genes']:,} genes fall into {found['n_patterns']:,}.")
    verdicts = [verdict_line(record, check) for check in record.get("calibration", ())]
    return [*lines, "", *verdicts]


def _forecast(record: ScanRecord) -> list[str]:
    found, pairs = record["forecast"], record["study"]["expected"]
    units = ("h", 3600), ("min", 60), ("s", 1)
    name, size = next((unit for unit in units if found["seconds"] >= 2 * unit[1]), units[-1])
    return [
        f"This was a dry run. Expect about {pairs['cis_pairs']:,} cis and {pairs['trans_pairs']:,} "
        "trans pairs, and:",
        f"  Time: {found['seconds'] / size:.0f} {name} on {record['resources']['threads']} threads",
        f"  Memory: {format_bytes(found['memory'])}",
        f"  Output: {format_bytes(found['bytes'])}, and the disk has "
        f"{format_bytes(found['free'])} free"
        + ", which is not enough"
        * (found["bytes"] > found["free"]),
    ]


def format_bytes(size: float) -> str:
    power = sum(size >= 1000**k for k in (2, 3, 4))
    return f"{size / 1000 ** (1 + power):,.1f} {'kMGT'[power]}B"


def verdict_line(record: ScanRecord, check: str) -> str:
    found = record["calibration"][check]
    shares = " and ".join(
        f"{share:.2%} under {level}" for share, level in zip(found["shares"], LEVELS, strict=True)
    )
    return (
        f"{found['verdict'].capitalize()}: with {CHECK_DESCRIPTIONS[check]}, {found['n_tests']:,} "
        "null "
        f"p-values have {shares}."
    )


def _group(group: GroupRecord, unit: str, parameters: dict[str, Any]) -> list[str]:
    if group["skipped"]:
        return [f"{group['name']}: skipped, because {group['skipped']}."]
    lines = [
        f"{group['name']}: {group['n_donors']:,} donors, {group['n_rows']:,} {unit}, "
        f"{group['n_genes']:,} genes"
        + (f", {group['n_variants']:,} variants." if "n_variants" in group else "."),
        *exclusion_lines(group["removed"], unit, "  "),
        f"  Adjusted for: {_listed(group['covariates']) or 'no covariates'}.",
    ]
    if group["redundant_covariates"]:
        lines.append(
            f"  Constant or redundant, so not used: {_listed(group['redundant_covariates'])}."
        )
    lines.append(f"  Ancestry: {group['ancestry']['decision']}.")
    if "n_variants" not in group:  # a dry run
        return lines
    lines += _interactions(group, parameters) if "states" in group else _cis(group)
    if group["top_egenes"]:
        lines.append(f"  Strongest: {', '.join(group['top_egenes'])}.")
    if "n_trans_rows" in group and not parameters["cis_only"]:
        lines.append(_trans(group, parameters["trans_p"]))
    return lines


def _trans(group: GroupRecord, trans_p: float) -> str:
    """Where the threshold for the FDR lies above ``trans_p``, pairs that pass were not kept."""
    n_significant, n_tests = group["n_trans_significant"], group["n_trans_tests"]
    is_capped = REPORTED_FDR * n_significant > trans_p * n_tests
    line = (
        f"{n_significant:,} pairs at {REPORTED_FDR:.0%} FDR, and {group['n_trans_rows']:,} kept "
        f"with p < {trans_p:g} ({n_tests:,} tests)."
    )
    if is_capped:
        return f"  Trans: at least {line} A larger --trans-p would keep the others that pass."
    return f"  Trans: {line}"


def _cis(group: GroupRecord) -> list[str]:
    suspects = (
        f"  {group['n_batch_suspects']:,} genes differ so much between donors that it can be a "
        "batch effect (see batch_suspect)."
    )
    return [suspects] * bool(group["n_batch_suspects"]) + [
        f"  Cis: {group['n_egenes']:,} of {group['n_cis_genes']:,} genes with nearby variants have "
        f"an eQTL at {REPORTED_FDR:.0%} FDR ({group['n_cis_tests']:,} tests)."
    ]


def _interactions(group: GroupRecord, parameters: dict[str, Any]) -> list[str]:
    lines = [f"  States: {_listed(group['states'])}."]
    if group["untested_states"]:
        lines.append(f"  In too few donors to be tested: {_listed(group['untested_states'])}.")
    if parameters["method"] != "slopes":
        lines.append(
            "  This published test gives false positives where donors respond differently to a "
            "state; the default method does not."
        )
    return [
        *lines,
        f"  Interactions: {group['n_interacting']:,} of {group['n_tested_genes']:,} tested genes "
        f"have one at {REPORTED_FDR:.0%} FDR ({group['n_tests']:,} pairs).",
    ]


def exclusion_lines(removed: dict[str, dict[str, int]], unit: str, indent: str) -> list[str]:
    return [
        f"{indent}Left out {sum(counts.values()):,} {unit if kind == 'cells' else kind}: "
        + ", ".join(f"{reason.replace('_', ' ')} ({count:,})" for reason, count in counts.items())
        + "."
        for kind, counts in removed.items()
        if counts
    ]


def _listed(names: list[str], most: int = 8) -> str:
    shown = [name if len(name) <= 30 else "..." + name[-27:] for name in names[:most]]
    return ", ".join(shown) + (f" and {len(names) - most} more" if len(names) > most else "")
