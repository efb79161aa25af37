"""``eqtlnet enrich --gene-sets``: gene sets among a regulator's targets, a module or a pattern."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.io.annotations.gene_lists import GeneSets, read_gmt, read_ontology
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import GeneSetsRecord
from eqtlnet.results.tables import Tables
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.gene_sets import GeneSetMembership
from eqtlnet.study.matching.gene_names import GeneNames
from eqtlnet.workflow.reopening.steps import later_step

_MAX_REPORTED_P = 0.05  # the conventional level; it keeps the table short, and changes no q-value


def enrich_gene_sets(
    results: str | Path | Results,
    gmt: str | Path | list[str | Path] | None,
    obo: str | Path | None,
    gaf: str | Path | None,
) -> Results:
    """Test the lists of genes that earlier steps made, and write ``gene_sets.parquet``.

    The sets come from GMT files, from the Gene Ontology's ``obo`` and ``gaf`` files, or from both.
    """
    if (obo is None) != (gaf is None):
        raise InputError("--obo and --gaf go together")
    gmt_files = _as_list(gmt)
    gene_sets = read_ontology(obo, gaf) if obo and gaf else {}
    for file in gmt_files:
        gene_sets.update(read_gmt(file))
    with later_step(results) as step:
        scan = step.scan
        if "network" not in scan.record and "patterns" not in scan.record:
            raise InputError(
                f"{scan.path}: gene sets are tested on the results of network or patterns"
            )
        tests = GeneSetTests(gene_sets, GeneNames(scan.genes), str(gaf or gmt_files[0]))
        rows: list[dict[str, Any]] = [
            row | {"group": group}
            for group in scan.analysed_groups.values()
            for row in _test_group(scan, group, tests)
        ]
        step.save_rows(Tables.gene_sets, rows)
        enriched_lists = {
            (row["group"], row["kind"], row["list"])
            for row in rows
            if row["qvalue"] <= REPORTED_FDR
        }
        record: GeneSetsRecord = {"n_sets": len(gene_sets), "n_lists": len(enriched_lists)}
        return step.finish("gene_sets", record)


class GeneSetTests:
    """Gene sets whose members are matched to a study's genes, ready to test lists of those genes.

    ``source`` is the file that is blamed if no member is one of the study's genes.
    """

    def __init__(self, gene_sets: GeneSets, names: GeneNames, source: str) -> None:
        self._set_labels = list(gene_sets)
        members = [gene for genes in gene_sets.values() for gene in genes]
        names.require_any(members, source)
        set_sizes = [len(genes) for genes in gene_sets.values()]
        set_index = np.repeat(np.arange(len(gene_sets)), set_sizes)
        memberships = pd.DataFrame({"set": set_index, "gene": names.ids(members)})
        self._memberships = memberships.dropna().drop_duplicates()

    def test_lists(
        self,
        kind: str,
        table: pd.DataFrame,
        list_column: str,
        gene_column: str,
        background: pd.Series | None = None,
    ) -> list[dict[str, Any]]:
        """Test each list of genes in a table, and return rows of ``gene_sets`` for small p-values.

        A list is the rows that share a value of ``list_column``. It is compared with the genes of
        ``background``, which by default are all of the table's.
        """
        if background is None:
            background = table[gene_column]
        background_ids = pd.Index(background.unique(), object)
        membership = self._membership_in(background_ids)
        rows = []
        for list_name, gene_ids in table.groupby(list_column)[gene_column]:
            overlaps = membership.test_list(background_ids.get_indexer(gene_ids))
            for k in np.flatnonzero(overlaps.pvalues <= _MAX_REPORTED_P):
                set_name, description = self._set_labels[overlaps.gene_set[k]]
                rows.append(
                    {
                        "kind": kind,
                        "list": str(list_name),
                        "gene_set": set_name,
                        "description": description,
                        "n": len(gene_ids),
                        "n_with": overlaps.n_listed[k],
                        "n_others": len(background_ids) - len(gene_ids),
                        "n_others_with": overlaps.n_unlisted[k],
                        "pvalue": overlaps.pvalues[k],
                        "qvalue": overlaps.qvalues[k],
                        "bonferroni": overlaps.bonferroni[k],
                    }
                )
        return rows

    def _membership_in(self, background_ids: pd.Index) -> GeneSetMembership:
        """Restrict the sets to a background, whose genes are numbered in their order."""
        gene_index = background_ids.get_indexer(self._memberships["gene"])
        is_in_background = gene_index >= 0
        return GeneSetMembership(
            gene_index[is_in_background],
            self._memberships["set"].to_numpy()[is_in_background],
            n_genes=len(background_ids),
            n_sets=len(self._set_labels),
        )


def _as_list(files: str | Path | list[str | Path] | None) -> list[str | Path]:
    """Return no file, one or several as a list."""
    if files is None:
        return []
    return list(files) if isinstance(files, list | tuple) else [files]


def _test_group(results: Results, group: str, tests: GeneSetTests) -> Iterator[dict[str, Any]]:
    """Yield the rows for a group's regulators, modules and patterns, if those steps have run."""

    def group_rows(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["group"] == group]

    if "network" in results.record:
        edges = group_rows(results.edges)
        edges_by_kind = {
            "activated": edges[edges["effect"] > 0],
            "repressed": edges[edges["effect"] < 0],
        }
        for kind, signed_edges in edges_by_kind.items():
            yield from tests.test_lists(kind, signed_edges, "regulator", "target", edges["target"])
    if "modules" in results.record:
        yield from tests.test_lists("module", group_rows(results.nodes), "module", "gene_id")
    if "patterns" in results.record:
        yield from tests.test_lists("pattern", group_rows(results.patterns), "pattern", "gene_id")
