"""What the summary says of the steps that follow a scan, each from its part of ``run.json``."""

from collections.abc import Callable, Iterator
from typing import Any

Record = dict[str, Any]


def _by_group(record: Record, title: str, say: Callable[[Record], str]) -> Iterator[str]:
    for name, own in record["groups"].items():
        yield f"{title}{f' of {name}' * (name != 'all')}: {say(own)}."


def finemap(record: Record) -> Iterator[str]:
    sets = " and {n_sets:,} credible sets" * (record["method"] == "posterior")
    text = "{n_genes:,} genes have {n_selected:,} selected variants" + sets
    return _by_group(record, "Fine-mapping", text.format_map)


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


def comparison(record: Record) -> Iterator[str]:
    yield f"Compared {', '.join(record['cohorts'])}."
    yield "{n_same_sign:,} of {n_leads:,} leads of shared eGenes agree in sign.".format_map(record)
    if len(record["scales"]) > 1:
        yield f"Nothing is pooled, as the scales differ: {', '.join(record['scales'])}."
    else:
        yield (
            "Pooled: {n_egenes:,} eGenes of {n_genes:,}, with {n_sets:,} credible sets; the "
            "leads of {n_heterogeneous:,} are heterogeneous."
        ).format_map(record["pooled"])


STEPS = {step.__name__: step for step in (finemap, signals, coloc, enrich)}
