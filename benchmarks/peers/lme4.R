# Prints the seconds that lme4 takes for one pair's two fits, as Nathan et al. make them.
# Rscript lme4.R CELLS.tsv, whose columns are y (the gene's counts), g (the dosage), donor, batch,
# the states and the covariates.
library(lme4)
cells <- read.delim(commandArgs(TRUE)[1])

fixed_effects <- setdiff(names(cells), c("y", "donor", "batch"))
null_formula <- reformulate(c(fixed_effects, "(1|donor)", "(1|batch)"), "y")
interactions <- paste0("g:state", 1:7, collapse = " + ")
full_formula <- update(null_formula, paste("~ . +", interactions))

timing <- system.time({
  null_fit <- glmer(null_formula, cells, poisson, nAGQ = 0)
  full_fit <- glmer(full_formula, cells, poisson, nAGQ = 0)
  anova(null_fit, full_fit)
})
cat(timing[["elapsed"]])
