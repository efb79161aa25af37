"""``eqtlnet validate``: a network against protein links, knock-downs and binding sites."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.execute.progress import Progress
from eqtlnet.input_types import PathLike, TableLike, TablesLike
from eqtlnet.io.annotations import regions
from eqtlnet.io.annotations.gene_lists import read_knockdowns, read_string_links
from eqtlnet.io.tables.columns import tables_by_name
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import ValidateRecord
from eqtlnet.results.tables import Tables
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.contingency import fisher_test
from eqtlnet.stats.fdr import with_qvalues
from eqtlnet.study.matching.gene_names import GeneNames
from eqtlnet.study.matching.intervals import read_annotation
from eqtlnet.workflow.reopening.steps import later_step

_EDGE_KEYS = ["regulator", "target"]
_MIN_TARGETS_FOR_CORRELATION = 3  # any two points are perfectly correlated


@dataclass(frozen=True)
class _Evidence:
    """What an outside experiment says of one regulator's targets. Genes are the study's ids.

    Attributes
    ----------
    kind
        "knockdown" or "binding".
    hits
        The genes that responded to the knock-down, or that are bound.
    tested_genes
        The genes that could have been hits; None for all.
    effects
        The knock-down's effects by gene, if they are known.
    """

    kind: str
    regulator: str
    hits: pd.Index
    tested_genes: pd.Index | None = None
    effects: pd.Series | None = None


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
    """Compare the edges with outside data; write ``support.parquet`` and ``validation.parquet``."""
    with later_step(results) as step, Progress(quiet).step("Checking the network"):
        edges = step.scan.edges
        genes = step.scan.genes.query("status == 'ok'")
        names = GeneNames(genes)
        experiments: list[_Evidence] = []
        if knockdowns is not None:
            experiments += _knockdown_evidence(knockdowns, names)
        if binding is not None:
            experiments += _binding_evidence(binding, genes, names, distance)
        test_rows = _test_groups(experiments, edges, genes)
        support_rows = []
        if string is not None:
            support_rows = _edges_in_string(edges, string, string_names, names).to_dict("records")
        step.save_rows(Tables.support, support_rows)
        step.save_rows(Tables.validation, test_rows)
        record: ValidateRecord = {
            "distance": distance,
            "n_edges": len(edges),
            "n_supported": None if string is None else len(support_rows),
            "n_tests": len(test_rows),
            "n_passing": sum(row["qvalue"] <= REPORTED_FDR for row in test_rows),
        }
        return step.finish("validate", record)


def _edges_in_string(
    edges: pd.DataFrame, links_file: PathLike, protein_info: PathLike | None, names: GeneNames
) -> pd.DataFrame:
    """Return the edges whose genes STRING links, either way round, best ``string_score`` first."""
    gene_pairs = edges[_EDGE_KEYS].drop_duplicates().astype(object)
    matches = []
    proteins: set[str] = set()
    for chunk in read_string_links(links_file, protein_info):
        proteins.update(chunk["first"].unique())
        links = chunk.assign(first=names.ids(chunk["first"]), second=names.ids(chunk["second"]))
        for roles in (["regulator", "target"], ["target", "regulator"]):
            directed_links = links.set_axis([*roles, "string_score"], axis=1)
            matches.append(directed_links.merge(gene_pairs))
    names.require_any(proteins, links_file, "; give STRING's protein.info file in --string-names")
    scores = pd.concat(matches).groupby(_EDGE_KEYS, as_index=False)["string_score"].max()
    return edges.merge(scores).sort_values("string_score", ascending=False, kind="stable")


def _knockdown_evidence(table: TableLike, names: GeneNames) -> Iterator[_Evidence]:
    """Yield the evidence on each regulator that was knocked down.

    A table with q-values lists all the genes that were tested, and one without lists only the hits.
    """
    source, knockdowns = read_knockdowns(table)
    for column in _EDGE_KEYS:
        names.require_any(knockdowns[column], source)
    knockdowns = knockdowns.assign(
        regulator=names.ids(knockdowns["regulator"]), target=names.ids(knockdowns["target"])
    )
    knockdowns = knockdowns.dropna(subset=_EDGE_KEYS).drop_duplicates(_EDGE_KEYS)
    for regulator, rows in knockdowns.groupby("regulator"):
        responses = rows.set_index("target")
        effects = responses.get("effect")
        if "qvalue" in responses:
            hits = responses.index[responses["qvalue"] <= REPORTED_FDR]
            yield _Evidence("knockdown", regulator, hits, responses.index, effects)
        else:
            yield _Evidence("knockdown", regulator, responses.index, effects=effects)


def _binding_evidence(
    tables: TablesLike, genes: pd.DataFrame, names: GeneNames, distance: int
) -> Iterator[_Evidence]:
    """Yield, for each regulator, the genes whose TSS is within ``distance`` of its sites."""
    genes = genes.drop_duplicates("gene_id")
    chromosomes = list(genes["chrom"].unique())
    for name, table in tables_by_name(tables, "binding", regions.SUFFIX_PATTERN).items():
        names.require_any([name], "--binding", "; name each file after its regulator")
        site_scores = read_annotation(table, chromosomes, distance)
        is_bound = site_scores(genes.assign(pos=genes["tss"])) > 0
        regulator = names.ids([name])[0]
        yield _Evidence("binding", regulator, hits=pd.Index(genes["gene_id"][is_bound]))


def _test_groups(
    experiments: list[_Evidence], edges: pd.DataFrame, genes: pd.DataFrame
) -> list[dict[str, Any]]:
    """Return the rows of ``validation``, with q-values within each group."""
    rows = []
    for group, gene_ids in genes.groupby("group")["gene_id"]:
        group_edges = edges[edges["group"] == group]
        group_rows: list[dict[str, Any]] = []
        for evidence in experiments:
            group_rows += _test_regulator(evidence, group_edges, pd.Index(gene_ids))
        rows += [row | {"group": group} for row in with_qvalues(group_rows)]
    return rows


def _test_regulator(
    evidence: _Evidence, edges: pd.DataFrame, gene_ids: pd.Index
) -> Iterator[dict[str, Any]]:
    """Yield Fisher's tests of whether a regulator's targets are hits more often than other genes.

    One test is of the edges that are credited to it. The other adds those that list it as an
    alternative. Either is left out if it has no edge.
    """
    regulator = evidence.regulator
    background = gene_ids.drop(regulator, errors="ignore")
    if evidence.tested_genes is not None:
        background = background.intersection(evidence.tested_genes)
    is_hit = np.asarray(background.isin(evidence.hits))
    is_regulator = edges["regulator"] == regulator
    is_alternative = ("," + edges["alternatives"] + ",").str.contains(f",{regulator},", regex=False)
    edges_by_role = {
        "regulator": edges[is_regulator],
        "regulator or alternative": edges[is_regulator | is_alternative],
    }
    for role, role_edges in edges_by_role.items():
        if len(role_edges) == 0:
            continue
        row: dict[str, Any] = {"evidence": evidence.kind, "regulator": regulator, "named_as": role}
        if evidence.effects is not None and role == "regulator":
            row["correlation"] = _effect_correlation(role_edges, evidence.effects)
        is_target = np.asarray(background.isin(role_edges["target"]))
        yield row | fisher_test(is_target, is_hit)


def _effect_correlation(edges: pd.DataFrame, knockdown_effects: pd.Series) -> float:
    """Return the correlation of edges' effects with a knock-down's; NaN if too few have both."""
    effects = pd.DataFrame(
        {
            "network": edges["effect"].to_numpy(),
            "knockdown": knockdown_effects.reindex(edges["target"]).to_numpy(),
        }
    )
    return effects.corr(min_periods=_MIN_TARGETS_FOR_CORRELATION).loc["network", "knockdown"]
