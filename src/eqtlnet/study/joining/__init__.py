"""Joins cells, donors, covariates and the sample sheet by id, and records what is excluded."""
