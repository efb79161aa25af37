"""Views of results that many tests compare."""

import pandas as pd

KEYS = ["group", "gene_id", "variant_id"]


def all_pairs(results):
    pairs = pd.concat([results.cis, results.trans.drop(columns="qvalue")])
    return pairs.set_index(KEYS).sort_index()


def joint_tests(results):
    return results.interactions.query("state == 'joint' and status == 'ok'")


def with_truth(table, truth):
    keys = pd.MultiIndex.from_frame(truth[KEYS[1:]])
    return table.assign(causal=pd.MultiIndex.from_frame(table[KEYS[1:]]).isin(keys))


def tail_ratio(results, level):
    tests = sum(group["n_trans_tests"] for group in results.record["groups"])
    return (results.trans["pvalue"] < level).sum() / tests / level


def named(edges):
    return set(zip(edges["regulator"], edges["target"], strict=True))


def contents(path):
    return {each: each.read_bytes() for each in path.rglob("*") if each.is_file()}
