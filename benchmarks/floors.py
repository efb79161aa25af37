"""Estimates a command's floor: the least time that its input, arithmetic and output could take."""

import gzip
import io
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.timing import time_bare_product, time_process

_TEXT_SUFFIXES = {
    ".tsv", ".txt", ".bed", ".bim", ".pvar", ".gmt", ".vcf", ".html", ".graphml", ".gz",
}  # fmt: skip
_COMPRESSION_RATIO = 4  # roughly, of BGEN files and Zarr stores


@dataclass(frozen=True)
class MachineRates:
    """This machine's seconds for basic operations, as if they divided evenly among its threads."""

    startup: float  # to start Python and import the main libraries
    copy: float  # per byte
    inflate: float  # per byte that comes out of gzip
    parse: float  # per byte of text
    parquet_write: float  # per value
    multiply_add: float  # per float32 multiply-add in a matrix product

    @classmethod
    def measure(cls, threads: int) -> "MachineRates":
        """Time each operation on a column of random numbers."""
        table = pa.table({"x": np.random.default_rng(0).random(2_000_000, np.float32)})
        buffer = io.BytesIO()
        pyarrow.csv.write_csv(table, buffer)
        text = buffer.getvalue()
        compressed = gzip.compress(text, 1)
        one_thread = pyarrow.csv.ReadOptions(use_threads=False)

        def rate(operation: Callable[[], object], n_units: int) -> float:
            """Return an operation's seconds per unit, divided among the threads."""
            start = time.perf_counter()
            operation()
            return (time.perf_counter() - start) / n_units / threads

        imports = [sys.executable, "-c", "import numba, pandas, pyarrow.parquet, scipy.linalg"]
        return cls(
            startup=min(time_process(imports, threads) for _ in range(3)).seconds,
            copy=rate(lambda: bytearray(text), len(text)),
            inflate=rate(lambda: gzip.decompress(compressed), len(text)),
            parse=rate(lambda: pyarrow.csv.read_csv(io.BytesIO(text), one_thread), len(text)),
            parquet_write=rate(
                lambda: pq.write_table(table, io.BytesIO(), use_dictionary=False), len(table)
            ),
            multiply_add=time_bare_product(1000, 5000, 50_000, threads) / (1000 * 5000 * 50_000),
        )

    def floor(self, inputs: Iterable[Path], outputs: Iterable[Path], multiply_adds: float) -> float:
        """Return the least seconds of a command. Its inputs and outputs are files or folders."""
        paths = [path for root in (*inputs, *outputs) for path in (root, *root.rglob("*"))]
        io_seconds = sum(self._io_seconds(path) for path in paths if path.is_file())
        return self.startup + io_seconds + multiply_adds * self.multiply_add

    def _io_seconds(self, path: Path) -> float:
        """Return the seconds to read or to write a file, which are taken to be the same."""
        if path.suffix == ".parquet":
            metadata = pq.read_metadata(path)
            return metadata.num_rows * metadata.num_columns * self.parquet_write
        n_bytes = path.stat().st_size
        seconds_per_byte = self.copy
        if path.suffix == ".gz":
            with gzip.open(path) as file:
                n_bytes = file.seek(0, io.SEEK_END)
            seconds_per_byte += self.inflate
        elif path.suffix == ".bgen" or ".zarr" in str(path):
            seconds_per_byte += _COMPRESSION_RATIO * self.inflate
        is_plink1 = path.with_suffix(".fam").exists()  # whose .bed is binary
        if path.suffix in _TEXT_SUFFIXES and not is_plink1:
            seconds_per_byte += self.parse
        return n_bytes * seconds_per_byte
