"""Benchmarks of fine-mapping against susieR and L0Learn, per gene on one thread."""

import time
from collections.abc import Iterator

import numpy as np

import eqtlnet
from benchmarks.loci import SimulatedLoci, read_common_calls
from benchmarks.runner import Comparison, Runner
from benchmarks.timing import Timing, eqtlnet_command, time_process

# The number of genes, of variants at each, and of genes on which a peer is timed.
_LOCUS_SIZES = ((9000, 150, 60), (450, 5000, 9))


def against_peers(runner: Runner) -> Iterator[Comparison]:
    """Compare eqtlnet's whole command, on every gene, with the peers' fits alone, on a sample."""
    assert runner.data and runner.rscript
    calls = read_common_calls(runner.data / "reference_panel" / "1000G_eur_chr22")
    for n_genes, n_variants, n_peer_genes in _LOCUS_SIZES:
        loci = SimulatedLoci.draw(
            calls,
            n_genes=n_genes,
            n_variants=n_variants,
            architecture="additive, 2",
            heritability=0.15,
            rng=np.random.default_rng(7),
        )
        folder = runner.work / f"loci-{n_variants}"
        results = eqtlnet.map(**loci.write(folder), out=folder / "results", overwrite=True)
        peer_fits = {"susie": loci.run_peer(folder, "susie", runner.rscript, n_peer_genes)}
        matchups = [("posterior", "ebic", "susie")]
        if runner.l0learn:
            peer_fits["l0learn"] = loci.run_peer(folder, "l0learn", runner.l0learn, n_peer_genes)
            matchups += [("l0l1", "ebic", "l0learn"), ("l0l1", "cv", "l0learn")]

        for method, size_rule, peer in matchups:
            python_seconds, shell = _time_finemap(results, method, size_rule)
            description = (
                f"{n_genes:,} genes of {n_variants:,} variants, {method}, {size_rule}"
                f" ({1e3 * python_seconds / n_genes:.1f} ms in Python)"
            )
            timing = shell.per_item(n_genes)
            yield Comparison(description, timing, peer, peer_fits[peer].seconds_per_gene)


def _time_finemap(results: eqtlnet.Results, method: str, size_rule: str) -> tuple[float, Timing]:
    """Fine-map every gene twice. Return the seconds in this process, and the command's timing."""
    start = time.perf_counter()
    eqtlnet.finemap(results, method=method, size=size_rule, max_p=1, threads=1, quiet=True)
    python_seconds = time.perf_counter() - start
    flags = ["--method", method, "--size", size_rule, "--max-p", "1", "--threads", "1"]
    shell = time_process(eqtlnet_command("finemap", results.path, *flags), threads=1)
    return python_seconds, shell
