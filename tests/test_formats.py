"""The same cohort gives the same tables from every format."""

import gzip

import numpy as np
import pandas as pd
import pytest
from cohorts import assert_same_tables
from files import (
    convert_vcf,
    write_bed,
    write_bgen,
    write_by_chromosome,
    write_pgen,
    write_table,
    write_vcf,
)

import eqtlnet


@pytest.fixture
def gappy(samples):
    """Missing calls, and a genotyped donor with no expression."""
    missing = np.random.default_rng(0).random((90, 40)) < 0.04
    samples.genotypes[samples.donors] = np.where(missing, np.nan, samples.dosages)
    return samples.but(expression=samples.expression.drop(columns="donor5"))


WRITERS = {
    "bed": lambda folder, data: write_bed(folder / "g.v1.bed", data),
    "bed prefix": lambda folder, data: write_bed(folder / "g.v1.bed", data).with_suffix(""),
    "pgen": lambda folder, data: write_pgen(folder / "g", data),
    "vcf": lambda folder, data: write_vcf(folder / "g.vcf", data),
    "vcf DS": lambda folder, data: write_vcf(folder / "g.vcf", data, "DS"),
    "vcf GT:DS": lambda folder, data: write_vcf(folder / "g.vcf", data, "GT:DS"),
    "vcf.gz": lambda folder, data: convert_vcf(
        write_vcf(folder / "g.vcf", data), folder / "g.vcf.gz"
    ),
    "bcf": lambda folder, data: convert_vcf(
        write_vcf(folder / "g.vcf", data, "GT:DS"), folder / "g.bcf"
    ),
    "bgen": lambda folder, data: write_bgen(folder / "g.bgen", data),
    "bgen and sample": lambda folder, data: write_bgen(folder / "g.bgen", data, with_ids=False),
    "vcf list": lambda folder, data: write_by_chromosome(folder, data, write_vcf, ".vcf"),
    "bed pattern": lambda folder, data: (
        write_by_chromosome(folder, data, write_bed, ".bed") and folder / "chr*"
    ),
    "parquet": lambda folder, data: (
        data.genotypes.to_parquet(folder / "g.parquet") or folder / "g.parquet"
    ),
    "table": lambda folder, data: write_table(folder / "g.tsv.gz", data.genotypes, na_rep="NA"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_hard_calls(gappy, kind, tmp_path):
    results = gappy.map(genotypes=WRITERS[kind](tmp_path, gappy), trans_p=0.1)
    assert_same_tables(results, gappy.map(trans_p=0.1))
    assert results.record["groups"][0]["removed"]["variants"]["missing_calls"] > 0


@pytest.mark.parametrize("kind", ["pgen", "vcf DS", "vcf GT:DS", "bcf", "table"])
def test_dosages(gappy, kind, tmp_path):
    doubt = np.random.default_rng(1).integers(3, size=(90, 40)) / 8
    gappy.genotypes[gappy.donors] = gappy.dosages + (1 - gappy.dosages) * doubt
    results = gappy.map(genotypes=WRITERS[kind](tmp_path, gappy))
    assert_same_tables(results, gappy.map())
    assert results.record["study"]["has_dosages"]


def test_plink_counts_the_first_allele_of_the_bim(samples, tmp_path):
    bed = write_bed(tmp_path / "g.bed", samples)
    bed.write_bytes(bed.read_bytes()[:3] + bytes([0b00000000] * 3 + [0b11111111] * 7) * 90)
    cis = samples.map(genotypes=bed).cis
    assert bed.with_suffix(".bim").read_text().split()[4:6] == ["G", "A"]
    assert set(zip(cis["alt"], cis["af"], strict=True)) == {("G", 0.3)}


@pytest.mark.parametrize("fields", ["GT", "GT:DS"])
def test_one_copy_of_x_counts_as_two(samples, fields, tmp_path):
    samples.genotypes["chrom"], samples.genes["chrom"] = "X", "chrX"
    spelt = {"GT": ["0", "0/1", "1"], "GT:DS": ["0:0", "0/1:1", "1:1"]}[fields]
    path = write_vcf(tmp_path / "g.vcf", samples, fields, lambda value: spelt[int(value)])
    assert_same_tables(samples.map(genotypes=path), samples.map())


@pytest.mark.parametrize("kind", ["vcf", "pgen"])
def test_multiallelic_sites_are_counted_and_missing_ids_made(samples, kind, tmp_path):
    samples.genotypes.loc[3, "alt"], samples.genotypes.loc[5, "variant_id"] = "G,T", "."
    results = samples.map(genotypes=WRITERS[kind](tmp_path, samples))
    samples.genotypes.loc[5, "variant_id"] = f"1:{samples.genotypes.loc[5, 'pos']}:A:G"
    assert_same_tables(results, samples.map(genotypes=samples.genotypes.drop(index=3)))
    assert results.record["study"]["removed"]["variants"] == {"multiallelic": 1}


@pytest.mark.parametrize("kind", ["bed", "pgen", "vcf", "vcf.gz", "bcf", "table"])
def test_a_truncated_genotype_file_is_refused(samples, kind, tmp_path):
    given = WRITERS[kind](tmp_path, samples)
    path = given.with_suffix(".pgen") if kind == "pgen" else given
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(eqtlnet.InputError, match=path.name):
        samples.map(genotypes=given)


@pytest.mark.parametrize("layout", ["table", "turned", "fastqtl", "qtltools"])
def test_expression_tables(samples, layout, tmp_path):
    genes, table = samples.genes, samples.expression.reset_index()
    if layout in ("fastqtl", "qtltools"):
        bed = pd.DataFrame(
            {
                "#Chr": "chr" + genes["chrom"].astype(str),
                "start": genes["start"] - 1,
                "end": genes["start"],
            }
        )
        table = pd.concat([bed, table], axis=1)
        if layout == "qtltools":
            table.insert(4, "gid", ".")
            table.insert(5, "strand", "-")
    elif layout == "turned":
        table = samples.expression.T.reset_index()
    path = write_table(tmp_path / "expression.txt.gz", table)
    results = samples.map(expression=path, genes=genes if layout in ("table", "turned") else None)
    pd.testing.assert_frame_equal(results.cis, samples.map().cis)


@pytest.mark.parametrize("kind", ["gtf", "exons", "bed", "names"])
def test_genes_have_strands_and_are_found_by_id_version_or_name(samples, kind, tmp_path):
    genes = samples.genes.assign(strand=["+", "-"] * 15, end=samples.genes["start"] + 400_000)
    expected = genes.assign(
        start=genes["start"].where(genes["strand"] == "+", genes["end"]), strand="+"
    )
    ids = [f"ENSG{number:011}" for number in range(30)]
    path = tmp_path / ("genes.bed" if kind == "bed" else "genes.gtf.gz")
    lines = [] if kind == "bed" else ["#!genome-build test"]
    for gene, ensembl in zip(genes.itertuples(), ids, strict=True):
        spans = (
            [(gene.start, gene.start + 9), (gene.end - 9, gene.end)]
            if kind == "exons"
            else [(gene.start, gene.end)]
        )
        for start, end in spans:
            feature = "exon" if kind == "exons" else "gene"
            about = f'gene_id "{ensembl}.4"; gene_name "{gene.gene_id}";'
            gtf = f"chr{gene.chrom}\tx\t{feature}\t{start}\t{end}\t.\t{gene.strand}\t.\t{about}"
            lines.append(
                f"{gene.chrom}\t{start - 1}\t{end}\t{ensembl}\t0\t{gene.strand}"
                if kind == "bed"
                else gtf
            )
    text = "\n".join(lines).encode()
    path.write_bytes(text if kind == "bed" else gzip.compress(text))
    expression = samples.expression if kind == "names" else samples.expression.set_axis(ids)
    results = samples.map(expression=expression, genes=path)
    assert results.genes["tss"].tolist() == expected["start"].tolist()
    np.testing.assert_array_equal(results.cis["beta"], samples.map(genes=expected).cis["beta"])


SAVED_AS = {
    "commas": lambda text: text.replace("\t", ","),
    "semicolons and decimal commas": lambda text: text.replace("\t", ";").replace(".", ","),
    "decimal commas": lambda text: text.replace(".", ","),
    "aligned with spaces": lambda text: text.replace("\t", "   ").replace("\n", " \n  "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Table S1, as sent\t\t\n\n" + text,
    "blank rows": lambda text: (
        text.replace("\n", "\n\n\t\t\n", 4) + "\t" * text.split("\n")[0].count("\t")
    ),
    "empty columns": lambda text: text.replace("\n", "\t\t\n"),
    "quoted": lambda text: '"' + text.replace("\t", '"\t"').replace("\n", '"\n"')[:-1],
    "padded": lambda text: text.replace("\t", " \t "),
    "ids last": lambda text: "".join(
        "\t".join(line.split("\t")[::-1]) + "\n" for line in text.splitlines()
    ),
    "row numbers": lambda text: "".join(
        f"{i or ''}\t{line}\n" for i, line in enumerate(text.splitlines())
    ),
    "capitals": lambda text: text.replace("gene_id", "Gene ID").replace("chrom", "CHROM"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_tables_as_people_save_them(samples, form, tmp_path):
    rng = np.random.default_rng(2)
    covariates = pd.DataFrame(
        {"id": samples.donors, "age": rng.normal(size=40), "site": list("ab") * 20}
    )
    tables = {
        "expression": samples.expression.reset_index(), "genotypes": samples.genotypes,
        "genes": samples.genes, "covariates": covariates,
    }  # fmt: skip
    for name, table in tables.items():
        (tmp_path / name).write_bytes(SAVED_AS[form](table.to_csv(sep="\t", index=False)).encode())
    assert_same_tables(
        eqtlnet.map(**{name: tmp_path / name for name in tables}),
        samples.map(covariates=covariates),
    )


def test_ids_stay_text_and_r_headers_are_understood(samples, tmp_path):
    ids = {donor: f"{number:03}" for number, donor in enumerate(samples.donors)}
    samples = samples.but(
        expression=samples.expression.rename(columns=ids),
        genotypes=samples.genotypes.rename(columns=ids),
    )
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(40, 2)), samples.donors, ["a", "b"])
    path = write_table(tmp_path / "c.txt", table, index=True, index_label=False)
    assert_same_tables(samples.map(covariates=path), samples.map(covariates=table))


@pytest.mark.parametrize("form", ["index", "column after row numbers", "turned"])
def test_numeric_ids_are_not_confused_with_row_numbers(samples, form, tmp_path):
    table = pd.DataFrame({"age": np.random.default_rng(4).integers(1, 40, 40)}, samples.donors)
    expected, numbers = samples.map(covariates=table), np.random.default_rng(5).permutation(40)
    ids = dict(zip(samples.donors, numbers, strict=True))
    table = table.rename(index=ids)
    if form == "column after row numbers":
        table = write_table(tmp_path / "c.tsv", table.reset_index(names="subject"), index=True)
    results = samples.map(
        expression=samples.expression.rename(columns=ids),
        genotypes=samples.genotypes.rename(columns=ids),
        covariates=table.T if form == "turned" else table,
    )
    assert_same_tables(results, expected)


def test_a_truncated_plain_gzip_vcf_is_refused(samples, tmp_path):
    whole = gzip.compress(write_vcf(tmp_path / "g.vcf", samples).read_bytes())
    (tmp_path / "g.vcf.gz").write_bytes(whole[:-200])
    with pytest.raises(eqtlnet.InputError, match=r"g\.vcf\.gz"):
        samples.map(genotypes=tmp_path / "g.vcf.gz")


def test_a_covariate_with_no_name_is_still_used(samples, tmp_path):
    table = pd.DataFrame(np.random.default_rng(6).normal(size=(40, 2)), samples.donors, ["a", "b"])
    header = ["", "", "b"]  # the first of these columns is empty
    path = write_table(
        tmp_path / "c.tsv", table.reindex(columns=["gap", "a", "b"]), index=True, header=header
    )
    assert_same_tables(samples.map(covariates=path), samples.map(covariates=table))
