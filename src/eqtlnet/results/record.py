"""The contents of ``run.json``, declared key by key.

They are typed dictionaries, since users get the record as plain JSON. A key that is added here
needs a line in docs/outputs.md and, if it is read, a value for older folders in `migrations`.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from eqtlnet.results.step_records import LaterSteps
from eqtlnet.results.storage.manifest import Manifest
from eqtlnet.study.population.structure import AncestryRecord

# How many were left out, by kind (such as "cells") and then by reason.
Exclusions: TypeAlias = dict[str, dict[str, int]]


class Fingerprint(TypedDict):
    """What identifies an input file."""

    path: str
    bytes: int
    digest: str


# Each input's files by its role, such as "genotypes"; None for a Python object.
Fingerprints: TypeAlias = dict[str, list[Fingerprint] | None]


class ExpectedOutput(TypedDict):
    """The size of a scan's results, as estimated before it ran."""

    cis_pairs: int
    trans_pairs: int
    bytes: int


class StudyRecord(TypedDict):
    """What went into a scan, over all groups."""

    model: str
    normalization: str | None  # None for a model of raw counts
    values: NotRequired[str]  # what the expression was taken to be; format 1 does not say
    single_cell: bool
    has_dosages: bool
    n_rows: int  # cells or samples
    n_genes: int
    n_genes_off_chromosomes: int
    n_variants: int
    has_x: bool
    alt_is_minor: bool
    n_genotyped: int
    n_donors: int  # who are in all inputs
    removed: Exclusions
    # The analysis adds these two, so every finished folder has them.
    expected: NotRequired[ExpectedOutput]
    n_analysed_donors: NotRequired[int]  # who are in a group that was analysed


class TransCounts(TypedDict, total=False):
    """A group's trans tests, those that were kept, and those that are significant."""

    n_trans_tests: int
    n_trans_rows: int
    n_trans_significant: int


class _GroupOutcome(TransCounts, total=False):
    """What a group's record gains as it is analysed. A skipped group's stops short."""

    ancestry: AncestryRecord
    redundant_covariates: list[str]
    covariates: list[str]
    n_genes: int
    # From here on, a dry run has none.
    n_variants: int
    top_egenes: list[str]
    # Of `map` alone.
    df: int
    n_batch_suspects: int
    n_cis_genes: int
    n_cis_tests: int
    n_egenes: int
    null_share: float  # Storey's π₀
    # Of `interact` alone.
    states: list[str]
    untested_states: list[str]
    n_tested_genes: int
    n_tests: int
    n_interacting: int


class GroupRecord(_GroupOutcome):
    """One group of cells or samples."""

    name: str
    skipped: str | None  # why it could not be analysed
    n_donors: int
    n_rows: int
    removed: Exclusions


class Resources(TypedDict, total=False):
    """What a scan ran on."""

    threads: int
    memory: int
    tile: str


class Forecast(TypedDict):
    """What a dry run expects of the real one; sizes are in bytes."""

    seconds: float
    memory: int
    bytes: int
    free: int


class _FolderRecord(TypedDict):
    """What the record of every kind of folder has."""

    program: str
    format_version: int
    parameters: dict[str, Any]  # the command's options; a scan's are `Results.settings`
    inputs: Fingerprints
    stamp: str
    versions: dict[str, str]
    files: Manifest
    n_parts_resumed: int
    seconds: dict[str, float]


class ScanRecord(_FolderRecord, LaterSteps):
    """The record of `map` or `interact`, and of the later steps that have run on it."""

    command: Literal["map", "interact"]
    study: StudyRecord
    groups: list[GroupRecord]
    resources: Resources
    forecast: NotRequired[Forecast]


class PooledRecord(TypedDict):
    """What pooling the cohorts found."""

    n_genes: int
    n_sets: int
    n_selected: int
    cutoff: float | None
    n_egenes: int
    n_heterogeneous: int


class CompareRecord(_FolderRecord):
    """The record of `compare`."""

    command: Literal["compare"]
    cohorts: list[str]
    scales: list[str]
    pooled: PooledRecord
    n_leads: int
    n_same_sign: int
    n_edge_tests: int
    n_differing: int


RunRecord: TypeAlias = ScanRecord | CompareRecord


class FolderKind(StrEnum):
    """What made a results folder, which decides its tables and the steps that can follow."""

    MAP = "map"
    INTERACT = "interact"
    COMPARE = "compare"
    DRY_RUN = "a dry run"


def kind_of(record: RunRecord) -> FolderKind:
    """Return the kind of folder that has this record."""
    if "forecast" in record:
        return FolderKind.DRY_RUN
    return FolderKind(record["command"])


def step_entry(record: RunRecord, step: str) -> Any:
    """Return the entry of a later step that is known only by its key; None if it has not run."""
    entries: Mapping[str, Any] = record
    return entries.get(step)
