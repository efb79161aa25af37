"""``eqtlnet export``: results in the formats of other programs."""

from contextlib import nullcontext
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from eqtlnet.errors import InputError
from eqtlnet.exports import graphs, layouts
from eqtlnet.exports.files import Files
from eqtlnet.io.genotypes.formats import GenotypesLike
from eqtlnet.io.states import JOINT
from eqtlnet.networks.genes import centred, unit_rows
from eqtlnet.pipeline import views
from eqtlnet.pipeline.exporting import VARIANT, GroupTables
from eqtlnet.pipeline.job import Job, start_job
from eqtlnet.pipeline.recorded import open_genotypes_of
from eqtlnet.pipeline.stored import OpenGene, reopened
from eqtlnet.results import folder
from eqtlnet.results.results import Results
from eqtlnet.results.summary import REPORTED_FDR
from eqtlnet.settings import ExportFormat, Settings, require_choice
from eqtlnet.stats.colocalisation import QUANTITATIVE_SD, log_bayes_factors
from eqtlnet.study.covariates import listed_names

_RANDOM_PAIRS = 100_000


def export(
    results: str | Path | Results,
    format: ExportFormat = "tsv",
    *,
    out: str | Path,
    genes: str | list[str] | None = None,
    build: str | None = None,
    ld: bool = False,
    genotypes: GenotypesLike | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Write results for another program, and return the files.

    Parameters
    ----------
    results
        A results folder, or the object that a command returned.
    out
        A new or empty folder.
    genes
        Ids or names. Default: all, or the eGenes for "coloc" and "locuszoom".
    build
        For "catalogue": the genotypes' build, which must be GRCh38.
    ld
        For "coloc": also write each gene's signed correlations between variants.
    genotypes, memory, quiet
        As in `finemap`.
    """
    require_choice("format", format, get_args(ExportFormat))
    settings, results, out = (
        Settings(memory=memory, quiet=quiet),
        Results.of(results).current(),
        Path(out).expanduser(),
    )
    if format == "catalogue" and (build or "").lower() not in ("grch38", "hg38"):
        raise InputError(
            "the eQTL Catalogue is on GRCh38: say --build GRCh38, or lift the genotypes over first"
        )
    if format != "tsv" and (format != "tensorqtl" or results.record["command"] != "interact"):
        results.require("map", f"--format {format}")
    names = listed_names(genes, pd.Index(results.genes["gene_id"]))
    wanted = [views.gene_row(results, name, None)["gene_id"] for name in names] or None
    with (
        start_job(settings) as job,
        folder.filled(out) as draft,
        Files(draft) as files,
        job.progress.step("Exporting"),
    ):
        if format == "tsv":
            _tsv(results, wanted, files)
        elif format == "mashr":
            _mashr(
                [GroupTables(results, number, wanted, None) for number in results.analysed_groups],
                files,
            )
        elif format == "coloc":
            _coloc(results, (wanted, ld, genotypes), files, job)
        else:
            counts = format in ("tensorqtl", "catalogue")
            with open_genotypes_of(results, genotypes, job) if counts else nullcontext() as opened:
                for number, name in results.analysed_groups.items():
                    _BY_GROUP[format](
                        GroupTables(results, number, wanted, opened), files, files.stem(name)
                    )
        if not any(draft.iterdir()):
            raise InputError(
                f"{results.path}: has nothing to export as {format}; name some genes in --genes"
            )
    return sorted(path for path in out.rglob("*") if path.is_file())


def _tsv(results: Results, wanted: list[str] | None, files: Files) -> None:
    for name in folder.tables_in(results.path):
        table, target = (
            ds.dataset(results.path / name),
            name.replace(".parquet", ".tsv" + ".gz" * (name in folder.LONG)),
        )
        rows = (
            pc.field("gene_id").isin(wanted) if wanted and "gene_id" in table.schema.names else None
        )
        files.add(target, table.schema.empty_table())
        for batch in table.to_batches(filter=rows):
            files.add(target, pa.table(batch))


def _tensorqtl(tables: GroupTables, files: Files, stem: str) -> None:
    record = tables.results.record
    if record["command"] == "interact":
        if len(record["groups"][tables.number]["states"]) > 1:
            raise InputError("tensorQTL's tables have room for one state; use --format tsv")
        parts, layout = (
            tables.parts(folder.INTERACTIONS, pc.field("state") == JOINT),
            layouts.tensorqtl_interactions,
        )
    else:
        parts, layout = tables.parts(folder.CIS), layouts.tensorqtl_pairs
    for part in parts:
        for chromosome, own in part.groupby("chrom"):
            files.add(f"{stem}.cis_qtl_pairs.{files.stem(chromosome)}.parquet", layout(own))
    if record["command"] == "interact":
        return
    own = record["groups"][tables.number]
    threshold = REPORTED_FDR * max(own["n_egenes"], 1) / max(own["n_cis_genes"], 1)
    files.write(f"{stem}.cis_qtl.txt.gz", layouts.tensorqtl_genes(tables.leads, threshold))
    for part in tables.parts(folder.TRANS):
        files.add(f"{stem}.trans_qtl_pairs.parquet", layouts.tensorqtl_trans(part))
    if "signals" in record:
        found = tables.whole(folder.SIGNALS).rename(
            columns={"pvalue": "pvalue_nominal", "gene_pvalue": "pvalue"}
        )
        found = found.merge(tables.genes[["gene_id", "n_variants"]])
        files.write(f"{stem}.cis_independent_qtl.txt.gz", layouts.tensorqtl_genes(found, None))
    if "finemap" in record:
        files.write(f"{stem}.SuSiE_summary.parquet", layouts.tensorqtl_sets(tables.set_members()))


def _catalogue(tables: GroupTables, files: Files, stem: str) -> None:
    for part in tables.parts(folder.CIS):
        files.add(f"{stem}.all.tsv.gz", layouts.catalogue_pairs(part))
    files.write(f"{stem}.permuted.tsv.gz", layouts.catalogue_genes(tables.leads))
    if "finemap" in tables.results.record and len(members := tables.set_members()):
        tests = tables.whole(
            folder.CIS, pc.field("variant_id").isin(members["variant_id"].unique().tolist())
        )
        members = members.merge(tests[["gene_id", *VARIANT, "beta", "se", "pvalue"]])
        window = tables.results.record["finemap"]["window"]
        files.write(f"{stem}.credible_sets.parquet", layouts.catalogue_sets(members, window))


def _smr(tables: GroupTables, files: Files, stem: str) -> None:
    for part in tables.parts(folder.CIS):
        files.add(f"{stem}.query.txt", layouts.smr_pairs(part))


def _locuszoom(tables: GroupTables, files: Files, stem: str) -> None:
    if len(ids := tables.chosen["gene_id"]):
        for gene, own in tables.whole(folder.CIS, pc.field("gene_id").isin(ids.tolist())).groupby(
            "gene_id"
        ):
            files.write(f"{stem}/{files.stem(gene)}.tsv.gz", layouts.locuszoom_pairs(own))


def _graphml(tables: GroupTables, files: Files, stem: str) -> None:
    genes = tables.results.genes.query("group == @tables.name")[
        ["gene_id", "gene_name", "chrom", "tss"]
    ]
    if "modules" in tables.results.record:
        genes = genes.merge(
            tables.results.nodes.query("group == @tables.name").drop(columns=["group", "gene_name"])
        )
    graphs.write_graphml(files.folder / f"{stem}.graphml", tables.edges, genes)


def _sif(tables: GroupTables, files: Files, stem: str) -> None:
    edges = graphs.cytoscape_edges(tables.edges)
    files.write(f"{stem}.sif", edges.iloc[:, :3], header=False)
    files.write(f"{stem}.edges.tsv", edges)


_BY_GROUP = {f.__name__[1:]: f for f in (_tensorqtl, _catalogue, _smr, _locuszoom, _graphml, _sif)}


def _mashr(groups: list[GroupTables], files: Files) -> None:
    """Pairs are drawn by a hash of their ids, so that every group gives the same ones."""
    if len(groups) < 2:
        raise InputError("mashr compares conditions, so it needs a scan made with --by")
    keys, leads = ["gene_id", "variant_id"], pd.concat([each.leads for each in groups])
    best = (
        leads.assign(z=(leads["beta"] / leads["se"]).abs())
        .sort_values("z")
        .drop_duplicates("gene_id", keep="last")
    )
    strong, share = (
        pd.util.hash_pandas_object(best[keys], index=False),
        _RANDOM_PAIRS / max(leads.groupby("group")["n_variants"].sum().max(), 1),
    )
    found: dict[str, list[pd.DataFrame]] = {"strong": [], "random": []}
    for part in (part for each in groups for part in each.parts(folder.CIS)):
        hashes = pd.util.hash_pandas_object(part[keys], index=False)
        found["strong"].append(part[hashes.isin(strong)])
        found["random"].append(part[hashes / 2**64 < share])
    for subset, parts in found.items() if len(leads) else ():
        for name, matrix in layouts.mashr_matrices(
            pd.concat(parts), [each.name for each in groups]
        ).items():
            files.write(f"{subset}.{name}.tsv.gz", matrix)


def _coloc(
    results: Results,
    options: tuple[list[str] | None, bool, GenotypesLike | None],
    files: Files,
    job: Job,
) -> None:
    wanted, ld, genotypes = options

    def tables_of(gene: OpenGene) -> tuple[str, dict[str, pd.DataFrame]]:
        locus, source = gene.locus, gene.group.study.genotypes
        (beta, se), labels = locus.effects(), source.label_frame(locus.variants)
        ids = labels["variant_id"].astype(object)
        ids = ids.where(
            ~ids.duplicated(keep=False),
            ids + ":" + (1 + labels.groupby("variant_id").cumcount()).astype(str).astype(object),
        )
        columns = {
            "snp": ids,
            "position": labels["pos"],
            "beta": beta,
            "varbeta": se**2,
            "type": "quant",
            "N": len(gene.donors),
        }
        table = pd.DataFrame(
            columns | {"MAF": np.minimum(locus.af, 1 - locus.af), "sdY": gene.scores.sd}
        ).join(labels[["chrom", "ref", "alt"]])
        for number, signal in enumerate(gene.signals(), 1):
            own = signal.given_others.locus
            factors = pd.Series(
                log_bayes_factors(*own.effects(), QUANTITATIVE_SD * gene.scores.sd), own.variants
            )
            table[f"lbf_variable{number}"] = factors.reindex(
                locus.variants, fill_value=0
            ).to_numpy()
        found = {"tsv": table}
        if ld:
            x = unit_rows(centred(source.dosages(locus.variants).take(gene.donors, axis=1)))
            found["ld.tsv.gz"] = pd.DataFrame((x @ x.T).round(4).astype(np.float32), columns=ids)
        return gene.row.gene_id, found

    with reopened(results, genotypes, job) as study:
        for group in study.groups():
            genes = (
                group.egenes if wanted is None else group.genes[group.genes["gene_id"].isin(wanted)]
            )
            for row in genes.itertuples():
                gene, found = tables_of(group.open(row))
                for suffix, table in found.items():
                    files.write(f"{files.stem(group.name)}/{files.stem(gene)}.{suffix}", table)
