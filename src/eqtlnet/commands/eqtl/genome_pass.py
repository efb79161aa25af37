"""One pass over the genotypes for several groups: independent parts, each with its own files."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from eqtlnet.arrays import (
    Array,
    Floats,
    Indices,
    chunk_slices,
    offsets_from_sizes,
    round_up,
    weighted_chunk_slices,
)
from eqtlnet.execute.memory import BYTES_PER_TRANS_ROW
from eqtlnet.execute.scratch import Scratch
from eqtlnet.results.pair_writer import PairLabels, PairWriter
from eqtlnet.results.record import TransCounts
from eqtlnet.results.tables import (
    Tables,
    conditions_of,
)
from eqtlnet.results.tables.declaration import Table
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.scanner import Scanner, ScanTotals
from eqtlnet.scan.shared_screen import SETS_AT_ONCE, SharedScreen, can_share_screen
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.inputs import GenotypePanel

_DOSAGES_PER_BLOCK = 1 << 19
_TRANS_ROWS_PER_BLOCK = 100_000
_PARTS, _LARGEST_PART = 128, 1 << 17


@dataclass(frozen=True)
class GeneBatch:
    """A scanner, its group, its genes' places among the input genes, and its running tally."""

    group: str
    genes: Indices
    scanner: Scanner
    tally: ScanTotals
    is_largest: bool  # of its group, and so the one that counts the variants

    def labelled(self, pairs: Associations) -> Associations:
        df = np.full(len(pairs), self.scanner.scores.df, np.int32)
        return Associations(pairs.variant, self.genes[pairs.gene], pairs.columns | {"df": df})


Held = list[Callable[[], Associations]]  # a group's trans rows


class GenomePass:
    """Writes ``cis.parquet`` as it goes, and ``trans.parquet`` once its q-values are known."""

    def __init__(
        self,
        targets: list[GeneBatch],
        genome: GenotypePanel,
        gene_ids: "pa.Array",
        *,
        out: Path,
        name: str,
        job: Job,
    ) -> None:
        self._targets, self._name, self._job = targets, name, job
        self._genome, self._out, genotypes = genome, out, genome.genotypes
        self._labels = PairLabels(gene_ids, pa.array(genotypes.chromosomes), genotypes.labels)
        self._block = self._block_size()
        small = [
            k
            for k, own in enumerate(targets)
            if not own.is_largest and can_share_screen(own.scanner)
        ]
        self._shortlists = [
            (
                small[part],
                SharedScreen(
                    [targets[k].scanner for k in small[part]],
                    len(genome.donor_columns),
                    job.settings,
                ),
            )
            for part in chunk_slices(len(small) * (not job.settings.cis_only), SETS_AT_ONCE)
        ]
        size = np.clip(
            genotypes.n_variants // _PARTS, 2 * self._block, max(_LARGEST_PART, 2 * self._block)
        )
        self._parts = chunk_slices(genotypes.n_variants, round_up(int(size), self._block))
        self.files = [self._file(f"{part.start:09}-{part.stop}") for part in self._parts]

    def run(self) -> dict[str, TransCounts]:
        """Fill the tallies, and return each group's counts of trans rows."""
        job, held = self._job, defaultdict[str, Held](list)
        with Scratch(job.memory.trans_rows, self._out) as scratch:
            with job.progress.step("Testing variants", len(self._parts)) as advance:
                parts = list(zip(self._parts, self.files, strict=True))
                for tallies, trans in job.workers.stream_resumable(
                    "scanning", self._scan_part, parts
                ):
                    for target, tally in zip(self._targets, tallies, strict=True):
                        target.tally.merge(tally)
                    for group, pairs in trans:
                        held[group].append(scratch.store(pairs, pairs.nbytes))
                    advance(1)
            with job.progress.step("Writing trans pairs"):
                groups = dict.fromkeys(target.group for target in self._targets)
                return {
                    name: self._write_trans(n, name, held[name]) for n, name in enumerate(groups)
                }

    def _block_size(self) -> int:
        settings, n_variants = self._job.settings, self._genome.genotypes.n_variants
        scale = self._targets[0].scanner.backend.block_scale
        # Permuted scores are made anew for each block that a window touches.
        size = (
            _DOSAGES_PER_BLOCK
            * max(scale, 3 if settings.permutations else 1)
            // len(self._genome.donor_columns)
        )
        if not settings.cis_only:
            n_genes = max(len(target.genes) for target in self._targets)
            size = min(size, int(_TRANS_ROWS_PER_BLOCK / max(n_genes * settings.trans_p, 1)))
        return max(8, min(size, max(256, n_variants // 32)))

    def _scan_part(
        self, given: tuple[slice, str]
    ) -> tuple[list[ScanTotals], list[tuple[str, Associations]]]:
        """Write the cis pairs, and return the tallies and the groups' trans pairs."""
        (part, file), genome = given, self._genome
        variants = np.arange(part.start, part.stop)
        loci, tallies = genome.loci(variants), [t.scanner.new_totals() for t in self._targets]
        cis, held = self._writer(Tables.cis, file), []

        def on_cis(target: GeneBatch, pairs: Associations) -> None:
            cis.add(target.group, target.labelled(pairs))

        def on_trans(target: GeneBatch, pairs: Associations) -> None:
            if len(pairs):
                held.append((target.group, target.labelled(pairs)))

        for block in chunk_slices(len(variants), self._block):
            dosages = genome.genotypes.dosages(variants[block])
            chosen = self._chosen(dosages, loci[block], tallies)
            for number, (target, tally) in enumerate(zip(self._targets, tallies, strict=True)):
                rows = chosen.get(number, slice(None))
                if len(own := variants[block][rows]) == 0:
                    continue
                target.scanner.scan(
                    dosages[rows],
                    own,
                    loci[block][rows],
                    totals=tally,
                    on_cis=partial(on_cis, target),
                    on_trans=partial(on_trans, target),
                )
        cis.close()
        return tallies, held

    def _chosen(
        self, dosages: Array, loci: Indices, tallies: list[ScanTotals]
    ) -> dict[int, Indices]:
        """Return the rows for the targets that need only some, and tally the tests of the rest."""
        if self._job.settings.cis_only:
            lesser = ((k, each) for k, each in enumerate(self._targets) if not each.is_largest)
            return {k: np.flatnonzero(each.scanner.is_cis(loci)) for k, each in lesser}
        chosen = {}
        for numbers, shortlist in self._shortlists:
            for k, (rows, count) in zip(
                numbers, shortlist.variants_to_scan(dosages, loci), strict=True
            ):
                chosen[k] = rows
                tallies[k].n_trans_tests += count * len(self._targets[k].genes)
        return chosen

    def _write_trans(self, number: int, group: str, fetchers: Held) -> TransCounts:
        pvalues = [fetch().columns["pvalue"].copy() for fetch in fetchers]
        offsets = offsets_from_sizes(np.array([len(each) for each in pvalues]))
        n_tests = sum(t.tally.n_trans_tests for t in self._targets if t.group == group)
        qvalues: Floats = benjamini_hochberg(np.concatenate([[], *pvalues]), n_tests)
        del pvalues

        def write(run: slice) -> None:
            self.files.append(file := self._file(f"{number:03}-{run.start:07}"))
            writer = self._writer(Tables.trans, file)
            for i in range(run.start, run.stop):
                pairs, own = fetchers[i](), qvalues[offsets[i] : offsets[i + 1]]
                writer.add(
                    group, Associations(pairs.variant, pairs.gene, pairs.columns | {"qvalue": own})
                )
            writer.close()

        self._job.workers.run(
            write, weighted_chunk_slices(offsets, max(100_000, len(qvalues) // _PARTS))
        )
        return {
            "n_trans_rows": len(qvalues),
            "n_trans_significant": int((qvalues <= REPORTED_FDR).sum()),
        }

    def _file(self, part: str) -> str:
        return f"part-{self._name}-{part}.parquet"

    def _writer(self, table: Table, file: str) -> PairWriter:
        schema = table.schema(*conditions_of(self._job.settings))
        return PairWriter(self._out / table.file / file, schema, self._labels)


def trans_nbytes(n_genes: int, n_variants: int, trans_p: float) -> int:
    """Return the memory that one group's trans q-values take, if few pairs are true."""
    return int(n_genes * n_variants * trans_p * BYTES_PER_TRANS_ROW)
