"""Each network method, joined to a stored scan."""
