"""Writes .h5ad files in such a way that a full disk is an ordinary error.

After a write has failed, HDF5 cannot close its file, and crashes Python. So the failure is hidden
from HDF5, and raised once the file is closed.
"""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from anndata import AnnData


class _DeferredErrorFile(io.FileIO):
    """A file that records its first error instead of raising it, and then writes to memory.

    HDF5 reads back some of what it has written, and crashes if that is not there.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self.error: OSError | None = None
        self._unwritten_by_offset: list[tuple[int, bytes]] = []

    def write(self, data: Any) -> int:
        """Write all of the data, and report that it was written even if it was not."""
        unwritten = memoryview(data).cast("B")
        n_bytes = len(unwritten)
        try:
            while unwritten and self.error is None:
                n_written = super().write(unwritten)
                unwritten = unwritten[n_written:]
        except OSError as error:
            self.error = error
        if unwritten:
            self._unwritten_by_offset.append((self.tell(), bytes(unwritten)))
        return n_bytes

    def readinto(self, buffer: Any) -> int:
        """Read from the disk, and lay over that whatever could not be written."""
        target = memoryview(buffer).cast("B")
        start = self.tell()
        n_read = super().readinto(target) or 0
        target[n_read:] = bytes(len(target) - n_read)
        for offset, data in self._unwritten_by_offset:
            first = max(offset, start)
            stop = min(offset + len(data), start + len(target))
            if first < stop:
                target[first - start : stop - start] = data[first - offset : stop - offset]
        return len(target)

    def truncate(self, size: int | None = None) -> int:
        """Set the file's size, and record a failure as for a write."""
        try:
            return super().truncate(size)
        except OSError as error:
            if self.error is None:
                self.error = error
            return 0


def write_h5ad(path: Path, data: "AnnData", x_blocks: Iterable[Any] = ()) -> None:
    """Write an AnnData. Its X may be given apart, as consecutive blocks of sparse rows."""
    import anndata
    import h5py

    data.strings_to_categoricals()
    with _DeferredErrorFile(path) as file:
        try:
            with h5py.File(file, "w") as store:
                anndata.io.write_elem(store, "/", data)
                for block_number, block in enumerate(x_blocks):
                    if file.error is not None:
                        break
                    if block_number == 0:
                        # Later blocks may take the number of values beyond 32 bits.
                        options = {"indptr_dtype": np.int64}
                        anndata.io.write_elem(store, "X", block, dataset_kwargs=options)
                    else:
                        anndata.io.sparse_dataset(store["X"]).append(block)
        finally:
            if file.error is not None:
                raise OSError(file.error.errno, file.error.strerror, str(path)) from None
