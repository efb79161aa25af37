"""Mixed models written plainly, with dense matrices over cells. It shares no code with eqtlnet."""

import numpy as np
from scipy import optimize


def projection(covariance, fixed):
    inverse = np.linalg.inv(covariance)
    weighted = inverse @ fixed
    return inverse - weighted @ np.linalg.solve(fixed.T @ weighted, weighted.T)


def restricted_fit(y, fixed, known, parts):
    """Return the covariance ``known + Σ variance · part`` that REML finds, by Fisher scoring."""
    variances = np.full(len(parts), 0.1)
    for _ in range(12):
        covariance = known + np.tensordot(variances, parts, 1)
        p = projection(covariance, fixed)
        products = [p @ part for part in parts]
        score = np.array([y @ each @ p @ y - np.trace(each) for each in products])
        information = np.array([[(a * b.T).sum() for a in products] for b in products])
        root = np.linalg.cholesky(information).T
        variances = optimize.nnls(root, root @ variances + np.linalg.solve(root.T, score))[0]
    return known + np.tensordot(variances, parts, 1)


def poisson_working_model(counts, fixed, parts):
    """Return the working response of penalised quasi-likelihood, and its covariance."""
    eta = np.log(counts + 0.5)
    for _ in range(4):
        mean = np.exp(eta)
        y = eta + (counts - mean) / mean
        covariance = restricted_fit(y, fixed, np.diag(1 / mean), parts)
        eta = y - projection(covariance, fixed) @ y / mean
    return y, covariance


def generalised_fit(y, fixed, covariance, tested):
    """Return the coefficients of the columns ``tested``, and their errors."""
    p = projection(covariance, fixed)
    inverse = np.linalg.inv(tested.T @ p @ tested)
    return inverse @ tested.T @ p @ y, np.sqrt(np.diag(inverse))


def same(labels):
    labels = np.asarray(labels)
    return (labels[:, None] == labels).astype(float)
