"""Makes and reads the lists of fingerprints by which ``run.json`` identifies a run's inputs."""

from collections.abc import Iterable
from pathlib import Path

from eqtlnet.results.record import Fingerprint, Fingerprints
from eqtlnet.results.storage.provenance import fingerprint


def fingerprint_input(paths: Iterable[Path]) -> list[Fingerprint] | None:
    """Return the fingerprints of one input's files; None for a Python object, which has none."""
    return [fingerprint(path) for path in paths] or None


def input_paths(inputs: Fingerprints) -> list[Path]:
    """Return the paths of all the inputs' files, as one list."""
    return [Path(file["path"]) for files in inputs.values() for file in files or ()]
