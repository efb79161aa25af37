"""The choices and defaults that the commands of output declare, and that their work reads."""

from typing import Literal

ExportFormat = Literal[
    "tsv", "tensorqtl", "catalogue", "coloc", "mashr", "smr", "locuszoom", "graphml", "sif"
]

GENES_DRAWN = 8  # the strongest genes that a report draws, unless told otherwise
