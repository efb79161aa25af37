# Fine-maps the loci that benchmarks/loci.py wrote, and prints the fits' mean seconds per gene.
# Writes METHOD.bin, with a double per gene and variant: susieR's PIP, or 1 if glmnet selects it.
# Rscript finemap.R FOLDER METHOD DONORS VARIANTS GENES, with the method susie, lasso or net.
arguments <- commandArgs(TRUE)
folder <- arguments[1]
method <- arguments[2]
n_donors <- as.integer(arguments[3])
n_variants <- as.integer(arguments[4])
n_genes <- as.integer(arguments[5])

fit_susie <- function(calls, expression) {
  suppressMessages(susieR::susie(calls, expression, L = 10))$pip
}

fit_glmnet <- function(calls, expression) {
  alpha <- if (method == "lasso") 1 else 0.5
  fit <- glmnet::cv.glmnet(calls, expression, alpha = alpha, nfolds = 5)
  effects <- coef(fit, "lambda.min")[-1] # without the intercept
  as.numeric(effects != 0)
}

# The package is loaded first, so that loading is not timed.
if (method == "susie") {
  invisible(loadNamespace("susieR"))
  fit_gene <- fit_susie
} else {
  invisible(loadNamespace("glmnet"))
  fit_gene <- fit_glmnet
}

calls_file <- file(file.path(folder, "x.bin"), "rb")
expression_file <- file(file.path(folder, "y.bin"), "rb")
scores_file <- file(file.path(folder, paste0(method, ".bin")), "wb")
set.seed(1)
seconds <- 0
for (gene in seq_len(n_genes)) {
  call_bytes <- readBin(calls_file, "integer", n_donors * n_variants, size = 1)
  calls <- matrix(as.numeric(call_bytes), n_donors)
  expression <- readBin(expression_file, "double", n_donors)
  start <- Sys.time()
  scores <- fit_gene(calls, expression)
  seconds <- seconds + as.numeric(Sys.time() - start, units = "secs")
  writeBin(as.numeric(scores), scores_file)
}
close(scores_file)
cat(seconds / n_genes)
