"""Reduces a results folder to what the figures of a whole study draw."""

from typing import Literal

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from eqtlnet.io.states import JOINT_TEST
from eqtlnet.plot.overview_panels import PvalueHistogram
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.tables import Tables
from eqtlnet.settings import REPORTED_FDR

PvalueKind = Literal["genes", "cis", "trans"]

_EQTL_TABLES = {"cis": Tables.cis, "trans": Tables.trans}
_INTERACTION_TABLES = {"cis": Tables.interactions, "trans": Tables.trans_interactions}
_REPLICATION_PVALUE = 0.05  # the conventional nominal level


def pvalue_histogram(results: Results, kind: PvalueKind, group: str | None) -> PvalueHistogram:
    """Count the p-values of genes or of pairs, in one group or else in all together."""
    if kind != "genes":
        return _pair_histogram(results, kind, group)
    genes = results.genes if group is None else results.genes[results.genes["group"] == group]
    return PvalueHistogram.from_mlog10p(genes["mlog10p"].to_numpy(float))


def _pair_histogram(results: Results, kind: PvalueKind, group: str | None) -> PvalueHistogram:
    """Count the p-values of cis or trans pairs, holding one batch of their table at a time."""
    record = results.require_scan(f"a plot of {kind} pairs")
    group_records = [entry for entry in record["groups"] if group in (None, entry["name"])]
    is_in_groups = pc.field("group").isin([entry["name"] for entry in group_records])
    if results.kind is FolderKind.INTERACT:
        table = _INTERACTION_TABLES[kind]
        row_filter = is_in_groups & (pc.field("state") == JOINT_TEST)
    else:
        table = _EQTL_TABLES[kind]
        row_filter = None if group is None else is_in_groups

    n_tests = 0
    if kind == "trans":  # only the smallest of these p-values are in the table
        n_tests = sum(entry.get("n_trans_tests", 0) for entry in group_records)
    histogram = PvalueHistogram.from_mlog10p(np.empty(0), n_tests)
    if table in results.tables:
        for batch in results.dataset(table).to_batches(columns=["mlog10p"], filter=row_filter):
            mlog10p = batch["mlog10p"].to_numpy(zero_copy_only=False)
            histogram.counts += PvalueHistogram.from_mlog10p(mlog10p).counts
    return histogram


def gene_counts(results: Results) -> pd.DataFrame:
    """Return a row per group, with its ``n_significant`` and ``n_tested`` genes."""
    qvalues_by_group = results.genes["qvalue"].groupby(results.genes["group"], sort=False)
    n_significant = qvalues_by_group.apply(lambda qvalues: int((qvalues <= REPORTED_FDR).sum()))
    return pd.DataFrame({"n_significant": n_significant, "n_tested": qvalues_by_group.count()})


def replication_rates(results: Results) -> pd.DataFrame:
    """Return the fraction of each group's leads (rows) that replicate in each group (columns).

    An eGene's lead replicates where its effect has the same sign and is nominally significant.
    """
    groups = list(results.analysed_groups.values())
    pair_key = ["gene_id", "variant_id", "pos"]
    egenes = results.genes[results.genes["qvalue"] <= REPORTED_FDR]
    leads = egenes[["group", *pair_key, "beta"]]
    if leads.empty:
        return pd.DataFrame(np.nan, index=groups, columns=groups)
    tests = results.read(
        Tables.cis,
        columns=["group", *pair_key, "beta", "pvalue"],
        filters=[("variant_id", "in", leads["variant_id"].unique().tolist())],
    )
    retests = leads.merge(tests, on=pair_key, suffixes=("", "_other"))
    has_same_sign = retests["beta"] * retests["beta_other"] > 0
    retests["replicates"] = has_same_sign & (retests["pvalue"] < _REPLICATION_PVALUE)
    rates = retests.groupby(["group", "group_other"])["replicates"].mean()
    return rates.unstack().reindex(index=groups, columns=groups)
