"""Make format_1.tar.gz: results folders of the release 5e57929, with their inputs.

Run it with that release installed. Paths in the records become relative to the archive, so that
it opens from any folder that it is unpacked and entered in.
"""

import os
import tarfile
import tempfile
from pathlib import Path

from eqtlnet.io.cohort_files import write_cohort
from eqtlnet.simulation.cohort import Scenario, simulate_cohort

import eqtlnet

SCENARIO = Scenario(
    n_donors=50, n_cells=1000, n_genes=24, n_variants=120, n_chromosomes=3, ld_length=3,
    chromosome_length=4_000_000, n_regulators=2, n_targets=3, cis_sd=0.6, n_states=1,
    interacting_share=1, interaction_size=0.4,
)  # fmt: skip


def as_nobodys(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


archive = Path(__file__).resolve().with_name("format_1.tar.gz")
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    inputs = write_cohort(simulate_cohort(SCENARIO, 1), Path("inputs")) | {"no_qc": True}
    count = eqtlnet.network(eqtlnet.finemap(eqtlnet.map(**inputs, out="count")))
    eqtlnet.signals(count)
    eqtlnet.map(**inputs, model="linear", out="linear")
    eqtlnet.interact(**inputs, state="state1", out="interact")
    eqtlnet.compare([count, eqtlnet.map(**inputs, model="nb", out="nb")], out="compare")
    for record in Path().glob("*/run.json"):
        record.write_text(record.read_text().replace(f"{Path.cwd()}/", ""))
    with tarfile.open(archive, "w:gz") as file:
        for name in ("inputs", "count", "linear", "interact", "compare"):
            file.add(name, filter=as_nobodys)
