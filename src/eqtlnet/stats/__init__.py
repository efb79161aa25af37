"""Statistical building blocks on plain arrays: tail probabilities, error rates and tests."""
