"""Writes .h5ad files so that a full disk is an ordinary error.

After a write has failed, HDF5 cannot close its file, and crashes Python. So it is never told.
"""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from anndata import AnnData


class _PatientFile(io.FileIO):
    """A file that keeps its first error for later, and writes nothing after it."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        unwritten = memoryview(data).cast("B")
        size = len(unwritten)
        try:
            while unwritten and self.error is None:
                unwritten = unwritten[super().write(unwritten) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


def write_h5ad(path: Path, data: "AnnData", rows_of_x: Iterable[Any] = ()) -> None:
    """Write an object. Its X may come apart from it, as runs of sparse rows."""
    import anndata
    import h5py

    data.strings_to_categoricals()
    with _PatientFile(path, "w+") as file:
        try:
            with h5py.File(file, "w") as store:
                anndata.io.write_elem(store, "/", data)
                for number, rows in enumerate(rows_of_x):
                    if file.error is not None:
                        break
                    if number == 0:
                        wide = {"indptr_dtype": np.int64}
                        anndata.io.write_elem(store, "X", rows, dataset_kwargs=wide)
                    else:
                        anndata.io.sparse_dataset(store["X"]).append(rows)
        finally:
            if file.error is not None:
                raise OSError(file.error.errno, file.error.strerror, str(path)) from None
