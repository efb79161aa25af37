"""The summaries that figures draw, from a results folder."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.finemapping.stepwise import ConditionalTests
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.io.states import JOINT_TEST
from eqtlnet.io.tables.columns import natural_sort_key
from eqtlnet.models.registry import MODELS
from eqtlnet.networks.genes import centre_dosages, unit_rows
from eqtlnet.plot.overview_panels import Quantiles
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.study.matching.gene_names import GeneNames
from eqtlnet.workflow.reopening.stored_study import StoredGene

FEWEST_IN_A_CLASS = 5  # donors; fewer are not drawn, so that nobody's value can be read off
_MOST_PAIRS, _LOCUS_BINS = 40_000, 200


def gene_row(results: Results, gene: str, group: str | None) -> pd.Series:
    """Return a gene's row, by default in the group where it is strongest."""
    results.require_scan("single genes")
    genes = results.genes.dropna(subset="pvalue")
    genes = genes if group is None else genes[genes["group"] == require_group(results, group)]
    own = genes[genes["gene_id"] == gene]
    own = (
        own
        if len(own) or genes.empty
        else genes[genes["gene_id"] == GeneNames(genes).ids([gene])[0]]
    )
    if own.empty:
        raise InputError(f"{results.path}: has no tested gene {gene!r}")
    return own.loc[own["mlog10p"].idxmax()]


def require_group(results: Results, group: str | None) -> str:
    names = list(results.analysed_groups.values())
    if group is not None and group not in names:
        raise InputError(
            f"{results.path}: has no group {group!r}; it has {quote_examples(names, 9)}"
        )
    return names[0] if group is None else group


def quantiles(results: Results, kind: str, group: str | None) -> Quantiles:
    """``kind`` is "genes", "cis" or "trans". With no group, all are taken together."""
    if kind == "genes":
        genes = results.genes if group is None else results.genes[results.genes["group"] == group]
        return Quantiles.from_mlog10p(genes["mlog10p"].to_numpy(float))
    results.require_scan(f"a plot of {kind} pairs")
    records = [each for each in results.scan_record["groups"] if group in (None, each["name"])]
    rows = pc.field("group").isin([each["name"] for each in records])
    name = {"cis": Tables.cis, "trans": Tables.trans}[kind]
    if results.kind is FolderKind.INTERACT:
        rows &= pc.field("state") == JOINT_TEST
        name = {"cis": Tables.interactions, "trans": Tables.trans_interactions}[kind]
    found = Quantiles.from_mlog10p(
        np.empty(0), sum(each.get("n_trans_tests", 0) for each in records) * (kind == "trans")
    )
    if name in results.tables:
        wanted = rows if group or results.kind is FolderKind.INTERACT else None
        for batch in results.dataset(name).to_batches(["mlog10p"], wanted):
            found.counts += Quantiles.from_mlog10p(batch[0].to_numpy(zero_copy_only=False)).counts
    return found


def gene_counts(results: Results) -> tuple[pd.Series, pd.Series]:
    """Return each group's significant and tested genes."""
    by_group = results.genes["qvalue"].groupby(results.genes["group"], sort=False)
    return by_group.apply(lambda q: int((q <= REPORTED_FDR).sum())), by_group.count()


def chromosome_lengths(genes: pd.DataFrame) -> pd.Series:
    """Return how far each chromosome's genes reach, in natural order."""
    ends = genes.dropna(subset=["chrom", "end"]).groupby("chrom")["end"].max()
    order = sorted(ends.index, key=natural_sort_key)
    return 1.02 * ends[order].astype(float)


def cis_trans(results: Results, group: str) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Return significant pairs, a gene's best per locus; the chromosomes' lengths; and hotspots."""
    genes, place = results.genes.query("group == @group and status == 'ok'"), ["chrom", "pos"]
    rows = [("group", "=", group), ("qvalue", "<=", REPORTED_FDR)]
    trans = results.read(Tables.trans, columns=["gene_id", *place, "mlog10p"], filters=rows)
    hotspots = trans[place][:0]
    if "network" in results.record:
        hotspots = results.hotspots.query("group == @group")[place].drop_duplicates()
        if trans.empty:  # a scan in cis alone still has the instruments' pairs
            edges = results.edges.query("group == @group").dropna(subset="mlog10p")
            leads = genes.set_index("gene_id").loc[edges["regulator"], place]
            trans = leads.assign(
                gene_id=edges["target"].to_numpy(), mlog10p=edges["mlog10p"].to_numpy()
            )
    cis = genes.query(f"qvalue <= {REPORTED_FDR}")[["gene_id", *place, "mlog10p"]]
    kinds = [cis.assign(is_cis=True), trans.assign(is_cis=False)]
    pairs = pd.concat([each for each in kinds if len(each)] or kinds[:1], ignore_index=True)
    pairs = pairs.merge(genes[["gene_id", "chrom", "tss"]].rename(columns={"chrom": "gene_chrom"}))
    known = list(genes["chrom"].unique())
    labels = pd.concat([pairs["chrom"], hotspots["chrom"]]).unique()
    spelt = {
        name: known[k] if k >= 0 else name
        for name, k in zip(labels, match_chromosomes(list(labels), known), strict=True)
    }
    pairs, hotspots = (each.assign(chrom=each["chrom"].map(spelt)) for each in (pairs, hotspots))
    reach = [
        each[place].set_axis(["chrom", "end"], axis=1) for each in (pairs, hotspots) if len(each)
    ]
    lengths = chromosome_lengths(pd.concat([genes[["chrom", "end"]], *reach]))
    pairs["locus"] = pairs["pos"] // (lengths.sum() / _LOCUS_BINS)
    pairs = pairs.sort_values("mlog10p", ascending=False).drop_duplicates(
        ["gene_id", "is_cis", "chrom", "locus"]
    )
    for table, name in ((pairs, "chrom"), (pairs, "gene_chrom"), (hotspots, "chrom")):
        table[name] = lengths.index.get_indexer(table[name])
    return pairs[:_MOST_PAIRS], lengths, hotspots


def sharing(results: Results) -> pd.DataFrame:
    """Return the share of each group's leads with the same sign and p < 0.05 in each other."""
    names, keys = list(results.analysed_groups.values()), ["gene_id", "variant_id", "pos"]
    leads = results.genes.query(f"qvalue <= {REPORTED_FDR}")[["group", *keys, "beta"]]
    if leads.empty:
        return pd.DataFrame(np.nan, names, names)
    rows = [("variant_id", "in", leads["variant_id"].unique().tolist())]
    tests = results.read(Tables.cis, columns=["group", *keys, "beta", "pvalue"], filters=rows)
    both = leads.merge(tests, on=keys, suffixes=("", "_other"))
    both["holds"] = (both["beta"] * both["beta_other"] > 0) & (both["pvalue"] < 0.05)
    return (
        both.groupby(["group", "group_other"])["holds"]
        .mean()
        .unstack()
        .reindex(index=names, columns=names)
    )


def locus(gene: StoredGene) -> pd.DataFrame:
    study, variants = gene.group.study, gene.locus.variants
    x = unit_rows(centre_dosages(study.genotypes.dosages(variants).take(gene.donors, axis=1)))
    table = study.genotypes.label_frame(variants)
    table["r2"] = (x @ x[gene.lead]) ** 2
    table["mlog10p"] = ConditionalTests.from_basis(
        gene.locus, gene.scores, gene.conditioning_basis(variants[:0])
    ).columns()["mlog10p"]
    sets = gene.group.set_members.query("gene_id == @gene.row.gene_id")
    return table.merge(sets.drop(columns="gene_id"), how="left")


def by_genotype(gene: StoredGene) -> pd.DataFrame:
    """Summarise expression, given the covariates, in each class of the lead."""
    lead, locus = gene.lead, gene.locus
    dosages = gene.group.study.genotypes.dosages(locus.variants[[lead]])[0, gene.donors].astype(
        float
    )
    noise = (locus.y - locus.r[lead] * locus.x[lead]) * gene.scores.sd * np.sqrt(len(dosages))
    values = noise + locus.r[lead] * locus.effect_scale[lead] * (dosages - 2 * locus.af[lead])
    classes = pd.Series(values).groupby(np.rint(dosages)).agg(["count", "mean", "std"])
    return classes[classes["count"] >= FEWEST_IN_A_CLASS].reindex(range(3))


def along_state(results: Results, gene: pd.Series, state: str | None) -> tuple[pd.DataFrame, str]:
    """Return the lead's effect along a state, by default its strongest, at the others' means."""
    results.require(FolderKind.INTERACT, "an effect along a state")
    number = next(n for n, name in results.analysed_groups.items() if name == gene["group"])
    names, effects = (
        results.scan_record["groups"][number]["states"],
        np.asarray(gene["effects"], float),
    )
    if state is not None and state not in names:
        raise InputError(
            f"{results.path}: has no state {state!r}; it has {quote_examples(names, 9)}"
        )
    if np.isnan(effects).any():
        return pd.DataFrame(), names[0]
    covariance = np.reshape(gene["covariance"], (len(effects), -1))
    states = IndividualData(results.path).states(number)[1]
    k = (
        int(np.argmax((effects**2 / np.diag(covariance))[1:]))
        if state is None
        else names.index(state)
    )
    values, (low, high) = np.unique(states[:, k]), np.quantile(states[:, k], [0.025, 0.975])
    values = values if len(values) == 2 else np.linspace(low, high, 50)
    loads = np.tile(np.append(1, states.mean(axis=0)), (len(values), 1))
    loads[:, 1 + _levels_beside(k, names, states)] = 0
    loads[:, 1 + k] = values
    curve = {
        "value": values,
        "beta": loads @ effects,
        "se": np.sqrt(np.vecdot(loads @ covariance, loads)),
    }
    return pd.DataFrame(curve), names[k]


def _levels_beside(state: int, names: list[str], values: Floats) -> Indices:
    """Return the indicators of the same category as a state, which no cell has together with it."""
    covariate, is_level, _ = names[state].partition("=")
    is_sibling = np.array([bool(is_level) and name.startswith(f"{covariate}=") for name in names])
    return np.flatnonzero(is_sibling & (values[:, state] @ values == 0))


def scale_of(results: Results) -> str:
    model = MODELS[results.scan_record["study"]["model"]]
    return ", natural logs" if model.takes_counts else ""
