"""Simulated cohorts, whose true eQTLs, interactions and network are known.

A cohort is made from nothing but a `Scenario`, or mimics a template that was measured on real data.
Where a constant here cites no source, it is a plausible value that was chosen by judgement, not
fitted to data. A seed gives the same cohort only while the order of the draws stays the same.
"""
