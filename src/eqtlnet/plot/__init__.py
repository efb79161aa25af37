"""Draws the report's figures one at a time, for papers and notebooks.

Each public function draws on ``ax``, or on new axes, and returns those axes. It is made of two
parts: a *summary* reduces the results to what is to be drawn, and a *panel* draws that.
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
