"""Who and what is analysed: ids joined, covariates encoded, filters applied, ancestry found."""
