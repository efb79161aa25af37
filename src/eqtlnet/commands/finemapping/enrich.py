"""``eqtlnet enrich``: where causal variants lie, and what targets have in common."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Mask
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.finemapping.annotations import (
    PROMOTER_REACH,
    Annotation,
    annotation_tests,
    in_promoter,
    read_annotation,
)
from eqtlnet.commands.finemapping.interacting_genes import InteractingGenes
from eqtlnet.commands.finemapping.motifs import (
    VARIANT_REACH,
    motif_tests,
    require_same_build,
    sequences_at,
)
from eqtlnet.errors import InputError
from eqtlnet.input_types import PathLike, TablesLike
from eqtlnet.io.annotations import regions
from eqtlnet.io.annotations.sequences import open_fasta, read_motifs, require_motif_libraries
from eqtlnet.io.tables.columns import tables_by_name
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.steps import later_step, with_qvalues

_OTHERS_PER_VARIANT = 20


def enrich_variants(
    results: ResultsLike,
    settings: Settings,
    *,
    annotations: TablesLike | None,
    interacting: ResultsLike | None,
    fasta: PathLike | None,
    motifs: PathLike | None,
    min_pip: float,
    permutations: int,
) -> Results:
    """Write ``enrichment.parquet`` and, with motifs, ``motifs.parquet``."""
    seed = settings.seed
    rng = np.random.default_rng(seed)
    if motifs is not None:
        require_motif_libraries()
    matrices = [] if motifs is None else read_motifs(motifs)
    with (
        later_step(results) as step,
        start_job(settings) as job,
        open_fasta(fasta) if fasta else nullcontext() as genome,
    ):
        stored, variants = step.scan, _confident_loci(step.scan, min_pip)
        labels = None if interacting is None else InteractingGenes(interacting, stored)
        chromosomes = list(stored.genes["chrom"].dropna().unique())
        marks = dict[str, Annotation](promoter=in_promoter)
        for name, table in tables_by_name(
            annotations, "annotation", regions.SUFFIX_PATTERN
        ).items():
            marks[name + "_given" * (name == "promoter")] = read_annotation(table, chromosomes)
        if fasta:
            require_same_build(genome, fasta, variants.iloc[:: max(1, len(variants) // 1000)])
        tests, sites = list[dict[str, Any]](), list[dict[str, Any]]()
        with job.progress.step("Testing enrichment"):
            for number, name in stored.analysed_groups.items():
                own = variants[variants["group"] == name]
                of_loci = (
                    labels.labels_and_levels(number, own["gene_id"].drop_duplicates())
                    if labels
                    else None
                )
                found = annotation_tests(own, marks, of_loci, permutations, rng)
                tests += [row | {"group": name} for row in with_qvalues(found)]
                genes = stored.genes[stored.genes["group"] == name].dropna(subset="qvalue")
                label = labels.labels_and_levels(number, genes["gene_id"])[0] if labels else None
                for kind, places, inside in _sets(own, genes, label, min_pip, rng) if fasta else ():
                    sequences = sequences_at(
                        genome, places, VARIANT_REACH if "variant" in kind else PROMOTER_REACH
                    )
                    found = with_qvalues(motif_tests(matrices, sequences, inside, job.workers))
                    sites += [row | {"group": name, "sequences": kind} for row in found]
        step.save_rows(Tables.enrichment, tests)
        if fasta:
            step.save_rows(Tables.motifs, sites)
        record = {"min_pip": min_pip, "permutations": permutations, "seed": seed}
        record |= {"n_loci": variants.groupby(["group", "gene_id"]).ngroups}
        for name, rows in (("annotations", tests), ("motifs", sites)):
            record |= {
                f"n_{name}": len(rows),
                f"n_enriched_{name}": sum(r["qvalue"] <= REPORTED_FDR for r in rows),
            }
        return step.finish("enrich", record)


def _confident_loci(results: Results, min_pip: float) -> pd.DataFrame:
    keys, variants = ["group", "gene_id"], results.finemap
    best = variants["pip"].groupby([variants[key] for key in keys]).transform("max")
    variants = variants[(best >= min_pip) & (best > 0)]
    if variants.empty:
        raise InputError(
            f"{results.path}: no variant has a probability of {min_pip:g}; lower --min-pip"
        )
    tss = results.genes.query("status == 'ok'")[[*keys, "tss"]]
    return variants.merge(tss).sort_values([*keys, "pos", "variant_id"], ignore_index=True)


def _sets(
    variants: pd.DataFrame,
    genes: pd.DataFrame,
    label: Floats | None,
    min_pip: float,
    rng: np.random.Generator,
) -> Iterator[tuple[str, pd.DataFrame, Mask]]:
    """Yield a name, places, and which of them are tested against the rest. Each counts once."""
    causal = variants[variants["pip"] >= max(min_pip, 0.1)].drop_duplicates(["chrom", "pos"])
    others = variants[variants["pip"] < 0.01].drop_duplicates(["chrom", "pos"])
    others = others.sample(min(len(others), _OTHERS_PER_VARIANT * len(causal)), random_state=rng)
    both = pd.concat([causal, others]).drop_duplicates(["chrom", "pos"])
    yield "variants", both, np.arange(len(both)) < len(causal)
    promoters = genes.assign(pos=genes["tss"], label=label).drop_duplicates(["chrom", "pos"])
    yield "promoters", promoters, (promoters["qvalue"] <= REPORTED_FDR).to_numpy()
    if label is not None:
        causal = causal.assign(
            label=causal["gene_id"].map(dict(zip(genes["gene_id"], label, strict=True)))
        )
        for kind, places in (("variants", causal), ("promoters", promoters)):
            places = places.dropna(subset="label")
            yield f"interacting_{kind}", places, (places["label"] == 1).to_numpy()
