"""Finds the inputs from which a scan was made, so that a later step can read them again.

An input's role is its name in ``run.json`` and in `InputSources`, such as "genotypes". The user
can give a replacement for an input that has moved, or that was a Python object.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import GenotypesLike
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.genotypes.formats import open_genotypes
from eqtlnet.io.genotypes.site_filter import SiteFilter
from eqtlnet.options import flag
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.record import Fingerprint, Fingerprints
from eqtlnet.results.results import Results
from eqtlnet.results.storage.private import spill_folder
from eqtlnet.results.storage.provenance import fingerprint
from eqtlnet.workflow.fingerprints import fingerprint_input
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.reopening.same_genotypes import require_same_genotypes
from eqtlnet.workflow.scanning.inputs import InputSources


def recorded_sources(results: Results, replacements: Mapping[str, Any]) -> InputSources:
    """Return all of a scan's inputs, with those of the ``replacements`` that are not None."""
    unknown_roles = set(replacements) - {field.name for field in fields(InputSources)}
    if unknown_roles:
        raise TypeError(f"there is no input named {quote_examples(unknown_roles)}")
    recorded_roles = results.record["inputs"]
    for role, replacement in replacements.items():
        if replacement is not None and role not in recorded_roles:
            raise InputError(f"{results.path}: was made with no {flag(role)}, so none can be given")

    # A kinship rule is recorded as a parameter. A kinship matrix is an input, and overrides it.
    sources = {"kinship": results.record["parameters"]["kinship"]}
    for role in recorded_roles:
        sources[role] = _find_input(results, role, replacements.get(role))
    return InputSources(**sources)


def require_same_files(results: Results, fingerprints: Fingerprints) -> None:
    """Refuse input files whose contents differ from the scan's. Their paths may differ."""
    for role, files in fingerprints.items():
        recorded_files = results.record["inputs"][role]
        if files and recorded_files and _sorted_digests(files) != _sorted_digests(recorded_files):
            raise InputError(
                f"{files[0]['path']}: is not the {flag(role)} that {results.path} was made from"
            )


@contextmanager
def reopen_genotypes(
    results: Results, replacement: GenotypesLike | None, job: Job
) -> Iterator[tuple[Genotypes, pd.Index]]:
    """Yield the genotypes of the donors whom a scan analysed, and those donors' ids.

    A ``replacement`` is checked against the scan. Without one, nested uses share one reading.
    """
    results.require_scores()
    if replacement is None and results.open_genotypes is not None:
        yield results.open_genotypes
        return

    settings = results.settings
    site_filter = SiteFilter(settings.min_r2, settings.keep_failed)
    file = open_genotypes(_find_input(results, "genotypes", replacement), site_filter)
    donor_ids = _analysed_donor_ids(results)
    absent_ids = donor_ids.difference(file.samples)
    if len(absent_ids):
        raise InputError(
            f"{file.source}: lacks donors of the results, such as {quote_examples(absent_ids)}"
        )
    sample_indices = np.sort(file.samples.get_indexer(donor_ids))
    sample_ids = file.samples[sample_indices]

    with job.scratch(job.memory.genotypes, spill_folder(results.path)) as scratch:
        with job.progress.step("Reading") as advance:
            genotypes = file.load(sample_indices, scratch, advance)
        if replacement is not None:
            require_same_genotypes(results, genotypes, sample_ids)
        results.open_genotypes = (genotypes, sample_ids)
        try:
            yield genotypes, sample_ids
        finally:
            results.open_genotypes = None


def genotype_fingerprints(
    results: Results, replacement: GenotypesLike | None
) -> list[Fingerprint] | None:
    """Identify the genotype files that a later step reads; None for a Python object."""
    if replacement is None:
        return results.record["inputs"]["genotypes"]
    return fingerprint_input(open_genotypes(replacement).paths)


def _find_input(results: Results, role: str, replacement: Any) -> Any:
    """Return one input: its replacement, its recorded files, or the object that the scan got."""
    if replacement is not None:
        return replacement
    files = results.record["inputs"][role]
    if files is None:
        return _find_object(results, role)
    for file in files:
        _require_unchanged(file, role)
    paths = [file["path"] for file in files]
    return paths if role == "genotypes" else paths[0]


def _find_object(results: Results, role: str) -> Any:
    """Return an input that was a Python object. Only genotypes are copied into the folder."""
    if role == "genotypes":
        return IndividualData(results.path).genotypes()
    if results.sources is None:
        raise InputError(f"{results.path}: its {role} was an object; give it again as {flag(role)}")
    return getattr(results.sources, role)


def _require_unchanged(recorded: Fingerprint, role: str) -> None:
    """Refuse a recorded file that is missing, or whose contents have changed."""
    path = Path(recorded["path"])
    if path.exists() and _has_same_contents(fingerprint(path), recorded):
        return
    fate = "changed" if path.exists() else "gone"
    raise InputError(
        f"{path}: has {fate} since the results were made; say where that input is with {flag(role)}"
    )


def _analysed_donor_ids(results: Results) -> pd.Index:
    """Return the sorted ids of the donors in any group that was analysed."""
    store = IndividualData(results.path)
    ids_by_group = [store.donor_ids(number) for number in results.analysed_groups]
    return pd.Index(np.unique(np.concatenate(ids_by_group)), object)


def _has_same_contents(first: Fingerprint, second: Fingerprint) -> bool:
    return first["digest"] == second["digest"] and first["bytes"] == second["bytes"]


def _sorted_digests(files: list[Fingerprint]) -> list[str]:
    return sorted(file["digest"] for file in files)
