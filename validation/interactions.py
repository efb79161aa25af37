"""False positives and power of the interaction tests.

python -m validation.interactions --data FOLDER_OF_PUBLIC_DATA
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy import sparse, stats

import eqtlnet
from eqtlnet.arrays import Floats, positions_by_label
from eqtlnet.io.cohort_files import write_cohort
from eqtlnet.simulation.cohort import Scenario, simulate_cohort
from eqtlnet.simulation.record import Cohort, numbered
from validation.calibration import random_genotypes
from validation.options import shared_parser

# Every gene has a strong eQTL, overdispersion, and expression that follows the states.
NULL = Scenario(
    n_genes=4000, n_variants=40_000, chromosome_length=20_000_000, ld_length=1, egene_share=1,
    cis_sd=0.5, n_regulators=0, reads_per_gene=1, n_states=1,
)  # fmt: skip
CELLS_PER_DONOR = 200
METHODS = {"Default": {}, "`nathan`": {"method": "nathan"}, "`airqtl`": {"method": "airqtl"}}


def joint_pvalues(inputs: dict[str, Any], **options: Any) -> pd.DataFrame:
    table = eqtlnet.interact(**inputs, quiet=True, **options).interactions
    return table[(table["state"] == "joint") & (table["status"] == "ok")]


def shares(pvalues: Floats | pd.Series) -> str:
    return f"{np.mean(pvalues < 0.05):.1%}, {np.mean(pvalues < 0.001):.2%}"


def cohort_of(work: Path, seed: int, **changes: Any) -> tuple[Cohort, dict[str, Any]]:
    scenario = replace(NULL, n_cells=CELLS_PER_DONOR * changes["n_donors"], **changes)
    cohort = simulate_cohort(scenario, seed)
    states = [f"state{k + 1}" for k in range(scenario.n_states)]
    return cohort, write_cohort(cohort, work / "cohort") | {"state": states}


def false_positives(work: Path, seed: int) -> None:
    print("| Donors | States | Slope SD | Default, all cis pairs | " + " | ".join(METHODS) + " |")
    print("|---" * 7 + "|")
    for n_donors in (40, 100, 260):
        for n_states, slope_sd in ((1, 0), (1, 0.05), (1, 0.2), (7, 0.05)):
            seed += 1
            cohort, inputs = cohort_of(
                work, seed, n_donors=n_donors, n_states=n_states, slope_sd=slope_sd
            )
            found = [joint_pvalues(inputs, window=200_000)]
            found += [
                joint_pvalues(inputs, pairs=cohort.true_eqtls, **each) for each in METHODS.values()
            ]
            cells = " | ".join(shares(each["pvalue"]) for each in found)
            print(f"| {n_donors} | {n_states} | {slope_sd} | {cells} |", flush=True)


def real_cells(data: Path, work: Path, seed: int) -> None:
    umis = anndata.read_h5ad(data / "onek1k_umis" / "cells.h5ad")
    umis.obsm["PC"] = eqtlnet.states(umis, quiet=True).obsm["PC"]
    genes = pd.DataFrame({"gene_id": umis.var_names, "chrom": 1 + np.arange(umis.n_vars) % 22})
    genotypes = random_genotypes(
        work / "random.bed", umis.obs["donor"].cat.categories, 22_000, seed
    )
    inputs = {
        "expression": umis,
        "genotypes": genotypes,
        "genes": genes.assign(start=1),
        "no_qc": True,
    }
    print("\n| States of onek1k_umis | " + " | ".join(METHODS) + " |\n|---|---|---|---|")
    for state in ("PC:1", "PC:5", "cell_type", "sex"):
        found = [joint_pvalues(inputs, state=state)]
        pairs = found[0].groupby("gene_id").sample(5, random_state=seed)
        found += [
            joint_pvalues(inputs, state=state, pairs=pairs, **each)
            for each in list(METHODS.values())[1:]
        ]
        print(
            f"| {state} | " + " | ".join(shares(each["pvalue"]) for each in found) + " |",
            flush=True,
        )


def extreme_states(seed: int) -> None:
    """Test null samples, where three donors of 150 hold nearly all of the state's variance."""
    rng, n_genes, per_gene = np.random.default_rng(seed), 2000, 50
    donors, ids = numbered("donor", 150), numbered("gene", n_genes)
    state = pd.DataFrame({"score": [15, 20, 25, *rng.exponential(1, 147)]}, donors)
    genes = pd.DataFrame(
        {"gene_id": ids, "chrom": 1, "start": 3_000_000 * (1 + np.arange(n_genes))}
    )
    positions = (genes["start"].to_numpy()[:, None] + np.arange(per_gene)).ravel()
    print("\n| Their noise | Allele frequency 0.08 | 0.3 |\n|---|---|---|")
    for noise in (0.3, 1, 3):
        cells = []
        for frequency in (0.08, 0.3):
            dosages = pd.DataFrame(
                rng.binomial(2, frequency, (len(positions), 150)), columns=donors
            )
            values = rng.normal(size=(n_genes, 150)) * np.where(np.arange(150) < 3, noise, 1)
            inputs = {
                "expression": pd.DataFrame(values, ids, donors),
                "genotypes": dosages.assign(variant_id=positions, chrom=1, pos=positions),
                "genes": genes,
            }
            cells.append(shares(joint_pvalues(inputs, covariates=state, state="score")["pvalue"]))
        print(f"| {noise} | " + " | ".join(cells) + " |", flush=True)


def oracle(cohort: Cohort, scenario: Scenario) -> pd.Series:
    """Regress donors' own levels and slopes on genotype, weighting by their true variances."""
    counts, (effects,) = sparse.vstack(list(cohort.counts())).tocsr(), cohort.cell_effects
    truth, state = cohort.true_interactions, effects.values[:, 0]
    genes = pd.Index(cohort.genes["gene_id"]).get_indexer(truth["gene_id"])
    dosages = cohort.dosages[
        pd.Index(cohort.variants["variant_id"]).get_indexer(truth["variant_id"])
    ]
    reads, alpha = np.asarray(counts.sum(axis=1)), np.expm1(scenario.cell_sd**2)
    information, score = np.zeros((len(genes), 4, 4)), np.zeros((len(genes), 4))
    for donor, cells in positions_by_label(cohort.donor_of_cell).items():
        y, s = counts[cells][:, genes].toarray(), state[cells, None]
        # Library sizes follow the state too, so the true depth is what is left of them.
        depth = reads[cells] / (np.exp(s * effects.effects[donor] + cohort.levels[donor])).sum(
            axis=1, keepdims=True
        )
        depth *= np.exp(cohort.levels[donor]).sum()
        expected = depth * np.exp(s * effects.effects[:, 0, genes].mean(axis=0))
        share, total = expected / expected.sum(axis=0), y.sum(axis=0) + 1e-6
        mean = (share * s).sum(axis=0)
        spread = (share * (s - mean) ** 2).sum(axis=0)
        noise = 1 / (total * spread) + alpha * (share**2 * (s - mean) ** 2).sum(axis=0) / spread**2
        slope = (y * (s - mean)).sum(axis=0) / (total * spread)
        level = np.log((total + 0.5) / expected.sum(axis=0)) - mean * slope
        level_noise = 1 / total + alpha * (share**2).sum(axis=0) + mean**2 * noise
        covariance = np.array(
            [
                [level_noise + scenario.donor_sd**2, -mean * noise],
                [-mean * noise, noise + scenario.slope_sd**2],
            ]
        ).transpose(2, 0, 1)
        design = np.array([np.kron([1, g], np.eye(2)) for g in dosages[:, donor]])
        weighted = design.mT @ np.linalg.inv(covariance)
        information += weighted @ design
        score += (weighted @ np.column_stack([level, slope])[..., None])[..., 0]
    inverse = np.linalg.pinv(information)
    z = np.vecdot(inverse[:, 3], score) / np.sqrt(inverse[:, 3, 3])
    return pd.Series(2 * stats.norm.sf(np.abs(z)), truth["gene_id"])


def power(work: Path, seed: int) -> None:
    print("\n| Slope SD | Interaction | Default | Known variances | Ratio |\n|---|---|---|---|---|")
    for slope_sd, size in ((0, 0.07), (0.05, 0.08), (0.1, 0.1), (0.2, 0.15)):
        changes = {
            "n_donors": 100,
            "slope_sd": slope_sd,
            "interaction_size": size,
            "interacting_share": 1,
        }
        cohort, inputs = cohort_of(work, seed, **changes)
        ours = joint_pvalues(inputs, pairs=cohort.true_eqtls).set_index("gene_id")["pvalue"]
        best = oracle(cohort, replace(NULL, **changes))[ours.index]
        found = [np.mean(each < 0.001) for each in (ours, best)]
        print(
            f"| {slope_sd} | {size} | {found[0]:.3f} | {found[1]:.3f} | {found[0] / found[1]:.2f} |"
        )


if __name__ == "__main__":
    options = shared_parser(__doc__).parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    false_positives(options.work, options.seed)
    real_cells(options.data, options.work, options.seed)
    extreme_states(options.seed)
    power(options.work, options.seed)
