"""Says what went into a scan, what was left out, what was found, and why a result is empty.

Of an input only the file's name is shown, and of a covariate no level, since a folder or a level
can name a person.
"""

from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from eqtlnet.results.record import GroupRecord, ScanRecord, StudyRecord, step_entry
from eqtlnet.results.step_summaries import STEP_SUMMARIES
from eqtlnet.results.summary import verdict_line
from eqtlnet.settings import SINGLE_GROUP_NAME

_STEPS_WITH_NOTES = ("signals", "coloc", "enrich", "validate")  # they have no section of their own
# A rule of thumb, not tuned: a variant is found at |z| = 5. With n donors, it then explains about
# z² / (z² + n) of the variance.
_DETECTABLE_CHI_SQUARE = 25


class _Total(NamedTuple):
    """One of the large numbers at the top of the page."""

    number: int
    label: str


class _Exclusion(NamedTuple):
    """A row of the table of what was left out."""

    stage: str
    kind: str  # such as "cells" or "genes"
    reason: str
    number: int


@dataclass(frozen=True)
class StudySummary:
    """The numbers and sentences that the template takes from ``run.json``."""

    study: StudyRecord
    groups: list[GroupRecord]
    row_unit: str  # "cells" or "samples"
    totals: list[_Total]
    input_names: dict[str, str]  # by role, such as "genotypes"
    exclusions: list[_Exclusion]
    notes: list[str]  # from the checks of calibration and some later steps
    why_no_genes: str | None
    why_no_edges: str | None


def summarise_study(record: ScanRecord) -> StudySummary:
    """Return what the report says of a scan and of the later steps that have run on it."""
    row_unit = "cells" if record["study"]["single_cell"] else "samples"
    return StudySummary(
        study=record["study"],
        groups=record["groups"],
        row_unit=row_unit,
        totals=_totals(record, row_unit),
        input_names={
            role: PurePath(files[0]["path"]).name if files else "a Python object"
            for role, files in record["inputs"].items()
        },
        exclusions=_exclusions(record, row_unit),
        notes=_notes(record),
        why_no_genes=_why_no_genes(record),
        why_no_edges=_why_no_edges(record),
    )


def analysed_group_records(record: ScanRecord) -> list[GroupRecord]:
    """Return the records of the groups that were not skipped."""
    return [group for group in record["groups"] if not group["skipped"]]


def _n_significant_genes(record: ScanRecord) -> int:
    """Return the number of eGenes, or of interacting genes, summed over the groups."""
    groups = analysed_group_records(record)
    if record["command"] == "interact":
        return sum(group["n_interacting"] for group in groups)
    return sum(group["n_egenes"] for group in groups)


def _totals(record: ScanRecord, row_unit: str) -> list[_Total]:
    """Return the size of the study, and the counts of what it found."""
    groups = analysed_group_records(record)
    n_donors = record["study"]["n_analysed_donors"]
    totals = [_Total(n_donors, "donors")]
    n_rows = sum(group["n_rows"] for group in groups)
    if n_rows != n_donors:
        totals.append(_Total(n_rows, row_unit))

    gene_label = "interacting genes" if record["command"] == "interact" else "eGenes"
    if len(groups) > 1:
        gene_label += ", summed over groups"
    totals.append(_Total(_n_significant_genes(record), gene_label))

    if "finemap" in record and record["finemap"]["method"] == "posterior":
        n_sets = sum(counts["n_sets"] for counts in record["finemap"]["groups"].values())
        totals.append(_Total(n_sets, "credible sets"))
    if "network" in record and record["network"]["groups"]:
        n_edges = sum(counts["n_edges"] for counts in record["network"]["groups"].values())
        totals.append(_Total(n_edges, "regulations"))
    return totals


def _exclusions(record: ScanRecord, row_unit: str) -> list[_Exclusion]:
    """Return what was left out as the files were joined, and then by each group's filters."""
    stages = [("Joining the files", record["study"]["removed"])]
    for group in record["groups"]:
        stage = "Filters" if group["name"] == SINGLE_GROUP_NAME else group["name"]
        stages.append((stage, group["removed"]))

    exclusions = []
    for stage, counts_by_kind in stages:
        for kind, count_by_reason in counts_by_kind.items():
            kind_label = row_unit if kind == "cells" else kind
            for reason, count in count_by_reason.items():
                exclusions.append(_Exclusion(stage, kind_label, reason.replace("_", " "), count))
    return exclusions


def _notes(record: ScanRecord) -> list[str]:
    """Return the verdicts of `calibrate`, and the summaries of some later steps."""
    notes = [verdict_line(record, check) for check in record.get("calibration", ())]
    for step in _STEPS_WITH_NOTES:
        if step in record:
            notes += STEP_SUMMARIES[step](step_entry(record, step))
    return notes


def _why_no_genes(record: ScanRecord) -> str | None:
    """Explain why no gene is significant; None if one is."""
    if _n_significant_genes(record) > 0:
        return None
    groups = analysed_group_records(record)
    if record["command"] == "interact":
        finding = "interaction"
        n_tested = sum(group["n_tested_genes"] for group in groups)
    else:
        finding = "eQTL"
        n_tested = sum(group["n_cis_genes"] for group in groups)
    if n_tested == 0:
        return (
            f"No {finding} was found, because no gene has a variant within its window. Check "
            "--window, and that genes and genotypes are on the same build."
        )
    n_donors = max(group["n_donors"] for group in groups)
    detectable_r2 = _DETECTABLE_CHI_SQUARE / (_DETECTABLE_CHI_SQUARE + n_donors)
    return (
        f"No {finding} passed a false discovery rate of 5%, in {n_tested:,} genes with nearby "
        f"variants. With {n_donors:,} donors, a variant must explain about {detectable_r2:.0%} of "
        "a gene's variance between donors to be found. If more was expected, check that the "
        "donors' ids match between expression and genotypes."
    )


def _why_no_edges(record: ScanRecord) -> str | None:
    """Explain why there is no network; None if there is one, or if none can be made."""
    if record["command"] == "interact":
        return None
    if "network" not in record:
        return "No network has been made; run eqtlnet network, and then the report again."
    networks = record["network"]["groups"].values()
    if any(counts["n_edges"] for counts in networks):
        return None
    n_with_instrument = sum(counts["n_instruments"] for counts in networks)
    if n_with_instrument == 0:
        return "No regulation was found, because no gene has a cis-eQTL strong enough to test one."
    return (
        f"No regulation was found. {n_with_instrument:,} genes had an instrument, but none had a "
        "significant effect on a distant gene. Trans effects are weaker, and need more donors."
    )
