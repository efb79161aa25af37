"""Finds again the inputs from which results were made."""

from collections.abc import Iterator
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
from eqtlnet.results.record import Fingerprint
from eqtlnet.results.results import Results
from eqtlnet.results.storage.private import spill_folder
from eqtlnet.results.storage.provenance import fingerprint
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.reopening.same_genotypes import require_same_genotypes
from eqtlnet.workflow.scanning.inputs import InputSources


def recorded_sources(results: Results, given: dict[str, Any]) -> InputSources:
    """Take each input from those ``given``, from the run's own objects, or from its record."""
    if unknown := set(given) - {each.name for each in fields(InputSources)}:
        raise TypeError(f"there is no input named {quote_examples(unknown)}")
    for role, source in given.items():
        if source is not None and role not in results.record["inputs"]:
            raise InputError(f"{results.path}: was made with no {flag(role)}, so none can be given")
    found = {"kinship": results.record["parameters"]["kinship"]}
    for role in results.record["inputs"]:
        found[role] = recorded_input(results, role, given.get(role))
    return InputSources(**found)


def require_same_files(results: Results, fingerprints: dict[str, Any]) -> None:
    """Refuse inputs that are not the scan's files, wherever those now lie."""
    for role, files in fingerprints.items():
        recorded = results.record["inputs"][role]
        if files and recorded and _digests(files) != _digests(recorded):
            raise InputError(
                f"{files[0]['path']}: is not the {flag(role)} that {results.path} was made from"
            )


def _has_same_contents(first: Fingerprint, second: Fingerprint) -> bool:
    return first["digest"] == second["digest"] and first["bytes"] == second["bytes"]


def _digests(files: list[Fingerprint]) -> list[str]:
    return sorted(file["digest"] for file in files)


def recorded_input(results: Results, role: str, given: Any) -> Any:
    files = results.record["inputs"][role]
    if given is not None:
        return given
    if files is None and role == "genotypes":
        return IndividualData(results.path).genotypes()
    if files is None:
        if results.sources is None:
            raise InputError(
                f"{results.path}: its {role} was an object; give it again as {flag(role)}"
            )
        return getattr(results.sources, role)
    for file in files:
        path = Path(file["path"])
        if not path.exists() or not _has_same_contents(fingerprint(path), file):
            raise InputError(
                f"{path}: has {'changed' if path.exists() else 'gone'} since the results were "
                f"made; say where that input is with {flag(role)}"
            )
    paths = [file["path"] for file in files]
    return paths if role == "genotypes" else paths[0]


@contextmanager
def open_genotypes_of(
    results: Results, given: GenotypesLike | None, job: Job
) -> Iterator[tuple[Genotypes, pd.Index]]:
    """Yield the genotypes of the analysed donors, and their ids. Nested uses share one reading."""
    results.require_scores()
    if given is None and results.open_genotypes is not None:
        yield results.open_genotypes
        return
    parameters = results.record["parameters"]
    sites = SiteFilter(parameters["min_r2"], parameters["keep_failed"])
    file = open_genotypes(recorded_input(results, "genotypes", given), sites)
    store = IndividualData(results.path)
    donors = pd.Index(
        np.unique(np.concatenate([store.donor_ids(n) for n in results.analysed_groups])), object
    )
    if len(absent := donors.difference(file.samples)):
        raise InputError(
            f"{file.source}: lacks donors of the results, such as {quote_examples(absent)}"
        )
    places = np.sort(file.samples.get_indexer(donors))
    with job.scratch(job.memory.genotypes, spill_folder(results.path)) as scratch:
        with job.progress.step("Reading") as advance:
            loaded = file.load(places, scratch, advance)
        if given is not None:
            require_same_genotypes(results, loaded, file.samples[places])
        results.open_genotypes = loaded, file.samples[places]
        try:
            yield results.open_genotypes
        finally:
            results.open_genotypes = None


def genotype_fingerprints(results: Results, given: GenotypesLike | None) -> list[Any] | None:
    """Identify the genotypes that a later step reads; None for an object."""
    if given is None:
        return results.record["inputs"]["genotypes"]
    return list(map(fingerprint, open_genotypes(given).paths)) or None
