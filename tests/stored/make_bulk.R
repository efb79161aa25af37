# Makes bulk_counts.tsv.gz, vst.tsv.gz, lasso_data.tsv.gz and lasso_paths.tsv.gz, by DESeq2 1.38.3
# and glmnet 4.1-6, and hardy.tsv by PLINK 2.00a3.5. From this folder: Rscript make_bulk.R
set.seed(3)
save <- function(x, name) write.table(x, gzfile(name), sep = "\t", row.names = FALSE, col.names = FALSE)
means <- exp(rnorm(1500, 4, 1.5))
counts <- matrix(rnbinom(1500 * 24, mu = outer(means, exp(rnorm(24, 0, 0.3))), size = 1 / (0.1 + 3 / means)), 1500)
save(counts, "bulk_counts.tsv.gz")
save(round(DESeq2::vst(counts)[1:100, ], 6), "vst.tsv.gz")

x <- round((matrix(rnorm(60 * 12), 60) + rnorm(60)) %*% diag(runif(12, 0.3, 3)) + 1, 3)
y <- round(x[, 1:4] %*% c(1, -1, 0.5, 0.2) + rnorm(60), 3)
save(cbind(x, y), "lasso_data.tsv.gz")
paths <- lapply(c(TRUE, FALSE), function(standardize) {
  fit <- glmnet::glmnet(x, y, standardize = standardize, thresh = 1e-20)
  signif(cbind(standardize, fit$lambda, t(as.matrix(fit$beta))), 9)
})
save(do.call(rbind, paths), "lasso_paths.tsv.gz")

calls <- t(sapply(1:200, function(v) {
  p <- runif(1, 0.01, 0.99)
  sample(c("0/0", "0/1", "1/1", "./."), 150, TRUE, c((1 - p)^2, 2 * p * (1 - p) * runif(1, 0.3, 2), p^2, 0.02))
}))
prefix <- tempfile()
columns <- c("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", paste0("s", 1:150))
rows <- rbind(columns, cbind(1, 1:200, ".", "A", "G", ".", ".", ".", "GT", calls))
writeLines(c("##fileformat=VCFv4.2", apply(rows, 1, paste, collapse = "\t")), paste0(prefix, ".vcf"))
system2("plink2", c("--vcf", paste0(prefix, ".vcf"), "--hardy", "--out", prefix), stdout = FALSE)
hardy <- read.delim(paste0(prefix, ".hardy"))[c("HOM_A1_CT", "HET_A1_CT", "TWO_AX_CT", "P")]
write.table(hardy, "hardy.tsv", sep = "\t", row.names = FALSE, quote = FALSE)
