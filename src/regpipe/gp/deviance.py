"""The deviance of a kernel's parameters, with a linear mean and the scale profiled out."""

from dataclasses import dataclass
from math import inf, isfinite, log

import numpy as np

from regpipe.gp.kernel_model import KernelModel
from regpipe.gp.process import cholesky
from regpipe.qr import SINGULAR, r_factor
from regpipe.types import Array


@dataclass(frozen=True)
class Evaluation:
    deviance: float  # -2 log-likelihood, less a constant
    scale: float = np.nan  # the variance that multiplies the model's covariance
    root: Array | None = None  # Cholesky factor of the precision of the basis's coefficients


class ProfiledDeviance:
    """`columns`, (p + 1, n), are the mean's Jacobian and the residuals, in the model's order."""

    def __init__(self, model: KernelModel, columns: Array, restricted: bool) -> None:
        self.model, self.restricted = model, restricted
        # An orthonormal basis, with the residuals clear of it, makes the normal equations safe.
        factor = r_factor(columns[None])[0]
        norms = np.linalg.norm(factor[:-1, :-1], axis=0)
        norms[norms == 0] = 1
        left, singular, right = np.linalg.svd(factor[:-1, :-1] / norms)
        kept = singular > SINGULAR * singular[:1]
        self.mapping = right[kept].T / singular[kept] / norms[:, None]  # basis to parameters
        self.rank = int(kept.sum())
        mixing = np.zeros((self.rank + 1, len(columns)))
        mixing[:-1, :-1] = self.mapping.T
        mixing[-1] = np.append(-self.mapping @ (factor[:-1, -1] @ left[:, kept]), 1)
        self.columns = mixing @ columns
        self.dof = model.n - self.rank * restricted  # that divide the sum of squares
        self._cache: dict[bytes, Evaluation] = {}

    def __call__(self, theta: Array) -> float:
        return self.at(theta).deviance

    def at(self, theta: Array) -> Evaluation:
        key = theta.tobytes()
        if key not in self._cache:
            try:
                self._cache[key] = self._evaluate(theta)
            except np.linalg.LinAlgError:
                self._cache[key] = Evaluation(inf)
        return self._cache[key]

    def thinned(self, most: int) -> "ProfiledDeviance":
        model, rows = self.model.thinned(most)
        return ProfiledDeviance(model, self.columns[:, rows], self.restricted)

    def _evaluate(self, theta: Array) -> Evaluation:
        process, variance = self.model.process(theta)
        log_determinant, gram = process.likelihood_terms(self.columns)
        root = cholesky(gram / variance)
        *design, length = root.diagonal().tolist()
        deviance = log_determinant + self.model.n * log(variance)
        if self.restricted:
            deviance += 2 * sum(map(log, design))
        scale = 1.0 if self.model.known_scale else length**2 / self.dof
        deviance += length**2 / scale + self.dof * log(scale)
        return (
            Evaluation(deviance, scale, root[:-1, :-1]) if isfinite(deviance) else Evaluation(inf)
        )
