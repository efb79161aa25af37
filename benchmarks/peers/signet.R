# Prints the seconds of SIGNET's two kinds of step, on random data: one regulator's ridge fit, and
# one target's lasso paths.
# Rscript signet.R DONORS REGULATORS
arguments <- as.integer(commandArgs(TRUE))
n_donors <- arguments[1]
n_regulators <- arguments[2]
n_ridge_fits <- 2
n_targets <- 6

set.seed(1)
instruments <- matrix(rbinom(n_donors * n_regulators, 2, 0.3), n_donors)
ridge_timing <- system.time(for (k in seq_len(n_ridge_fits)) {
  MASS::lm.ridge(rnorm(n_donors) ~ instruments, lambda = seq(0, 0.1, 0.001))
})

# SIGNET keeps the n / ln(n) regulators that correlate best with the target. Its adaptive lasso,
# with nested 10-fold cross-validation, then takes 132 paths. Here 11 of them have the donors of one
# training part, and the others those of a training part within a training part.
n_candidates <- floor(n_donors / log(n_donors))
invisible(loadNamespace("glmnet"))
lasso_timing <- system.time(for (target in seq_len(n_targets)) {
  expression <- rnorm(n_donors)
  ranking <- order(-abs(cor(instruments, expression)))
  candidates <- scale(instruments[, ranking[seq_len(n_candidates)]])
  for (path in 1:132) {
    training_fraction <- if (path <= 11) 0.9 else 0.81
    rows <- sample(n_donors, n_donors * training_fraction)
    glmnet::glmnet(candidates[rows, ], expression[rows])
  }
})
cat("\n", ridge_timing[["elapsed"]] / n_ridge_fits, lasso_timing[["elapsed"]] / n_targets)
