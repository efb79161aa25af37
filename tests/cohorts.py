"""Small cohorts as the objects and files that users pass."""

from dataclasses import dataclass, replace

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import eqtlnet
from eqtlnet.simulation.cohort import Scenario, simulate_cohort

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
