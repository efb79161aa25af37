"""CausalEQTL's simulation on real LD, with null genes, and the fine-mappers that are run on it."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Mask
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.cohort_files import write_plink
from eqtlnet.io.genotypes.formats import open_genotypes
from eqtlnet.simulation.record import numbered

_OF_CARRIERS = {
    "heterogeneous": np.logical_or,
    "recessive": np.logical_and,
    "compensatory": np.logical_xor,
}
ARCHITECTURES = ("additive, 2", "additive, 3", *_OF_CARRIERS)
_SPACING, _PEERS = 3_000_000, Path(__file__).with_name("peers")


def common_calls(genotypes: Path) -> Array:
    """Return the variants with no missing call and a minor frequency over 0.05."""
    file = open_genotypes(genotypes)
    loaded = file.load(np.arange(len(file.samples)), Scratch(1 << 32), lambda _: None)
    calls = loaded.dosages(np.arange(loaded.n_variants)).round().astype(np.int8)
    return calls[(calls.min(axis=1) >= 0) & (np.abs(calls.mean(axis=1) - 1) < 0.9)]


@dataclass(frozen=True)
class Loci:
    """Each gene has a copy of a run of real variants: ``x`` is (genes, variants, donors)."""

    x: Array
    y: Floats
    causal: Mask

    @classmethod
    def draw(
        cls,
        calls: Array,
        shape: tuple[int, int],
        model: tuple[str, float],
        rng: np.random.Generator,
    ) -> "Loci":
        """``model`` is an architecture and h². Every third gene is null."""
        (n_genes, width), (architecture, h2) = shape, model
        x = calls[rng.integers(len(calls) - width, size=(n_genes, 1)) + np.arange(width)]
        y, causal = rng.normal(size=(n_genes, calls.shape[1])), np.zeros(shape, bool)
        for gene in np.flatnonzero(np.arange(n_genes) % 3):
            value = np.zeros(1)
            while value.std() < 1e-9:
                own = rng.choice(width, 2 + architecture.endswith("3"), replace=False)
                value = rng.normal(size=len(own)) @ x[gene, own]
                if architecture in _OF_CARRIERS:
                    value = 1.0 * _OF_CARRIERS[architecture](*(x[gene, own] > 0))
            y[gene] += (value - value.mean()) / value.std() * np.sqrt(h2 / (1 - h2))
            causal[gene, own] = True
        return cls(x, y, causal)

    def write(self, folder: Path) -> dict[str, Any]:
        """Write the peers' files, and return the arguments of `map`. Ids are places."""
        (n_genes, width, n_donors), donors = self.x.shape, numbered("donor", self.x.shape[2])
        folder.mkdir(parents=True, exist_ok=True)
        self.x.tofile(folder / "x.bin")
        self.y.tofile(folder / "y.bin")
        gene, place = np.divmod(np.arange(n_genes * width), width)
        variants = pd.DataFrame(
            {"variant_id": range(len(gene)), "pos": 1 + gene * _SPACING + place}
        )
        dosages = self.x.reshape(-1, n_donors)
        write_plink(
            folder / "loci.bed", variants.assign(chrom=1, ref="A", alt="G"), dosages, donors=donors
        )
        ids = numbered("gene", n_genes)
        return {
            "expression": pd.DataFrame(self.y, ids, donors),
            "genotypes": folder / "loci.bed",
            "genes": pd.DataFrame(
                {"gene_id": ids, "chrom": 1, "start": 1 + np.arange(n_genes) * _SPACING}
            ),
            "cis_only": True,
            # Copies of one locus would pass for relatedness, and the peers adjust for none.
            "genotype_pcs": 0,
            "quiet": True,
        }

    def laid_out(self, table: pd.DataFrame, column: str) -> Floats:
        """Return a column of ``finemap.parquet`` as (genes, variants), with 0 where it has none."""
        values = np.zeros(self.causal.size)
        values[table["variant_id"].astype(int)] = table[column].astype(float).fillna(0)
        return values.reshape(self.causal.shape)

    def by_peer(
        self, folder: Path, method: str, program: str, n_genes: int | None = None
    ) -> tuple[Floats, float]:
        """Return its probabilities or calls, and its seconds per gene on one thread."""
        sizes = self.x.shape[2], self.x.shape[1], n_genes or len(self.x)
        script = _PEERS / ("l0learn_rule.py" if method == "l0learn" else "finemap.R")
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        printed = subprocess.check_output(
            [program, script, folder, method, *map(str, sizes)], env=one_thread
        )
        return np.fromfile(folder / f"{method}.bin").reshape(-1, sizes[1]), float(
            printed.split()[-1]
        )
