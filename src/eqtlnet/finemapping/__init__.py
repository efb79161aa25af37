"""Which of a gene's variants are causal. Nothing here knows of cells or of a model."""
