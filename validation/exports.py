"""Opens the exports of GEUVADIS in the programs that they are for.

python -m validation.exports --data FOLDER_OF_PUBLIC_DATA --tensorqtl PYTHON --rscript RSCRIPT
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import eqtlnet

GENE = "ENSG00000100413.12"
TENSORQTL = """
import pandas, tensorqtl.post
genes = pandas.read_csv("all.cis_qtl.txt.gz", sep="\\t", index_col=0)
pairs = tensorqtl.post.get_significant_pairs(genes, "all.cis_qtl_pairs")
print(len(pairs), "pairs of", pairs.phenotype_id.nunique(), "of", sum(genes.qval <= 0.05), "eGenes")
"""
COLOC = f"""
rows <- read.delim("all/{GENE}.tsv")
ld <- as.matrix(read.delim("all/{GENE}.ld.tsv.gz", check.names = FALSE))
rownames(ld) <- colnames(ld)
d <- c(rows[c("snp", "position", "beta", "varbeta", "MAF")], rows[1, c("type", "N", "sdY")])
coloc::check_dataset(c(d, list(LD = ld)), req = "LD")
invisible(coloc::coloc.abf(d, d))
factors <- t(rows[grep("^lbf", names(rows))])
colnames(factors) <- rows$snp
print(coloc::coloc.bf_bf(factors, factors)$summary[, c("idx1", "idx2", "PP.H4.abf")])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tensorqtl", required=True, help="the Python that has tensorQTL")
    parser.add_argument("--rscript", default="Rscript", help="of an R with coloc")
    options = parser.parse_args()
    data = options.data / "geuvadis_chr22"
    inputs = data / "genes.50percent.chr22.bed.gz", data / "genotypes.chr22.vcf.gz"
    results = eqtlnet.map(*inputs, covariates=data / "genes.covariates.pc50.txt.gz", cis_only=True)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        eqtlnet.export(results, "tensorqtl", out=first)
        subprocess.run([options.tensorqtl, "-c", TENSORQTL], cwd=first, check=True)
        eqtlnet.export(results, "coloc", out=second, genes=GENE, ld=True)
        subprocess.run([options.rscript, "-"], input=COLOC.encode(), cwd=second, check=True)


if __name__ == "__main__":
    main()
