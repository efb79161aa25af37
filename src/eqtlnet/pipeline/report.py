"""``eqtlnet report``: one page of results, which works offline and holds no individual's data."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from eqtlnet import plot
from eqtlnet.errors import InputError
from eqtlnet.execute.files import replacing
from eqtlnet.networks.graph import node_table
from eqtlnet.page.account import account
from eqtlnet.page.methods import methods
from eqtlnet.page.render import columns_of, render
from eqtlnet.pipeline import views
from eqtlnet.pipeline.explorer_data import MOST_EDGES, network_data
from eqtlnet.pipeline.job import Job, start_job
from eqtlnet.pipeline.stored import reopened
from eqtlnet.plots import genes as gene_plots
from eqtlnet.plots.style import saved
from eqtlnet.results import folder
from eqtlnet.results.results import Results
from eqtlnet.results.summary import REPORTED_FDR
from eqtlnet.settings import Settings, require_range
from eqtlnet.study.covariates import listed_names

_MOST_ROWS, _MOST_MAPS = 150_000, 6
_GENE_COLUMNS = "group gene_name gene_id chrom tss variant_id af beta pvalue mlog10p qvalue"
Picture = dict[str, str]


def report(
    results: str | Path | Results,
    *,
    genes: str | list[str] | None = None,
    top: int = 8,
    interacting: str | Path | Results | None = None,
    threads: int | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> Results:
    """Write ``report.html`` into the results folder.

    Parameters
    ----------
    results
        A folder that `map` or `interact` wrote, or the object that it returned.
    genes, top
        Ids or names of genes to draw, and how many of the strongest to add.
    interacting
        Results of `interact`, to draw effects along a state.
    threads, memory, quiet
        As in `eqtlnet.Settings`.
    """
    require_range("top", top, 0, 200)
    settings, results = Settings(threads=threads, memory=memory, quiet=quiet), Results.of(results)
    with folder.locked(results.path), start_job(settings) as job:
        stored = results.current()
        if stored.record["command"] == "interact":
            interacting = stored
        else:
            stored.require("map", "a report")
        states = None if interacting is None else Results.of(interacting)
        if states is not None:
            states.require("interact", "--interacting")
        chosen, (paragraph, references) = _chosen(stored, genes, top), methods(stored.record)
        with job.progress.step("Drawing the report"):
            cards, trouble = _gene_cards(stored, chosen, states, job)
            text = (
                account(stored.record) | _overview(stored) | {"cards": cards, "no_cards": trouble}
            )
            text |= {"title": stored.name, "methods": paragraph, "references": references}
            data = {"genes": _gene_table(stored), "networks": _networks(stored)}
            page = render(text | {"is_report": True, "has_network": bool(data["networks"])}, data)
        with replacing(stored.path / folder.REPORT) as draft:
            draft.write_text(page, "utf-8")
    return results


def _picture(
    draw: Callable[..., object], words: str, size: tuple[float, float] = (4.4, 3.4)
) -> Picture:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the page's own text has the whole name
        with saved(image := io.BytesIO(), size) as ax:
            draw(ax=ax)
    return {"png": base64.b64encode(image.getvalue()).decode(), "words": words}


def _overview(results: Results) -> dict[str, Any]:
    record, names = results.record, list(results.analysed_groups.values())
    has_trans = any(group.get("n_trans_rows") for group in record["groups"])
    kinds: list[plot.Tests] = ["genes", "cis", "trans"] if has_trans else ["genes", "cis"]
    found: dict[str, Any] = {
        "counts": _picture(
            partial(plot.egenes, results),
            "Significant genes per group",
            (5.5, 1.1 + 0.3 * len(record["groups"])),
        ),
        "qq": [
            _picture(partial(plot.qq, results, kind), f"QQ plot of p-values: {kind}")
            for kind in kinds
        ],
        "maps": [],
        "sharing": None,
    }
    if record["command"] == "map":
        busiest = views.gene_counts(results)[0][names].nlargest(_MOST_MAPS)
        found["maps"] = [
            _picture(
                partial(plot.cis_trans, results, group=name),
                name if len(names) > 1 else "The cis-trans map",
                (5.2, 6),
            )
            for name in busiest.index[(busiest > 0) | has_trans]
        ]
        if len(names) > 1 and busiest.any():
            side = 4.6 + 0.12 * len(names)
            found["sharing"] = _picture(
                partial(plot.groups, results), "Leads that replicate", (side + 0.6, side)
            )
    return found


def _chosen(results: Results, genes: str | list[str] | None, top: int) -> pd.DataFrame:
    """Return the named genes, and then the strongest, with each group taking its turn."""
    named = [
        views.gene_row(results, gene, None).name
        for gene in listed_names(genes, pd.Index(results.genes["gene_id"]))
    ]
    strong = results.genes.query(f"qvalue <= {REPORTED_FDR}").sort_values(
        "mlog10p", ascending=False, kind="stable"
    )
    strong = strong.drop_duplicates("gene_id")
    turns = strong.groupby("group").cumcount().sort_values(kind="stable")
    return results.genes.loc[list(dict.fromkeys([*named, *turns.index[:top]]))]


def _gene_cards(
    results: Results, chosen: pd.DataFrame, states: Results | None, job: Job
) -> tuple[list[dict[str, Any]], bool]:
    """Return each gene's row and pictures, and whether the donors' data could not be opened."""
    cards = {label: row.to_dict() | {"pictures": []} for label, row in chosen.iterrows()}
    has_scores = results.record["parameters"].get("method", "slopes") == "slopes"
    try:
        if cards and has_scores:
            with reopened(results, None, job) as study:
                for group in study.groups(list(chosen["group"])):
                    for row in group.genes[group.genes.index.isin(chosen.index)].itertuples():
                        gene = group.open(row)
                        own = chosen.loc[row.Index]
                        pictures = cards[row.Index]["pictures"]
                        draw = partial(gene_plots.draw_locus, variants=views.locus(gene), gene=own)
                        pictures.append(
                            _picture(draw, "Tests near the gene, with LD and credible sets")
                        )
                        if results.record["command"] == "map":
                            classes, scale = views.by_genotype(gene), views.scale_of(results)
                            draw = partial(
                                gene_plots.draw_by_genotype, classes=classes, gene=own, scale=scale
                            )
                            pictures.append(_picture(draw, "Expression by genotype"))
        tested = (
            {}
            if states is None
            else states.genes.dropna(subset="pvalue").groupby("gene_id")["group"].agg(set)
        )
        for card in (card for card in cards.values() if card["gene_id"] in tested):
            group_name = card["group"] if card["group"] in tested[card["gene_id"]] else None
            draw = partial(plot.along_state, states, card["gene_id"], group=group_name)  # type: ignore[arg-type]
            card["pictures"].append(_picture(draw, "The effect along a state"))
    except InputError:  # a folder that is shared has no individual-level data
        return list(cards.values()), True
    return list(cards.values()), False


def _gene_table(results: Results) -> dict[str, Any]:
    genes = results.genes.dropna(subset="pvalue").sort_values(
        "mlog10p", ascending=False, kind="stable"
    )
    table = genes.reindex(columns=_GENE_COLUMNS.split())[:_MOST_ROWS]
    if "finemap" in results.record:
        sets = results.credible_sets.groupby(["group", "gene_id"]).size().rename("n_sets")
        table = table.join(sets, on=["group", "gene_id"])
    return {"n_rows": len(genes), "columns": columns_of(table)}


def _networks(results: Results) -> list[dict[str, Any]]:
    record, found = results.record, []
    edges = results.edges if "network" in record else pd.DataFrame({"group": []})
    if "validate" in record:
        edges = edges.merge(results.support.drop(columns="effect"), how="left")
    for name, own in edges.groupby("group", sort=False):
        nodes = (
            results.nodes.query("group == @name")
            if "modules" in record
            else node_table(own, greedy=False, seed=0)[0]
        )
        terms = (
            results.gene_sets.query("group == @name")
            if {"modules", "gene_sets"} <= record.keys()
            else None
        )
        most = -(-MOST_EDGES * len(own) // len(edges))
        found.append(
            network_data(
                name, own, nodes, results.genes[results.genes["group"] == name], terms, most
            )
        )
    return found
