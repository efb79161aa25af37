# Fine-maps the loci that benchmarks/loci.py wrote, and prints the seconds per gene of the fits.
# Rscript finemap.R FOLDER METHOD DONORS VARIANTS GENES, with the method susie, lasso or net.
arguments <- commandArgs(TRUE)
method <- arguments[2]
size <- as.integer(arguments[3:5])
open <- function(name, mode) file(file.path(arguments[1], name), mode)
dosages <- open("x.bin", "rb")
expression <- open("y.bin", "rb")
out <- open(paste0(method, ".bin"), "wb")
fit <- if (method == "susie") {
  loadNamespace("susieR")
  function(x, y) suppressMessages(susieR::susie(x, y, L = 10))$pip
} else {
  loadNamespace("glmnet")
  alpha <- if (method == "lasso") 1 else 0.5
  function(x, y) as.numeric(coef(glmnet::cv.glmnet(x, y, alpha = alpha, nfolds = 5), "lambda.min")[-1] != 0)
}
set.seed(1)
seconds <- 0
for (gene in seq_len(size[3])) {
  x <- matrix(as.numeric(readBin(dosages, "integer", size[1] * size[2], size = 1)), size[1])
  y <- readBin(expression, "double", size[1])
  start <- Sys.time()
  found <- fit(x, y)
  seconds <- seconds + as.numeric(Sys.time() - start, units = "secs")
  writeBin(as.numeric(found), out)
}
close(out)
cat(seconds / size[3])
