"""What the commands write to run.json is what its types declare."""

import tarfile
import typing
from types import UnionType

import pandas as pd
import pytest

import eqtlnet
from eqtlnet.results.record import CompareRecord, FolderKind, ScanRecord
from tests.helpers.cohorts import regulated, stateful
from tests.helpers.paths import STORED


def mismatches(value, declared, path="run.json"):
    """Yield the paths at which a value read from JSON is not of the declared type."""
    origin = typing.get_origin(declared) or declared
    arguments = typing.get_args(declared)
    if declared is typing.Any:
        return
    if origin in (typing.Union, UnionType):
        if all(any(mismatches(value, member)) for member in arguments):
            yield path
    elif origin is typing.Literal:
        if value not in arguments:
            yield path
    elif typing.is_typeddict(declared):
        types = typing.get_type_hints(declared)
        yield from (f"{path}: no {key}" for key in declared.__required_keys__ - value.keys())
        yield from (f"{path}: undeclared {key}" for key in value.keys() - types.keys())
        for key in value.keys() & types.keys():
            yield from mismatches(value[key], types[key], f"{path}/{key}")
    elif not isinstance(value, {float: int | float, tuple: list}.get(origin, origin)):
        yield path
    elif origin in (dict, list):
        for item in value.values() if origin is dict else value:
            yield from mismatches(item, arguments[-1], f"{path}/*")


def test_a_wrong_record_is_noticed(cells):
    record = cells.map(no_qc=True).record
    record["groups"][0] |= {"n_egenes": "many", "colour": 1}
    del record["stamp"]
    assert len(list(mismatches(record, ScanRecord))) == 3


def test_a_scan_and_its_later_steps():
    data = regulated()
    results = eqtlnet.signals(eqtlnet.finemap(data.map(no_qc=True)))
    gwas = data.genotypes[["variant_id", "chrom", "pos"]].assign(
        effect_allele=data.genotypes["alt"], other_allele=data.genotypes["ref"], beta=0.1, se=0.1
    )
    eqtlnet.coloc(results, gwas, trait_sd=1)
    eqtlnet.enrich(results)
    eqtlnet.calibrate(results)
    for method in ("airqtl", "2spls", "iv"):
        eqtlnet.network(results, method=method)
        assert list(mismatches(results.record, ScanRecord)) == []
    eqtlnet.modules(results)
    eqtlnet.validate(results, knockdowns=pd.DataFrame(results.edges[["regulator", "target"]]))
    assert list(mismatches(results.record, ScanRecord)) == []
    assert results.kind is FolderKind.MAP


def test_interactions_and_a_dry_run():
    data = stateful()
    results = eqtlnet.patterns(data.interact())
    dry_run = data.interact(dry_run=True)
    assert (results.kind, dry_run.kind) == (FolderKind.INTERACT, FolderKind.DRY_RUN)
    assert list(mismatches(results.record, ScanRecord)) == []
    assert list(mismatches(dry_run.record, ScanRecord)) == []


@pytest.mark.parametrize("name", ["count", "linear", "interact", "compare"])
def test_folders_of_format_1(name, tmp_path):
    with tarfile.open(STORED / "format_1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    results = eqtlnet.Results(tmp_path / name)
    declared = CompareRecord if results.kind is FolderKind.COMPARE else ScanRecord
    assert list(mismatches(results.record, declared)) == []
