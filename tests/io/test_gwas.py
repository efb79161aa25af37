"""Every layout of summary statistics gives the plain one's answer, or a refusal."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from tests.helpers.cohorts import loci
from tests.helpers.files import write_table


@pytest.fixture(scope="module")
def study():
    """A scan, and a trait that shares the first gene's eQTL."""
    data = loci(n_genes=3, effects=(1,))
    rng = np.random.default_rng(0)
    trait = data.genotypes[["variant_id", "chrom", "pos"]].assign(se=0.01, freq=0.3, n=20_000)
    trait["z"] = rng.normal(size=120) + 9 * (trait["variant_id"] == data.cohort["variant_id"][0])
    trait = trait.assign(beta=trait["z"] * 0.01, p=2 * stats.norm.sf(trait["z"].abs()))
    return data.map(), trait


def colocalised(results, table, path, **options):
    rows = eqtlnet.coloc(results, write_table(path / "t.tsv", pd.DataFrame(table)), **options).coloc
    return rows[["h1", "h3", "h4", "direction", "n_variants"]]


def plain(t, **changes):
    columns = {"rsid": t["variant_id"], "effect_allele": "G", "other_allele": "A"}
    return columns | {"beta": t["beta"], "standard_error": t["se"], "p_value": t["p"]} | changes


LAYOUTS = {
    "REGENIE": lambda t: {
        "CHROM": t["chrom"], "GENPOS": t["pos"], "ALLELE0": "G", "ALLELE1": "A", "BETA": -t["beta"],
        "SE": t["se"], "LOG10P": -np.log10(t["p"]),
    },
    "BOLT-LMM": lambda t: {
        "CHR": t["chrom"], "BP": t["pos"], "GENPOS": 0.5, "ALLELE1": "A", "ALLELE0": "G",
        "BETA": -t["beta"], "SE": t["se"], "P_BOLT_LMM_INF": t["p"],
    },
    "SAIGE": lambda t: {
        "MarkerID": t["variant_id"], "Allele1": "G", "Allele2": "A", "AF_Allele2": 0.7,
        "BETA": -t["beta"], "SE": t["se"], "Tstat": -t["z"] / t["se"], "p.value": t["p"],
    },
    "METAL": lambda t: {
        "MarkerName": t["variant_id"], "Allele1": "a", "Allele2": "g", "Effect": -t["beta"],
        "StdErr": t["se"], "P-value": t["p"],
    },
    "no odds ratios": lambda t: plain(t, odds_ratio="NA"),
    "no errors": lambda t: plain(t, standard_error="NA"),
    "some errors": lambda t: plain(t, standard_error=t["se"].where(t["z"] < 0)),
    "no rsid": lambda t: plain(t, rsid="NA", variant_id=t["variant_id"]),
    "an interval": lambda t: plain(
        t, standard_error="NA", p_value="NA",
        ci_lower=t["beta"] - 0.0196, ci_upper=t["beta"] + 0.0196
    ),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_plain_ones_result(study, layout, tmp_path):
    results, trait = study
    expected = colocalised(results, plain(trait), tmp_path, trait_sd=5)
    assert expected["h4"][0] > 0.9 and expected["direction"][0] == 1
    rows = colocalised(results, LAYOUTS[layout](trait), tmp_path, trait_sd=5)
    pd.testing.assert_frame_equal(rows, expected, atol=1e-4)
    assert results.record["coloc"]["traits"]["t"]["trait_sd"] == 5


def test_a_pvalue_too_small_for_a_float_is_the_strongest_hit(study, tmp_path):
    results, trait = study
    lead = trait["z"].idxmax()
    table = pd.DataFrame(plain(trait)).drop(columns="standard_error").astype({"p_value": str})
    table.loc[lead, ["beta", "p_value"]] = 0.45, mpmath.nstr(mpmath.erfc(45 / mpmath.sqrt(2)), 8)
    assert colocalised(results, table, tmp_path, trait_sd=1)["h4"][0] > 0.99
    assert results.coloc["trait_mlog10p"][0] == pytest.approx(441.5, abs=0.1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: plain(t, beta=np.exp(t["beta"])), "odds ratios"),
        (lambda t: plain(t, beta=np.exp(t["beta"]), standard_error="NA"), "odds ratios"),
        (lambda t: plain(t, standard_error=t["se"] ** 2), "contradict"),
        (lambda t: plain(t, p_value=-np.log10(t["p"])), "outside 0 to 1"),
        (lambda t: plain(t, beta="NA", odds_ratio=t["beta"]), "negative odds ratios"),
        (lambda t: plain(t, standard_error="NA", p_value=t["p"].round(9)), "p-value of 0"),
        (lambda t: t.assign(Allele1="A", Allele2="G"), "which allele"),
    ],
)
def test_a_file_that_contradicts_itself_or_is_ambiguous_is_refused(study, change, words, tmp_path):
    results, trait = study
    with pytest.raises(eqtlnet.InputError, match=words):
        colocalised(results, change(trait), tmp_path, trait_sd=1)
