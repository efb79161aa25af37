"""Small simulated cohorts, as the objects that users pass."""

from dataclasses import dataclass, replace

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import eqtlnet
from eqtlnet.simulation.genotypes import simulate_dosages
from eqtlnet.simulation.scenario import Scenario, simulate_cohort
from eqtlnet.simulation.simulated_cohort import numbered_ids

LABELS = ["variant_id", "chrom", "pos", "ref", "alt"]


@dataclass
class Data:
    """A cohort's three inputs, and as ``cohort`` the truth that they were simulated from."""

    expression: object
    genotypes: object
    genes: object
    cohort: object = None

    @property
    def inputs(self):
        """The inputs, as keyword arguments of a command."""
        return {name: getattr(self, name) for name in ("expression", "genotypes", "genes")}

    def map(self, **options):
        """Scan the cohort. An option may replace an input."""
        return eqtlnet.map(**self.inputs | options)

    def interact(self, state="state1,state2", **options):
        """Scan the cohort for interactions, by default with no quality control."""
        return eqtlnet.interact(**self.inputs | {"state": state, "no_qc": True} | options)

    def but(self, **changes):
        """Return a copy with some inputs replaced."""
        return replace(self, **changes)

    @property
    def donors(self):
        """The donors' ids."""
        return self.genotypes.columns[len(LABELS) :]

    @property
    def dosages(self):
        """A (variants, donors) copy of the dosages."""
        return self.genotypes[self.donors].to_numpy(float, copy=True)


def scenario(**changes):
    """Return a scenario of 40 donors, 400 cells, 30 genes and 90 variants, with any changes."""
    small = Scenario(
        n_donors=40, n_cells=400, n_genes=30, n_variants=90, n_chromosomes=3,
        chromosome_length=3_000_000, ld_length=3, n_regulators=0,
    )  # fmt: skip
    return replace(small, **changes)


def genotype_frame(cohort):
    """Return a simulated cohort's genotypes as a table with a column per donor."""
    dosages = pd.DataFrame(cohort.dosages, columns=cohort.donors)
    return pd.concat([cohort.variants[LABELS], dosages], axis=1)


def single_cell(seed=0, **changes):
    """Simulate cells' counts. ``changes`` are fields of `Scenario`."""
    cohort = simulate_cohort(scenario(**changes), seed)
    genes = pd.DataFrame(index=cohort.genes["gene_id"].to_numpy(object))
    cells = anndata.AnnData(sparse.vstack(list(cohort.counts())).tocsr(), cohort.cells, genes)
    return Data(cells, genotype_frame(cohort), cohort.genes, cohort)


def bulk(seed=0, **changes):
    """Simulate one sample per donor, with log levels. ``changes`` are fields of `Scenario`."""
    cohort = simulate_cohort(scenario(**{"n_cells": changes.get("n_donors", 40)} | changes), seed)
    expression = pd.DataFrame(cohort.levels.T, cohort.genes["gene_id"], cohort.donors)
    return Data(expression, genotype_frame(cohort), cohort.genes, cohort)


def family_kinship(n_donors, seed=0):
    """Return the kinship matrix of sibling pairs in two ancestries."""
    ancestry = np.random.default_rng(seed).integers(2, size=n_donors // 2).repeat(2)
    siblings = np.kron(np.eye(n_donors // 2), np.ones((2, 2)))
    return 0.45 * np.eye(n_donors) + 0.45 * siblings + 0.1 * (ancestry[:, None] == ancestry)


def stateful(seed=0, **changes):
    """Simulate cells with two states, and enough genes that library sizes follow none of them."""
    sizes = {"n_donors": 60, "n_cells": 3000, "n_genes": 150, "n_variants": 600, "n_states": 2}
    return single_cell(seed, **sizes | {"chromosome_length": 10_000_000} | changes)


def loci(seed=0, n_donors=300, n_genes=60, width=40, effects=(0.7, 0.5), null_every=3):
    """Simulate samples whose genes each have ``width`` variants in LD.

    Each gene has a causal variant per entry of ``effects``, except for every ``null_every``th gene.
    The result's ``cohort`` is the table of those variants.
    """
    rng = np.random.default_rng(seed)
    count = n_genes * width
    x = simulate_dosages(count, np.zeros(n_donors, int), ld_length=8, fst=0, rng=rng)
    donors = numbered_ids("donor", n_donors)
    ids = numbered_ids("gene", n_genes)
    gene, offset = np.divmod(np.arange(count), width)
    variants = pd.DataFrame({"variant_id": numbered_ids("snp", count), "chrom": 1})
    variants = variants.assign(pos=(1 + gene) * 3_000_000 + 1000 * offset, ref="A", alt="G")
    y = rng.normal(size=(n_genes, n_donors))
    truth = []
    for number in np.flatnonzero((1 + np.arange(n_genes)) % null_every):
        common = np.flatnonzero((gene == number) & (np.abs(x.mean(axis=1) - 1) < 0.8))
        for variant, size in zip(rng.choice(common, len(effects), False), effects, strict=True):
            y[number] += size * x[variant]
            truth.append((ids[number], variants["variant_id"][variant], size))
    starts = (1 + np.arange(n_genes)) * 3_000_000
    return Data(
        pd.DataFrame(y, ids, donors),
        pd.concat([variants, pd.DataFrame(x, columns=donors)], axis=1),
        pd.DataFrame(
            {"gene_id": ids, "chrom": 1, "start": starts, "end": starts + 9000, "strand": "+"}
        ),
        pd.DataFrame(truth, columns=["gene_id", "variant_id", "effect"]),
    )


def regulated():
    """Simulate a network, with enough variants and genes that every step has many parts."""
    sizes = {"n_donors": 80, "n_cells": 2400, "n_genes": 300, "n_variants": 8000, "n_states": 1}
    return single_cell(**sizes, n_regulators=3, chromosome_length=60_000_000)


# Sizes at which a network's edges can be found.
NETWORK = {
    "n_donors": 200, "n_genes": 600, "n_variants": 20_000, "n_chromosomes": 10,
    "chromosome_length": 30_000_000, "ld_length": 20, "n_regulators": 15,
}  # fmt: skip


def airqtl_scan():
    """Return the cohort and scan from which airqtl's stored network was made.

    No variant is cis to two genes, where airqtl uses q-values in place of p-values.
    """
    sizes = {"n_donors": 150, "n_genes": 200, "n_variants": 8000, "chromosome_length": 50_000_000}
    data = bulk(**sizes, ld_length=20, n_regulators=8, n_targets=6)
    data.genes = data.genes[data.genes["start"].diff().abs().fillna(1e9) > 500_000]
    return data, data.map(window=250_000, trans_p=0.01)


def bulk_counts(n_genes=90, depth_sd=0.5, seed=0):
    """Samples' counts with very unequal depth, in which two thirds of the genes have an eQTL."""
    data = loci(seed, n_donors=150, n_genes=n_genes, width=4, effects=(0.8,))
    rng = np.random.default_rng(seed)
    levels = rng.normal(5, 1, (n_genes, 1)) + rng.normal(0, depth_sd, 150) + 0.15 * data.expression
    return data.but(expression=levels.apply(np.exp).apply(rng.poisson).astype(float))


def chromosome_x(n_variants=300, n_males=30):
    """Return positions, dosages from 0 to 2, and those with the males' one copy as 0 or 1."""
    rng = np.random.default_rng(0)
    positions = np.linspace(100_000, 155_900_000, n_variants).astype(int)
    is_single = (positions > 2_700_000)[:, None] & (np.arange(60) < n_males)
    first, second = rng.random((2, n_variants, 60)) < rng.uniform(0.3, 0.5, (n_variants, 1))
    doubled = 0.99 * np.where(is_single, 2 * first, 1 * first + second)
    return positions, doubled, np.where(is_single, doubled / 2, doubled)


def numbered_donors(data):
    """Return the cohort with the ids 1, 2, ... and those ids."""
    ids = {donor: str(number) for number, donor in enumerate(data.donors, 1)}
    expression, genotypes = (
        table.rename(columns=ids) for table in (data.expression, data.genotypes)
    )
    return data.but(expression=expression, genotypes=genotypes), list(ids.values())
