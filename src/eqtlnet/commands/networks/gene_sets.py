"""Gene sets among a regulator's targets, a module's genes, or a pattern's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.io.annotations.gene_lists import GeneSets, read_gmt, read_ontology
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.study.matching.gene_names import GeneNames
from eqtlnet.workflow.reopening.steps import later_step

_FEWEST_GENES, _REPORTED_P = 5, 0.05
Rows = list[dict[str, Any]]


def enrich_gene_sets(
    results: str | Path | Results,
    gmt: str | Path | list[str | Path] | None,
    obo: str | Path | None,
    gaf: str | Path | None,
) -> Results:
    if (obo is None) != (gaf is None):
        raise InputError("--obo and --gaf go together")
    files = [] if gmt is None else gmt if isinstance(gmt, list | tuple) else [gmt]
    sets = read_ontology(obo, gaf) if obo and gaf else {}
    for file in files:
        sets |= read_gmt(file)
    with later_step(results) as step:
        stored = step.scan
        if not {"network", "patterns"} & stored.record.keys():
            raise InputError(
                f"{stored.path}: gene sets are tested on the results of network or patterns"
            )
        tests = GeneSetTests(sets, GeneNames(stored.genes), str(gaf or files[0]))
        rows: Rows = [
            row | {"group": g}
            for g in stored.analysed_groups.values()
            for row in _of_group(stored, g, tests)
        ]
        step.save_rows(Tables.gene_sets, rows)
        enriched = {
            (row["group"], row["kind"], row["list"])
            for row in rows
            if row["qvalue"] <= REPORTED_FDR
        }
        return step.finish("gene_sets", {"n_sets": len(sets), "n_lists": len(enriched)})


class GeneSetTests:
    def __init__(self, sets: GeneSets, names: GeneNames, source: str) -> None:
        members, self._labels = [gene for own in sets.values() for gene in own], list(sets)
        names.require_any(members, source)
        of_set = np.repeat(np.arange(len(sets)), [len(own) for own in sets.values()])
        self._pairs = (
            pd.DataFrame({"set": of_set, "gene": names.ids(members)}).dropna().drop_duplicates()
        )

    def of(
        self,
        kind: str,
        table: pd.DataFrame,
        by: str,
        column: str,
        background: pd.Series | None = None,
    ) -> Rows:
        """Test each list of a table, by default against all of its genes.

        Tests with p up to 0.05 are returned. Bonferroni's p and q-values count all of a list's.
        """
        from scipy.stats import hypergeom

        genes = pd.Index((table[column] if background is None else background).unique(), object)
        rows = []
        place: Indices = genes.get_indexer(self._pairs["gene"])
        entries = (
            np.ones((place >= 0).sum(), int),
            (place[place >= 0], self._pairs["set"][place >= 0]),
        )
        member = sparse.csr_array(entries, (len(genes), len(self._labels)))
        sizes = member.sum(axis=0)
        n_tests = int((sizes >= 2).sum())
        for name, own in table.groupby(by)[column]:
            shared = member[genes.get_indexer(own)].sum(axis=0)
            tested = np.flatnonzero((shared >= 2) & (_FEWEST_GENES <= len(own) < len(genes)))
            pvalues = hypergeom.sf(shared[tested] - 1, len(genes), sizes[tested], len(own))
            rows += [
                {
                    "kind": kind,
                    "list": str(name),
                    "gene_set": self._labels[k][0],
                    "description": self._labels[k][1],
                }
                | {
                    "n": len(own),
                    "n_with": shared[k],
                    "n_others": len(genes) - len(own),
                    "n_others_with": sizes[k] - shared[k],
                }
                | {"pvalue": p, "qvalue": q, "bonferroni": min(1, p * n_tests)}
                for k, p, q in zip(
                    tested, pvalues, benjamini_hochberg(pvalues, n_tests), strict=True
                )
                if p <= _REPORTED_P
            ]
        return rows


def _of_group(results: Results, group: str, tests: GeneSetTests) -> Iterator[dict[str, Any]]:
    if "network" in results.record:
        edges = results.edges.query("group == @group")
        for kind, sign in (("activated", 1), ("repressed", -1)):
            yield from tests.of(
                kind, edges[sign * edges["effect"] > 0], "regulator", "target", edges["target"]
            )
    for step, kind, table in (("modules", "module", "nodes"), ("patterns", "pattern", "patterns")):
        if step in results.record:
            yield from tests.of(
                kind, getattr(results, table).query("group == @group"), kind, "gene_id"
            )
