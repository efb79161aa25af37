"""What the later steps share: a finished scan, opened again beside its genotypes."""
