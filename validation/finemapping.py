"""Compares fine-mappers on the same simulated genes, on real LD, and checks eqtlnet's PIPs.

python -m validation.finemapping --data FOLDER_OF_PUBLIC_DATA --rscript Rscript --l0learn PYTHON
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import eqtlnet
from benchmarks.loci import ARCHITECTURES, SimulatedLoci, read_common_calls
from eqtlnet.arrays import Array, Floats, Mask
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.simulation.scenario import Scenario, simulate_cohort
from validation.markdown import print_header, print_row
from validation.options import shared_parser

# CausalEQTL's heritabilities, and 0.2.
_HERITABILITIES = (0.02, 0.05, 0.1, 0.2)
_CONDITIONS = list(product(ARCHITECTURES, _HERITABILITIES))
_VARIANTS_PER_GENE = 150
_PIP_BIN_EDGES = [0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
_SUSIE_CUTOFFS = np.arange(0.02, 0.9, 0.02)  # each row of the table takes whichever scores best


class FinemappedLoci(NamedTuple):
    """The truth and every method's answer, as arrays of (genes, variants)."""

    is_causal: Mask
    pip: Floats  # of eqtlnet's default method
    credible_set: Floats  # that method's number of the variant's set, or 0
    scores: dict[str, Array]  # by method: susieR's PIPs, or the other methods' calls


def _pooled_f1(is_called: Mask, is_causal: Mask) -> float:
    """Return 2TP / (2TP + FP + FN). Only the causal variant counts, and not a perfect proxy."""
    return 2 * (is_called & is_causal).sum() / (is_called.sum() + is_causal.sum())


def _mean_f1(is_called: Mask, is_causal: Mask) -> float:
    """Return the mean F1 of the genes that have a causal variant."""
    non_null_genes = np.flatnonzero(is_causal.any(axis=1))
    return float(np.mean([_pooled_f1(is_called[gene], is_causal[gene]) for gene in non_null_genes]))


def _run_methods(loci: SimulatedLoci, folder: Path, interpreters: dict[str, str]) -> FinemappedLoci:
    """Run eqtlnet's methods, and each peer with its interpreter, on one thread."""
    results = eqtlnet.map(**loci.write(folder), threads=1)
    default = eqtlnet.finemap(results, quiet=True, threads=1).finemap
    l0l1 = eqtlnet.finemap(results, method="l0l1", quiet=True, threads=1).finemap
    bonferroni_threshold = -np.log10(0.05 / _VARIANTS_PER_GENE)
    scores: dict[str, Array] = {
        "Default": loci.column_as_matrix(default, "selected") > 0,
        "`l0l1`": loci.column_as_matrix(l0l1, "selected") > 0,
        "Single variants": loci.column_as_matrix(results.cis, "mlog10p") > bonferroni_threshold,
    }
    for method, interpreter in interpreters.items():
        scores[method] = loci.run_peer(folder, method, interpreter).scores
    return FinemappedLoci(
        is_causal=loci.is_causal,
        pip=loci.column_as_matrix(default, "pip"),
        credible_set=loci.column_as_matrix(default, "credible_set"),
        scores=scores,
    )


def _concatenate(parts: list[FinemappedLoci]) -> FinemappedLoci:
    """Pool the genes of several conditions."""
    return FinemappedLoci(
        is_causal=np.concatenate([part.is_causal for part in parts]),
        pip=np.concatenate([part.pip for part in parts]),
        credible_set=np.concatenate([part.credible_set for part in parts]),
        scores={
            method: np.concatenate([part.scores[method] for part in parts])
            for method in parts[0].scores
        },
    )


def _null_call_rate(is_called: Mask, is_causal: Mask) -> float:
    """Return the fraction of null genes at which any variant is called."""
    is_null = ~is_causal.any(axis=1)
    return is_called[is_null].any(axis=1).mean()


def _print_f1_row(label: str, loci: FinemappedLoci, f1: Callable[[Mask, Mask], float]) -> None:
    """Print every method's F1 and, under two of the rows, its rate of calls at null genes."""
    susie_pips = loci.scores["susie"]
    best_cutoff = max(_SUSIE_CUTOFFS, key=lambda cutoff: f1(susie_pips > cutoff, loci.is_causal))
    calls_by_method = [
        scores > (best_cutoff if method == "susie" else 0) for method, scores in loci.scores.items()
    ]
    print_row(label, *(f"{f1(calls, loci.is_causal):.3f}" for calls in calls_by_method))
    if label in ("All", "h² 0.02"):
        rates = [_null_call_rate(calls, loci.is_causal) for calls in calls_by_method]
        print_row("…null genes called", *(f"{rate:.1%}" for rate in rates))


def _print_f1_table(by_condition: list[FinemappedLoci]) -> None:
    """Print the methods' F1 over all genes, by architecture and by heritability."""
    all_loci = _concatenate(by_condition)
    print_header("Genes", *all_loci.scores)
    _print_f1_row("All", all_loci, _pooled_f1)
    _print_f1_row("All, mean over genes", all_loci, _mean_f1)
    conditions = pd.DataFrame(_CONDITIONS, columns=["architecture", "heritability"])
    for column, prefix in (("architecture", ""), ("heritability", "h²")):
        for value, indices in conditions.groupby(column).indices.items():
            loci = _concatenate([by_condition[index] for index in indices])
            _print_f1_row(f"{prefix} {value}", loci, _pooled_f1)


def _print_calibration(name: str, variants: pd.DataFrame, null_call_rate: float) -> None:
    """Print the coverage of credible sets, and the fraction of causal variants by bin of PIP.

    ``variants`` has the columns gene_id, pip, credible_set and causal.
    """
    has_causal = variants.groupby(["gene_id", "credible_set"])["causal"].any()
    pip_bins = pd.cut(variants["pip"], _PIP_BIN_EDGES)
    bin_means = variants.groupby(pip_bins, observed=True)[["pip", "causal"]].mean()
    print(f"\n{name}: {has_causal.mean():.1%} of {len(has_causal):,} sets hold a causal variant")
    print(f"{null_call_rate:.1%} of null genes get a call\n{bin_means.round(3).T.to_string()}")


def _check_pips_of_samples(loci: FinemappedLoci) -> None:
    """Print the calibration of the default method on the simulated loci."""
    variants = pd.DataFrame(
        {
            "gene_id": np.arange(loci.pip.size) // _VARIANTS_PER_GENE,
            "pip": loci.pip.ravel(),
            "credible_set": np.where(loci.credible_set == 0, np.nan, loci.credible_set).ravel(),
            "causal": loci.is_causal.ravel(),
        }
    )
    null_call_rate = _null_call_rate(loci.scores["Default"], loci.is_causal)
    _print_calibration("Samples", variants, null_call_rate)


def _check_pips_of_cells(work: Path, seed: int) -> None:
    """Print the calibration of the default method on simulated cells, under the count model."""
    scenario = Scenario(
        n_genes=4000,
        n_variants=400_000,
        chromosome_length=200_000_000,
        egene_share=0.6,
        n_regulators=0,
    )
    cohort = simulate_cohort(scenario, seed)
    results = eqtlnet.finemap(eqtlnet.map(**write_cohort(cohort, work / "cells"), cis_only=True))
    causal_variant_of_gene = cohort.true_eqtls.set_index("gene_id")["variant_id"]
    variants = results.finemap
    variants["causal"] = variants["gene_id"].map(causal_variant_of_gene) == variants["variant_id"]
    gene_ids = results.genes["gene_id"]
    null_genes = gene_ids[~gene_ids.isin(causal_variant_of_gene.index)]
    called_genes = variants["gene_id"][variants["selected"]]
    _print_calibration("Cells", variants, null_genes.isin(called_genes).mean())


def main() -> None:
    """Fine-map every combination of architecture and heritability, two at a time."""
    parser = shared_parser(__doc__)
    parser.add_argument("--rscript", default="Rscript", help="of an R with susieR and glmnet")
    parser.add_argument("--l0learn", help="the Python of an environment with L0Learn")
    parser.add_argument("--genes", type=int, default=150, help="per condition")
    options = parser.parse_args()
    panel_calls = read_common_calls(options.data / "reference_panel" / "1000G_eur_chr22")
    interpreters = dict.fromkeys(("susie", "lasso", "net"), options.rscript)
    if options.l0learn:
        interpreters["l0learn"] = options.l0learn

    def run_condition(index: int) -> FinemappedLoci:
        """Simulate and fine-map one condition, from a random stream of its own."""
        architecture, heritability = _CONDITIONS[index]
        loci = SimulatedLoci.draw(
            panel_calls,
            n_genes=options.genes,
            n_variants=_VARIANTS_PER_GENE,
            architecture=architecture,
            heritability=heritability,
            rng=np.random.default_rng([options.seed, index]),
        )
        return _run_methods(loci, options.work / f"loci-{index}", interpreters)

    with ThreadPoolExecutor(2) as pool:
        by_condition = list(pool.map(run_condition, range(len(_CONDITIONS))))
    _print_f1_table(by_condition)
    _check_pips_of_samples(_concatenate(by_condition))
    _check_pips_of_cells(options.work, options.seed)


if __name__ == "__main__":
    main()
