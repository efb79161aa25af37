"""Colocalisation against R's coloc, the formats of GWAS, and overlaps by LD."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from eqtlnet.cli.app import main
from tests.helpers.cohorts import Data, loci
from tests.helpers.paths import STORED

CHANCES = ["h0", "h1", "h2", "h3", "h4"]


@pytest.mark.parametrize("case", range(1, 6))
def test_chances_match_r(case):
    rows = pd.read_csv(STORED / "coloc_inputs.tsv.gz", sep="\t").query("case == @case")
    x = rows.iloc[:-1, 4:].reset_index(drop=True)
    y = rows.iloc[-1:, 4:].set_axis(["gene"])
    labels = pd.DataFrame(
        {"variant_id": rows["variant"][:-1].tolist(), "chrom": 1, "pos": range(1, 31)}
    )
    genes = pd.DataFrame({"gene_id": ["gene"], "chrom": 1, "start": 1})
    results = Data(y, pd.concat([labels, x], axis=1), genes).map(maf=0)
    gwas = labels.assign(beta=rows["beta"][:-1].tolist(), se=rows["se"][:-1].tolist())
    gwas = gwas.assign(n=5000, af1=x.mean(axis=1) / 2)
    for expected in (
        pd.read_csv(STORED / "coloc_abf.tsv", sep="\t").query("case == @case").itertuples()
    ):
        table = eqtlnet.coloc(results, gwas, case_control=expected.type == "cc").coloc
        np.testing.assert_allclose(
            table[CHANCES], [[getattr(expected, h) for h in CHANCES]], atol=1e-6
        )


@pytest.fixture(scope="module")
def study():
    """The trait's causal variants are the weaker eQTLs of the first ten eGenes."""
    data = loci(n_donors=500, n_genes=30, effects=(1.2, 0.8))
    rng = np.random.default_rng(3)
    shared = data.cohort.query("effect == 0.8")[:10]
    places = pd.Index(data.genotypes["variant_id"]).get_indexer(shared["variant_id"])
    z = 9 * np.corrcoef(data.dosages)[:, places].sum(
        axis=1, where=np.arange(1200)[:, None] // 40 == places // 40
    )
    gwas = data.genotypes.iloc[:, :5].assign(beta=(z + rng.normal(0, 0.3, 1200)) / 100, se=0.01)
    return data, data.map(cis_only=True), gwas, shared


def test_the_signal_that_is_shared_colocalises_and_the_other_does_not(study):
    data, results, gwas, shared = study
    results = eqtlnet.coloc(results, {"height": gwas}, trait_sd=1)
    table = results.coloc.merge(data.cohort, on=["gene_id", "variant_id"])
    is_shared = table["variant_id"].isin(shared["variant_id"])
    assert is_shared.sum() >= 8 and (table["h4"][is_shared] > 0.9).all()
    assert (table["h4"][~is_shared] < 0.5).all() and (table["direction"][is_shared] == 1).all()
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    hits = gwas["variant_id"][gwas["beta"].abs() > stats.norm.isf(2.5e-8) / 100]
    leads = results.coloc["variant_id"]
    r2 = (
        np.corrcoef(dosages.loc[leads], dosages.loc[hits])[: len(leads), len(leads) :]
        .__pow__(2)
        .max(axis=1)
    )
    np.testing.assert_allclose(results.overlap["r2"], r2[r2 >= 0.5])


def formats(gwas):
    g = gwas
    flip = np.arange(len(gwas)) % 2 == 0
    a1 = np.where(flip, "A", "G")
    a2 = np.where(flip, "G", "A")
    beta = g["beta"] * (1 - 2 * flip)
    turned = {"effect_allele": np.where(flip, "t", "c"), "other_allele": np.where(flip, "c", "t")}
    plink = {"CHR": 1, "SNP": g["variant_id"], "BP": g["pos"], "A1": a1, "TEST": "ADD"}
    plink2 = {
        "#CHROM": "chr1",
        "POS": g["pos"],
        "ID": ".",
        "REF": "A",
        "ALT": "G",
        "A1": a1,
        "TEST": "ADD",
    }
    return {
        "a.tsv.gz": {
            "chromosome": 1,
            "base_pair_location": g["pos"],
            **turned,
            "beta": beta,
            "standard_error": 0.01,
            "n": "#NA",
        },
        "b.fastGWA": {
            "CHR": 1,
            "SNP": g["variant_id"],
            "POS": g["pos"] + 1000,
            "A1": a1,
            "A2": a2,
            "BETA": beta,
            "SE": 0.01,
        },
        "c.assoc.logistic": plink | {"OR": np.exp(beta), "STAT": beta / 0.01},
        "d.glm.logistic.hybrid": plink2 | {"OR": np.exp(beta), "LOG(OR)_SE": 0.01},
    }


def test_every_format_gives_the_same_result(study, tmp_path, capsys):
    data, results, gwas, _ = study
    for name, columns in formats(gwas).items():
        table = pd.DataFrame(columns)
        if "TEST" in table:
            table = pd.concat([table, table.assign(TEST="age")])
        if "POS" in table and "SNP" in table:
            table["POS"] += 7  # another build
        table.to_csv(tmp_path / name, sep=" " if "assoc" in name else "\t", index=False)
    expected = eqtlnet.coloc(results, gwas, case_control=True).coloc
    data.genotypes.to_csv(tmp_path / "genotypes.tsv", index=False)
    files = [str(tmp_path / name) for name in formats(gwas)]
    main(
        [
            "coloc",
            str(results.path),
            "--case-control",
            "--genotypes",
            str(tmp_path / "genotypes.tsv"),
            "--gwas",
            *files,
        ]
    )
    assert "b: 1,200 variants matched by id" in capsys.readouterr().out
    assert set(results.coloc["trait"]) == set("abcd")
    for _, trait_rows in results.coloc.groupby("trait"):
        np.testing.assert_allclose(
            trait_rows[[*CHANCES, "direction"]], expected[[*CHANCES, "direction"]], atol=1e-9
        )


def test_dropped_variants_are_counted_and_faults_named(study):
    _, results, gwas, _ = study
    odd = pd.concat([gwas, gwas[:2]], ignore_index=True)
    odd.loc[10:12, "alt"] = "C"
    odd.loc[20:23, "se"] = np.nan
    odd.loc[30:34, "pos"] = 5
    record = eqtlnet.coloc(results, odd, trait_sd=1).record["coloc"]["traits"]["trait1"]
    assert record["dropped"] == {
        "other_alleles": 3,
        "no_estimate": 4,
        "not_genotyped": 5,
        "repeated": 4,
    }
    for table, message in (
        (gwas, "give --trait-sd"),
        (gwas.drop(columns="beta"), "has no beta or odds ratio"),
        (gwas.assign(alt="C"), "no variant matches.*1,200 other alleles"),
        (None, "needs --gwas"),
    ):
        with pytest.raises(eqtlnet.InputError, match=message):
            eqtlnet.coloc(results, table)


def test_traits_whose_hits_are_eqtls_stand_out(study):
    data, results, _, _ = study
    quiet = data.genotypes["variant_id"][
        [40 * gene + k for gene in range(2, 30, 3) for k in (5, 35)]
    ]
    hits = pd.DataFrame(
        {
            "DISEASE/TRAIT": ["near"] * 20 + ["far"] * 20,
            "SNPS": [*data.cohort["variant_id"][::2], *quiet],
        }
    )
    tests = eqtlnet.coloc(results, hits=hits).overlap_tests.set_index("trait")
    assert tests.loc["near", "pvalue"] < 1e-6 and tests.loc["far", "n_with"] == 0
