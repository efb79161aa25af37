"""Reads a genome's sequence and JASPAR motifs, through pyfaidx and Biopython."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError
from eqtlnet.io.text_files import existing_file

# Added to each base's count, so that no log odds is infinite: one observation, spread evenly over
# the four bases. Chosen by judgement, not tuned.
_PSEUDOCOUNT = 0.25


def require_motif_libraries() -> None:
    """Stop with advice if the optional libraries that this module needs are not installed."""
    if not (find_spec("Bio") and find_spec("pyfaidx")):
        raise InputError(
            '--motifs needs Biopython and pyfaidx; install them with pip install ".[enrich]"'
        )


class Motif:
    """A binding motif as a position weight matrix, made from one of Biopython's JASPAR motifs."""

    def __init__(self, motif: Any) -> None:
        self.id = motif.matrix_id
        self.name = motif.name
        self.length = len(motif)
        self._forward = motif.counts.normalize(_PSEUDOCOUNT).log_odds()
        self._reverse = self._forward.reverse_complement()

    def best_scores(self, sequences: list[str]) -> Floats:
        """Return each sequence's best log odds on either strand; -inf if it has no whole site."""
        # All sequences are scored in one call. A site that spans two has an N, and so scores NaN.
        padded_sequences = [sequence + "N" * self.length for sequence in sequences]
        starts = np.cumsum([0, *map(len, padded_sequences)])[:-1]
        joined = "".join(padded_sequences) + "N"
        scores = np.fmax(self._forward.calculate(joined), self._reverse.calculate(joined))
        return np.nan_to_num(np.fmax.reduceat(scores, starts), nan=-np.inf)


def read_motifs(path: str | Path) -> list[Motif]:
    """Read a file of count matrices in JASPAR's format."""
    from Bio.motifs import parse

    path = existing_file(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            motifs = [Motif(motif) for motif in parse(file, "jaspar")]
    except Exception as error:  # Biopython raises plain Exception too
        raise InputError(f"{path}: is not in JASPAR's format ({str(error)[:80]})") from error
    if not motifs:
        raise InputError(f"{path}: has no matrix in JASPAR's format")
    return motifs


@contextmanager
def open_fasta(path: str | Path) -> Iterator[Any]:
    """Open a genome as a ``pyfaidx.Fasta``, which gives sequences as text in upper case.

    If the file has no index, a temporary one is made, since its folder is not ours to write to.
    """
    import pyfaidx

    path = existing_file(path)
    with tempfile.TemporaryDirectory() as scratch:
        index_path = Path(f"{path}.fai")
        if not index_path.exists():
            index_path = Path(scratch, "index.fai")
        try:
            fasta = pyfaidx.Fasta(
                str(path), str(index_path), as_raw=True, sequence_always_upper=True, rebuild=False
            )
        except (
            pyfaidx.FastaIndexingError,
            pyfaidx.UnsupportedCompressionFormat,
            ValueError,
        ) as error:
            raise InputError(f"{path}: is not a plain or bgzipped FASTA file ({error})") from error
        with fasta:
            yield fasta
