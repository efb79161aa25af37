"""The method written plainly, with dense matrices over cells. It shares no code with eqtlnet."""

import numpy as np
from scipy import linalg, optimize, special, stats


def zscore_unless_binary(column):
    """Code a column of two values as 0 and 1, and standardise any other."""
    if len(np.unique(column)) <= 2:
        return (column == column.max()).astype(float)
    return (column - column.mean()) / column.std()


def design(n_rows, *columns):
    """Return a design matrix of an intercept and the columns."""
    return np.column_stack([np.ones(n_rows), *map(zscore_unless_binary, columns)])


def residual(y, covariates):
    """Return the residuals of least squares."""
    return y - covariates @ np.linalg.lstsq(covariates, y, rcond=None)[0]


def normalisr(counts, covariates, depth="row sums"):
    """Return y (cells, genes) and the model's covariates."""
    logs = special.digamma(1 + counts) - special.digamma(1)
    technical = []
    if isinstance(depth, np.ndarray):
        logs = logs + np.log(1e6 / depth)[:, None]
        technical = [np.log(depth), np.log(depth) ** 2]
    elif depth == "row sums":
        logs = logs + np.log(1e6 / np.exp(logs).sum(axis=1))[:, None]
        reads = np.log(counts.sum(axis=1))
        technical = [reads, (counts == 0).sum(axis=1), reads**2]
    covariates = np.column_stack([covariates, *map(zscore_unless_binary, technical)])
    errors = residual(logs, covariates)
    errors /= np.sqrt((errors**2).mean(axis=0))
    spread = 0.5 * np.log((errors**2).mean(axis=1))
    weight = np.exp(residual(spread, covariates) - spread)
    weight /= weight.min()
    zeros = (counts == 0).mean(axis=0)
    y = np.empty(counts.shape)
    for gene, power in enumerate(zeros / zeros.max()):
        weighted = weight**power * logs[:, gene]
        residuals = residual(weighted, weight[:, None] ** power * covariates)
        y[:, gene] = residuals * (weighted.std() / np.sqrt((residuals**2).mean())) ** power
    binary = np.isin(covariates, (0, 1)).all(axis=0)
    return y, np.where(binary, covariates, covariates * weight[:, None])


def inverse_normal(values):
    """Return each column's rank-based inverse normal transform."""
    return stats.norm.ppf((stats.rankdata(values, axis=0) - 0.5) / len(values))


class Gene:
    """One gene's mixed model, from the cells' full covariance matrix."""

    def __init__(self, y, covariates, donor, kinship=None):
        self.z = np.eye(donor.max() + 1)[donor]
        self.related = kinship is not None
        self.kinship = kinship if self.related else np.eye(self.z.shape[1])
        self.ratio = 0
        if self.related or len(y) > self.z.shape[1]:
            self.ratio = self._reml(y, covariates)
        inverse = np.linalg.inv(np.eye(len(y)) + self.ratio * self.z @ self.kinship @ self.z.T)
        weighted = inverse @ covariates
        p = inverse - weighted @ np.linalg.solve(covariates.T @ weighted, weighted.T)
        self.u = self.z.T @ p @ y
        self.m = self.z.T @ p @ self.z
        self.rank = np.linalg.matrix_rank(self.m, tol=1e-9 * np.linalg.norm(self.m, 2))
        self.precision = self.z.T @ inverse @ self.z
        self.robust_u = self._robust()

    def _reml(self, y, covariates):
        """Return REML's ratio of the donors' variance to the cells'."""
        contrasts = linalg.null_space(covariates.T)
        shared = contrasts.T @ self.z
        values, vectors = np.linalg.eigh(shared @ self.kinship @ shared.T)
        values = values.clip(0)
        squares = (vectors.T @ contrasts.T @ y) ** 2

        def deviance(log_ratio):
            spread = 1 + np.exp(log_ratio) * values
            return np.log(spread).sum() + len(values) * np.log((squares / spread).sum())

        grid = np.linspace(-25, 14, 400)
        start = grid[np.argmin([deviance(point) for point in grid])]
        bounds = start - 0.1, start + 0.1
        return np.exp(optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-9}).x)

    def _robust(self):
        """Return the donors' scores after rank normalisation, scaled to give a correlation."""
        cells = self.z.sum(axis=0)
        root = np.sqrt(cells)
        # The factor of the donors' precision that treats all donors alike.
        scale = root[:, None] * matrix_power(self.precision / np.outer(root, root), 0.5)
        inner = np.linalg.solve(scale, np.linalg.solve(scale, self.m).T)
        ranks = matrix_power(inner, -0.5) @ np.linalg.solve(scale, self.u)
        logs = np.log(cells) - np.log(cells).mean()
        trend = np.column_stack([logs, logs**2 - (logs**2).mean()]) * (np.ptp(cells) > 0)
        for _ in range(10):
            before = ranks / np.sqrt((ranks**2).mean())
            ranks = matrix_power(inner, 0) @ (
                before + residual(inverse_normal(ranks) - before, trend)
            )
            variance = (ranks**2).mean()
            skew = (ranks**3).mean() / variance**1.5
            kurtosis = (ranks**4).mean() / variance**2
            if abs(skew) <= 0.3 and kurtosis <= 3.3:
                break
        u = scale @ matrix_power(inner, 0.5) @ ranks
        over_variants = u @ self.kinship @ u * self.rank / np.trace(self.kinship @ self.m)
        excess = np.log(over_variants / (ranks @ ranks))
        loads = np.linalg.eigvals(self.kinship @ self.precision).real
        chance = 2 / self.rank * stats.variation(loads) ** 2
        applied = excess - 2 * chance / excess if excess > np.sqrt(2 * chance) + 1e-12 else 0
        return u / np.sqrt(ranks @ ranks * np.exp(applied))

    def test(self, dosages):
        """Return beta, se, stat and p for each row of dosages."""
        variance = np.einsum("vd,de,ve->v", dosages, self.m, dosages)
        df = self.rank - 1
        beta = dosages @ self.u / variance
        total = self.u @ matrix_power(self.m, -1) @ self.u
        r = dosages @ self.robust_u / np.sqrt(variance)
        stat = r * np.sqrt(df / (1 - r**2))
        return beta, np.sqrt((total / variance - beta**2) / df), stat, 2 * stats.t.sf(abs(stat), df)


def matrix_power(symmetric, power):
    """Raise the non-zero eigenvalues to a power."""
    values, vectors = np.linalg.eigh(symmetric)
    is_nonzero = values > 1e-9 * values.max()
    return vectors[:, is_nonzero] * values[is_nonzero] ** power @ vectors[:, is_nonzero].T


def least_squares(y, covariates, x):
    """Return the coefficient of x and its standard error."""
    columns = np.column_stack([covariates, x])
    coefficients, squares = np.linalg.lstsq(columns, y, rcond=None)[:2]
    variance = squares[0] / (len(y) - columns.shape[1])
    return coefficients[-1], np.sqrt(variance * np.linalg.inv(columns.T @ columns)[-1, -1])
