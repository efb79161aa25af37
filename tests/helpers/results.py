"""Views of results that many tests compare."""

import pandas as pd

KEYS = ["group", "gene_id", "variant_id"]


def all_pairs(results):
    """Return cis and trans pairs in one sorted table, indexed by group, gene and variant."""
    pairs = pd.concat([results.cis, results.trans.drop(columns="qvalue")])
    return pairs.set_index(KEYS).sort_index()


def joint_tests(results):
    """Return the tests of all states together, for the pairs that could be fitted."""
    return results.interactions.query("state == 'joint' and status == 'ok'")


def with_truth(table, truth):
    """Add the column ``causal``: whether ``truth`` lists the gene and variant of a row."""
    keys = pd.MultiIndex.from_frame(truth[KEYS[1:]])
    return table.assign(causal=pd.MultiIndex.from_frame(table[KEYS[1:]]).isin(keys))


def tail_ratio(results, level):
    """Return how many trans p-values are under ``level``, over how many chance would give."""
    tests = sum(group["n_trans_tests"] for group in results.record["groups"])
    return (results.trans["pvalue"] < level).sum() / tests / level


def edge_set(edges):
    """Return the set of (regulator, target) pairs."""
    return set(zip(edges["regulator"], edges["target"], strict=True))


def contents(path):
    """Return the bytes of every file under a folder, by path."""
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}
