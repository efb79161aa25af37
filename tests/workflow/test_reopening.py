"""Checkpoints, later steps and `Results` objects know which inputs and run they belong to."""

import shutil

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.execute import checkpoints
from eqtlnet.io.cohort_writer import write_cohort
from tests.helpers.cohorts import loci
from tests.helpers.files import write_bed, write_table, write_vcf


@pytest.fixture
def data(tmp_path):
    data = loci(n_donors=100, n_genes=36, width=20, effects=(1.5,))
    return data.but(
        expression=write_table(tmp_path / "e.tsv", data.expression, index=True),
        genes=write_table(tmp_path / "genes.tsv", data.genes),
    )


@pytest.fixture
def scan(data, tmp_path):
    return data.map(genotypes=write_bed(tmp_path / "g.bed", data), out=tmp_path / "out")


@pytest.mark.parametrize("is_object", [False, True])
def test_a_step_resumed_with_other_genotypes_starts_anew(
    data, scan, is_object, tmp_path, monkeypatch
):
    save = checkpoints.save_outcome
    calls = iter(range(3, -99, -1))

    def save_a_few(path, outcome):
        if next(calls) <= 0:
            raise KeyboardInterrupt
        save(path, outcome)

    fewer = data.but(genotypes=data.genotypes[3:])
    genotypes = fewer.genotypes if is_object else write_vcf(tmp_path / "fewer.vcf", fewer)
    shutil.copytree(scan.path, tmp_path / "copy")
    expected = eqtlnet.finemap(tmp_path / "copy", genotypes=genotypes).finemap
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "save_outcome", save_a_few)
        eqtlnet.finemap(scan, threads=1)
    assert list(scan.path.rglob("*.part"))
    pd.testing.assert_frame_equal(eqtlnet.finemap(scan, genotypes=genotypes).finemap, expected)
    recorded = scan.record["finemap"]["genotypes"]
    assert recorded is None if is_object else recorded[0]["path"] == str(genotypes)


@pytest.mark.parametrize("command", ["map", "interact"])
@pytest.mark.parametrize(
    "order", [np.roll(range(100), 1), [1, 0, *range(2, 100)]], ids=["shifted", "swapped"]
)
def test_genotypes_under_other_donors_names_are_refused(command, order):
    data = loci(n_donors=100, n_genes=60, width=4, effects=(1.5,))
    states = pd.DataFrame({"s": 3 + np.random.default_rng(0).normal(size=100)}, data.donors)
    if command == "map":
        results = data.map()
    else:
        interacting = data.expression + (data.dosages[::4] - 1) * states["s"].to_numpy()
        results = data.interact("s", expression=interacting, covariates=states)
    sets = eqtlnet.finemap(results, genotypes=data.genotypes).credible_sets
    mislabelled = data.genotypes.rename(
        columns=dict(zip(data.donors, data.donors[order], strict=True))
    )
    with pytest.raises(eqtlnet.InputError, match="donors have other calls"):
        eqtlnet.finemap(results, genotypes=mislabelled)
    assert len(sets) and results.credible_sets.equals(sets)


def test_genotypes_of_another_build_are_refused_and_imputed_ones_are_not(data, scan):
    with pytest.raises(eqtlnet.InputError, match="none of its leads at their positions"):
        eqtlnet.signals(scan, genotypes=data.genotypes.assign(pos=data.genotypes["pos"] + 77))
    imputed = data.genotypes.assign(variant_id=".")
    imputed[data.donors] = (
        data.dosages + np.random.default_rng(0).normal(0, 0.02, (720, 100))
    ).clip(0, 2)
    assert len(eqtlnet.signals(scan, genotypes=imputed).signals) >= 24


def test_an_object_follows_later_steps_and_refuses_another_scan(data, scan):
    genes = scan.genes
    eqtlnet.finemap(scan.path)
    assert "finemap" in scan.record and len(scan.finemap)
    data.map(out=scan.path, window=5000, overwrite=True)
    assert scan.genes is genes and scan.record["parameters"]["window"] == 1_000_000
    for use in (lambda: scan.cis, lambda: eqtlnet.signals(scan), lambda: eqtlnet.report(scan)):
        with pytest.raises(eqtlnet.InputError, match="holds another scan"):
            use()


def test_calibrate_takes_only_the_scans_own_inputs(data, scan, tmp_path):
    with pytest.raises(eqtlnet.InputError, match="made with no --covariates"):
        eqtlnet.calibrate(scan, covariates="nowhere.tsv")
    moved = data.genes.rename(tmp_path / "moved.tsv")
    assert len(eqtlnet.calibrate(scan, genes=moved).calibration) == 1
    moved.write_text(moved.read_text().replace("3000000", "3000001"))
    with pytest.raises(eqtlnet.InputError, match="is not the --genes"):
        eqtlnet.calibrate(scan, genes=moved)


@pytest.fixture
def inputs(cells, tmp_path):
    return write_cohort(cells.cohort, tmp_path / "inputs") | {
        "out": tmp_path / "out",
        "no_qc": True,
    }


def test_later_steps_refuse_other_genotypes(cells, inputs):
    results = eqtlnet.map(**inputs)
    assert eqtlnet.finemap(results, genotypes=cells.genotypes).record["finemap"]
    cells.genotypes[cells.donors] = 2 - cells.dosages
    with pytest.raises(eqtlnet.InputError, match="other calls or alleles"):
        eqtlnet.finemap(results, genotypes=cells.genotypes)
    inputs["genotypes"].write_bytes(inputs["genotypes"].read_bytes()[:-1] + b"\1")
    with pytest.raises(eqtlnet.InputError, match="has changed"):
        eqtlnet.network(results)
