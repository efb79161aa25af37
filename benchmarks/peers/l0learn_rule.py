"""Fine-maps loci with L0Learn, as CausalEQTL does. The arguments and output are those of finemap.R.

python l0learn_rule.py FOLDER l0learn DONORS VARIANTS GENES
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import l0learn
import numpy as np

# CausalEQTL's script takes the solution whose L0 penalty is nearest to this constant.
_L0_PENALTY = 1e-3


def fit_gene(calls: np.ndarray, expression: np.ndarray) -> tuple[np.ndarray, float]:
    """Return which variants of ``calls`` (variants, donors) are selected, and the fit's seconds.

    Cross-validation chooses the L1 penalty, and with it the path, but not the L0 penalty.
    """
    start = time.perf_counter()
    fit = l0learn.cvfit(
        np.asfortranarray(calls.T, float),
        expression,
        penalty="L0L1",
        algorithm="CDPSI",
        num_folds=5,
        max_support_size=10,
        num_gamma=10,
        gamma_min=1e-3,
        intercept=False,
    )
    path_index = int(np.argmin([np.min(errors) for errors in fit.cv_means]))
    solution_index = int(np.abs(np.array(fit.lambda_0[path_index]) - _L0_PENALTY).argmin())
    is_selected = fit.coeffs[path_index].toarray()[:, solution_index] != 0
    return is_selected, time.perf_counter() - start


def main() -> None:
    """Write the selected variants to l0learn.bin, and print the median seconds per gene."""
    folder = Path(sys.argv[1])
    n_donors, n_variants, n_genes = map(int, sys.argv[3:])
    calls = np.fromfile(folder / "x.bin", np.int8).reshape(-1, n_variants, n_donors)
    expression = np.fromfile(folder / "y.bin").reshape(-1, n_donors)
    selections = np.zeros((n_genes, n_variants))
    seconds_by_gene = []
    for gene in range(n_genes):
        # L0Learn sometimes crashes, so each gene has a process of its own.
        with ProcessPoolExecutor(1) as pool:
            try:
                is_selected, seconds = pool.submit(fit_gene, calls[gene], expression[gene]).result()
            except BrokenProcessPool:
                print(f"L0Learn crashed on gene {gene}, which gets no call", file=sys.stderr)
                continue
        selections[gene] = is_selected
        seconds_by_gene.append(seconds)
    print(np.median(seconds_by_gene))
    selections.tofile(folder / "l0learn.bin")


if __name__ == "__main__":
    main()
