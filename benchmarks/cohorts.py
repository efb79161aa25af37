"""Simulated cohorts on disk, which are written once and then reused from a work folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib

from eqtlnet.arrays import chunk_slices
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.simulation.scenario import Scenario, simulate_cohort
from eqtlnet.simulation.simulated_cohort import SimulatedCohort

_N_CHROMOSOMES = 22
_VARIANTS_PER_BLOCK = 10_000


@dataclass(frozen=True)
class CohortSpec:
    """The size and seed of a simulated cohort, with a human-sized genome and LD.

    The defaults are the size of airqtl's own benchmark.
    """

    n_donors: int = 100
    n_cells: int = 50_000
    n_genes: int = 5_000
    n_variants: int = 4_000_000
    reads_per_gene: float = 0.3  # the mean count of a gene in a cell
    has_dosages: bool = False  # fractional dosages in PLINK 2 files, in place of hard calls
    seed: int = 1
    n_states: int = 0  # continuous cell states
    n_batches: int = 0
    genome_length: int = 2_970_000_000

    @property
    def folder_name(self) -> str:
        """The name under which the cohort is cached."""
        name = f"d{self.n_donors}-c{self.n_cells}-g{self.n_genes}-v{self.n_variants}"
        if self.n_states:
            name += f"-k{self.n_states}-b{self.n_batches}-l{self.genome_length}"
        name += f"-r{self.reads_per_gene}-s{self.seed}"
        if self.has_dosages:
            name += "-dosages"
        return name

    def __str__(self) -> str:
        """Describe the cohort's size for a table."""
        cells = f"{self.n_cells:,} cells, " if self.n_cells > self.n_donors else ""
        genotypes = f"{self.n_variants:,} {'dosages' if self.has_dosages else 'variants'}"
        return f"{self.n_donors:,} donors, {cells}{self.n_genes:,} genes, {genotypes}"

    def simulate(self) -> SimulatedCohort:
        """Simulate the cohort, which is the same on every call."""
        scenario = Scenario(
            n_donors=self.n_donors,
            n_cells=self.n_cells,
            n_genes=self.n_genes,
            n_variants=self.n_variants,
            n_chromosomes=_N_CHROMOSOMES,
            chromosome_length=self.genome_length // _N_CHROMOSOMES,
            reads_per_gene=self.reads_per_gene,
            cell_sd=0,
            n_states=self.n_states,
            # The states together have the same variance, however many there are.
            state_sd=0.3 / max(self.n_states, 1) ** 0.5,
            n_batches=self.n_batches,
        )
        return simulate_cohort(scenario, self.seed)


def ensure_cohort(spec: CohortSpec, work: Path) -> Path:
    """Return a cohort's folder, writing it on first use.

    The folder holds cells.h5ad, pseudobulk.bed, genes.tsv and PLINK files named ``genotypes``.
    """
    folder = work / spec.folder_name
    completion_marker = folder / "complete"
    if not completion_marker.exists():
        cohort = spec.simulate()
        write_cohort(cohort, folder)
        _write_pseudobulk(cohort, folder / "pseudobulk.bed")
        if spec.has_dosages:
            _replace_calls_with_dosages(cohort, folder / "genotypes")
        completion_marker.touch()
    return folder


def _write_pseudobulk(cohort: SimulatedCohort, path: Path) -> None:
    """Write the donors' true log expression as a phenotype BED file, as tensorQTL reads it."""
    genes = cohort.genes
    bed_columns = {
        "#chr": genes["chrom"],
        "start": genes["start"] - 1,
        "end": genes["start"],
        "gene_id": genes["gene_id"],
    }
    expression = pd.DataFrame(cohort.levels.T, columns=cohort.donors).round(4)
    table = pd.concat([pd.DataFrame(bed_columns), expression], axis=1)
    table.to_csv(path, sep="\t", index=False)


def _replace_calls_with_dosages(cohort: SimulatedCohort, prefix: Path) -> None:
    """Replace the PLINK 1 files of hard calls by PLINK 2 files of dosages, as if imputed."""
    for suffix in (".bed", ".bim", ".fam"):
        prefix.with_suffix(suffix).unlink()
    pvar_names = {"chrom": "#CHROM", "pos": "POS", "variant_id": "ID", "ref": "REF", "alt": "ALT"}
    variants = cohort.variants[list(pvar_names)].rename(columns=pvar_names)
    variants.to_csv(prefix.with_suffix(".pvar"), sep="\t", index=False)
    samples = pd.DataFrame({"#IID": cohort.donors, "SEX": "NA"})
    samples.to_csv(prefix.with_suffix(".psam"), sep="\t", index=False)

    rng = np.random.default_rng(0)
    n_variants, n_donors = cohort.dosages.shape
    pgen_path = bytes(prefix.with_suffix(".pgen"))
    with pgenlib.PgenWriter(pgen_path, n_donors, n_variants, False, dosage_present=True) as writer:
        for block in chunk_slices(n_variants, _VARIANTS_PER_BLOCK):
            calls = cohort.dosages[block]
            # A call moves at most halfway towards a dosage of 1, and most calls barely move.
            uncertainty = rng.random(calls.shape, np.float32) ** 6 / 2
            writer.append_dosages_batch(calls * (1 - uncertainty) + uncertainty)
