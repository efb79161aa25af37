"""Small cohorts as the objects and files that users pass."""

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
KEYS = ["group", "gene_id", "variant_id"]


@dataclass
class Data:
    expression: object
    genotypes: object
    genes: object
    cohort: object = None

    @property
    def inputs(self):
        return {name: getattr(self, name) for name in ("expression", "genotypes", "genes")}

    def map(self, **options):
        return eqtlnet.map(**self.inputs | options)

    def interact(self, state="state1,state2", **options):
        return eqtlnet.interact(**self.inputs | {"state": state, "no_qc": True} | options)

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def donors(self):
        return self.genotypes.columns[len(LABELS) :]

    @property
    def dosages(self):
        return self.genotypes[self.donors].to_numpy(float, copy=True)


def scenario(**changes):
    small = Scenario(
        n_donors=40, n_cells=400, n_genes=30, n_variants=90, n_chromosomes=3,
        chromosome_length=3_000_000, ld_length=3, n_regulators=0,
    )  # fmt: skip
    return replace(small, **changes)


def genotype_frame(cohort):
    dosages = pd.DataFrame(cohort.dosages, columns=cohort.donors)
    return pd.concat([cohort.variants[LABELS], dosages], axis=1)


def single_cell(seed=0, **changes):
    cohort = simulate_cohort(scenario(**changes), seed)
    genes = pd.DataFrame(index=cohort.genes["gene_id"].to_numpy(object))
    cells = anndata.AnnData(sparse.vstack(list(cohort.counts())).tocsr(), cohort.cells, genes)
    return Data(cells, genotype_frame(cohort), cohort.genes, cohort)


def bulk(seed=0, **changes):
    cohort = simulate_cohort(scenario(**{"n_cells": changes.get("n_donors", 40)} | changes), seed)
    expression = pd.DataFrame(cohort.levels.T, cohort.genes["gene_id"], cohort.donors)
    return Data(expression, genotype_frame(cohort), cohort.genes, cohort)


def all_pairs(results):
    pairs = pd.concat([results.cis, results.trans.drop(columns="qvalue")])
    return pairs.set_index(KEYS).sort_index()


def assert_same_tables(first, second, rtol=1e-7):
    for name in ("cis", "trans", "genes"):
        tables = [
            getattr(each, name).sort_values(KEYS, ignore_index=True) for each in (first, second)
        ]
        pd.testing.assert_frame_equal(*tables, rtol=rtol, atol=rtol / 100)
    assert len(first.cis) > 0


def family_kinship(n_donors, seed=0):
    """Sibling pairs, in two ancestries."""
    ancestry = np.random.default_rng(seed).integers(2, size=n_donors // 2).repeat(2)
    siblings = np.kron(np.eye(n_donors // 2), np.ones((2, 2)))
    return 0.45 * np.eye(n_donors) + 0.45 * siblings + 0.1 * (ancestry[:, None] == ancestry)


def stateful(seed=0, **changes):
    """Enough genes that library sizes do not follow any one of them."""
    sizes = {"n_donors": 60, "n_cells": 3000, "n_genes": 150, "n_variants": 600, "n_states": 2}
    return single_cell(seed, **sizes | {"chromosome_length": 10_000_000} | changes)


def joint_tests(results):
    return results.interactions.query("state == 'joint' and status == 'ok'")


def loci(seed=0, n_donors=300, n_genes=60, width=40, effects=(0.7, 0.5), null_every=3):
    """Samples whose genes each have a run of variants in LD, with the truth as ``cohort``."""
    rng, count = np.random.default_rng(seed), n_genes * width
    x = simulate_dosages(count, np.zeros(n_donors, int), ld_length=8, fst=0, rng=rng)
    donors, ids = numbered_ids("donor", n_donors), numbered_ids("gene", n_genes)
    gene, place = np.divmod(np.arange(count), width)
    variants = pd.DataFrame({"variant_id": numbered_ids("snp", count), "chrom": 1})
    variants = variants.assign(pos=(1 + gene) * 3_000_000 + 1000 * place, ref="A", alt="G")
    y, truth = rng.normal(size=(n_genes, n_donors)), []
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


def with_truth(table, truth):
    keys = pd.MultiIndex.from_frame(truth[KEYS[1:]])
    return table.assign(causal=pd.MultiIndex.from_frame(table[KEYS[1:]]).isin(keys))


def regulated():
    """Enough variants and genes that every step has many parts, and a network."""
    sizes = {"n_donors": 80, "n_cells": 2400, "n_genes": 300, "n_variants": 8000, "n_states": 1}
    return single_cell(**sizes, n_regulators=3, chromosome_length=60_000_000)


def assert_identical_folders(first, second):
    """To the last bit, with the same files and nothing left over."""
    names = [sorted(path.name for path in each.path.iterdir()) for each in (first, second)]
    assert names[0] == names[1] and not list(first.path.rglob(".*"))
    for name in (name for name in names[0] if name.endswith(".parquet")):
        tables = (getattr(each, name.removesuffix(".parquet")) for each in (first, second))
        pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert first.record["groups"] == second.record["groups"]
