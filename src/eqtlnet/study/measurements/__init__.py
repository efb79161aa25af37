"""Reads the expression by group, chooses its model, and filters its cells and genes."""
