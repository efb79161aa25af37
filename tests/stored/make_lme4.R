# Makes lme4_cells.tsv.gz, a simulated cohort, and lme4_fits.tsv, its fits by lme4 1.1-31.
# From this folder: Rscript make_lme4.R
library(lme4)
set.seed(4)
n_donors <- 60
donor <- rep(seq_len(n_donors), rpois(n_donors, 50))
n <- length(donor)
# A fifth of the cells are in a second batch, so donors and batches are crossed.
batch <- (donor + (runif(n) < 0.2) * 2) %% 6 + 1
cells <- data.frame(
  donor = sprintf("d%02d", donor), batch = letters[batch],
  g = rbinom(n_donors, 2, 0.35)[donor], age = round(runif(n_donors, 20, 70))[donor],
  umis = round(exp(rnorm(n, 8, 0.4))), mito = round(rbeta(n, 2, 30), 3),
  s1 = round(rnorm(n) + rnorm(n_donors, 0, 0.4)[donor], 2), s2 = round(rexp(n), 2)
)
genes <- data.frame(
  level = c(-2, 0, 2.5, 0.5, -1, 1), donor_sd = c(0.3, 0.3, 0.5, 0, 0.2, 0.2),
  batch_sd = c(0.3, 0.2, 0.3, 0.2, 0, 0.2), size = c(2, 3, 5, 4, 1, 0.7),
  delta = c(0, 0.1, 0.05, -0.2, 0, 0.3)
)
for (j in seq_len(nrow(genes))) {
  eta <- with(cells, genes$level[j] + log(umis / 3000) + 0.2 * g + 0.3 * s1 - 0.1 * s2 + mito +
    genes$delta[j] * g * s1) + rnorm(n_donors, 0, genes$donor_sd[j])[donor] +
    rnorm(6, 0, genes$batch_sd[j])[batch]
  cells[[paste0("gene", j)]] <- rnbinom(n, mu = exp(eta), size = genes$size[j])
}
write.table(cells, gzfile("lme4_cells.tsv.gz"), sep = "\t", quote = FALSE, row.names = FALSE)

cells$depth <- as.numeric(scale(log(cells$umis)))
null <- y ~ g + age + depth + mito + s1 + s2 + (1 | donor) + (1 | batch)
fitters <- list(
  count = function(formula) glmer(formula, cells, poisson, nAGQ = 0),
  nb = function(formula) glmer.nb(formula, cells, nAGQ = 0),
  linear = function(formula) lmer(formula, cells, REML = FALSE)
)
rows <- list()
for (model in names(fitters)) {
  for (gene in paste0("gene", seq_len(nrow(genes)))) {
    cells$y <- if (model == "linear") log1p(1e4 * cells[[gene]] / cells$umis) else cells[[gene]]
    small <- fitters[[model]](null)
    full <- fitters[[model]](update(null, ~ . + g:s1 + g:s2))
    table <- coef(summary(full))
    spreads <- VarCorr(full)
    rows[[length(rows) + 1]] <- data.frame(
      model, gene, term = rownames(table), beta = table[, 1], se = table[, 2],
      lrt = 2 * as.numeric(logLik(full) - logLik(small)),
      donor_variance = spreads$donor[1], batch_variance = spreads$batch[1],
      theta = if (model == "nb") getME(full, "glmer.nb.theta") else NA
    )
  }
}
write.table(format(do.call(rbind, rows), digits = 9, trim = TRUE, justify = "none"),
  "lme4_fits.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
