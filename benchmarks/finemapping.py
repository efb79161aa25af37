"""Fine-mapping beside susieR and L0Learn, per gene on one thread."""

import sys
import time
from collections.abc import Iterator

import numpy as np

import eqtlnet
from benchmarks.bench import Bench, Row
from benchmarks.loci import Loci, common_calls
from benchmarks.timing import Timing, timed


def against_peers(bench: Bench) -> Iterator[Row]:
    """Ours is the whole command, on every gene. The peers' is their fits alone, on a sample."""
    assert bench.data and bench.rscript
    calls = common_calls(bench.data / "reference_panel" / "1000G_eur_chr22")
    for n_genes, width, sample in ((9000, 150, 60), (450, 5000, 9)):
        loci = Loci.draw(calls, (n_genes, width), ("additive, 2", 0.15), np.random.default_rng(7))
        folder = bench.work / f"loci-{width}"
        results = eqtlnet.map(**loci.write(folder), out=folder / "results", overwrite=True)
        peers = {"susie": loci.by_peer(folder, "susie", bench.rscript, sample)[1]}
        runs = [("posterior", "ebic", "susie")]
        if bench.l0learn:
            peers["l0learn"] = loci.by_peer(folder, "l0learn", bench.l0learn, sample)[1]
            runs += [("l0l1", size, "l0learn") for size in ("ebic", "cv")]
        for method, size, peer in runs:
            start = time.perf_counter()
            eqtlnet.finemap(results, method=method, size=size, max_p=1, threads=1, quiet=True)
            in_python = (time.perf_counter() - start) / n_genes
            flags = ["--method", method, "--size", size, "--max-p", "1", "--threads", "1"]
            ours = timed([sys.executable, "-m", "eqtlnet", "finemap", str(results.path), *flags], 1)
            name = f"{n_genes:,} genes of {width:,} variants, {method}, {size}"
            name += f" ({1e3 * in_python:.1f} ms in Python)"
            yield name, Timing(ours.seconds / n_genes, ours.gibibytes), peer, peers[peer]
