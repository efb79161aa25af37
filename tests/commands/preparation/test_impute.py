"""Imputation by Beagle recovers masked calls, and its failures are reported."""

import shutil

import numpy as np
import pandas as pd
import pytest
from cyvcf2 import VCF

import eqtlnet
from eqtlnet.commands.preparation.beagle import Beagle
from eqtlnet.execute.memory import MemoryPlan
from tests.helpers.cohorts import LABELS
from tests.helpers.shell import write_script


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
    for site, phased in zip(sites[1:], haplotypes[1:, 58:], strict=True):
        fields = ["chr22", str(site[2]), ".", *site[3:5], ".", ".", ".", "GT"]
        lines.append("\t".join(fields + [f"{a}|{b}" for a, b in phased]))
    (tmp_path / "my panel.vcf").write_text("##fileformat=VCFv4.2\n" + "\n".join(lines) + "\n")
    truth = haplotypes[:, :58].sum(axis=2)
    masked = rng.random((len(sites), 58)) < 0.05
    typed = pd.concat(
        [labels, pd.DataFrame(np.where(masked, -9, truth), columns=reader.samples[:58])], axis=1
    )[::3]
    imputed = eqtlnet.impute(
        typed.reset_index(drop=True),
        tmp_path / "my panel.vcf",
        out=tmp_path / "out.vcf.gz",
        region_size=310_000,
    )
    calls = {(v.POS, v.ALT[0]): v.gt_types.copy() for v in VCF(str(imputed.path), gts012=True)}
    calls = np.array([calls[site[2], site[4]] for site in sites])
    assert imputed.counts["unchanged"] == 1 and sum(imputed.counts.values()) == len(sites)
    is_correct = calls == truth
    is_typed = np.arange(len(sites))[:, None] % 3 == 0
    assert is_correct[is_typed & ~masked].all() and is_correct[is_typed & masked].mean() > 0.95
    assert is_correct[~is_typed[:, 0]].mean() > 0.97
    with pytest.raises(eqtlnet.InputError, match="shares no variants"):
        eqtlnet.impute(
            typed.assign(pos=typed["pos"] + 10**7),
            tmp_path / "my panel.vcf",
            out=imputed.path,
            overwrite=True,
        )
    panel = tmp_path / "my panel.vcf"
    panel.write_text(panel.read_text().replace("0|1", "0/1"))
    with pytest.raises(eqtlnet.InputError, match=r"Beagle failed.*unphased"):
        eqtlnet.impute(typed, panel, out=imputed.path, overwrite=True)
    assert imputed.path.stat().st_size > 1000


def test_beagle_gets_a_share_of_the_memory_and_is_ended_when_it_throws(tmp_path):
    hangs = 'echo "Exception in thread main, with $JAVA_TOOL_OPTIONS" >&2; sleep 600'
    beagle = Beagle([str(write_script(tmp_path / "beagle", hangs))], MemoryPlan(8 << 30, 4))
    assert beagle.run_for_error([], tmp_path).startswith("Exception in thread main, with -Xmx1536m")
