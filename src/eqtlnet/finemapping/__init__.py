"""Fine-mapping: finding which of a gene's cis variants are causal.

Every method works on a `locus`, a plain regression that knows nothing of cells or of the expression
model. The default method is Bayesian (`posterior`, `sampler`, `prior`). The alternative is
CausalEQTL's penalised regression (`sparse_fit`, `l0l1`). `stepwise` finds conditionally independent
signals, `meta_analysis` pools several cohorts, and `ld` relates variants by their genotypes alone.
"""
