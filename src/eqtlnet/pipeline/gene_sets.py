"""Gene sets among a regulator's targets, a module's genes, or a pattern's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.io.gene_lists import GeneSets, read_gmt, read_ontology
from eqtlnet.pipeline.gene_names import GeneNames
from eqtlnet.pipeline.steps import step_on, table_of
from eqtlnet.results import folder
from eqtlnet.results.columns import GENE_SET_SCHEMA
from eqtlnet.results.results import Results
from eqtlnet.results.summary import REPORTED_FDR
from eqtlnet.stats.fdr import benjamini_hochberg

_FEWEST_GENES, _REPORTED_P = 5, 0.05
# A kind of list, each one's genes by its name, and the genes that they are drawn from.
Lists = tuple[str, dict[Any, pd.Series], pd.Series]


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
    with step_on(results) as step:
        rows = _tests(step.stored, sets, str(gaf or files[0]))
        step.save(folder.GENE_SETS, GENE_SET_SCHEMA, [table_of(rows, GENE_SET_SCHEMA)])
        enriched = {
            (row["group"], row["kind"], row["list"])
            for row in rows
            if row["qvalue"] <= REPORTED_FDR
        }
        return step.finish("gene_sets", {"n_sets": len(sets), "n_lists": len(enriched)})


def _tests(results: Results, sets: GeneSets, source: str) -> list[dict[str, Any]]:
    """Return the tests with p up to 0.05. Bonferroni's p and q-values count all of a list's."""
    if not {"network", "patterns"} & results.record.keys():
        raise InputError(
            f"{results.path}: gene sets are tested on the results of network or patterns"
        )
    names, members = GeneNames(results.genes), [gene for own in sets.values() for gene in own]
    names.require_any(members, source)
    of_set = np.repeat(np.arange(len(sets)), [len(own) for own in sets.values()])
    pairs = pd.DataFrame({"set": of_set, "gene": names.ids(members)}).dropna().drop_duplicates()
    return [
        row | {"group": group}
        for group in results.analysed_groups.values()
        for lists in _lists(results, group)
        for row in _test(lists, pairs, list(sets))
    ]


def _lists(results: Results, group: str) -> Iterator[Lists]:
    def by(table: pd.DataFrame, name: str, genes: str) -> dict[Any, pd.Series]:
        return dict(list(table.groupby(name)[genes]))

    if "network" in results.record:
        edges = results.edges.query("group == @group")
        for kind, sign in (("activated", 1), ("repressed", -1)):
            yield (
                kind,
                by(edges[sign * edges["effect"] > 0], "regulator", "target"),
                edges["target"],
            )
    for step, name, table in (("modules", "module", "nodes"), ("patterns", "pattern", "patterns")):
        if step in results.record:
            own = getattr(results, table).query("group == @group")
            yield name, by(own, name, "gene_id"), own["gene_id"]


def _test(
    lists: Lists, pairs: pd.DataFrame, labels: list[tuple[str, str]]
) -> Iterator[dict[str, Any]]:
    from scipy.stats import hypergeom

    kind, by_name, background = lists
    genes = pd.Index(background.unique(), object)
    place: Indices = genes.get_indexer(pairs["gene"])
    entries = np.ones((place >= 0).sum(), int), (place[place >= 0], pairs["set"][place >= 0])
    member = sparse.csr_array(entries, (len(genes), len(labels)))
    sizes = member.sum(axis=0)
    n_tests = int((sizes >= 2).sum())
    for name, own in by_name.items():
        if not _FEWEST_GENES <= len(own) < len(genes):
            continue
        shared = member[genes.get_indexer(own)].sum(axis=0)
        tested = np.flatnonzero(shared >= 2)
        pvalues = hypergeom.sf(shared[tested] - 1, len(genes), sizes[tested], len(own))
        for k, pvalue, qvalue in zip(
            tested, pvalues, benjamini_hochberg(pvalues, n_tests), strict=True
        ):
            if pvalue <= _REPORTED_P:
                yield {
                    "kind": kind,
                    "list": str(name),
                    "gene_set": labels[k][0],
                    "description": labels[k][1],
                    "n": len(own),
                    "n_with": shared[k],
                    "n_others": len(genes) - len(own),
                    "n_others_with": sizes[k] - shared[k],
                    "pvalue": pvalue,
                    "qvalue": qvalue,
                    "bonferroni": min(1, pvalue * n_tests),
                }
