"""Writes results in the formats of other programs.

This package only renames, rearranges and writes tables. It runs no analysis.
"""
