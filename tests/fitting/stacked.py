"""Every method written out for scipy, as one problem in the parameters of all groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import least_squares, linprog

MODELS = {
    "linear": ("a + b*x", lambda x, a, b: a + b * x, [3.0, 2.0]),
    "nonlinear": ("a*exp(-x/b)", lambda x, a, b: a * np.exp(-x / b), [12.0, 4.0]),
}
X_ERROR, QUANTILE, HUBER = 0.03, 0.7, 1.345


def sample(model, sizes, drift=0.15):
    """Groups that differ in `a`, with error bars and errors that drift."""
    _, curve, (a, b) = MODELS[model]
    rng, frames = np.random.default_rng(3), []
    for k, n in enumerate(sizes):
        x = np.sort(rng.uniform(0.2, 5, n))
        bars = 0.2 + 0.02 * x
        y = curve(x, a * (1 + 0.2 * k), b) + bars * rng.normal(size=n) + drift * np.sin(6 * x + k)
        frames.append(pd.DataFrame({"g": f"g{k}", "x": x, "y": y, "sy": bars}))
    return pd.concat(frames, ignore_index=True)


def covariance_of(n):
    return 0.06 * 0.4 ** np.abs(np.subtract.outer(np.arange(n), np.arange(n)))


@dataclass
class Stacked:
    """The unknowns are each group's `a`, then the one `b`, then for odr each shift of x."""

    method: str
    model: str
    frame: pd.DataFrame
    kernels: dict  # of gp: each group's amplitude, length and noise
    prior: tuple | None = None  # the mean and standard deviation of `b`

    def __post_init__(self):
        self.groups = [rows for _, rows in self.frame.groupby("g")]
        self.n, self.p = len(self.frame), len(self.groups) + 1
        self.known_scale = self.method in ("wls", "gls", "odr", "gp")
        self.whiteners = [self._whitener(rows) for rows in self.groups]
        self.level, self.scale = 1.0, np.inf
        a, b = MODELS[self.model][2]
        shifts = np.zeros(self.n * (self.method == "odr"))
        self.best = np.r_[a * (1 + 0.2 * np.arange(self.p - 1)), b, shifts]

    def _whitener(self, rows):
        if self.method == "gp":
            amplitude, length, noise = self.kernels[rows["g"].iloc[0]]
            u = np.sqrt(3) * np.abs(np.subtract.outer(*[rows["x"].to_numpy()] * 2)) / length
            covariance = amplitude**2 * (1 + u) * np.exp(-u) + noise**2 * np.eye(len(rows))
        elif self.method == "gls":
            covariance = covariance_of(len(rows))
        else:
            sizes = {"wls": rows["sy"], "odr": rows["sy"], "percentage": rows["y"]}
            covariance = np.diag(sizes.get(self.method, np.ones(len(rows))) ** 2)
        return np.linalg.inv(np.linalg.cholesky(covariance))

    def residuals(self, unknown):
        """Of the points, and then of the shifts and the prior."""
        b, shifts, parts = unknown[self.p - 1], unknown[self.p :], []
        for a, rows, whitener in zip(unknown, self.groups, self.whiteners, strict=False):
            first = sum(map(len, parts))
            shift = X_ERROR * shifts[first : first + len(rows)] if shifts.size else 0
            curve = MODELS[self.model][1](rows["x"].to_numpy() + shift, a, b)
            parts.append(whitener @ (rows["y"].to_numpy() - curve))
        prior = [self.level * (b - self.prior[0]) / self.prior[1]] if self.prior else []
        return np.concatenate([*parts, shifts, prior])

    def jacobian(self):
        steps = 1e-30j * np.eye(len(self.best))
        return np.array([self.residuals(self.best + step).imag * 1e30 for step in steps]).T

    def minimum(self, held=None):
        """With the unknown at one place held at a value: (place, value)."""
        free = np.arange(len(self.best)) != (held[0] if held else -1)

        def whole(values):
            unknown = np.full(len(free), held[1] if held else 0, values.dtype)
            unknown[free] = values
            return unknown

        huber = {"loss": "huber", "f_scale": HUBER * self.scale} if self.scale < np.inf else {}
        tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
        found = least_squares(
            lambda values: self.residuals(whole(values)), self.best[free], "cs", **tight, **huber
        )
        return whole(found.x), 2 * found.cost

    def solve(self):
        self.best, self.cost = self.minimum()
        if self.method in ("lad", "quantile"):
            return self._linear_programmes(QUANTILE if self.method == "quantile" else 0.5)
        for _ in range(60 if self.method == "huber" else 12 if self.prior else 0):
            errors = self.residuals(self.best)[: self.n]
            if self.method == "huber":
                self.scale = np.median(np.abs(errors)) / 0.6745
            elif not self.known_scale:
                self.level = np.sqrt(errors @ errors / self.dof)
            self.best, self.cost = self.minimum()
        return self

    def _linear_programmes(self, quantile):
        costs = np.r_[np.zeros(self.p), np.full(self.n, quantile), np.full(self.n, 1 - quantile)]
        for step in range(40):
            matrix = np.hstack([-self.jacobian(), np.eye(self.n), -np.eye(self.n)])
            bounds = [(-(0.6**step), 0.6**step)] * self.p + [(0, None)] * 2 * self.n
            found = linprog(costs, A_eq=matrix, b_eq=self.residuals(self.best), bounds=bounds)
            self.best = self.best + found.x[: self.p]
        return self

    @property
    def dof(self):
        """The points less the sum of their leverages."""
        jacobian = self.jacobian()
        leverage = np.einsum("ij,ji->i", jacobian, np.linalg.pinv(jacobian))
        return self.n - (leverage[: self.n].sum() if self.prior else self.p)

    @property
    def error_scale(self):
        errors = self.residuals(self.best)[: self.n]
        if self.known_scale:
            return 1.0
        if self.method != "huber":
            return np.sqrt(errors @ errors / self.dof)
        clipped = np.clip(errors, -HUBER * self.scale, HUBER * self.scale)
        inside = (clipped == errors).astype(float)
        correction = 1 + self.p * inside.var(ddof=1) / (self.n * inside.mean() ** 2)
        return np.sqrt(clipped @ clipped / self.dof) * correction / inside.mean()

    def errors(self):
        jacobian = self.jacobian()
        return self.error_scale * np.sqrt(np.diag(np.linalg.inv(jacobian.T @ jacobian)))[: self.p]

    def hc3_errors(self):
        jacobian, errors = self.jacobian(), self.residuals(self.best)
        if self.method == "odr":  # each point's distance from the curve, and its derivative
            slope = np.diag(jacobian[: self.n, self.p :])
            jacobian = jacobian[: self.n, : self.p] / np.hypot(1, slope)[:, None]
            errors = errors[: self.n] * np.hypot(1, slope)
        inside = np.abs(errors) <= HUBER * self.scale
        errors = np.clip(errors, -HUBER * self.scale, HUBER * self.scale)
        influence = np.linalg.solve(jacobian[inside].T @ jacobian[inside], jacobian.T)
        leverage = np.einsum("ij,ji->i", jacobian, influence) * inside
        return np.linalg.norm(influence * errors / (1 - leverage), axis=1)

    def critical(self):
        return stats.t.ppf(0.975, np.inf if self.known_scale else self.dof)

    def huber_hc3_critical(self):
        """With a degree of freedom for each point that a parameter rests on."""
        inside = self.jacobian()[np.abs(self.residuals(self.best)) <= HUBER * self.scale]
        shares = np.linalg.pinv(inside) ** 2
        return stats.t.ppf(0.975, shares.sum(axis=1) ** 2 / (shares**2).sum(axis=1))

    def rise(self, place, value):
        """Of the best fit that has this value, in standard errors."""
        return np.sqrt(self.minimum((place, value))[1] - self.cost) / self.error_scale
