# Makes tmm.tsv and storey.tsv. From the repository's root: Rscript tests/stored/make_r_outputs.R
set.seed(1)
means <- outer(exp(rnorm(300, 2, 2)), exp(rnorm(12, 0, 0.5)))
means[1:40, 1:4] <- means[1:40, 1:4] * 6
counts <- matrix(rnbinom(length(means), mu = means, size = 5), nrow(means))
write.table(rbind(edgeR::calcNormFactors(counts), counts), "tests/stored/tmm.tsv",
            sep = "\t", row.names = FALSE, col.names = FALSE)

p <- signif(c(runif(350), rbeta(150, 0.2, 4)), 6)
q <- qvalue::qvalue(p)$qvalues
write.table(data.frame(p, bh = p.adjust(p, "BH"), storey = q), "tests/stored/storey.tsv",
            sep = "\t", row.names = FALSE, quote = FALSE)
print(c(edgeR = packageDescription("edgeR")$Version, qvalue = packageDescription("qvalue")$Version))
