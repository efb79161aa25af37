"""`calibrate` reruns a scan from its record, and exposes an inflated test."""

import pandas as pd
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.io.cohort_writer import write_cohort


def test_map_is_rerun_from_its_record(data, tmp_path, capsys):
    files = write_cohort(data.cohort, tmp_path)
    before = eqtlnet.map(**files, out=tmp_path / "out", no_qc=True, window=300_000)
    cis = before.cis
    assert (cis["pvalue"] < 0.001).mean() > 0.02
    for check in ("genotypes", "trans"):
        main(["calibrate", str(before.path), "--check", check])
        (line,) = capsys.readouterr().out.splitlines()
        assert line.startswith("Calibrated: with ")
        assert (before.path / "calibration" / f"{check}.png").read_bytes().startswith(b"\x89PNG")
    after = eqtlnet.Results(before.path)
    assert after.calibration.loc["genotypes", "n_tests"] == len(cis)
    pd.testing.assert_frame_equal(after.cis, cis)
    files["genes"].rename(tmp_path / "moved.tsv")
    with pytest.raises(eqtlnet.InputError, match=r"has gone since.*--genes"):
        eqtlnet.calibrate(before.path)
    assert "Calibrated" in eqtlnet.calibrate(before.path, genes=tmp_path / "moved.tsv").summary()
    with pytest.raises(eqtlnet.InputError, match="for --check state, give those of interact"):
        eqtlnet.calibrate(before.path, check="state")


@pytest.mark.parametrize("check", ["genotypes", "state", "bootstrap", "thinning"])
def test_only_shuffles_expose_the_published_test(data, check):
    default = data.interact()
    published = data.interact(
        method="nathan", pairs=default.interactions.sample(500, random_state=0)
    )
    verdicts = [
        eqtlnet.calibrate(results, check=check).calibration.loc[check, "verdict"]
        for results in (default, published)
    ]
    # Shuffled states erase donors' slopes but keep overdispersion, which the others lessen.
    exposed = check in ("genotypes", "state")
    assert verdicts == ["calibrated", "inflated" if exposed else "calibrated"]
