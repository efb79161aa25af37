"""``eqtlnet prepare``: bulk expression and genotypes, cleaned by SIGNET's recipes."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from eqtlnet.arrays import Array, chunk_slices
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import GenotypesLike, PathLike, TableLike
from eqtlnet.io.chromosomes import is_autosome, match_chromosomes
from eqtlnet.io.cohort_writer import write_plink
from eqtlnet.io.expression import open_expression
from eqtlnet.io.genes import NO_STRAND, read_genes
from eqtlnet.io.genotypes.base import GenotypeFile
from eqtlnet.io.genotypes.formats import open_genotypes
from eqtlnet.io.tables.columns import require_unique
from eqtlnet.models.protocol import MIN_DONORS
from eqtlnet.plot.pcs import save_pc_plot
from eqtlnet.results.storage.outputs import filling_folder
from eqtlnet.results.summary import exclusion_lines
from eqtlnet.settings import Settings
from eqtlnet.study.matching.genes import annotate_genes
from eqtlnet.study.preparation import recipes
from eqtlnet.study.preparation.genotype_quality import (
    GenotypeFilters,
    find_ancestry_outliers,
    ld_pruned_grm,
    principal_components,
)
from eqtlnet.workflow.job import Job, start_job

_LONGEST_GENE, _PCS = 2_300_000, 15
_FILES = {"expression": "expression.tsv", "genotypes": "genotypes.bed", "genes": "genes.tsv"}
Removed = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Prepared:
    """``inputs`` are arguments of `map`, and ``record`` is ``prepare.json``."""

    inputs: dict[str, Path]
    record: dict[str, Any]

    def summary(self) -> str:
        kept = (
            "Kept {n_donors:,} donors, {n_genes:,} genes and {n_variants:,} variants.".format_map(
                self.record
            )
        )
        flags = " ".join(f"--{name} {path}" for name, path in self.inputs.items())
        plot = self.inputs["genes"].with_name("pcs.png")
        advice = f"Choose --genotype-pcs from {plot}, or leave it to map, with these inputs:"
        return "\n".join(
            [*exclusion_lines(self.record["removed"], "samples", ""), kept, advice, flags]
        )


def prepare_bulk(
    expression: TableLike,
    genotypes: GenotypesLike,
    genes: TableLike,
    *,
    recipe: str,
    out: PathLike,
    tpm: TableLike | None,
    chromosomes: list[str] | None,
    hwe: float,
    min_mac: int,
    settings: Settings,
) -> Prepared:
    """Write filtered genotypes, normalised expression and the genes' positions into ``out``."""
    out, file, removed = Path(out).expanduser(), open_genotypes(genotypes), Removed()
    with start_job(settings) as job, filling_folder(out) as draft:
        with job.progress.step("Reading"):
            positions, counts = read_genes(genes), _counts(expression, recipe, file, removed)
        with job.progress.step("Filtering genotypes"):
            filters = GenotypeFilters(settings.max_missing, hwe, min_mac)
            donors = _genotypes(
                file,
                counts.columns.map(recipes.donor_id_of_sample),
                (filters, recipe),
                draft,
                job,
                removed,
            )
        with job.progress.step("Normalising"):
            counts = counts.loc[:, counts.columns.map(recipes.donor_id_of_sample).isin(donors)]
            if tpm is None:
                values, removed["genes"] = recipes.tcga_recipe(counts)
            else:
                values, removed["genes"] = recipes.gtex_recipe(
                    counts, _like(tpm, counts), job.workers
                )
            placed = _genes(
                annotate_genes(values.index, positions, "--genes"),
                recipe,
                chromosomes,
                removed["genes"],
            )
        values = values.iloc[placed.index].rename(columns=recipes.donor_id_of_sample)[donors]
        values.rename_axis("gene_id").to_csv(
            draft / _FILES["expression"], sep="\t", float_format="%.7g"
        )
        placed.assign(tss=placed["tss"].mask(placed["strand"] == NO_STRAND)).drop(
            columns="status"
        ).to_csv(draft / _FILES["genes"], sep="\t", index=False)
        n_variants = len((draft / "genotypes.bim").read_bytes().splitlines())
        sizes = {"n_donors": len(donors), "n_genes": len(placed), "n_variants": n_variants}
        removed = {kind: {k: n for k, n in own.items() if n} for kind, own in removed.items()}
        record = {"recipe": recipe, **vars(filters), **sizes, "removed": removed}
        (draft / "prepare.json").write_text(json.dumps(record, indent=2))
    return Prepared({name: out / path for name, path in _FILES.items()}, record)


def _table(table: TableLike) -> tuple[str, pd.DataFrame]:
    opened = open_expression(table, None, pd.Index([]))
    require_unique(opened.gene_ids, "gene", opened.source)
    blocks = list(opened.blocks())
    stack = sparse.hstack if any(block.first_gene for block in blocks) else sparse.vstack
    values = stack([block.values for block in blocks]).toarray().T.astype(float)
    if not (values >= 0).all():
        raise InputError(f"{opened.source}: has missing or negative values")
    return opened.source, pd.DataFrame(values, opened.gene_ids, opened.cells.index)


def _counts(table: TableLike, recipe: str, file: GenotypeFile, removed: Removed) -> pd.DataFrame:
    source, values = _table(table)
    are_whole, removed["samples"] = (values % 1 == 0).all(axis=None), {}
    if recipe == "tcga":
        if values.max(axis=None) > 40:
            raise InputError(
                f"{source}: --recipe tcga takes log2(count + 1), and these are too large"
            )
        values, removed["samples"] = recipes.tcga_counts(values)
    elif not are_whole:
        raise InputError(f"{source}: --recipe gtex takes read counts, and these are not whole")
    samples = recipes.one_sample_per_donor(values.columns, source, is_tumour_study=recipe == "tcga")
    genotyped = samples[
        samples.map(recipes.donor_id_of_sample).isin(file.samples.map(recipes.donor_id_of_sample))
    ]
    removed["samples"] |= {
        "not_a_first_tumour": values.shape[1] - len(samples),
        "no_genotypes": len(samples) - len(genotyped),
    }
    if len(genotyped) < MIN_DONORS:
        raise InputError(
            f"{source}: only {len(genotyped)} samples pass the filters and are of donors in "
            f"{file.source} ({quote_examples(file.samples)}), and a scan needs {MIN_DONORS}"
        )
    return values[genotyped]


def _like(tpm: TableLike, counts: pd.DataFrame) -> pd.DataFrame:
    source, values = _table(tpm)
    for ours, theirs in zip(counts.axes, values.axes, strict=True):
        if len(absent := ours.difference(theirs)):
            raise InputError(f"{source}: lacks {quote_examples(absent)}, which the counts have")
    return values.loc[counts.index, counts.columns]


def _genes(
    placed: pd.DataFrame, recipe: str, chromosomes: list[str] | None, removed: dict[str, int]
) -> pd.DataFrame:
    failing = {"no_position": placed["status"] != "ok"}
    if "gene_type" in placed:
        failing["not_protein_coding"] = placed["gene_type"] != "protein_coding"
    if recipe == "gtex":
        failing["too_long"] = (
            (placed["end"] - placed["start"] >= _LONGEST_GENE).fillna(False).astype(bool)
        )
    if chromosomes:
        failing["other_chromosome"] = (
            match_chromosomes(placed["chrom"].fillna("").tolist(), list(map(str, chromosomes))) < 0
        )
    kept = np.ones(len(placed), bool)
    for reason, genes in failing.items():
        removed[reason], kept = int((kept & genes).sum()), kept & ~genes
    if not kept.any():
        raise InputError(
            f"no gene is left; most were removed as {max(removed, key=removed.__getitem__)}"
        )
    return placed[kept]


def _genotypes(
    file: GenotypeFile,
    wanted: pd.Index,
    rules: tuple[GenotypeFilters, str],
    out: Path,
    job: Job,
    removed: Removed,
) -> pd.Index:
    """Write hard calls and PCs, and return the donors that are kept."""
    (filters, recipe), ids = rules, file.samples.map(recipes.donor_id_of_sample)
    places = np.flatnonzero(ids.isin(wanted) & ~ids.duplicated())
    with Scratch(job.memory.genotypes, out) as scratch:
        loaded = file.load(places, scratch, lambda _: None)
        job.memory.require((3 * len(places) + 200) * loaded.n_variants, "the genotypes")
        rows = np.arange(loaded.n_variants)
        variants, calls = loaded.label_frame(rows), np.empty((len(rows), len(places)), np.int8)
        for part in chunk_slices(len(rows), 4096):
            calls[part] = loaded.dosages(rows[part]).round()
    on_autosome = (
        variants["chrom"]
        .map({name: is_autosome(name) for name in loaded.chromosomes})
        .to_numpy(bool)
    )
    kept, donors, removed["variants"] = filters.apply(calls, variants, on_autosome)
    removed["variants"] = dict(loaded.exclusion_counts + Counter(removed["variants"]))
    removed["donors"] = {"missing_calls": int((~donors).sum())}
    if not kept.any() or donors.sum() < MIN_DONORS:
        raise InputError(
            f"{file.source}: the filters leave {kept.sum():,} variants and {donors.sum()} donors"
        )
    in_order = (
        variants[kept & (on_autosome | ~on_autosome.any())].sort_values(["chrom", "pos"]).index
    )
    similarity = ld_pruned_grm(calls[in_order].compress(donors, axis=1))
    typical = np.ones(donors.sum(), bool)
    if not similarity.any():
        raise InputError(f"{file.source}: has no common variant to compute PCs from")
    if recipe == "tcga":
        typical = ~find_ancestry_outliers(similarity)
    removed["donors"]["outlying_ancestry"], donors[donors] = int((~typical).sum()), typical
    pcs, shares = principal_components(similarity[np.ix_(typical, typical)], _PCS)
    names = ids[places[donors]]
    pd.DataFrame(pcs, names, range(1, len(shares) + 1)).add_prefix("PC").rename_axis(
        "donor"
    ).to_csv(out / "pcs.tsv", sep="\t")
    save_pc_plot(pcs, shares, out / "pcs.png")
    chosen: Array = calls[kept].compress(donors, axis=1)
    write_plink(out / _FILES["genotypes"], variants[kept], chosen, donors=names)
    return names
