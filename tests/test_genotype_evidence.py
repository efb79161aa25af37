"""What a file of genotypes says of its own calls is used."""

import numpy as np
import pandas as pd
import pytest
from cohorts import LABELS, assert_same_tables, bulk, loci
from files import write_pgen, write_table, write_vcf

import eqtlnet
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.io.genotypes.formats import open_genotypes

CALLS = np.array(["0/0", "0/1", "1/1"], object)


def read(path):
    file = open_genotypes(path)
    genotypes = file.load(np.arange(len(file.samples)), Scratch(1 << 30), lambda amount: None)
    return genotypes.dosages(np.arange(genotypes.n_variants))


def vcf(path, chrom, positions, fields, cells):
    """Write a record per row of ``cells``."""
    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
        "\t".join(
            [
                "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT",
                *(f"d{k}" for k in range(len(cells[0]))),
            ]
        ),
    ]
    for pos, row in zip(positions, cells, strict=True):
        lines.append("\t".join([chrom, str(pos), ".", "A", "G", ".", ".", ".", fields, *row]))
    path.write_text("\n".join(lines) + "\n")
    return path


def with_column(path, column, values):
    """Set a column of a VCF's records."""
    lines = path.read_text().splitlines()
    header = [line for line in lines if line.startswith("#")]
    records = [line.split("\t") for line in lines[len(header) :]]
    for record, value in zip(records, values, strict=True):
        record[column] = value
    path.write_text("\n".join([*header, *map("\t".join, records)]) + "\n")


@pytest.mark.parametrize("layout", ["traw", "A1 and A2", "A1 of ref or alt"])
def test_effects_are_of_alt_whichever_allele_a_table_counts(samples, layout, tmp_path):
    labels = samples.genotypes[LABELS]
    counts_ref = np.ones(len(labels), bool)
    if layout == "traw":
        labels = labels.set_axis(["SNP", "CHR", "POS", "COUNTED", "ALT"], axis=1)
        labels.insert(2, "(C)M", 0)
    elif layout == "A1 and A2":
        labels, counts_ref = labels.rename(columns={"alt": "A1", "ref": "A2"}), ~counts_ref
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


@pytest.mark.parametrize("label", ["PAR1", "PAR2", "XY", "25", "chrXY"])
def test_pseudoautosomal_variants_are_cis_to_genes_on_x(samples, label):
    genes = samples.genes.assign(chrom=samples.genes["chrom"].astype(str).replace("3", "X"))
    genotypes = samples.genotypes.assign(
        chrom=samples.genotypes["chrom"].astype(str).replace("3", label)
    )
    cis = samples.map(genes=genes, genotypes=genotypes).cis
    pd.testing.assert_frame_equal(
        cis.drop(columns="chrom"), samples.map().cis.drop(columns="chrom")
    )


@pytest.mark.parametrize("others", [[], ["26", "27", "X"]], ids=["zebrafish", "cattle"])
def test_an_autosome_25_stays_itself(others):
    known = [*map(str, range(1, 26)), *others]
    assert match_chromosomes(["23"], known).tolist() == [22]
    assert match_chromosomes(["23", "25"], known).tolist() == [22, 24]


def test_one_copy_counts_as_two_beside_missing_calls(tmp_path):
    cells = [
        ["1:0.95", ".:.", "1|0:1", ".:0.6", ".:0.4", "1:."],
        ["0:0.05", "0/0:0", "1|1:2", "0/1:0.9", "1:0.9", "0:0"],
    ]
    dosages = read(vcf(tmp_path / "x.vcf", "chrX", [5_000_000, 6_000_000], "GT:DS", cells))
    expected = [[1.9, -1, 1, 0.6, 0.8, 2], [0.1, 0, 2, 0.9, 1.8, 0]]
    np.testing.assert_allclose(dosages.clip(-1), expected, atol=1e-6)


def test_a_haploid_autosome_has_the_scale_of_its_calls(tmp_path):
    dosages = read(vcf(tmp_path / "y.vcf", "4", [10], "GT:DS", [["1:0.9", "0:0.1", "1:."]]))
    np.testing.assert_allclose(dosages, [[1.8, 0.2, 2]], atol=1e-6)


def chromosome_x(n_variants=300, n_males=30):
    """Return positions, dosages from 0 to 2, and those with the males' one copy as 0 or 1."""
    rng = np.random.default_rng(0)
    positions = np.linspace(100_000, 155_900_000, n_variants).astype(int)
    is_single = (positions > 2_700_000)[:, None] & (np.arange(60) < n_males)
    first, second = rng.random((2, n_variants, 60)) < rng.uniform(0.3, 0.5, (n_variants, 1))
    doubled = 0.99 * np.where(is_single, 2 * first, 1 * first + second)
    return positions, doubled, np.where(is_single, doubled / 2, doubled)


@pytest.mark.parametrize("n_males", [0, 30, 60])
@pytest.mark.parametrize("is_doubled", [False, True])
def test_x_with_dosages_alone_is_from_0_to_2_in_everyone(n_males, is_doubled, tmp_path):
    positions, doubled, single = chromosome_x(n_males=n_males)
    given = (doubled if is_doubled else single).round(4)
    table = (
        pd.DataFrame(given).add_prefix("d").assign(variant_id=positions, chrom="X", pos=positions)
    )
    for source in (vcf(tmp_path / "x.vcf", "X", positions, "DS", given.astype(str)), table):
        np.testing.assert_allclose(read(source), doubled, atol=1e-4)


def test_too_little_of_x_to_tell_the_ploidy_is_refused(tmp_path):
    positions, _, single = chromosome_x()
    path = vcf(tmp_path / "x.vcf", "X", positions[50:54], "DS", single[50:54].astype(str))
    with pytest.raises(eqtlnet.InputError, match="keep GT beside DS"):
        read(path)


def test_variants_in_overlapping_files_are_tested_once(tmp_path):
    data = loci(n_genes=6, effects=(1.5,))
    first, second = data.genotypes[:150], data.genotypes[30:].copy()
    second.loc[:99, ["ref", "alt", "variant_id"]] = "G", "A", "."  # as another chunk may have them
    second.loc[:99, data.donors] = 2 - second.loc[:99, data.donors]
    paths = [
        write_vcf(tmp_path / f"{name}.vcf", data.but(genotypes=part))
        for name, part in (("a", first), ("b", second))
    ]
    results, expected = data.map(genotypes=paths), data.map()
    assert results.record["study"]["removed"]["variants"] == {"duplicate": 120}
    assert_same_tables(results, expected)
    pd.testing.assert_frame_equal(
        eqtlnet.finemap(results).finemap, eqtlnet.finemap(expected).finemap
    )


def test_of_repeated_records_the_most_complete_is_kept_and_other_variants_stay(samples):
    gappy = samples.genotypes[:1].copy()
    gappy[samples.donors[:20]] = np.nan
    another = samples.genotypes[50:51].assign(
        **samples.genotypes.loc[0, LABELS[1:]], variant_id="other"
    )
    results = samples.map(genotypes=pd.concat([gappy, samples.genotypes, another]), trans_p=1)
    tested = pd.concat([results.cis, results.trans])["variant_id"].value_counts()
    assert tested["snp1"] == tested["other"] == len(samples.genes)


@pytest.mark.parametrize("kind", ["vcf", "pgen"])
def test_failed_and_poorly_imputed_variants_are_left_out(samples, kind, tmp_path):
    filters = ["PASS", "VQSRTranche99", ".", "PASS;GENOTYPED", "PASS", "PASS"] * 15
    info = ["R2=0.3", "R2=1", "AF=0.1;DR2=0.05", ".", "ER2=0.01;R2=0.9", "INFO=0.2"] * 15
    if kind == "vcf":
        path = write_vcf(tmp_path / "g.vcf", samples)
        with_column(path, 6, filters)
        with_column(path, 7, info)
    else:
        path = write_pgen(tmp_path / "g", samples)
        table = pd.read_csv(tmp_path / "g.pvar", sep="\t", skiprows=1)
        write_table(tmp_path / "g.pvar", table.assign(FILTER=filters, INFO=info))
    results = samples.map(genotypes=path)
    removed = results.record["study"]["removed"]["variants"]
    assert removed == {"failed_filter": 15, "poorly_imputed": 30}
    good = samples.genotypes[np.isin(np.arange(90) % 6, [0, 3, 4])]
    assert_same_tables(results, samples.map(genotypes=good))
    assert set(eqtlnet.finemap(results, max_p=1).finemap["variant_id"]) <= set(good["variant_id"])
    assert_same_tables(samples.map(genotypes=path, min_r2=0, keep_failed=True), samples.map())


def test_donors_with_no_calls_are_left_out():
    data = bulk(n_donors=60)
    kinship = pd.DataFrame(np.eye(60) + 0.1, data.donors, data.donors)
    genotypes = data.genotypes.assign(**dict.fromkeys(data.donors[:9], np.nan))
    results = data.map(genotypes=genotypes, kinship=kinship)
    assert results.record["study"]["removed"]["donors"] == {"no_calls": 9}
    without = data.map(genotypes=genotypes.drop(columns=data.donors[:9]), kinship=kinship)
    assert_same_tables(results, without)
    assert eqtlnet.finemap(results, max_p=1).record["finemap"]


def test_genes_that_differ_by_sex_get_no_eqtl_on_x():
    data, (positions, doubled, _) = bulk(n_donors=60, egene_share=0), chromosome_x(n_males=20)
    is_male = np.arange(60) < 20
    doubled[0] = is_male  # a pseudoautosomal allele that only Y carries
    on_x = pd.DataFrame(doubled, columns=data.donors)
    on_x = on_x.assign(variant_id=positions, chrom="X", pos=positions, ref="A", alt="G")
    data = data.but(genotypes=pd.concat([data.genotypes, on_x]), expression=data.expression.copy())
    data.expression.iloc[:5] += 2 * is_male
    results = data.map()
    assert results.record["groups"][0]["covariates"] == ["sex from X"]
    assert results.record["groups"][0]["n_trans_significant"] == 0
    assert_same_tables(results, data.map(covariates=pd.DataFrame({"male": is_male}, data.donors)))
