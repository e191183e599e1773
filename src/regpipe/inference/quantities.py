"""The parameters, and expressions of them, as functions of a solver's coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from regpipe.batches import take
from regpipe.distributions import critical
from regpipe.expressions.differentiate import differentiate
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Node, names
from regpipe.fitting.fit import Fit, Parametric
from regpipe.models.definitions import SCATTER
from regpipe.types import Array, Flags, Indices


@dataclass(frozen=True)
class Quantities:
    """m quantities: the p parameters in the user's terms, then the derived ones."""

    parameters: tuple[str, ...]
    derived: tuple[Node, ...]
    transform: Array  # (batch or 1, p, p)
    sd: Array  # (batch or 1,): `residual_sd`, which is held fixed

    def values(self, reported: Array) -> Array:
        """(batch, m), from the parameters in the user's terms."""
        if not self.derived:
            return reported.copy()
        given = self._by_name(reported)
        derived = [np.broadcast_to(evaluate(tree, given), len(reported)) for tree in self.derived]
        return np.column_stack([reported, *derived])

    def at(self, beta: Array) -> Array:
        return self.values(np.matvec(self.transform, beta))

    def gradients(self, beta: Array) -> Array:
        """(batch, p, m)."""
        batch, p = beta.shape
        if not self.derived:
            return np.broadcast_to(self.transform.mT, (batch, p, p))
        given = self._by_name(np.matvec(self.transform, beta))
        gradients = np.zeros((batch, p, p + len(self.derived)))
        gradients[:, range(p), range(p)] = 1
        for j, tree in enumerate(self.derived, start=p):
            for name in set(names(tree)) - {SCATTER.name}:
                slope = evaluate(differentiate(tree, name), given)
                gradients[:, self.parameters.index(name), j] = slope
        return self.transform.mT @ gradients

    def take(self, members: Indices) -> "Quantities":
        return replace(self, transform=take(self.transform, members), sd=take(self.sd, members))

    def with_sd_times(self, ratio: Array | float) -> "Quantities":
        return replace(self, sd=self.sd * ratio)

    @property
    def uses_sd(self) -> Flags:
        return np.array(
            [False] * len(self.parameters) + [SCATTER.name in names(t) for t in self.derived], bool
        )

    def of_only(self, parameters: Flags) -> Flags:
        """Which quantities depend on no other parameters than these, (m,)."""
        return ~self._uses[:, ~parameters].any(axis=1)

    def least_of(self, values: Array) -> Array:
        """For each derived quantity, the least value of the parameters that it uses."""
        uses = self._uses[len(self.parameters) :]
        return np.where(uses, values[:, None, :], np.inf).min(axis=2)

    @property
    def _uses(self) -> Flags:
        used = [[name] for name in self.parameters] + [list(names(tree)) for tree in self.derived]
        shape = len(used), len(self.parameters)
        return np.array([np.isin(self.parameters, some) for some in used], bool).reshape(shape)

    def _by_name(self, reported: Array) -> dict[str, Array]:
        return dict(zip(self.parameters, reported.T, strict=True)) | {SCATTER.name: self.sd}


@dataclass(frozen=True)
class Wald:
    """A fit's quantities as its linearisation has them. Arrays are (batch, m)."""

    curve: Parametric
    quantities: Quantities
    value: Array
    error: Array
    dof: Array
    critical: Array
    scale: Array  # (batch,): the root of the rise in the deviance that makes one standard error
    exact: Flags  # (batch,): the scatter is only rounding

    @classmethod
    def of(cls, fit: Fit, derived: tuple[Node, ...], sd: Array) -> "Wald":
        curve = fit.parametric
        assert curve is not None
        quantities = Quantities(curve.model.parameters, derived, curve.model.transform, sd)
        value, p = quantities.values(curve.reported), curve.beta.shape[1]
        gradients = quantities.gradients(curve.beta)
        error = curve.covariance.std(gradients)
        # With a margin, since a robust scale is kept from falling under the rounding.
        exact = ~(fit.scale**2 * fit.data.n > 4 * curve.observed.rounding)
        if exact.any():
            cleared = _less_rounding(curve, quantities, gradients, error)
            value = np.where(exact[:, None], cleared, value)
        dof = np.repeat(fit.dof[:, None], value.shape[1], axis=1)
        if curve.dof_of is not None:
            dof = curve.dof_of(gradients)
        elif curve.dof is not None and p:
            dof[:, :p], dof[:, p:] = curve.dof, quantities.least_of(curve.dof)
        t = critical(dof, fit.task.confidence)
        return cls(curve, quantities, value, error, dof, t, np.sqrt(fit.scatter.dispersion), exact)

    def steps(self, members: Indices) -> Array:
        """The way to each upper limit, (members, p, m)."""
        gradients = self.quantities.take(members).gradients(self.curve.beta[members])
        root = self.curve.covariance.root[members]
        return root @ (root.mT @ gradients) * (self.critical / self.error)[members, None, :]


def _less_rounding(
    curve: Parametric, quantities: Quantities, gradients: Array, error: Array
) -> Array:
    """The quantities, with 0 for each that rounding the data could have made out of 0."""
    per_unit = curve.linearised.covariances[curve.place].std(gradients)
    rounding = np.nan_to_num(per_unit, posinf=0) * np.sqrt(curve.observed.rounding)[:, None]
    # That bound is generous. Readings of 15 digits can show a real effect within it.
    rounding = np.clip(5 * np.nan_to_num(error), rounding / 20, rounding)
    p = curve.beta.shape[1]
    zero = np.abs(curve.reported) <= rounding[:, :p]
    value = quantities.values(np.where(zero, 0.0, curve.reported))
    return np.where(np.abs(value) <= rounding, 0.0, value)
