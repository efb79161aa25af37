# Prints the seconds that lme4 takes for one pair's two fits, as Nathan et al. make them.
# Rscript lme4.R CELLS.tsv, whose columns are y, g, donor, batch, the states and the covariates.
library(lme4)
cells <- read.delim(commandArgs(TRUE)[1])
null <- reformulate(c(setdiff(names(cells), c("y", "donor", "batch")), "(1|donor)", "(1|batch)"), "y")
full <- update(null, paste("~ . +", paste0("g:state", 1:7, collapse = " + ")))
cat(system.time(anova(
  glmer(null, cells, poisson, nAGQ = 0), glmer(full, cells, poisson, nAGQ = 0)
))[["elapsed"]])
