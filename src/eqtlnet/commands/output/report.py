"""``eqtlnet report``: one page of results, which works offline and holds no individual's data."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.output.options import GENES_DRAWN
from eqtlnet.errors import InputError
from eqtlnet.execute.files import atomic_write
from eqtlnet.html_report.account import account
from eqtlnet.html_report.explorer_data import MOST_EDGES, network_data
from eqtlnet.html_report.methods import methods
from eqtlnet.html_report.render import render, script_columns
from eqtlnet.input_types import GenotypesLike, Names
from eqtlnet.networks.graph import node_table
from eqtlnet.plot import figures, gene_panels, summaries
from eqtlnet.plot.style import saved
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.storage import folder, layout, manifest
from eqtlnet.results.storage.private import locked_private_folder
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.study.joining.covariates import parse_names
from eqtlnet.workflow.job import Job, start_job
from eqtlnet.workflow.reopening.stored_study import reopen_study

_MOST_ROWS, _MOST_MAPS = 150_000, 6
_GENE_COLUMNS = "group gene_name gene_id chrom tss variant_id af beta pvalue mlog10p qvalue"
_EARLIER_REPORT = "report-with-figures.html"
_LOCUS_WORDS = "Tests near the gene, with LD and credible sets"
Picture = dict[str, str]
Cards = dict[Any, dict[str, Any]]  # genes' rows and pictures, by the labels of those rows


def write_report(
    results: ResultsLike,
    settings: Settings,
    *,
    genes: Names | None = None,
    top: int = GENES_DRAWN,
    interacting: ResultsLike | None = None,
    genotypes: GenotypesLike | None = None,
) -> Results:
    """Write ``report.html`` into the results folder."""
    results = Results.coerce(results)
    results.require_scan("a report")
    with locked_private_folder(results.path), start_job(settings) as job:
        stored = results.reopen()
        if stored.kind is FolderKind.INTERACT:
            interacting = stored
        states = None if interacting is None else Results.coerce(interacting)
        if states is not None:
            states.require(FolderKind.INTERACT, "--interacting")
        chosen, (paragraph, references) = _chosen(stored, genes, top), methods(stored.scan_record)
        is_shared = not (chosen.empty or _has_donors_data(stored))
        keeps_earlier = _loses_figures(stored.path, is_shared)
        with job.progress.step("Drawing the report"):
            cards = {label: row.to_dict() | {"pictures": []} for label, row in chosen.iterrows()}
            if cards and not is_shared:
                _draw_loci(cards, stored, genotypes, job)
                if states is not None:
                    _draw_states(cards, states)
            text = (
                account(stored.scan_record)
                | _overview(stored)
                | {"cards": list(cards.values()), "no_cards": is_shared}
            )
            text |= {"title": stored.name, "methods": paragraph, "references": references}
            data = {"genes": _gene_table(stored), "networks": _networks(stored)}
            page = render(text | {"is_report": True, "has_network": bool(data["networks"])}, data)
        with atomic_write(stored.path / layout.REPORT) as draft:
            draft.write_text(page, "utf-8")
            if keeps_earlier:
                (stored.path / layout.REPORT).rename(stored.path / _EARLIER_REPORT)
    return results


def _has_donors_data(results: Results) -> bool:
    """A folder that was shared has no individual-level files."""
    files = manifest.entries(results.record["files"], [layout.INDIVIDUAL])
    return any((results.path / file).exists() for file in files)


def _loses_figures(path: Path, is_shared: bool) -> bool:
    """Tell whether the earlier page has figures that cannot be drawn again. Refuse another's."""
    page = path / layout.REPORT
    if not os.path.lexists(page):
        return False
    if not folder.has_our_report(path):
        raise InputError(f"{page}: was not written by eqtlnet; move it away")
    loses_figures = is_shared and _LOCUS_WORDS in page.read_text("utf-8")
    if loses_figures and os.path.lexists(path / _EARLIER_REPORT):
        raise InputError(
            f"{path / _EARLIER_REPORT}: is in the way of {layout.REPORT}; move it away"
        )
    return loses_figures


def _picture(
    draw: Callable[..., object], words: str, size: tuple[float, float] = (4.4, 3.4)
) -> Picture:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the page's own text has the whole name
        with saved(image := io.BytesIO(), size) as ax:
            draw(ax=ax)
    return {"png": base64.b64encode(image.getvalue()).decode(), "words": words}


def _overview(results: Results) -> dict[str, Any]:
    record, names = results.scan_record, list(results.analysed_groups.values())
    has_trans = any(group.get("n_trans_rows") for group in record["groups"])
    kinds: list[figures.Tests] = ["genes", "cis", "trans"] if has_trans else ["genes", "cis"]
    found: dict[str, Any] = {
        "counts": _picture(
            partial(figures.egenes, results),
            "Significant genes per group",
            (5.5, 1.1 + 0.3 * len(record["groups"])),
        ),
        "qq": [
            _picture(partial(figures.qq, results, kind), f"QQ plot of p-values: {kind}")
            for kind in kinds
        ],
        "maps": [],
        "sharing": None,
    }
    if record["command"] == "map":
        busiest = summaries.gene_counts(results)[0][names].nlargest(_MOST_MAPS)
        found["maps"] = [
            _picture(
                partial(figures.cis_trans, results, group=name),
                name if len(names) > 1 else "The cis-trans map",
                (5.2, 6),
            )
            for name in busiest.index[(busiest > 0) | has_trans]
        ]
        if len(names) > 1 and busiest.any():
            side = 4.6 + 0.12 * len(names)
            found["sharing"] = _picture(
                partial(figures.groups, results), "Leads that replicate", (side + 0.6, side)
            )
    return found


def _chosen(results: Results, genes: str | list[str] | None, top: int) -> pd.DataFrame:
    """Return the named genes, and then the strongest, with each group taking its turn."""
    named = [
        summaries.gene_row(results, gene, None).name
        for gene in parse_names(genes, pd.Index(results.genes["gene_id"]))
    ]
    strong = results.genes.query(f"qvalue <= {REPORTED_FDR}").sort_values(
        "mlog10p", ascending=False, kind="stable"
    )
    strong = strong.drop_duplicates("gene_id")
    turns = strong.groupby("group").cumcount().sort_values(kind="stable")
    return results.genes.loc[list(dict.fromkeys([*named, *turns.index[:top]]))]


def _draw_loci(cards: Cards, results: Results, genotypes: GenotypesLike | None, job: Job) -> None:
    """Add each gene's locus and, for a scan, its expression by genotype."""
    if results.record["parameters"].get("method", "slopes") != "slopes":
        return
    with reopen_study(results, genotypes, job) as study:
        for group in study.groups([card["group"] for card in cards.values()]):
            for row in group.cis_genes[group.cis_genes.index.isin(cards)].itertuples():
                gene = group.open_gene(row)
                if len(gene.locus.variants) == 0:
                    continue
                gene_row = results.genes.loc[row.Index]
                pictures = cards[row.Index]["pictures"]
                draw = partial(
                    gene_panels.draw_locus, variants=summaries.locus(gene), gene=gene_row
                )
                pictures.append(_picture(draw, _LOCUS_WORDS))
                if results.kind is FolderKind.MAP:
                    classes, scale = summaries.by_genotype(gene), summaries.scale_of(results)
                    draw = partial(
                        gene_panels.draw_by_genotype, classes=classes, gene=gene_row, scale=scale
                    )
                    pictures.append(_picture(draw, "Expression by genotype"))


def _draw_states(cards: Cards, states: Results) -> None:
    """Add the effect along a state, to the genes that `interact` tested."""
    tested = states.genes.dropna(subset="pvalue").groupby("gene_id")["group"].agg(set)
    for card in cards.values():
        if card["gene_id"] in tested:
            group = card["group"] if card["group"] in tested[card["gene_id"]] else None
            draw = partial(figures.along_state, states, card["gene_id"], group=group)
            card["pictures"].append(_picture(draw, "The effect along a state"))


def _gene_table(results: Results) -> dict[str, Any]:
    genes = results.genes.dropna(subset="pvalue").sort_values(
        "mlog10p", ascending=False, kind="stable"
    )
    table = genes.reindex(columns=_GENE_COLUMNS.split())[:_MOST_ROWS]
    if "finemap" in results.record:
        sets = results.credible_sets.groupby(["group", "gene_id"]).size().rename("n_sets")
        table = table.join(sets, on=["group", "gene_id"])
    return {"n_rows": len(genes), "columns": script_columns(table)}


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
