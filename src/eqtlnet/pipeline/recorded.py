"""Finds again the inputs from which results were made."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.genotypes.formats import GenotypesLike, open_genotypes
from eqtlnet.io.genotypes.source import Genotypes
from eqtlnet.pipeline.inputs import Sources
from eqtlnet.pipeline.job import Job
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.provenance import fingerprint
from eqtlnet.results.results import Results
from eqtlnet.settings import flag

_COMPARED_LEADS, _AF_TOLERANCE = 200, 0.02


def recorded_sources(results: Results, given: dict[str, Any]) -> Sources:
    """Take each input from those ``given``, from the run's own objects, or from its record."""
    if unknown := set(given) - {each.name for each in fields(Sources)}:
        raise TypeError(f"there is no input named {examples(unknown)}")
    found = {"kinship": results.record["parameters"]["kinship"]}
    for role in results.record["inputs"]:
        found[role] = recorded_input(results, role, given.get(role))
    return Sources(**found)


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
        if not path.exists() or fingerprint(path) != file:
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
    file = open_genotypes(recorded_input(results, "genotypes", given))
    store = IndividualData(results.path)
    donors = pd.Index(
        np.unique(np.concatenate([store.donor_ids(n) for n in results.analysed_groups])), object
    )
    if len(absent := donors.difference(file.samples)):
        raise InputError(f"{file.source}: lacks donors of the results, such as {examples(absent)}")
    places = np.sort(file.samples.get_indexer(donors))
    with job.scratch(job.memory.genotypes) as scratch:
        with job.progress.step("Reading") as advance:
            loaded = file.load(places, scratch, advance)
        if loaded.n_variants == 0:
            raise InputError(f"{file.source}: has no biallelic variants")
        if given is not None:
            _require_same_calls(results, loaded, file.samples[places])
        results.open_genotypes = loaded, file.samples[places]
        try:
            yield results.open_genotypes
        finally:
            results.open_genotypes = None


def _require_same_calls(results: Results, genotypes: Genotypes, samples: pd.Index) -> None:
    """Genotypes may have been converted or imputed, so leads are compared, and not the files."""
    number, name = next(iter(results.analysed_groups.items()))
    columns = samples.get_indexer(IndividualData(results.path).donor_ids(number))
    genes = results.genes[results.genes["group"] == name].dropna(subset="af")
    genes = genes[genes["n_donors"] == len(columns)]
    leads = genes.iloc[:: 1 + len(genes) // _COMPARED_LEADS][["variant_id", "af"]]
    numbers = genotypes.find(leads["variant_id"].unique())[0]
    calls = np.ma.masked_less(genotypes.dosages(numbers)[:, columns], 0)
    theirs = genotypes.label_frame(numbers).assign(theirs=calls.mean(axis=1).filled(np.nan) / 2)
    both = leads.merge(theirs[["variant_id", "theirs"]])
    agrees = (abs(both["af"] - both["theirs"]) < _AF_TOLERANCE).groupby(both["variant_id"]).any()
    if (~agrees).sum() > len(agrees) / 5:
        raise InputError(
            f"{genotypes.source}: are not the genotypes of {results.path}; "
            f"{examples(agrees.index[~agrees])} have other calls or alleles"
        )
