"""Makes airqtl_network.tsv: airqtl 1.0.1's edges from eqtlnet's own summary statistics.

From the repository's root: python -m tests.stored.make_airqtl_network PYTHON_THAT_HAS_AIRQTL
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from scipy import sparse

from benchmarks.peers.airqtl import write_folder
from tests.helpers.cohorts import airqtl_scan

data, results = airqtl_scan()
names = {"variant_id": "SNP", "gene_id": "Gene", "beta": "b", "pvalue": "p", "stat": "r"}
with tempfile.TemporaryDirectory() as name:
    work = Path(name)
    write_folder(work / "all", data.cohort, sparse.vstack(list(data.cohort.counts())).tocsr())
    for table in ("cis", "trans"):
        pairs = getattr(results, table)[list(names)].rename(columns=names)
        pairs.to_csv(work / "all" / f"{table}.tsv.gz", sep="\t", index=False)
    for step in (
        ["mr", work, work / "mr.tsv"],
        ["merge", work / "mr.tsv", work, work / "edges.tsv"],
    ):
        subprocess.run([sys.argv[1], "-m", "airqtl", "cgrn", *step], check=True)
    edges = pd.read_csv(work / "edges.tsv", sep="\t")[
        ["Gene_c", "Gene_t", "nuniq", "effect_median"]
    ]
edges.to_csv(
    Path(__file__).with_name("airqtl_network.tsv"), sep="\t", index=False, float_format="%.9g"
)
