"""The names of what a results folder holds besides its tables.

run.json
report.html
calibration/                     the plots of `calibrate`
individual_level/                all donor-level data, so that the rest can be shared without it
    fit-0.npz, ...               see `results.individual`
    .eqtlnet-unfinished/         a run that has not finished; see `staging`
        parts/                   its checkpoints
"""

import re

RECORD = "run.json"
REPORT = "report.html"
CALIBRATION = "calibration"

INDIVIDUAL = "individual_level"
INDIVIDUAL_FILE = re.compile(r"(genotypes|(fit|leads|states)-\d+)\.npz")
UNFINISHED = ".eqtlnet-unfinished"
PARTS = "parts"
