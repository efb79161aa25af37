"""``eqtlnet prepare``: bulk expression and genotypes, cleaned by SIGNET's recipes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import pandas as pd

from eqtlnet.commands.preparation.bulk_expression import normalise_counts, read_counts
from eqtlnet.commands.preparation.bulk_genotypes import BED_FILE, PC_PLOT_FILE, prepare_genotypes
from eqtlnet.input_types import GenotypesLike, PathLike, TableLike
from eqtlnet.io.genes import NO_STRAND, read_genes
from eqtlnet.io.genotypes.formats import open_genotypes
from eqtlnet.results.record import Exclusions
from eqtlnet.results.storage.outputs import new_output_folder
from eqtlnet.results.summary import exclusion_lines
from eqtlnet.settings import Settings
from eqtlnet.study.matching.genes import annotate_genes
from eqtlnet.study.preparation.genotype_filters import GenotypeFilters
from eqtlnet.study.preparation.recipes import donor_id_of_sample, filter_annotated_genes
from eqtlnet.workflow.job import start_job

# The files that `map` takes, by its arguments.
_INPUT_FILES = {"expression": "expression.tsv", "genotypes": BED_FILE, "genes": "genes.tsv"}


class PrepareRecord(TypedDict):
    """The contents of ``prepare.json``: the options, and the numbers kept and removed."""

    recipe: str
    max_missing: float
    hwe: float
    min_mac: int
    n_donors: int
    n_genes: int
    n_variants: int
    removed: Exclusions


@dataclass(frozen=True)
class Prepared:
    """The outcome of `prepare`.

    Attributes
    ----------
    inputs
        The paths of the expression, genotypes and genes, as arguments of `map`.
    record
        The contents of ``prepare.json``.
    """

    inputs: dict[str, Path]
    record: PrepareRecord

    def summary(self) -> str:
        """Say what was removed and kept, and give the inputs as flags."""
        record = self.record
        plot_path = self.inputs["genes"].with_name(PC_PLOT_FILE)
        lines = [
            *exclusion_lines(record["removed"], "samples", ""),
            f"Kept {record['n_donors']:,} donors, {record['n_genes']:,} genes and "
            f"{record['n_variants']:,} variants.",
            f"Choose --genotype-pcs from {plot_path}, or leave it to map, with these inputs:",
            " ".join(f"--{role} {path}" for role, path in self.inputs.items()),
        ]
        return "\n".join(lines)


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
    out = Path(out).expanduser()
    genotype_file = open_genotypes(genotypes)
    filters = GenotypeFilters(settings.max_missing, hwe, min_mac)
    with start_job(settings) as job, new_output_folder(out) as draft:
        with job.progress.step("Reading"):
            positions = read_genes(genes)
            counts, n_samples_removed = read_counts(expression, recipe, genotype_file)
            donor_of_sample = counts.columns.map(donor_id_of_sample)

        with job.progress.step("Filtering genotypes"):
            written = prepare_genotypes(
                genotype_file, donor_of_sample, filters=filters, recipe=recipe, out=draft, job=job
            )

        # Normalising comes last, since it depends on which donors are left.
        with job.progress.step("Normalising"):
            counts = counts.loc[:, donor_of_sample.isin(written.donor_ids)]
            values, n_genes_removed = normalise_counts(counts, tpm, job.workers)
            annotated = annotate_genes(values.index, positions, "--genes")
            gene_table, n_genes_removed = filter_annotated_genes(
                annotated, n_genes_removed, limit_length=recipe == "gtex", chromosomes=chromosomes
            )

        values = values.iloc[gene_table.index].rename(columns=donor_id_of_sample)
        values = values[written.donor_ids]
        _write_tables(values, gene_table, draft)
        removed = {
            "samples": n_samples_removed,
            "variants": written.n_variants_removed,
            "donors": written.n_donors_removed,
            "genes": n_genes_removed,
        }
        record: PrepareRecord = {
            "recipe": recipe,
            "max_missing": filters.max_missing,
            "hwe": filters.hwe,
            "min_mac": filters.min_mac,
            "n_donors": len(written.donor_ids),
            "n_genes": len(gene_table),
            "n_variants": written.n_variants,
            "removed": {kind: _without_zeros(by_reason) for kind, by_reason in removed.items()},
        }
        (draft / "prepare.json").write_text(json.dumps(record, indent=2))
    return Prepared({role: out / name for role, name in _INPUT_FILES.items()}, record)


def _write_tables(values: pd.DataFrame, genes: pd.DataFrame, out: Path) -> None:
    """Write the expression (genes, donors), and the genes' positions."""
    values = values.rename_axis("gene_id")
    values.to_csv(out / _INPUT_FILES["expression"], sep="\t", float_format="%.7g")
    # A gene of unknown strand may start at either end, so it is given no TSS.
    tss = genes["tss"].mask(genes["strand"] == NO_STRAND)
    genes = genes.assign(tss=tss).drop(columns="status")
    genes.to_csv(out / _INPUT_FILES["genes"], sep="\t", index=False)


def _without_zeros(counts: dict[str, int]) -> dict[str, int]:
    return {reason: count for reason, count in counts.items() if count}
