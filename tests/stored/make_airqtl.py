"""Makes airqtl.npz: a simulated cohort, and airqtl 1.0.1's effects for all of its pairs.

From the repository's root: python -m tests.stored.make_airqtl PYTHON_THAT_HAS_AIRQTL
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from benchmarks.peers import airqtl
from eqtlnet.simulation.scenario import Scenario, simulate_cohort

scenario = Scenario(
    n_donors=100, n_cells=3000, n_genes=150, n_variants=80, n_chromosomes=2,
    chromosome_length=2_000_000, ld_length=1, n_regulators=0, reads_per_gene=1,
)  # fmt: skip
cohort = simulate_cohort(scenario, 7)
rng = np.random.default_rng(7)
counts = sparse.vstack(list(cohort.counts())).tocsr()
by_cell = pd.DataFrame({"mito": rng.beta(2, 30, 3000), "pool": rng.choice(list("abc"), 3000)})
by_donor = pd.DataFrame({"age": rng.uniform(20, 80, 100), "sex": rng.choice(list("FM"), 100)})
stored = {
    "counts": counts.toarray().astype(np.uint16),
    "donor": cohort.donor_of_cell,
    "dosages": cohort.dosages,
    **{name: np.array(column.tolist()) for name, column in [*by_cell.items(), *by_donor.items()]},
}
all_covariates = [word for kind in ("cc", "cd", "dc", "dd") for word in (f"--ndc{kind}", "*")]
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    airqtl.write_folder(folder, cohort, counts, cell_covariates=by_cell, donor_covariates=by_donor)
    for run, options in {
        "plain": [],
        "covariates": all_covariates,
        "kinship": ["--rand", "g0"],
    }.items():
        out = folder / "out.tsv.lz4"
        subprocess.run(airqtl.command(sys.argv[1], folder, out, "--pcut", 2, *options), check=True)
        text = pa.input_stream(out, compression="lz4").read()
        effects = pd.read_csv(io.BytesIO(text), sep="\t").pivot(
            index="Gene", columns="SNP", values="b"
        )
        stored[run] = effects.loc[cohort.genes["gene_id"], cohort.variants["variant_id"]].to_numpy(
            "f4"
        )
np.savez_compressed(Path(__file__).with_name("airqtl.npz"), **stored)
