"""Simulated cohorts on disk, made once and kept in a work folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib

from eqtlnet.arrays import slices
from eqtlnet.io.cohort_files import write_cohort
from eqtlnet.simulation.cohort import Scenario, simulate_cohort
from eqtlnet.simulation.record import Cohort


@dataclass(frozen=True)
class Shape:
    """A human-sized genome with LD. The default is the size of airqtl's own benchmark."""

    donors: int = 100
    cells: int = 50_000
    genes: int = 5_000
    variants: int = 4_000_000
    reads_per_gene: float = 0.3
    dosages: bool = False
    seed: int = 1
    states: int = 0
    batches: int = 0
    genome: int = 2_970_000_000

    @property
    def name(self) -> str:
        sizes = f"d{self.donors}-c{self.cells}-g{self.genes}-v{self.variants}"
        sizes += f"-k{self.states}-b{self.batches}-l{self.genome}" * bool(self.states)
        return f"{sizes}-r{self.reads_per_gene}-s{self.seed}" + "-dosages" * self.dosages

    def __str__(self) -> str:
        cells = f"{self.cells:,} cells, " * (self.cells > self.donors)
        kind = "dosages" if self.dosages else "variants"
        return f"{self.donors:,} donors, {cells}{self.genes:,} genes, {self.variants:,} {kind}"

    def simulate(self) -> Cohort:
        scenario = Scenario(
            n_donors=self.donors,
            n_cells=self.cells,
            n_genes=self.genes,
            n_variants=self.variants,
            n_chromosomes=22,
            chromosome_length=self.genome // 22,
            reads_per_gene=self.reads_per_gene,
            cell_sd=0,
            n_states=self.states,
            state_sd=0.3 / max(self.states, 1) ** 0.5,
            n_batches=self.batches,
        )
        return simulate_cohort(scenario, self.seed)


def ensure_cohort(shape: Shape, work: Path) -> Path:
    """Return a folder with cells.h5ad, pseudobulk.bed, genes.tsv and PLINK ``genotypes``."""
    folder = work / shape.name
    if not (folder / "complete").exists():
        cohort = shape.simulate()
        write_cohort(cohort, folder)
        _write_pseudobulk(cohort, folder / "pseudobulk.bed")
        if shape.dosages:
            _blur_calls(cohort, folder / "genotypes")
        (folder / "complete").touch()
    return folder


def _write_pseudobulk(cohort: Cohort, path: Path) -> None:
    genes = cohort.genes
    labels = {
        "#chr": genes["chrom"],
        "start": genes["start"] - 1,
        "end": genes["start"],
        "gene_id": genes["gene_id"],
    }
    values = pd.DataFrame(cohort.levels.T, columns=cohort.donors).round(4)
    pd.concat([pd.DataFrame(labels), values], axis=1).to_csv(path, sep="\t", index=False)


def _blur_calls(cohort: Cohort, prefix: Path) -> None:
    """Replace the hard calls by dosages, as imputation gives them, in PLINK 2 files."""
    rng, calls = np.random.default_rng(0), cohort.dosages
    for suffix in (".bed", ".bim", ".fam"):
        prefix.with_suffix(suffix).unlink()
    names = {"chrom": "#CHROM", "pos": "POS", "variant_id": "ID", "ref": "REF", "alt": "ALT"}
    variants = cohort.variants[list(names)].rename(columns=names)
    variants.to_csv(prefix.with_suffix(".pvar"), sep="\t", index=False)
    samples = pd.DataFrame({"#IID": cohort.donors, "SEX": "NA"})
    samples.to_csv(prefix.with_suffix(".psam"), sep="\t", index=False)
    pgen = bytes(prefix.with_suffix(".pgen"))
    with pgenlib.PgenWriter(pgen, calls.shape[1], len(calls), False, dosage_present=True) as writer:
        for part in slices(len(calls), 10_000):
            doubt = rng.random(calls[part].shape, np.float32) ** 6 / 2
            writer.append_dosages_batch(calls[part] * (1 - doubt) + doubt)
