"""One pass over the genotypes, which tests the genes of several groups.

The genome is cut into independent parts. Each writes its own file of cis pairs and is saved as a
checkpoint. Within a part, variants are read and tested a block at a time.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from eqtlnet.arrays import chunk_slices, round_up, weighted_chunk_slices
from eqtlnet.commands.eqtl.gene_batches import GeneBatch, VariantShortlister
from eqtlnet.execute.memory import BYTES_PER_TRANS_ROW
from eqtlnet.execute.scratch import Scratch
from eqtlnet.results.pair_writer import PairLabels, PairWriter
from eqtlnet.results.record import TransCounts
from eqtlnet.results.tables import Tables, conditions_of
from eqtlnet.results.tables.declaration import Table
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.scanner import ScanTotals
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.fdr import PooledQvalues
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.dry_run import TRANS_WRITING_STEP
from eqtlnet.workflow.scanning.inputs import GenotypePanel

# These sizes change results only by rounding, and were chosen by judgement. Larger blocks spread
# the cost of a call over more variants, and take more of each thread's memory.
_DOSAGES_PER_BLOCK = 1 << 19
_TRANS_ROWS_PER_BLOCK = 100_000  # expected by chance
_PERMUTATION_BLOCK_SCALE = 3  # permuted scores are made anew for each block that a window touches
_MIN_VARIANTS_PER_BLOCK = 8
# A small genome is still cut into this many blocks, unless they would get under this size.
_MIN_BLOCKS = 32
_SMALL_BLOCK_SIZE = 256

# More parts share the work more evenly and lose less when a run stops, but make more files.
_N_PARTS = 128
_MAX_VARIANTS_PER_PART = 1 << 17
_MIN_BLOCKS_PER_PART = 2
_TRANS_ROWS_PER_FILE = 100_000  # or more, where that would make over _N_PARTS files

# Fetches some trans pairs, which wait in memory or on disk until their q-values are known.
_PairFetcher: TypeAlias = Callable[[], Associations]


class _GenomePart(NamedTuple):
    """A run of variants, and the name of the file that gets their cis pairs."""

    variants: slice
    file_name: str


@dataclass(frozen=True)
class _PartOutcome:
    """What the scan of one part returns, and its checkpoint holds."""

    totals: list[ScanTotals]  # one per batch
    trans_pairs: list[tuple[str, Associations]]  # each with the name of its group


class GenomePass:
    """Writes ``cis.parquet`` as it goes, and ``trans.parquet`` once its q-values are known.

    Attributes
    ----------
    file_names
        The parts of either table that the pass may have written. They contain the pass's ``name``,
        which tells them from those of other passes.
    """

    def __init__(
        self,
        batches: list[GeneBatch],
        panel: GenotypePanel,
        gene_ids: "pa.Array",
        *,
        out: Path,
        name: str,
        job: Job,
    ) -> None:
        self._batches = batches
        self._panel = panel
        self._out = out
        self._name = name
        self._job = job
        genotypes = panel.genotypes
        self._labels = PairLabels(gene_ids, pa.array(genotypes.chromosomes), genotypes.labels)
        self._shortlister = VariantShortlister(batches, len(panel.donor_columns), job.settings)
        self._block_size = self._choose_block_size()
        self._parts = self._cut_into_parts()
        self.file_names = [part.file_name for part in self._parts]

    def run(self) -> dict[str, TransCounts]:
        """Write both tables, fill the batches' totals, and return each group's trans counts."""
        with Scratch(self._job.memory.trans_rows, self._out) as scratch:
            fetchers_by_group = self._scan_all_parts(scratch)
            with self._job.progress.step(TRANS_WRITING_STEP):
                group_names = dict.fromkeys(batch.group_name for batch in self._batches)
                return {
                    name: self._write_trans(index, name, fetchers_by_group[name])
                    for index, name in enumerate(group_names)
                }

    def _choose_block_size(self) -> int:
        """Return the number of variants to test at a time."""
        settings = self._job.settings
        scale = self._batches[0].scanner.backend.block_scale
        scale = max(scale, _PERMUTATION_BLOCK_SCALE if settings.permutations else 1)
        size = _DOSAGES_PER_BLOCK * scale // len(self._panel.donor_columns)
        if not settings.cis_only:
            n_genes = max(len(batch.genes) for batch in self._batches)
            trans_rows_per_variant = max(n_genes * settings.trans_p, 1)
            size = min(size, int(_TRANS_ROWS_PER_BLOCK / trans_rows_per_variant))
        max_size = max(_SMALL_BLOCK_SIZE, self._panel.genotypes.n_variants // _MIN_BLOCKS)
        return max(_MIN_VARIANTS_PER_BLOCK, min(size, max_size))

    def _cut_into_parts(self) -> list[_GenomePart]:
        """Cut the variants into parts of whole blocks, whatever the number of threads."""
        n_variants = self._panel.genotypes.n_variants
        size = min(n_variants // _N_PARTS, _MAX_VARIANTS_PER_PART)
        size = max(size, _MIN_BLOCKS_PER_PART * self._block_size)
        return [
            _GenomePart(variants, self._file_name(f"{variants.start:09}-{variants.stop}"))
            for variants in chunk_slices(n_variants, round_up(int(size), self._block_size))
        ]

    def _scan_all_parts(self, scratch: Scratch) -> defaultdict[str, list[_PairFetcher]]:
        """Merge the parts' totals in order, and store their trans pairs by group."""
        job = self._job
        fetchers_by_group: defaultdict[str, list[_PairFetcher]] = defaultdict(list)
        with job.progress.step("Testing variants", len(self._parts)) as advance:
            for outcome in job.workers.stream_resumable("scanning", self._scan_part, self._parts):
                for batch, part_totals in zip(self._batches, outcome.totals, strict=True):
                    batch.totals.merge(part_totals)
                for group_name, pairs in outcome.trans_pairs:
                    fetchers_by_group[group_name].append(scratch.store(pairs, pairs.nbytes))
                advance(1)
        return fetchers_by_group

    def _scan_part(self, part: _GenomePart) -> _PartOutcome:
        """Test one part's variants against every batch, and write its cis pairs."""
        variants = np.arange(part.variants.start, part.variants.stop)
        loci = self._panel.loci(variants)
        totals = [batch.scanner.new_totals() for batch in self._batches]
        cis_writer = self._writer(Tables.cis, part.file_name)
        trans_pairs: list[tuple[str, Associations]] = []

        def write_cis(batch: GeneBatch, pairs: Associations) -> None:
            cis_writer.add(batch.group_name, batch.for_output(pairs))

        def collect_trans(batch: GeneBatch, pairs: Associations) -> None:
            if len(pairs):
                trans_pairs.append((batch.group_name, batch.for_output(pairs)))

        for block in chunk_slices(len(variants), self._block_size):
            dosages = self._panel.genotypes.dosages(variants[block])
            rows_by_batch = self._shortlister.rows_to_scan(dosages, loci[block], totals)
            for index, batch in enumerate(self._batches):
                rows = rows_by_batch.get(index, slice(None))
                batch_variants = variants[block][rows]
                if len(batch_variants) == 0:
                    continue
                batch.scanner.scan(
                    dosages[rows],
                    batch_variants,
                    loci[block][rows],
                    totals=totals[index],
                    on_cis=partial(write_cis, batch),
                    on_trans=partial(collect_trans, batch),
                )
        cis_writer.close()
        return _PartOutcome(totals, trans_pairs)

    def _write_trans(
        self, group_index: int, group_name: str, fetchers: list[_PairFetcher]
    ) -> TransCounts:
        """Write a group's trans pairs, with q-values over all the tests that the group made."""
        n_tests = sum(
            batch.totals.n_trans_tests for batch in self._batches if batch.group_name == group_name
        )
        # A copy lets go of the other columns of pairs that were fetched from disk.
        pooled = PooledQvalues.from_parts(
            [fetch().columns["pvalue"].copy() for fetch in fetchers], n_tests
        )

        def write_file(chunks: slice) -> None:
            """Write the pairs of a run of fetchers as one part of the table."""
            file_name = self._file_name(f"{group_index:03}-{chunks.start:07}")
            self.file_names.append(file_name)
            writer = self._writer(Tables.trans, file_name)
            for i in range(chunks.start, chunks.stop):
                pairs = fetchers[i]()
                columns = pairs.columns | {"qvalue": pooled.part(i)}
                writer.add(group_name, Associations(pairs.variant, pairs.gene, columns))
            writer.close()

        n_rows = len(pooled.qvalues)
        rows_per_file = max(_TRANS_ROWS_PER_FILE, n_rows // _N_PARTS)
        self._job.workers.run(write_file, weighted_chunk_slices(pooled.offsets, rows_per_file))
        return {"n_trans_rows": n_rows, "n_trans_significant": pooled.n_discoveries(REPORTED_FDR)}

    def _file_name(self, suffix: str) -> str:
        return f"part-{self._name}-{suffix}.parquet"

    def _writer(self, table: Table, file_name: str) -> PairWriter:
        schema = table.schema(*conditions_of(self._job.settings))
        return PairWriter(self._out / table.file / file_name, schema, self._labels)


def trans_nbytes(n_genes: int, n_variants: int, trans_p: float) -> int:
    """Return the memory that one group's trans q-values take, if few pairs are true eQTLs."""
    return int(n_genes * n_variants * trans_p * BYTES_PER_TRANS_ROW)
