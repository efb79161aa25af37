"""Speed benchmarks of eqtlnet against other programs. docs/benchmarks.md says how to run them."""
