"""What went in, what was left out, and why a result is empty, as rows and sentences."""

from pathlib import PurePath
from typing import Any

from eqtlnet.results.record import GroupRecord, ScanRecord, step_entry
from eqtlnet.results.step_summaries import STEP_SUMMARIES
from eqtlnet.results.summary import verdict_line


def account(record: ScanRecord) -> dict[str, Any]:
    """Only files' names are shown, and no covariate's levels, since either can name a person."""
    study, groups = record["study"], [group for group in record["groups"] if not group["skipped"]]
    unit = "cells" if study["single_cell"] else "samples"
    interacts = record["command"] == "interact"
    networks = list(record["network"]["groups"].values()) if "network" in record else []
    n_found = sum(group["n_interacting" if interacts else "n_egenes"] for group in groups)
    n_rows = sum(group["n_rows"] for group in groups)
    totals = [(study["n_analysed_donors"], "donors")]
    totals += [(n_rows, unit)] * (n_rows != study["n_analysed_donors"])
    totals += [
        (
            n_found,
            ("interacting genes" if interacts else "eGenes")
            + ", summed over groups" * (len(groups) > 1),
        )
    ]
    if "finemap" in record and record["finemap"]["method"] == "posterior":
        totals.append(
            (sum(own["n_sets"] for own in record["finemap"]["groups"].values()), "credible sets")
        )
    totals += [(sum(own["n_edges"] for own in networks), "regulations")] * bool(networks)
    removed = [("Joining the files", study["removed"])]
    removed += [
        ("Filters" if group["name"] == "all" else group["name"], group["removed"])
        for group in record["groups"]
    ]
    later = [
        line
        for name in ("signals", "coloc", "enrich", "validate")
        if name in record
        for line in STEP_SUMMARIES[name](step_entry(record, name))
    ]
    return {
        "totals": totals,
        "unit": unit,
        "study": study,
        "groups": record["groups"],
        "files": [
            (role, PurePath(own[0]["path"]).name if own else "a Python object")
            for role, own in record["inputs"].items()
        ],
        "removed": [
            (where, unit if kind == "cells" else kind, reason.replace("_", " "), count)
            for where, kinds in removed
            for kind, counts in kinds.items()
            for reason, count in counts.items()
        ],
        "notes": [verdict_line(record, check) for check in record.get("calibration", ())] + later,
        "why_no_genes": None if n_found else _why_no_genes(groups, interacts),
        "why_no_edges": None
        if interacts or any(own["n_edges"] for own in networks)
        else _why_no_edges(record),
    }


def _why_no_genes(groups: list[GroupRecord], interacts: bool) -> str:
    tested = sum(group["n_tested_genes" if interacts else "n_cis_genes"] for group in groups)
    what = "interaction" if interacts else "eQTL"
    if tested == 0:
        return (
            f"No {what} was found, because no gene has a variant within its window. Check "
            "--window, and that genes and genotypes are on the same build."
        )
    donors = max(group["n_donors"] for group in groups)
    return (
        f"No {what} passed a false discovery rate of 5%, in {tested:,} genes with nearby variants. "
        f"With {donors:,} donors, a variant must explain about {25 / (25 + donors):.0%} of a "
        "gene's variance between donors to be found. If more was expected, check that the donors' "
        "ids match between expression and genotypes."
    )


def _why_no_edges(record: ScanRecord) -> str:
    if "network" not in record:
        return "No network has been made; run eqtlnet network, and then the report again."
    count = sum(own["n_instruments"] for own in record["network"]["groups"].values())
    if count == 0:
        return "No regulation was found, because no gene has a cis-eQTL strong enough to test one."
    return (
        f"No regulation was found. {count:,} genes had an instrument, but none had a "
        "significant effect on a distant gene. Trans effects are weaker, and need more donors."
    )
