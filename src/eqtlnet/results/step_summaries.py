"""The summary's lines about the steps that follow a scan, each from its entry in ``run.json``."""

from collections.abc import Callable, Iterator
from typing import Any

from eqtlnet.results.step_records import (
    ColocRecord,
    EnrichRecord,
    FinemapRecord,
    GeneSetsRecord,
    ModulesRecord,
    NetworkCounts,
    NetworkRecord,
    SignalsRecord,
    TraitRecord,
    ValidateRecord,
)
from eqtlnet.settings import SINGLE_GROUP_NAME


def format_reasons(counts: dict[str, int]) -> str:
    """Format the counts of what was left out, by reason, as "low depth (12), no group (3)"."""
    return ", ".join(f"{reason.replace('_', ' ')} ({count:,})" for reason, count in counts.items())


def _group_line(title: str, group: str, text: str) -> str:
    """Return a step's line about a group, which is not named in a study without groups."""
    heading = title if group == SINGLE_GROUP_NAME else f"{title} of {group}"
    return f"{heading}: {text}."


def _finemap_lines(record: FinemapRecord) -> Iterator[str]:
    """Count each group's selected variants, and its credible sets if the method has them."""
    for group, counts in record["groups"].items():
        text = f"{counts['n_genes']:,} genes have {counts['n_selected']:,} selected variants"
        if record["method"] == "posterior":
            text += f" and {counts['n_sets']:,} credible sets"
        yield _group_line("Fine-mapping", group, text)


def _network_lines(record: NetworkRecord) -> Iterator[str]:
    """Describe each group's network."""
    fdr = record["fdr"]
    error_control = f"at {100 * fdr:.3g}% FDR" if fdr else "with no control of errors"
    for group, counts in record["groups"].items():
        yield _group_line("Network", group, _describe_network(counts, error_control))


def _describe_network(counts: NetworkCounts, error_control: str) -> str:
    """Count one network's edges, and name its top regulators."""
    if counts["n_edges"]:
        edges = (
            f"{counts['n_edges']:,} regulations of {counts['n_targets']:,} genes by "
            f"{counts['n_regulators']:,} regulators,"
        )
    else:
        edges = "no regulation"
    sentences = [f"{edges} {error_control} ({counts['n_instruments']:,} genes had an instrument)"]
    if counts["top_regulators"]:
        regulators = [f"{gene} ({n_targets})" for gene, n_targets in counts["top_regulators"]]
        sentences.append(f"Most targets: {', '.join(regulators)}")
    if counts["n_hotspots"]:
        sentences.append(f"Hotspots with no known regulator: {counts['n_hotspots']:,}")
    return ".\n  ".join(sentences)


def _signals_lines(record: SignalsRecord) -> Iterator[str]:
    """Count each group's independent signals."""
    for group, counts in record["groups"].items():
        text = (
            f"{counts['n_signals']:,} in {counts['n_genes']:,} genes, of which "
            f"{counts['n_with_several']:,} have several"
        )
        yield _group_line("Independent signals", group, text)


def _coloc_lines(record: ColocRecord) -> Iterator[str]:
    """Say how the traits' variants matched, and count each group's genes that share a signal."""
    for name, trait in record["traits"].items():
        yield _trait_line(name, trait)
    if record["n_unknown_hits"]:
        yield f"{record['n_unknown_hits']:,} of the listed hits are not genotyped."
    for group, counts in record["groups"].items():
        text = f"of {counts['n_signals']:,} signals, "
        if record["traits"]:
            text += f"{counts['n_colocalised_genes']:,} genes have one that colocalises, and "
        text += f"{counts['n_overlapping_genes']:,} genes one in LD with a hit"
        yield _group_line("Traits", group, text)


def _trait_line(name: str, trait: TraitRecord) -> str:
    """Say how many of a trait's variants matched the study's, and why the others did not."""
    text = f"{name}: {trait['n_matched']:,} variants matched by {trait['matched_by']}"
    if trait["dropped"]:
        text += f"; dropped: {format_reasons(trait['dropped'])}"
    return f"{text}."


def _enrich_lines(record: EnrichRecord) -> Iterator[str]:
    """Count the enriched annotations and motifs."""
    yield (
        f"Enrichment at {record['n_loci']:,} loci: {record['n_enriched_annotations']:,} of "
        f"{record['n_annotations']:,} tests of annotations, and {record['n_enriched_motifs']:,} of "
        f"{record['n_motifs']:,} of motifs, pass 5% FDR."
    )


def _modules_lines(record: ModulesRecord) -> Iterator[str]:
    """Count the components and modules of each group's network."""
    for group, counts in record["groups"].items():
        text = (
            f"{counts['n_genes']:,} genes in {counts['n_components']:,} components and "
            f"{counts['n_modules']:,} modules"
        )
        yield _group_line("Modules", group, text)


def _validate_lines(record: ValidateRecord) -> Iterator[str]:
    """Count the edges and regulators that outside evidence supports."""
    if record["n_supported"] is not None:
        yield f"STRING has {record['n_supported']:,} of the {record['n_edges']:,} edges."
    yield (
        f"{record['n_passing']:,} of {record['n_tests']:,} tests of a regulator's targets pass "
        "5% FDR."
    )


def _gene_sets_lines(record: GeneSetsRecord) -> Iterator[str]:
    yield f"Gene sets: {record['n_lists']:,} lists of genes are enriched in one, at 5% FDR."


# By the step's key in run.json, in the order in which the summary gives them.
STEP_SUMMARIES: dict[str, Callable[[Any], Iterator[str]]] = {
    "finemap": _finemap_lines,
    "network": _network_lines,
    "signals": _signals_lines,
    "coloc": _coloc_lines,
    "enrich": _enrich_lines,
    "modules": _modules_lines,
    "validate": _validate_lines,
    "gene_sets": _gene_sets_lines,
}
