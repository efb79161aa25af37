# Prints the seconds of SIGNET's two kinds of step, on random data: one ridge fit, and one target.
# Rscript signet.R DONORS REGULATORS
size <- as.integer(commandArgs(TRUE))
n <- size[1]
set.seed(1)
z <- matrix(rbinom(n * size[2], 2, 0.3), n)
ridge <- system.time(for (k in 1:2) MASS::lm.ridge(rnorm(n) ~ z, lambda = seq(0, 0.1, 0.001)))
loadNamespace("glmnet")
paths <- system.time(for (target in 1:6) {
  y <- rnorm(n)
  x <- scale(z[, order(-abs(cor(z, y)))[seq_len(floor(n / log(n)))]])
  for (path in 1:132) {
    rows <- sample(n, n * if (path <= 11) 0.9 else 0.81)
    glmnet::glmnet(x[rows, ], y[rows])
  }
})
cat("\n", ridge[["elapsed"]] / 2, paths[["elapsed"]] / 6)
