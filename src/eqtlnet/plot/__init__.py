"""The report's figures, for papers and notebooks.

Each function draws on ``ax``, or on new axes, and returns those axes.
"""

from eqtlnet.plot.figures import (
    along_state,
    by_genotype,
    cell_effects,
    cis_trans,
    egenes,
    groups,
    locus,
    qq,
)

__all__ = [
    "along_state",
    "by_genotype",
    "cell_effects",
    "cis_trans",
    "egenes",
    "groups",
    "locus",
    "qq",
]
