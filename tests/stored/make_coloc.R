# Makes coloc_inputs.tsv.gz, simulated loci, and coloc_abf.tsv, their results by coloc 5.2.3.
# From this folder: Rscript make_coloc.R
library(coloc)
set.seed(2)
n <- 120
haplotype <- function() t(replicate(n, as.integer(arima.sim(list(ar = 0.9), 30) > 0.8)))
inputs <- results <- list()
for (case in 1:5) {
  x <- haplotype() + haplotype()
  y <- round(3 * (0.7 * x[, 10] + rnorm(n)), 4)
  ours <- t(apply(x, 2, function(g) coef(summary(lm(y ~ g)))[2, 1:2]))
  frequency <- colMeans(x) / 2
  se <- signif(2 / sqrt(2 * 5000 * frequency * (1 - frequency)), 6)
  z <- cor(x)[, c(10, 12, 25, 10, 10)[case]] * c(7, 5, 9, 0, 45)[case] + rnorm(30)
  trait <- list(beta = signif(z * se, 6), varbeta = se^2, snp = paste0("v", 1:30))
  for (type in c("quant", "cc")) {
    posteriors <- suppressWarnings(coloc.abf(
      list(beta = ours[, 1], varbeta = ours[, 2]^2, snp = trait$snp, type = "quant", sdY = sd(y)),
      c(trait, type = type, if (type == "quant") list(MAF = frequency, N = 5000))
    ))$summary
    results[[length(results) + 1]] <- data.frame(case, type, t(setNames(posteriors[-1], paste0("h", 0:4))))
  }
  inputs[[case]] <- data.frame(
    case, variant = c(trait$snp, "y"), beta = c(trait$beta, NA), se = c(se, NA), rbind(t(x), y)
  )
}
write.table(do.call(rbind, inputs), gzfile("coloc_inputs.tsv.gz"), sep = "\t", quote = FALSE, row.names = FALSE)
write.table(do.call(rbind, results), "coloc_abf.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
