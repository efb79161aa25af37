"""``eqtlnet validate``: a network against protein links, knock-downs and binding sites."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.finemapping.annotations import read_annotation
from eqtlnet.execute.progress import Progress
from eqtlnet.input_types import PathLike, TableLike, TablesLike
from eqtlnet.io.annotations import regions
from eqtlnet.io.annotations.gene_lists import read_knockdowns, read_string_links
from eqtlnet.io.tables.columns import tables_by_name
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.contingency import fisher_test
from eqtlnet.study.matching.gene_names import GeneNames
from eqtlnet.workflow.reopening.steps import later_step, with_qvalues

_PAIR = ["regulator", "target"]
# A kind of evidence, a regulator, the genes that it was tested on, those found, and any effects.
Evidence = tuple[str, str, pd.Index | None, pd.Index, pd.Series | None]


def validate_network(
    results: ResultsLike,
    *,
    string: PathLike | None,
    string_names: PathLike | None,
    knockdowns: TableLike | None,
    binding: TablesLike | None,
    distance: int,
    quiet: bool,
) -> Results:
    """Write ``support.parquet`` and ``validation.parquet``."""
    with later_step(results) as step, Progress(quiet).step("Checking the network"):
        edges, genes = step.scan.edges, step.scan.genes.query("status == 'ok'")
        names, evidence = GeneNames(genes), list[Evidence]()
        if knockdowns is not None:
            evidence += _knockdowns(knockdowns, names)
        evidence += _binding(binding, genes.drop_duplicates("gene_id"), names, distance)
        rows = [
            row | {"group": group}
            for group, own in genes.groupby("group")["gene_id"]
            for row in with_qvalues(
                [
                    row
                    for each in evidence
                    for row in _tests(each, edges[edges["group"] == group], pd.Index(own))
                ]
            )
        ]
        linked = edges[:0] if string is None else _supported(edges, string, string_names, names)
        step.save_rows(Tables.support, linked.to_dict("records"))
        step.save_rows(Tables.validation, rows)
        record = {
            "distance": distance,
            "n_edges": len(edges),
            "n_supported": None if string is None else len(linked),
        }
        record |= {
            "n_tests": len(rows),
            "n_passing": sum(row["qvalue"] <= REPORTED_FDR for row in rows),
        }
        return step.finish("validate", record)


def _supported(
    edges: pd.DataFrame, links: str | Path, info: str | Path | None, names: GeneNames
) -> pd.DataFrame:
    wanted, found, seen = edges[_PAIR].drop_duplicates().astype(object), [], set[str]()
    for chunk in read_string_links(links, info):
        seen.update(chunk["first"].unique())
        chunk = chunk.assign(first=names.ids(chunk["first"]), second=names.ids(chunk["second"]))
        for order in (_PAIR, _PAIR[::-1]):
            found.append(chunk.set_axis([*order, "string_score"], axis=1).merge(wanted))
    names.require_any(seen, links, "; give STRING's protein.info file in --string-names")
    scores = pd.concat(found).groupby(_PAIR, as_index=False)["string_score"].max()
    return edges.merge(scores).sort_values("string_score", ascending=False, kind="stable")


def _knockdowns(table: TableLike, names: GeneNames) -> Iterator[Evidence]:
    source, rows = read_knockdowns(table)
    for column in _PAIR:
        names.require_any(rows[column], source)
    rows = rows.assign(**{column: names.ids(rows[column]) for column in _PAIR}).dropna(subset=_PAIR)
    for regulator, own in rows.drop_duplicates(_PAIR).groupby("regulator"):
        own = own.set_index("target")
        if "qvalue" in own:
            yield (
                "knockdown",
                regulator,
                own.index,
                own.index[own["qvalue"] <= REPORTED_FDR],
                own.get("effect"),
            )
        else:
            yield "knockdown", regulator, None, own.index, own.get("effect")


def _binding(
    tables: TablesLike | None, genes: pd.DataFrame, names: GeneNames, distance: int
) -> Iterator[Evidence]:
    for name, table in tables_by_name(tables, "binding", regions.SUFFIX_PATTERN).items():
        names.require_any([name], "--binding", "; name each file after its regulator")
        near = read_annotation(table, list(genes["chrom"].unique()), distance)(
            genes.assign(pos=genes["tss"])
        )
        yield "binding", names.ids([name])[0], None, pd.Index(genes["gene_id"][near > 0]), None


def _tests(evidence: Evidence, edges: pd.DataFrame, genes: pd.Index) -> Iterator[dict[str, Any]]:
    kind, regulator, tested, found, effects = evidence
    genes = genes.drop(regulator, errors="ignore")
    genes = genes if tested is None else genes.intersection(tested)
    credited = edges["regulator"] == regulator
    named = credited | ("," + edges["alternatives"] + ",").str.contains(
        f",{regulator},", regex=False
    )
    for role, own in (("regulator", edges[credited]), ("regulator or alternative", edges[named])):
        if len(own):
            row = {"evidence": kind, "regulator": regulator, "named_as": role}
            if effects is not None and role == "regulator":
                both = pd.DataFrame(
                    {
                        "ours": own["effect"].to_numpy(),
                        "theirs": effects.reindex(own["target"]).to_numpy(),
                    }
                )
                row["correlation"] = both.corr(min_periods=3).iloc[0, 1]
            yield row | fisher_test(
                np.asarray(genes.isin(own["target"])), np.asarray(genes.isin(found))
            )
