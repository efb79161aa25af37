"""Finds again the inputs from which results were made."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError, examples
from eqtlnet.pipeline.inputs import Sources
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.provenance import fingerprint
from eqtlnet.results.results import Results
from eqtlnet.settings import flag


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
        if not path.is_file() or fingerprint(path) != file:
            raise InputError(
                f"{path}: has {'changed' if path.exists() else 'gone'} since the results were "
                f"made; say where that input is with {flag(role)}"
            )
    return files[0]["path"]
