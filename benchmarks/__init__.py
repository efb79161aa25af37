"""Speed, side by side with other programs. docs/benchmarks.md says how to run these."""
