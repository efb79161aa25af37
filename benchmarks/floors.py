"""The least that a command could take: its bytes, arithmetic and output at this machine's rates."""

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

from benchmarks.timing import bare_product, timed

_TEXT = ".tsv", ".txt", ".bed", ".bim", ".pvar", ".gmt", ".vcf", ".html", ".graphml", ".gz"


@dataclass(frozen=True)
class Rates:
    """Seconds: to start, and per byte, value or multiply-add, spread over all threads."""

    start: float
    copy: float
    inflate: float
    parse: float
    store: float
    multiply: float

    @classmethod
    def measure(cls, threads: int) -> "Rates":
        table = pa.table({"x": np.random.default_rng(0).random(2_000_000, np.float32)})
        pyarrow.csv.write_csv(table, text := io.BytesIO())
        plain, one_thread = text.getvalue(), pyarrow.csv.ReadOptions(use_threads=False)
        packed = gzip.compress(plain, 1)

        def each(work: Callable[[], object], count: int) -> float:
            began = time.perf_counter()
            work()
            return (time.perf_counter() - began) / count / threads

        imports = [sys.executable, "-c", "import numba, pandas, pyarrow.parquet, scipy.linalg"]
        return cls(
            min(timed(imports, threads) for _ in range(3)).seconds,
            each(lambda: bytearray(plain), len(plain)),
            each(lambda: gzip.decompress(packed), len(plain)),
            each(lambda: pyarrow.csv.read_csv(io.BytesIO(plain), one_thread), len(plain)),
            each(lambda: pq.write_table(table, io.BytesIO(), use_dictionary=False), len(table)),
            bare_product(1000, 5000, 50_000, threads) / (1000 * 5000 * 50_000),
        )

    def floor(self, read: Iterable[Path], written: Iterable[Path], multiplies: float) -> float:
        """Text takes as long to write as to parse."""
        files = [each for path in (*read, *written) for each in (path, *path.rglob("*"))]
        moving = sum(self._moving(each) for each in files if each.is_file())
        return self.start + moving + multiplies * self.multiply

    def _moving(self, path: Path) -> float:
        size, per_byte = path.stat().st_size, self.copy
        if path.suffix == ".parquet":
            about = pq.read_metadata(path)
            return about.num_rows * about.num_columns * self.store
        if path.suffix == ".gz":
            with gzip.open(path) as file:
                size, per_byte = file.seek(0, io.SEEK_END), per_byte + self.inflate
        elif path.suffix == ".bgen" or ".zarr" in str(path):
            per_byte += 4 * self.inflate  # they hold about four bytes to one
        is_text = path.suffix in _TEXT and not path.with_suffix(".fam").exists()
        return size * (per_byte + self.parse * is_text)
