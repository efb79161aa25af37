"""Reads users' files and objects, and writes a few. Input is checked here once, and then trusted.

Many readers also return a ``source``: the file's path, or the role of a data frame, with which
messages about that input begin.
"""
