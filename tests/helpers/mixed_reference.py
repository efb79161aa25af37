"""Mixed models written plainly, with dense matrices over cells. It shares no code with eqtlnet."""

import numpy as np
from scipy import optimize


def projection(covariance, fixed):
    """Return REML's P = V⁻¹ − V⁻¹X (XᵀV⁻¹X)⁻¹ XᵀV⁻¹, for the covariance V and fixed effects X."""
    inverse = np.linalg.inv(covariance)
    weighted = inverse @ fixed
    return inverse - weighted @ np.linalg.solve(fixed.T @ weighted, weighted.T)


def restricted_fit(y, fixed, known_covariance, parts):
    """Return ``known_covariance + Σ variance · part`` at the variances that REML finds.

    They are found by Fisher scoring, and kept from being negative.
    """
    variances = np.full(len(parts), 0.1)
    for _ in range(12):
        covariance = known_covariance + np.tensordot(variances, parts, 1)
        p = projection(covariance, fixed)
        products = [p @ part for part in parts]
        score = np.array([y @ product @ p @ y - np.trace(product) for product in products])
        information = np.array([[(a * b.T).sum() for a in products] for b in products])
        root = np.linalg.cholesky(information).T
        variances = optimize.nnls(root, root @ variances + np.linalg.solve(root.T, score))[0]
    return known_covariance + np.tensordot(variances, parts, 1)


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


def same_label(labels):
    """Return the covariance of a random intercept: 1 where two rows share a label."""
    labels = np.asarray(labels)
    return (labels[:, None] == labels).astype(float)
