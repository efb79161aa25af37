"""The recipes of `prepare`, on files laid out as GTEx's and TCGA's are."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.expression.vst import VarianceStabiliser
from tests.helpers.cohorts import LABELS, bulk


@pytest.fixture
def tables(tmp_path):
    data = bulk(n_donors=60, n_genes=120, n_variants=600, fst=0.2)
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(
        rng.poisson(20_000 * np.exp(data.expression)), data.expression.index, range(60)
    )
    counts.iloc[0] = 0
    calls = data.dosages
    calls[0] = 1
    calls[1, :20] = -9
    calls[2] = np.arange(60) == 5
    calls[3:, 0] = -9
    types = np.where(np.arange(120) == 1, "lncRNA", "protein_coding")
    (tmp_path / "genes.gtf").write_text(
        "".join(
            f"{g.chrom}\tx\tgene\t{g.start}\t{g.end}\t.\t+\t.\t"
            f'gene_id "{g.gene_id}"; gene_type "{kind}";\n'
            for g, kind in zip(data.genes.itertuples(), types, strict=True)
        )
    )
    return (
        data,
        counts,
        lambda ids: pd.concat([data.genotypes[LABELS], pd.DataFrame(calls, columns=ids)], axis=1),
    )


def test_the_gtex_recipe(tables, tmp_path, capsys):
    data, counts, genotypes = tables
    donors = [f"GTEX-{k}A" for k in range(60)]
    for name, values in (("reads", counts), ("tpm", counts.mul(np.arange(120) != 2, axis=0) / 100)):
        table = values.set_axis([f"{d}-0226-SM-5GZZ7" for d in donors], axis=1).rename_axis("Name")
        table.insert(0, "Description", "x")
        (tmp_path / f"{name}.gct").write_text("#1.2\n120\t60\n" + table.to_csv(sep="\t"))
    genotypes(donors).to_csv(tmp_path / "calls.tsv", sep="\t", index=False)
    files = {
        "expression": "reads.gct",
        "tpm": "tpm.gct",
        "genotypes": "calls.tsv",
        "genes": "genes.gtf",
        "out": "out",
    }
    main(
        [
            "prepare",
            "--recipe",
            "gtex",
            *(w for k, v in files.items() for w in (f"--{k}", str(tmp_path / v))),
        ]
    )
    printed = capsys.readouterr().out
    for words in (
        "weakly expressed (2), not protein coding (1)",
        "1 donors: missing calls",
        "hardy weinberg",
        "few minor alleles",
    ):
        assert words in printed
    values = pd.read_csv(tmp_path / "out" / "expression.tsv", sep="\t", index_col=0)
    plain = np.log2(1 + 1e6 * counts / counts.sum()).iloc[3:, 1:]
    assert (
        values.columns.tolist() == donors[1:]
        and np.abs(values.to_numpy() - plain.to_numpy()).max() < 0.3
    )
    first = pd.read_csv(tmp_path / "out" / "pcs.tsv", sep="\t")["PC1"]
    assert abs(np.corrcoef(first, data.cohort.ancestry[1:])[0, 1]) > 0.9
    main(["map", *printed.splitlines()[-1].split(), "--out", str(tmp_path / "scan")])
    assert not {"snp1", "snp2", "snp3"} & set(eqtlnet.Results(tmp_path / "scan").cis["variant_id"])
    assert (tmp_path / "out" / "pcs.png").read_bytes().startswith(b"\x89PNG")


def test_the_tcga_recipe(tables, tmp_path):
    _, counts, genotypes = tables
    patients = [f"TCGA-AA-{k:04}" for k in range(60)]
    tumours = counts.set_axis([f"{p}-01A" for p in patients], axis=1)
    tumours.iloc[:, 1] //= 100
    table = pd.concat(
        [counts.iloc[:, 2:5].set_axis([f"{p}-11A" for p in patients[2:5]], axis=1), tumours], axis=1
    )
    table.loc["__no_feature"] = 10**7
    inputs = (
        np.log2(table + 1),
        genotypes([f"{p}-10A-01D" for p in patients]),
        tmp_path / "genes.gtf",
    )
    prepared = eqtlnet.prepare(*inputs, recipe="tcga", out=tmp_path / "out")
    assert prepared.record["removed"]["samples"] == {"few_reads": 1, "not_a_first_tumour": 3}
    analysed = tumours.iloc[1:, 2:].to_numpy(float).T
    values = pd.read_csv(prepared.inputs["expression"], sep="\t", index_col=0)
    np.testing.assert_allclose(
        values, VarianceStabiliser.fit(analysed).transform(analysed).T[1:], atol=1e-4
    )
    with pytest.raises(eqtlnet.InputError, match="takes log2"):
        eqtlnet.prepare(table, *inputs[1:], recipe="tcga", out=tmp_path / "other")
