"""What the summary says of the steps that follow a scan, each from its part of ``run.json``."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Record = Mapping[str, Any]


def _by_group(record: Record, title: str, say: Callable[[Record], str]) -> Iterator[str]:
    for name, own in record["groups"].items():
        yield f"{title}{f' of {name}' * (name != 'all')}: {say(own)}."


def finemap(record: Record) -> Iterator[str]:
    sets = " and {n_sets:,} credible sets" * (record["method"] == "posterior")
    text = "{n_genes:,} genes have {n_selected:,} selected variants" + sets
    return _by_group(record, "Fine-mapping", text.format_map)


def network(record: Record) -> Iterator[str]:
    rate = f"at {100 * record['fdr']:.3g}% FDR" if record["fdr"] else "with no control of errors"

    def say(own: Record) -> str:
        found = "{n_edges:,} regulations of {n_targets:,} genes by {n_regulators:,} regulators,"
        found = found.format_map(own) if own["n_edges"] else "no regulation"
        text = f"{found} {rate} ({own['n_instruments']:,} genes had an instrument)"
        if top := own["top_regulators"]:
            text += ".\n  Most targets: " + ", ".join(f"{gene} ({n})" for gene, n in top)
        if own["n_hotspots"]:
            text += f".\n  Hotspots with no known regulator: {own['n_hotspots']:,}"
        return text

    return _by_group(record, "Network", say)


def signals(record: Record) -> Iterator[str]:
    text = "{n_signals:,} in {n_genes:,} genes, of which {n_with_several:,} have several"
    return _by_group(record, "Independent signals", text.format_map)


def coloc(record: Record) -> Iterator[str]:
    for name, own in record["traits"].items():
        causes = ", ".join(f"{why.replace('_', ' ')} ({n:,})" for why, n in own["dropped"].items())
        yield f"{name}: {own['n_matched']:,} variants matched by {own['matched_by']}" + (
            f"; dropped: {causes}." if causes else "."
        )
    if record["n_unknown_hits"]:
        yield f"{record['n_unknown_hits']:,} of the listed hits are not genotyped."
    text = (
        "of {n_signals:,} signals, "
        + "{n_colocalised_genes:,} genes have one that colocalises, and " * bool(record["traits"])
    )
    yield from _by_group(
        record, "Traits", (text + "{n_overlapping_genes:,} genes one in LD with a hit").format_map
    )


def enrich(record: Record) -> Iterator[str]:
    yield (
        "Enrichment at {n_loci:,} loci: {n_enriched_annotations:,} of {n_annotations:,} tests of "
        "annotations, and {n_enriched_motifs:,} of {n_motifs:,} of motifs, pass 5% FDR."
    ).format_map(record)


def modules(record: Record) -> Iterator[str]:
    text = "{n_genes:,} genes in {n_components:,} components and {n_modules:,} modules"
    return _by_group(record, "Modules", text.format_map)


def validate(record: Record) -> Iterator[str]:
    if record["n_supported"] is not None:
        yield "STRING has {n_supported:,} of the {n_edges:,} edges.".format_map(record)
    yield "{n_passing:,} of {n_tests:,} tests of a regulator's targets pass 5% FDR.".format_map(
        record
    )


def gene_sets(record: Record) -> Iterator[str]:
    yield "Gene sets: {n_lists:,} lists of genes are enriched in one, at 5% FDR.".format_map(record)


def comparison(record: Record) -> Iterator[str]:
    yield f"Compared {', '.join(record['cohorts'])}."
    yield "{n_same_sign:,} of {n_leads:,} leads of shared eGenes agree in sign.".format_map(record)
    if record["n_edge_tests"]:
        yield "{n_differing:,} of {n_edge_tests:,} comparisons of an edge differ.".format_map(
            record
        )
    if len(record["scales"]) > 1:
        yield f"Nothing is pooled, as the scales differ: {', '.join(record['scales'])}."
    else:
        yield (
            "Pooled: {n_egenes:,} eGenes of {n_genes:,}, with {n_sets:,} credible sets; the "
            "leads of {n_heterogeneous:,} are heterogeneous."
        ).format_map(record["pooled"])


STEP_SUMMARIES = {
    step.__name__: step
    for step in (finemap, network, signals, coloc, enrich, modules, validate, gene_sets)
}
