"""A genome's sequence and JASPAR motifs, through pyfaidx and Biopython."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError
from eqtlnet.io.text import existing_file


def require_motif_libraries() -> None:
    if not (find_spec("Bio") and find_spec("pyfaidx")):
        raise InputError(
            '--motifs needs Biopython and pyfaidx; install them with pip install ".[enrich]"'
        )


class Motif:
    def __init__(self, motif: Any) -> None:
        self.id, self.name, self.length = motif.matrix_id, motif.name, len(motif)
        forward = motif.counts.normalize(0.25).log_odds()
        self._strands = forward, forward.reverse_complement()

    def best_scores(self, sequences: list[str]) -> Floats:
        """Return each sequence's best log odds on either strand; -inf if it has no whole site."""
        padded = [each + "N" * self.length for each in sequences]
        starts, joined = np.cumsum([0, *map(len, padded)])[:-1], "".join(padded) + "N"
        scores = np.fmax(*(strand.calculate(joined) for strand in self._strands))
        return np.nan_to_num(np.fmax.reduceat(scores, starts), nan=-np.inf)


def read_motifs(path: str | Path) -> list[Motif]:
    from Bio import motifs

    path = existing_file(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            found = [Motif(each) for each in motifs.parse(file, "jaspar")]
    except Exception as error:  # Biopython raises plain Exception too
        raise InputError(f"{path}: is not in JASPAR's format ({str(error)[:80]})") from error
    if not found:
        raise InputError(f"{path}: has no matrix in JASPAR's format")
    return found


@contextmanager
def open_fasta(path: str | Path) -> Iterator[Any]:
    """Use the file's index, or make one elsewhere, since its folder is not ours to write to."""
    import pyfaidx

    path = existing_file(path)
    with tempfile.TemporaryDirectory() as scratch:
        own = Path(f"{path}.fai")
        index = own if own.exists() else Path(scratch, "index.fai")
        try:
            fasta = pyfaidx.Fasta(
                str(path), str(index), as_raw=True, sequence_always_upper=True, rebuild=False
            )
        except (
            pyfaidx.FastaIndexingError,
            pyfaidx.UnsupportedCompressionFormat,
            ValueError,
        ) as error:
            raise InputError(f"{path}: is not a plain or bgzipped FASTA file ({error})") from error
        with fasta:
            yield fasta
