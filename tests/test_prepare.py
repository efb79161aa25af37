"""Bulk preprocessing against DESeq2 and PLINK, and imputation of masked calls."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import LABELS, all_pairs, bulk
from cyvcf2 import VCF

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.expression.vst import VarianceStabiliser
from eqtlnet.stats.hardy_weinberg import hardy_weinberg_pvalues

STORED = Path(__file__).with_name("stored")


def test_vst_matches_deseq2_and_map_uses_it():
    counts = np.loadtxt(STORED / "bulk_counts.tsv.gz")
    values = VarianceStabiliser.fit(counts.T).transform(counts.T).T
    np.testing.assert_allclose(values[:100], np.loadtxt(STORED / "vst.tsv.gz"), atol=3e-3)
    data = bulk(n_donors=24, n_genes=1500, n_variants=20)
    first, second = (
        all_pairs(
            data.map(
                expression=pd.DataFrame(each, data.expression.index, data.donors),
                normalize=how,
                no_qc=True,
                trans_p=1,
            )
        )
        for each, how in ((counts, "vst"), (values, "none"))
    )
    np.testing.assert_allclose(first["beta"], second["beta"], atol=1e-8)


def test_hardy_weinberg_matches_plink():
    table = pd.read_csv(STORED / "hardy.tsv", sep="\t")
    counts = table.iloc[:, :3].to_numpy()
    calls = np.array([np.repeat([0, 1, 2, -9], [*own, 150 - own.sum()]) for own in counts])
    np.testing.assert_allclose(hardy_weinberg_pvalues(calls), table["P"], rtol=1e-5)


@pytest.fixture
def tables(tmp_path):
    data, rng = bulk(n_donors=60, n_genes=120, n_variants=600, fst=0.2), np.random.default_rng(0)
    counts = pd.DataFrame(
        rng.poisson(20_000 * np.exp(data.expression)), data.expression.index, range(60)
    )
    counts.iloc[0] = 0
    calls = data.dosages
    calls[0], calls[1, :20], calls[2], calls[3:, 0] = 1, -9, np.arange(60) == 5, -9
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
    found = eqtlnet.prepare(*inputs, recipe="tcga", out=tmp_path / "out")
    assert found.record["removed"]["samples"] == {"few_reads": 1, "not_a_first_tumour": 3}
    kept = tumours.iloc[1:, 2:].to_numpy(float).T
    values = pd.read_csv(found.inputs["expression"], sep="\t", index_col=0)
    np.testing.assert_allclose(
        values, VarianceStabiliser.fit(kept).transform(kept).T[1:], atol=1e-4
    )
    with pytest.raises(eqtlnet.InputError, match="takes log2"):
        eqtlnet.prepare(table, *inputs[1:], recipe="tcga", out=tmp_path / "other")


@pytest.mark.skipif(not shutil.which("beagle"), reason="needs the program beagle")
def test_masked_and_untyped_calls_are_imputed(public, tmp_path):
    reader = VCF(str(public / "geuvadis_chr22" / "genotypes.chr22.vcf.gz"))
    rng = np.random.default_rng(0)
    sites = [
        (v.ID, 22, v.POS, v.REF, v.ALT[0], v.genotype.array()[:, :2])
        for v in reader("chr22:30000000-30600000")
        if v.is_snp
    ]
    haplotypes = np.array([site[5] for site in sites])
    labels = pd.DataFrame([site[:5] for site in sites], columns=LABELS)
    lines = [  # one name is the study's too
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(reader.samples[57:-1])
    ]
    for site, own in zip(sites[1:], haplotypes[1:, 58:], strict=True):
        fields = ["chr22", str(site[2]), ".", *site[3:5], ".", ".", ".", "GT"]
        lines.append("\t".join(fields + [f"{a}|{b}" for a, b in own]))
    (tmp_path / "my panel.vcf").write_text("##fileformat=VCFv4.2\n" + "\n".join(lines) + "\n")
    truth, masked = haplotypes[:, :58].sum(axis=2), rng.random((len(sites), 58)) < 0.05
    typed = pd.concat(
        [labels, pd.DataFrame(np.where(masked, -9, truth), columns=reader.samples[:58])], axis=1
    )[::3]
    found = eqtlnet.impute(
        typed.reset_index(drop=True),
        tmp_path / "my panel.vcf",
        out=tmp_path / "out.vcf.gz",
        region_size=310_000,
    )
    calls = {(v.POS, v.ALT[0]): v.gt_types.copy() for v in VCF(str(found.path), gts012=True)}
    calls = np.array([calls[site[2], site[4]] for site in sites])
    assert found.counts["unchanged"] == 1 and sum(found.counts.values()) == len(sites)
    right, is_typed = calls == truth, np.arange(len(sites))[:, None] % 3 == 0
    assert right[is_typed & ~masked].all() and right[is_typed & masked].mean() > 0.95
    assert right[~is_typed[:, 0]].mean() > 0.97
    with pytest.raises(eqtlnet.InputError, match="shares no variants"):
        eqtlnet.impute(
            typed.assign(pos=typed["pos"] + 10**7),
            tmp_path / "my panel.vcf",
            out=found.path,
            overwrite=True,
        )
    panel = tmp_path / "my panel.vcf"
    panel.write_text(panel.read_text().replace("0|1", "0/1"))
    with pytest.raises(eqtlnet.InputError, match=r"Beagle failed.*unphased"):
        eqtlnet.impute(typed, panel, out=found.path, overwrite=True)
    assert found.path.stat().st_size > 1000
