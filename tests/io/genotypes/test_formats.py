"""Genotypes give the same tables from every format."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import LABELS, bulk
from tests.helpers.files import (
    CALLS,
    GENOTYPE_WRITERS,
    write_bed,
    write_by_chromosome,
    write_pgen,
    write_table,
    write_vcf,
)


@pytest.fixture
def gappy(samples):
    """Missing calls, and a genotyped donor with no expression."""
    missing = np.random.default_rng(0).random((90, 40)) < 0.04
    samples.genotypes[samples.donors] = np.where(missing, np.nan, samples.dosages)
    return samples.but(expression=samples.expression.drop(columns="donor5"))


@pytest.mark.parametrize("kind", GENOTYPE_WRITERS)
def test_hard_calls(gappy, kind, tmp_path):
    results = gappy.map(genotypes=GENOTYPE_WRITERS[kind](tmp_path, gappy), trans_p=0.1)
    assert_same_tables(results, gappy.map(trans_p=0.1))
    assert results.record["groups"][0]["removed"]["variants"]["missing_calls"] > 0


@pytest.mark.parametrize("kind", ["pgen", "vcf DS", "vcf GT:DS", "bcf", "table"])
def test_dosages(gappy, kind, tmp_path):
    doubt = np.random.default_rng(1).integers(3, size=(90, 40)) / 8
    gappy.genotypes[gappy.donors] = gappy.dosages + (1 - gappy.dosages) * doubt
    results = gappy.map(genotypes=GENOTYPE_WRITERS[kind](tmp_path, gappy))
    assert_same_tables(results, gappy.map())
    assert results.record["study"]["has_dosages"]


def test_plink_counts_the_first_allele_of_the_bim(samples, tmp_path):
    bed = write_bed(tmp_path / "g.bed", samples)
    bed.write_bytes(bed.read_bytes()[:3] + bytes([0b00000000] * 3 + [0b11111111] * 7) * 90)
    cis = samples.map(genotypes=bed).cis
    assert bed.with_suffix(".bim").read_text().split()[4:6] == ["G", "A"]
    assert set(zip(cis["alt"], cis["af"], strict=True)) == {("G", 0.3)}


@pytest.mark.parametrize("kind", ["vcf", "pgen"])
def test_multiallelic_sites_are_counted_and_missing_ids_made(samples, kind, tmp_path):
    samples.genotypes.loc[3, "alt"] = "G,T"
    samples.genotypes.loc[5, "variant_id"] = "."
    results = samples.map(genotypes=GENOTYPE_WRITERS[kind](tmp_path, samples))
    samples.genotypes.loc[5, "variant_id"] = f"1:{samples.genotypes.loc[5, 'pos']}:A:G"
    assert_same_tables(results, samples.map(genotypes=samples.genotypes.drop(index=3)))
    assert results.record["study"]["removed"]["variants"] == {"multiallelic": 1}


def test_a_file_that_lacks_some_donors_costs_no_other_file_its_donors(samples, tmp_path):
    paths = write_by_chromosome(tmp_path, samples, write_bed, ".bed")
    last = samples.genotypes["chrom"].astype(int) == 3
    out = tmp_path / "out"
    write_bed(paths[2], samples.but(genotypes=samples.genotypes[last].iloc[:, :-2]))
    samples.genotypes.loc[last, samples.donors[-2:]] = np.nan
    inputs = {
        k: write_table(tmp_path / k, v, index=k == "expression") for k, v in samples.inputs.items()
    }
    files = [f"--{name}={inputs[name]}" for name in ("expression", "genes")]
    main(["run", *files, "--genotypes", *map(str, paths), f"--out={out}"])
    assert_same_tables(eqtlnet.finemap(out), samples.map())
    with pytest.raises(eqtlnet.InputError, match="same variant"):
        samples.map(genotypes=[inputs["genotypes"], paths[0]])


def test_geuvadis_from_plink_and_from_bgen(public):
    """The two files have different sites, some different calls, and their own order of alleles."""
    data = public / "geuvadis_formats"
    tables = []
    inputs = {
        "expression": "CEU_YRI_Expr",
        "genes": "CEU_Annot",
        "covariates": "CEU_YRI_covariates",
    }
    inputs = {role: data / f"Geuvadis_{name}.txt" for role, name in inputs.items()}
    sheet = pd.read_csv(data / "Geuvadis_CEU_gte.txt", sep="\t", header=None)
    for suffix in ("bed", "bgen"):
        options = {"genotypes": data / f"Geuvadis.{suffix}", "cis_only": True}
        shared = sheet[~sheet[0].isin(["NA07346", "NA11993"])]
        tables.append(eqtlnet.map(**inputs, **options, samples=shared).cis)
    merged = tables[0].merge(tables[1], on=["gene_id", "pos"])
    sign = np.where(merged["alt_x"] == merged["alt_y"], 1, -1)
    assert np.corrcoef(merged["stat_x"], sign * merged["stat_y"])[0, 1] > 0.97
    assert np.isclose(merged["beta_x"], sign * merged["beta_y"]).mean() > 0.5


@pytest.mark.parametrize("layout", ["traw", "A1 and A2", "A1 of ref or alt"])
def test_effects_are_of_alt_whichever_allele_a_table_counts(samples, layout, tmp_path):
    labels = samples.genotypes[LABELS]
    counts_ref = np.ones(len(labels), bool)
    if layout == "traw":
        labels = labels.set_axis(["SNP", "CHR", "POS", "COUNTED", "ALT"], axis=1)
        labels.insert(2, "(C)M", 0)
    elif layout == "A1 and A2":
        labels = labels.rename(columns={"alt": "A1", "ref": "A2"})
        counts_ref = ~counts_ref
    else:
        counts_ref[::2] = False
        labels = labels.assign(A1=labels["ref"].where(counts_ref, labels["alt"]))
    dosages = np.where(counts_ref[:, None], 2 - samples.dosages, samples.dosages)
    table = pd.concat([labels, pd.DataFrame(dosages, columns=samples.donors)], axis=1)
    assert_same_tables(
        samples.map(genotypes=write_table(tmp_path / "g.traw", table)), samples.map()
    )


def test_a_call_stands_in_for_a_missing_dosage(samples, tmp_path):
    rng = np.random.default_rng(0)

    def spell(value):
        return f"{CALLS[int(value)]}:{'.' if rng.random() < 0.4 else value}"

    path = write_vcf(tmp_path / "g.vcf", samples, "GT:DS", spell)
    assert_same_tables(samples.map(genotypes=path), samples.map())


def test_alleles_in_the_order_of_their_frequency_are_pointed_out(tmp_path):
    data = bulk(n_variants=900)
    x = data.dosages
    for dosages, is_said in (
        (np.where(np.arange(900)[:, None] % 4, x, 2 - x), False),
        (np.where(x.mean(axis=1, keepdims=True) > 1, 2 - x, x), True),
    ):
        data.genotypes[data.donors] = dosages
        summary = data.map(genotypes=write_bed(tmp_path / "g.bed", data)).summary()
        assert ("always the rarer allele" in summary) == is_said


def test_a_rare_fractional_dosage_survives_in_several_pgen_files(samples, tmp_path, monkeypatch):
    monkeypatch.setattr("eqtlnet.io.genotypes.plink._N_PROBED_VARIANTS", 2)
    dosages = samples.dosages
    dosages[10] *= 0.75  # which the format holds exactly
    samples.genotypes[samples.donors] = dosages
    files = write_by_chromosome(tmp_path, samples, write_pgen, "")
    assert_same_tables(samples.map(genotypes=files, trans_p=1), samples.map(trans_p=1))
