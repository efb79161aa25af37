"""Opens the exports of GEUVADIS in the programs that they are for.

python -m validation.exports --data FOLDER_OF_PUBLIC_DATA --tensorqtl PYTHON --rscript RSCRIPT
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import eqtlnet

_GENE = "ENSG00000100413.12"

# Has tensorQTL pick the significant pairs out of the exported files.
_TENSORQTL_SCRIPT = """
import pandas, tensorqtl.post
genes = pandas.read_csv("all.cis_qtl.txt.gz", sep="\\t", index_col=0)
pairs = tensorqtl.post.get_significant_pairs(genes, "all.cis_qtl_pairs")
print(len(pairs), "pairs of", pairs.phenotype_id.nunique(), "of", sum(genes.qval <= 0.05), "eGenes")
"""

# Has coloc check one gene's data and colocalise it with itself, from effects and Bayes factors.
_COLOC_SCRIPT = f"""
variants <- read.delim("all/{_GENE}.tsv")
ld <- as.matrix(read.delim("all/{_GENE}.ld.tsv.gz", check.names = FALSE))
rownames(ld) <- colnames(ld)
dataset <- c(
  variants[c("snp", "position", "beta", "varbeta", "MAF")], variants[1, c("type", "N", "sdY")]
)
coloc::check_dataset(c(dataset, list(LD = ld)), req = "LD")
invisible(coloc::coloc.abf(dataset, dataset))
log_bayes_factors <- t(variants[grep("^lbf", names(variants))])
colnames(log_bayes_factors) <- variants$snp
result <- coloc::coloc.bf_bf(log_bayes_factors, log_bayes_factors)
print(result$summary[, c("idx1", "idx2", "PP.H4.abf")])
"""


def main() -> None:
    """Scan GEUVADIS, export the results, and fail if either program cannot read them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tensorqtl", required=True, help="the Python that has tensorQTL")
    parser.add_argument("--rscript", default="Rscript", help="of an R with coloc")
    options = parser.parse_args()
    geuvadis = options.data / "geuvadis_chr22"
    results = eqtlnet.map(
        geuvadis / "genes.50percent.chr22.bed.gz",
        geuvadis / "genotypes.chr22.vcf.gz",
        covariates=geuvadis / "genes.covariates.pc50.txt.gz",
        cis_only=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        eqtlnet.export(results, "tensorqtl", out=folder)
        subprocess.run([options.tensorqtl, "-c", _TENSORQTL_SCRIPT], cwd=folder, check=True)
    with tempfile.TemporaryDirectory() as folder:
        eqtlnet.export(results, "coloc", out=folder, genes=_GENE, ld=True)
        subprocess.run([options.rscript, "-"], input=_COLOC_SCRIPT.encode(), cwd=folder, check=True)


if __name__ == "__main__":
    main()
