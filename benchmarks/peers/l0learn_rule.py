"""L0Learn run as CausalEQTL does. Its arguments and output are those of finemap.R."""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import l0learn
import numpy as np


def calls_and_seconds(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    fit = l0learn.cvfit(
        np.asfortranarray(x.T, float), y, penalty="L0L1", algorithm="CDPSI", num_folds=5,
        max_support_size=10, num_gamma=10, gamma_min=1e-3, intercept=False,
    )  # fmt: skip
    path = int(np.argmin([np.min(errors) for errors in fit.cv_means]))
    point = int(np.abs(np.array(fit.lambda_0[path]) - 1e-3).argmin())
    return fit.coeffs[path].toarray()[:, point] != 0, time.perf_counter() - start


folder, (donors, variants, genes) = Path(sys.argv[1]), map(int, sys.argv[3:])
dosages = np.fromfile(folder / "x.bin", np.int8).reshape(-1, variants, donors)[:genes]
expression = np.fromfile(folder / "y.bin").reshape(-1, donors)
calls, seconds = np.zeros((genes, variants)), []
for gene in range(genes):
    # It crashes now and then, so each gene has a process of its own.
    with ProcessPoolExecutor(1) as pool:
        try:
            calls[gene], own = pool.submit(
                calls_and_seconds, dosages[gene], expression[gene]
            ).result()
            seconds.append(own)
        except BrokenProcessPool:
            print(f"L0Learn crashed on gene {gene}, which gets no call", file=sys.stderr)
print(np.median(seconds))
calls.tofile(folder / "l0learn.bin")
