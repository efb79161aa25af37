"""The names of the files in a results folder, and which step makes each."""

import re

CIS, TRANS, GENES, EDGES = "cis.parquet", "trans.parquet", "genes.parquet", "edges.parquet"
INTERACTIONS, TRANS_INTERACTIONS = "interactions.parquet", "trans_interactions.parquet"
FITS, PATTERNS = "fits.parquet", "patterns.parquet"
FINEMAP, CREDIBLE_SETS = "finemap.parquet", "credible_sets.parquet"
SIGNALS, CONDITIONAL = "signals.parquet", "conditional.parquet"
COLOC, OVERLAP, OVERLAP_TESTS = "coloc.parquet", "overlap.parquet", "overlap_tests.parquet"
ENRICHMENT, MOTIFS = "enrichment.parquet", "motifs.parquet"
AGREEMENT, POOLED, ANOVA = "agreement.parquet", "pooled.parquet", "anova.parquet"
HOTSPOTS, NODES, GENE_SETS = "hotspots.parquet", "nodes.parquet", "gene_sets.parquet"
SUPPORT, VALIDATION = "support.parquet", "validation.parquet"
EDGE_AGREEMENT, EDGE_DIFFERENCES = "edge_agreement.parquet", "edge_differences.parquet"
# Each later step's tables, and the steps that read them and so go when it runs again.
MADE_BY = {
    "finemap": (FINEMAP, CREDIBLE_SETS),
    "signals": (SIGNALS, CONDITIONAL),
    "coloc": (COLOC, OVERLAP, OVERLAP_TESTS),
    "enrich": (ENRICHMENT, MOTIFS),
    "network": (EDGES, HOTSPOTS),
    "modules": (NODES,),
    "validate": (SUPPORT, VALIDATION),
    "patterns": (PATTERNS,),
    "gene_sets": (GENE_SETS,),
    "calibration": (),
}
READ_BY = {
    "finemap": ("enrich",),
    "network": ("modules", "validate", "gene_sets"),
    "modules": ("gene_sets",),
    "patterns": ("gene_sets",),
}
CALIBRATION, REPORT = "calibration", "report.html"
RECORD, INDIVIDUAL = "run.json", "individual_level"
INDIVIDUAL_FILE = re.compile(r"(genotypes|(fit|leads|states)-\d+)\.npz")
UNFINISHED, PARTS = ".eqtlnet-unfinished", "parts"
TABLES = (
    *(CIS, TRANS, GENES, INTERACTIONS, TRANS_INTERACTIONS, FITS),
    *(AGREEMENT, POOLED, ANOVA, EDGE_AGREEMENT, EDGE_DIFFERENCES),
    *(table for tables in MADE_BY.values() for table in tables),
)
LONG = (CIS, TRANS, INTERACTIONS, TRANS_INTERACTIONS, FINEMAP, CONDITIONAL, POOLED)
