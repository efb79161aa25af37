"""CausalEQTL's simulation of loci on real LD, with null genes added, and its runs of the peers."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.peers import SCRIPT_FOLDER
from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.cohort_writer import write_plink
from eqtlnet.io.genotypes.formats import open_genotypes
from eqtlnet.simulation.simulated_cohort import numbered_ids

# In these architectures, the genetic value is a logical function of whether a donor carries each
# of two variants. CausalEQTL describes them only in words, so this coding is a reading of those.
_CARRIER_RULES = {
    "heterogeneous": np.logical_or,
    "recessive": np.logical_and,
    "compensatory": np.logical_xor,
}
ARCHITECTURES = ("additive, 2", "additive, 3", *_CARRIER_RULES)
_GENE_SPACING = 3_000_000  # in bases, so that no cis window reaches another gene's variants


class PeerFit(NamedTuple):
    """What another fine-mapper made of the loci."""

    scores: Floats  # (genes, variants): susieR's PIPs, or the other methods' calls as 0 or 1
    seconds_per_gene: float


def read_common_calls(genotypes: Path) -> Array:
    """Return hard calls (variants, donors) of the complete variants with a MAF over 0.05."""
    source = open_genotypes(genotypes)
    loaded = source.load(np.arange(len(source.samples)), Scratch(1 << 32), lambda _: None)
    calls = loaded.dosages(np.arange(loaded.n_variants)).round().astype(np.int8)
    is_complete = calls.min(axis=1) >= 0
    is_common = np.abs(calls.mean(axis=1) - 1) < 0.9
    return calls[is_complete & is_common]


@dataclass(frozen=True)
class SimulatedLoci:
    """Genes with simulated expression, each with its own copy of a run of real variants."""

    calls: Array  # (genes, variants, donors)
    expression: Floats  # (genes, donors)
    is_causal: Mask  # (genes, variants)

    @classmethod
    def draw(
        cls,
        panel_calls: Array,
        *,
        n_genes: int,
        n_variants: int,
        architecture: str,
        heritability: float,
        rng: np.random.Generator,
    ) -> "SimulatedLoci":
        """Draw loci of ``n_variants`` from calls (variants, donors). Every third gene is null."""
        n_panel_variants, n_donors = panel_calls.shape
        first_variants = rng.integers(n_panel_variants - n_variants, size=(n_genes, 1))
        calls = panel_calls[first_variants + np.arange(n_variants)]
        expression = rng.normal(size=(n_genes, n_donors))
        is_causal = np.zeros((n_genes, n_variants), bool)
        genetic_sd = np.sqrt(heritability / (1 - heritability))  # the noise has variance 1
        for gene in np.flatnonzero(np.arange(n_genes) % 3):
            causal_indices, genetic_value = _draw_genetic_value(calls[gene], architecture, rng)
            standardised = (genetic_value - genetic_value.mean()) / genetic_value.std()
            expression[gene] += standardised * genetic_sd
            is_causal[gene, causal_indices] = True
        return cls(calls, expression, is_causal)

    def write(self, folder: Path) -> dict[str, Any]:
        """Write the files of eqtlnet and the peers, and return the arguments of `eqtlnet.map`.

        A variant's id is its index in the flattened (genes, variants) array.
        """
        n_genes, n_variants, n_donors = self.calls.shape
        folder.mkdir(parents=True, exist_ok=True)
        self.calls.tofile(folder / "x.bin")
        self.expression.tofile(folder / "y.bin")

        donors = numbered_ids("donor", n_donors)
        gene_ids = numbered_ids("gene", n_genes)
        gene_starts = 1 + np.arange(n_genes) * _GENE_SPACING
        positions = (gene_starts[:, None] + np.arange(n_variants)).ravel()
        variants = pd.DataFrame({"variant_id": range(len(positions)), "pos": positions})
        variants = variants.assign(chrom=1, ref="A", alt="G")
        write_plink(folder / "loci.bed", variants, self.calls.reshape(-1, n_donors), donors=donors)
        return {
            "expression": pd.DataFrame(self.expression, gene_ids, donors),
            "genotypes": folder / "loci.bed",
            "genes": pd.DataFrame({"gene_id": gene_ids, "chrom": 1, "start": gene_starts}),
            "cis_only": True,
            # Copies of one locus would pass for relatedness, and the peers adjust for none.
            "genotype_pcs": 0,
            "quiet": True,
        }

    def column_as_matrix(self, table: pd.DataFrame, column: str) -> Floats:
        """Return a column of a table of pairs as (genes, variants), with 0 where it has none."""
        values = np.zeros(self.is_causal.size)
        values[table["variant_id"].astype(int)] = table[column].astype(float).fillna(0)
        return values.reshape(self.is_causal.shape)

    def run_peer(
        self, folder: Path, method: str, interpreter: str, n_genes: int | None = None
    ) -> PeerFit:
        """Fine-map the first ``n_genes``, or all, on one thread, from the files of `write`.

        The method is susie, lasso or net, with Rscript, or l0learn, with a Python that has it.
        """
        n_all_genes, n_variants, n_donors = self.calls.shape
        sizes = [n_donors, n_variants, n_genes or n_all_genes]
        script = SCRIPT_FOLDER / ("l0learn_rule.py" if method == "l0learn" else "finemap.R")
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        output = subprocess.check_output(
            [interpreter, script, folder, method, *map(str, sizes)], env=one_thread
        )
        scores = np.fromfile(folder / f"{method}.bin").reshape(-1, n_variants)
        return PeerFit(scores, seconds_per_gene=float(output.split()[-1]))


def _draw_genetic_value(
    calls: Array, architecture: str, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Return a locus's causal variants and each donor's genetic value, which is never constant."""
    n_causal = 3 if architecture == "additive, 3" else 2
    while True:
        causal_indices = rng.choice(len(calls), n_causal, replace=False)
        effects = rng.normal(size=n_causal)
        if architecture in _CARRIER_RULES:
            is_carrier = calls[causal_indices] > 0
            genetic_value = _CARRIER_RULES[architecture](*is_carrier).astype(float)
        else:
            genetic_value = effects @ calls[causal_indices]
        if genetic_value.std() >= 1e-9:
            return causal_indices, genetic_value
