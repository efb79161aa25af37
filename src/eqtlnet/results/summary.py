"""The closing summary, in words that need no knowledge of the method."""

from typing import Any

REPORTED_FDR = 0.05


def summarise(record: dict[str, Any]) -> list[str]:
    study = record["study"]
    unit = "cells" if study["single_cell"] else "samples"
    lines = [
        f"Read {study['n_rows']:,} {unit}, {study['n_genes']:,} genes and {study['n_variants']:,} "
        f"variants ({'dosages' if study['has_dosages'] else 'hard calls'}); "
        f"{study['n_donors']:,} donors are in all inputs. Normalisation: {study['normalization']}.",
        *_left_out(study["removed"], unit, ""),
    ]
    if elsewhere := study["n_genes_off_chromosomes"]:
        lines.append(f"{elsewhere:,} genes are on chromosomes that have no variants.")
    networks = record.get("network", {}).get("groups", {})
    for group in record["groups"]:
        lines += ["", *_group(group, unit, record["parameters"])]
        if found := networks.get(group["name"]):
            percent = 100 * record["network"]["fdr"]
            lines.append(
                f"  Network: {found['n_edges']:,} regulations of {found['n_targets']:,} genes by "
                f"{found['n_regulators']:,} regulators, at {percent:.3g}% FDR "
                f"({found['n_instruments']:,} genes had a strong enough cis-eQTL to be tried)."
            )
            if top := found["top_regulators"]:
                lines.append(
                    "  Most targets: " + ", ".join(f"{gene} ({n})" for gene, n in top) + "."
                )
    return [*lines, ""]


def _group(group: dict[str, Any], unit: str, parameters: dict[str, Any]) -> list[str]:
    if group["skipped"]:
        return [f"{group['name']}: skipped, because {group['skipped']}."]
    lines = [
        f"{group['name']}: {group['n_donors']:,} donors, {group['n_rows']:,} {unit}, "
        f"{group['n_genes']:,} genes, {group['n_variants']:,} variants.",
        *_left_out(group["removed"], unit, "  "),
        f"  Adjusted for: {_listed(group['covariates']) or 'no covariates'}.",
    ]
    if group["redundant_covariates"]:
        lines.append(
            f"  Constant or redundant, so not used: {_listed(group['redundant_covariates'])}."
        )
    lines.append(f"  Ancestry: {group['ancestry']['decision']}.")
    if group["n_batch_suspects"]:
        lines.append(
            f"  {group['n_batch_suspects']:,} genes differ far more between donors than between "
            "cells, which can be a batch effect (see batch_suspect)."
        )
    lines.append(
        f"  Cis: {group['n_egenes']:,} of {group['n_cis_genes']:,} genes with nearby variants have "
        f"an eQTL at {REPORTED_FDR:.0%} FDR ({group['n_cis_tests']:,} tests)."
    )
    if group["top_egenes"]:
        lines.append(f"  Strongest: {', '.join(group['top_egenes'])}.")
    if not parameters["cis_only"]:
        lines.append(
            f"  Trans: {group['n_trans_significant']:,} pairs at {REPORTED_FDR:.0%} FDR, and "
            f"{group['n_trans_rows']:,} kept with p < {parameters['trans_p']:g} "
            f"({group['n_trans_tests']:,} tests)."
        )
    return lines


def _left_out(removed: dict[str, dict[str, int]], unit: str, indent: str) -> list[str]:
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
