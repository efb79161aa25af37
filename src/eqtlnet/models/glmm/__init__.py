"""Generalised linear mixed models with crossed donor and batch intercepts, for many genes at once.

The objective is the Laplace approximation that lme4 calls ``nAGQ = 0``. Cells that share a donor
and a batch form a *unit*. A *pass* over the cells reduces each unit to a few weighted moments,
which give a cheap *surrogate* of the log likelihood. The effects and the variances are fitted to
the surrogate, and the next pass is made at that solution. A few passes reach the exact optimum.

The modules, from the top down:

- ``blocks`` divides genes among threads, and is the way in.
- ``donors`` turns a fit into one working response per donor, which the score tests need.
- ``solver`` makes the passes, and ``surrogate`` iterates between two of them.
- ``newton`` computes a step, and ``steps`` keeps it safe.
- ``families`` holds the distributions, whose passes each return an ``expansion``.
- ``parameters``, ``units`` and ``kernels`` lay out the unknowns and the cells.

Throughout, η is a cell's linear predictor, μ its mean, and W its working weight (μ for the
Poisson). A unit's *level* is its intercept, and its *slopes* are the coefficients of the
covariates x that vary among its cells. Together they are θ.
"""
