"""Generalised linear mixed models with crossed donor and batch intercepts, for many genes at once.

The objective is the Laplace approximation that lme4 calls ``nAGQ = 0``. A pass over the cells
reduces each unit, the cells that share a donor and a batch, to a few weighted moments. The whole
problem is then solved on those, and a few passes reach its exact solution.
"""
