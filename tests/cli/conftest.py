"""Input files, and a run of the command line that must refuse them."""

import numpy as np
import pandas as pd
import pytest

from eqtlnet.cli.app import main
from eqtlnet.io.cohort_writer import write_cohort


@pytest.fixture
def input_paths(cells, tmp_path):
    paths = write_cohort(cells.cohort, tmp_path)
    paths["covariates"] = tmp_path / "covariates.tsv"
    table = pd.DataFrame({"id": cells.donors, "age": np.arange(20, 60)})
    table.to_csv(paths["covariates"], sep="\t", index=False)
    return paths


@pytest.fixture
def refusal(input_paths, tmp_path, capfd):
    def run(*flags, qc=False, **changed):
        paths = {"out": tmp_path / "out"} | input_paths | changed
        path_flags = [
            word for name, path in paths.items() if path for word in (f"--{name}", str(path))
        ]
        if not qc:
            flags = (*flags, "--no-qc")
        with pytest.raises(SystemExit) as stop:
            main(["map", *path_flags, *map(str, flags)])
        lines = capfd.readouterr().err.splitlines()
        assert stop.value.code != 0 and len(lines) == 1 and not (tmp_path / "out").exists()
        return lines[0]

    return run
