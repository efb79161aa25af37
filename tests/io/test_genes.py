"""Genes' positions are the same from every format of annotation."""

import gzip

import numpy as np
import pandas as pd
import pytest

from tests.helpers.assertions import assert_same_tables
from tests.helpers.files import write_gff3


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


def test_genes_from_gff3_and_from_a_bed_with_a_track_line(samples, tmp_path):
    bed = samples.genes.assign(start=samples.genes["start"] - 1)[
        ["chrom", "start", "end", "gene_id"]
    ]
    (tmp_path / "g.bed").write_text(
        "track name=x y=z\n" + bed.to_csv(sep="\t", header=False, index=False)
    )
    expected = samples.map(genes=samples.genes.drop(columns="strand"))
    assert_same_tables(samples.map(genes=tmp_path / "g.bed"), expected)
    gff3 = write_gff3(tmp_path / "g.gff3", samples.genes)
    assert_same_tables(samples.map(genes=gff3), samples.map())


def test_a_column_of_tss_comes_before_the_start(samples):
    tss = samples.genes["start"] + 7_000
    results = samples.map(genes=samples.genes.assign(tss=tss))
    assert results.genes["tss"].tolist() == tss.tolist()
    pd.testing.assert_frame_equal(
        results.cis, samples.map(genes=samples.genes.assign(start=tss)).cis
    )
