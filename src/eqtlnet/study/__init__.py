"""Decides which donors, cells and genes are analysed, and with which covariates.

The inputs are joined by id, the expression is read and filtered, and the result is a `Study`.
"""
