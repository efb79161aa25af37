"""The choices and defaults that the commands of output declare, and that their work reads."""

from typing import Literal

ExportFormat = Literal[
    "tsv", "tensorqtl", "catalogue", "coloc", "mashr", "smr", "locuszoom", "graphml", "sif"
]

# How many of the strongest genes a report draws. Each adds to its time and size; by judgement.
DEFAULT_TOP_GENES = 8
MAX_TOP_GENES = 200
