"""Causal gene networks, in which cis-eQTLs are instruments for their genes' expression.

There are four methods:

- `find_total_effects`: Mendelian randomisation (``--method iv``).
- `find_direct_effects`: two-stage least squares with an L0 penalty (``--method 2spls``).
- `airqtl` and `signet`: published procedures, which control no error rate.

The first two share `instrument_choice`, `instruments`, `significance` and `attribution`. Every
method returns `edges`. `graph` describes the network that these make, and `differences` compares
two networks.
"""
