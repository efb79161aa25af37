"""Measures the false positive rates and the power of the interaction tests.

python -m validation.interactions --data FOLDER_OF_PUBLIC_DATA
"""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

import eqtlnet
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.simulation.scenario import Scenario, simulate_cohort
from eqtlnet.simulation.simulated_cohort import SimulatedCohort, numbered_ids
from validation.calibration import write_random_genotypes
from validation.interaction_oracle import oracle_pvalues
from validation.markdown import print_header, print_row
from validation.options import shared_parser

# Every gene has a strong eQTL, overdispersion, and expression that follows the states.
_NULL_SCENARIO = Scenario(
    n_genes=4000,
    n_variants=40_000,
    chromosome_length=20_000_000,
    ld_length=1,
    egene_share=1,
    cis_sd=0.5,
    n_regulators=0,
    reads_per_gene=1,
    n_states=1,
)
_CELLS_PER_DONOR = 200
_PUBLISHED_METHODS = ("nathan", "airqtl")
_METHOD_TITLES = ("Default", *(f"`{method}`" for method in _PUBLISHED_METHODS))


def _joint_tests(inputs: dict[str, Any], **options: Any) -> pd.DataFrame:
    """Run `eqtlnet.interact`, and return its successful tests of all states jointly."""
    tests = eqtlnet.interact(**inputs, quiet=True, **options).interactions
    return tests[(tests["state"] == "joint") & (tests["status"] == "ok")]


def _rejection_rates(tests: pd.DataFrame) -> str:
    """Format the fractions of p-values under 0.05 and under 0.001."""
    pvalues = tests["pvalue"]
    return f"{np.mean(pvalues < 0.05):.1%}, {np.mean(pvalues < 0.001):.2%}"


def _null_scenario(n_donors: int, n_states: int, slope_sd: float) -> Scenario:
    """Return the null scenario, in which donors' random slopes have the SD ``slope_sd``."""
    return replace(
        _NULL_SCENARIO,
        n_donors=n_donors,
        n_cells=_CELLS_PER_DONOR * n_donors,
        n_states=n_states,
        slope_sd=slope_sd,
    )


def _simulate(scenario: Scenario, work: Path, seed: int) -> tuple[SimulatedCohort, dict[str, Any]]:
    """Simulate and write a cohort, and return it with the arguments of `eqtlnet.interact`."""
    cohort = simulate_cohort(scenario, seed)
    states = [f"state{k + 1}" for k in range(scenario.n_states)]
    return cohort, write_cohort(cohort, work / "cohort") | {"state": states}


def check_simulated_nulls(work: Path, seed: int) -> None:
    """Print false positive rates over all cis pairs, and by each method at the causal variants."""
    print_header("Donors", "States", "Slope SD", "Default, all cis pairs", *_METHOD_TITLES)
    states_and_slope_sds = ((1, 0), (1, 0.05), (1, 0.2), (7, 0.05))
    conditions = product((40, 100, 260), states_and_slope_sds)
    for cohort_seed, (n_donors, (n_states, slope_sd)) in enumerate(conditions, start=seed + 1):
        cohort, inputs = _simulate(_null_scenario(n_donors, n_states, slope_sd), work, cohort_seed)
        tests_by_column = [
            _joint_tests(inputs, window=200_000),
            _joint_tests(inputs, pairs=cohort.true_eqtls),
        ]
        for method in _PUBLISHED_METHODS:
            tests_by_column.append(_joint_tests(inputs, pairs=cohort.true_eqtls, method=method))
        print_row(n_donors, n_states, slope_sd, *map(_rejection_rates, tests_by_column))


def check_real_cells(data: Path, work: Path, seed: int) -> None:
    """Print false positive rates on real cells and their states, with random genotypes."""
    cells = anndata.read_h5ad(data / "onek1k_umis" / "cells.h5ad")
    cells.obsm["PC"] = eqtlnet.states(cells, quiet=True).obsm["PC"]
    chromosomes = 1 + np.arange(cells.n_vars) % 22
    genes = pd.DataFrame({"gene_id": cells.var_names, "chrom": chromosomes, "start": 1})
    donors = cells.obs["donor"].cat.categories
    genotypes = write_random_genotypes(work / "random.bed", donors, 22_000, seed)
    inputs = {"expression": cells, "genotypes": genotypes, "genes": genes, "no_qc": True}
    print()
    print_header("States of onek1k_umis", *_METHOD_TITLES)
    for state in ("PC:1", "PC:5", "cell_type", "sex"):
        default_tests = _joint_tests(inputs, state=state)
        # The published methods are slower, so they test five pairs of each gene.
        pairs = default_tests.groupby("gene_id").sample(5, random_state=seed)
        published_tests = [
            _joint_tests(inputs, state=state, pairs=pairs, method=method)
            for method in _PUBLISHED_METHODS
        ]
        print_row(state, *map(_rejection_rates, [default_tests, *published_tests]))


def check_extreme_states(seed: int) -> None:
    """Print false positive rates where three donors of 150 hold most of the state's variance."""
    rng = np.random.default_rng(seed)
    n_donors = 150
    outlier_scores = [15, 20, 25]
    scores = [*outlier_scores, *rng.exponential(1, n_donors - len(outlier_scores))]
    covariates = pd.DataFrame({"score": scores}, numbered_ids("donor", n_donors))
    is_outlier = np.arange(n_donors) < len(outlier_scores)
    print()
    print_header("Their noise", "Allele frequency 0.08", "0.3")
    for outlier_noise_sd in (0.3, 1, 3):
        noise_sd = pd.Series(np.where(is_outlier, outlier_noise_sd, 1), covariates.index)
        rates = []
        for allele_frequency in (0.08, 0.3):
            inputs = _draw_null_samples(noise_sd, allele_frequency, rng)
            tests = _joint_tests(inputs, covariates=covariates, state="score")
            rates.append(_rejection_rates(tests))
        print_row(outlier_noise_sd, *rates)


def _draw_null_samples(
    noise_sd: pd.Series, allele_frequency: float, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Return inputs in which expression is pure noise, whose SD is indexed by donor."""
    n_genes = 2000
    variants_per_gene = 50
    donors = noise_sd.index
    gene_ids = numbered_ids("gene", n_genes)
    gene_starts = 3_000_000 * (1 + np.arange(n_genes))  # so that no two cis windows overlap
    positions = (gene_starts[:, None] + np.arange(variants_per_gene)).ravel()
    dosages = rng.binomial(2, allele_frequency, (len(positions), len(donors)))
    expression = rng.normal(size=(n_genes, len(donors))) * noise_sd.to_numpy()
    genotypes = pd.DataFrame(dosages, columns=donors)
    return {
        "expression": pd.DataFrame(expression, gene_ids, donors),
        "genotypes": genotypes.assign(variant_id=positions, chrom=1, pos=positions),
        "genes": pd.DataFrame({"gene_id": gene_ids, "chrom": 1, "start": gene_starts}),
    }


def check_power(work: Path, seed: int) -> None:
    """Print the default test's power at p < 0.001, beside that of a test with known variances."""
    print()
    print_header("Slope SD", "Interaction", "Default", "Known variances", "Ratio")
    for slope_sd, interaction_size in ((0, 0.07), (0.05, 0.08), (0.1, 0.1), (0.2, 0.15)):
        scenario = replace(
            _null_scenario(n_donors=100, n_states=1, slope_sd=slope_sd),
            interaction_size=interaction_size,
            interacting_share=1,
        )
        cohort, inputs = _simulate(scenario, work, seed)
        pvalues = _joint_tests(inputs, pairs=cohort.true_eqtls).set_index("gene_id")["pvalue"]
        power = np.mean(pvalues < 0.001)
        oracle_power = np.mean(oracle_pvalues(cohort, scenario)[pvalues.index] < 0.001)
        ratio = power / oracle_power
        print_row(slope_sd, interaction_size, f"{power:.3f}", f"{oracle_power:.3f}", f"{ratio:.2f}")


def main() -> None:
    """Run all four checks."""
    options = shared_parser(__doc__).parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    check_simulated_nulls(options.work, options.seed)
    check_real_cells(options.data, options.work, options.seed)
    check_extreme_states(options.seed)
    check_power(options.work, options.seed)


if __name__ == "__main__":
    main()
