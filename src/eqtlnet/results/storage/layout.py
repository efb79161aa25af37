"""The names of what a results folder holds besides its tables."""

import re

RECORD = "run.json"
REPORT = "report.html"
CALIBRATION = "calibration"

# All donor-level data lie in this subfolder, so that the rest can be shared without it.
INDIVIDUAL = "individual_level"
INDIVIDUAL_FILE = re.compile(r"(genotypes|(fit|leads|states)-\d+)\.npz")
# Within it, a run that has not finished, and that run's checkpoints.
UNFINISHED = ".eqtlnet-unfinished"
PARTS = "parts"
