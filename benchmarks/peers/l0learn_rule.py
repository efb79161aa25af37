"""L0Learn run as CausalEQTL does. Its arguments and output are those of finemap.R."""

import sys
import time
from pathlib import Path

import l0learn
import numpy as np

folder, (donors, variants, genes) = Path(sys.argv[1]), map(int, sys.argv[3:])
dosages = np.fromfile(folder / "x.bin", np.int8).reshape(-1, variants, donors)[:genes]
expression, calls = np.fromfile(folder / "y.bin").reshape(-1, donors), []
start = time.perf_counter()
for x, y in zip(dosages, expression, strict=False):
    fit = l0learn.cvfit(
        np.asfortranarray(x.T, float), y, penalty="L0L1", algorithm="CDPSI", num_folds=5,
        max_support_size=10, num_gamma=10, gamma_min=1e-3, intercept=False,
    )  # fmt: skip
    path = int(np.argmin([np.min(errors) for errors in fit.cv_means]))
    point = int(np.abs(np.array(fit.lambda_0[path]) - 1e-3).argmin())
    calls.append(fit.coeffs[path].toarray()[:, point] != 0)
print((time.perf_counter() - start) / genes)
np.array(calls, float).tofile(folder / "l0learn.bin")
