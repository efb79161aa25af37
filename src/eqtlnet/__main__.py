"""Lets ``python -m eqtlnet`` run the command line."""

from eqtlnet.cli.app import program

program()
