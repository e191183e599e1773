"""Several responses end to end, each under its own likelihood and with its own scale.

The scales are restricted maximum likelihood's: each response's squares, over its points less their
leverage. They are part of the weights, so the whole has a scale of 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from regpipe.batches import take_rows
from regpipe.models.joint import PART, responses_in
from regpipe.objective.likelihoods.base import Likelihood
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.likelihoods.stated import Reweighted, bars_at
from regpipe.objective.noise import Independent, Noise
from regpipe.objective.stack import Linearised
from regpipe.qr import ROUNDING
from regpipe.types import Array, Dataset, Flags, Indices

_LEAST_SCALE = 1e-9  # of y's own spread; an exact response must not drown the others in rounding
NO_DOF = 1e-3


@dataclass(frozen=True, kw_only=True)
class Stacked(Dataset):
    """Each y is counted in a unit of its own, so that none is lost beside another."""

    forms: tuple[Dataset, ...]  # each response, with no members
    units: tuple[float, ...]

    @classmethod
    def of(cls, parts: Sequence[Dataset], units: Sequence[float]) -> "Stacked":
        def joined(columns: Sequence[Array | None]) -> Array:
            pairs = zip(columns, parts, strict=True)
            return np.hstack([np.ones(part.y.shape) if c is None else c for c, part in pairs])

        x = {name: joined([part.x[name] for part in parts]) for name in parts[0].x}
        # In the order of this column the search meets each response whole, along x.
        x[PART] = joined([k + p.order.argsort(axis=1) / (2 * p.n) for k, p in enumerate(parts)])
        auxiliary = dict.fromkeys(name for part in parts for name in part.auxiliary)
        return cls(
            x,
            joined([part.y / unit for part, unit in zip(parts, units, strict=True)]),
            np.hstack([part.lines for part in parts]),
            joined([part.y_error for part in parts]),
            numbered=parts[0].numbered,
            auxiliary={name: joined([p.auxiliary.get(name) for p in parts]) for name in auxiliary},
            trials=joined([part.trials for part in parts]),
            forms=tuple(part.take(slice(0)) for part in parts),
            units=tuple(units),
        )

    @cached_property
    def spans(self) -> list[slice]:
        ends = np.cumsum([form.n for form in self.forms]).tolist()
        return [slice(end - form.n, end) for end, form in zip(ends, self.forms, strict=True)]

    def part(self, k: int) -> Dataset:
        """One response, in its own units."""
        form, own = self.forms[k], self.map(lambda array: array[:, self.spans[k]])
        return replace(
            form,
            x={name: own.x[name] for name in form.x},
            y=own.y * self.units[k],
            lines=own.lines,
            y_error=None if form.y_error is None else own.y_error,
            auxiliary={name: own.auxiliary[name] for name in form.auxiliary},
            trials=None if form.trials is None else own.trials,
            loss_unit=None,
        )


@dataclass(frozen=True, kw_only=True)
class Joint(Likelihood):
    parts: tuple[Likelihood, ...]  # of each response in its own units, at a scale of 1
    scales: Array  # (batch, responses)
    # (fitted scales, responses): 1 where a response has that scale. With none, its scale is known.
    owners: Array
    which: Indices  # (batch or 1, n): each point's response

    tolerance: ClassVar[float] = 1e-13

    @staticmethod
    def of_parts(data: Stacked, parts: Sequence[Likelihood], one_scale: bool) -> "Joint":
        """Until there is a curve, a response's scale is its spread."""
        unknown = np.array([not part.known_scale for part in parts])
        owners = np.eye(len(parts))[unknown]
        owners = owners.sum(axis=0, keepdims=True) if one_scale and unknown.any() else owners
        kind = JointGaussian if all(part.quadratic for part in parts) else Joint
        which = responses_in(data.x[PART][:1])
        ones = np.ones((data.batch, len(parts)))
        joint = kind(parts=tuple(parts), scales=ones, owners=owners, which=which)
        spread = joint._sizes(data)[0]
        return joint._scaled(data, np.sqrt(joint.pooled(spread**2 / len(parts), ones)))

    def pooled(self, values: Array, known: Array | float) -> Array:
        """For each response, the sum over those that have its scale."""
        sums = np.where(self.owners.T @ self.owners > 0, values[:, None], 0).sum(axis=2)
        return np.where(self.owners.any(axis=0), sums, known)

    def _sizes(self, data: Stacked) -> tuple[Array, Array]:
        """Each response's whitened spread, and the least scale that it may have."""
        spreads, sizes = [], []
        for part, span, unit in zip(self.parts, data.spans, data.units, strict=True):
            y = data.y[:, span] * unit
            whiten = part.approximation(y).noise.whiten
            spreads.append(np.sqrt(np.mean(whiten(y - y.mean(axis=1, keepdims=True)) ** 2, axis=1)))
            sizes.append(np.sqrt(np.mean(whiten(y) ** 2, axis=1)))
        spread, size = np.column_stack(spreads), np.column_stack(sizes)
        spread = np.where(spread > ROUNDING * size, spread, np.where(size > 0, size, 1))
        return spread, np.maximum(_LEAST_SCALE * spread, 10 * ROUNDING * size)

    def _scaled(self, data: Stacked, scales: Array) -> Self:
        weights = np.empty(data.y.shape)
        for k, (part, span) in enumerate(zip(self.parts, data.spans, strict=True)):
            own = 1.0 if part.noise.weights is None else part.noise.weights
            weights[:, span] = own * data.units[k] / scales[:, k, None]
        return replace(self, noise=Independent(weights), scales=scales)

    def updated(self, at: Linearised, moving: Flags) -> Sequence[Likelihood] | None:
        (data,), (term,), (beta,) = at.stack.data, at.stack.observed, at.betas
        assert isinstance(data, Stacked)
        if not self.owners.size and all(type(part) is Gaussian for part in self.parts):
            return None
        curve, parts = term.values(beta), []
        for k, (part, span) in enumerate(zip(self.parts, data.spans, strict=True)):
            own = curve[:, span] * data.units[k]
            if isinstance(part, Reweighted):
                part = replace(part, noise=Independent.from_errors(bars_at(data.part(k), own)))
            elif not part.quadratic:
                part = _at_edges(part, at, span)
            parts.append(part)
        joint = replace(self, parts=tuple(parts))._scaled(data, self.scales)
        if not self.owners.size:
            return [joint]
        squares = _sums(joint.noise_at(curve).whiten(data.y - curve) ** 2, data)
        dof = self.pooled(_sums(1 - leverage(at), data), 1.0)
        scales = self.scales * np.sqrt(self.pooled(squares, 1.0) / dof)
        scales = np.fmax(scales, np.sqrt(self.pooled(joint._sizes(data)[1] ** 2, 0.0)))
        fitted = (dof > NO_DOF) & np.isfinite(squares) & moving[:, None]
        return [joint._scaled(data, np.where(fitted, scales, self.scales))]

    def deviances(self, data: Stacked, curve: Array, dof: Array) -> Array:
        """By which minima compare: a response whose scale is fitted counts by its logarithm."""
        squares = _sums(self.residuals(data.y, curve) ** 2, data) * self.scales**2
        logs = dof * np.log(self.pooled(squares + self._sizes(data)[1] ** 2, 1.0))
        total = np.where(self.owners.any(axis=0), logs, squares).sum(axis=1)
        return np.where(np.isfinite(total), total, np.inf)

    def take(self, members: Indices) -> Self:
        parts = tuple(part.take(members) for part in self.parts)
        which = self.which if len(self.which) == 1 else self.which[members]
        scales = self.scales if len(self.scales) == 1 else self.scales[members]
        return replace(super().take(members), parts=parts, scales=scales, which=which)

    def rows(self, rows: Indices | slice) -> Self:
        return replace(super().rows(rows), which=take_rows(self.which, rows))

    @property
    def _weighted(self) -> list[Likelihood]:
        """Each part as if all the points were its own."""
        return [replace(part, noise=self.noise) for part in self.parts]

    def _own(self, values: Sequence[Array]) -> Array:
        which = self.which if values[0].ndim == 2 else self.which[:, None]
        return np.select([which == k for k in range(len(values))], values)

    def _weights(self, noises: Sequence[Noise]) -> Noise:
        return Independent(self._own([np.asarray(noise.weights) for noise in noises]))

    def noise_at(self, mean: Array) -> Noise:
        return self._weights([part.noise_at(mean) for part in self._weighted])

    def residuals(self, y: Array, mean: Array) -> Array:
        return self._own([part.residuals(y, mean) for part in self._weighted])

    def linearise(self, y: Array, mean: Array, jacobian: Array) -> tuple[Array, Array]:
        ones = np.ones_like(jacobian[:, :1])
        residuals, slopes = zip(*(p.linearise(y, mean, ones) for p in self._weighted), strict=True)
        return self._own(residuals), jacobian * self._own(slopes)

    def approximation(self, y: Array) -> Likelihood:
        noises = []
        for k, part in enumerate(self._weighted):
            own = np.broadcast_to(self.which == k, y.shape)
            level = np.mean(y, axis=1, where=own, keepdims=True)
            noises.append(part.approximation(np.where(own, y, level)).noise)
        return Gaussian(self._weights(noises))

    def log_likelihood(self, at: Linearised) -> Sequence[Array] | None:
        return None  # each response has its own

    def simulate(
        self, mean: Array, scale: Array, resampled: Array | None, rng: np.random.Generator
    ) -> Array:
        y = Gaussian(self.noise).simulate(mean, scale, None, rng)
        for k, part in enumerate(self.parts):
            if not part.quadratic:
                own = self.which[0] == k
                y[:, own] = part.simulate(mean[:, own], self.scales[:, k, None], None, rng)
        return y


@dataclass(frozen=True, kw_only=True)
class JointGaussian(Gaussian, Joint):
    """With no counts among the responses, the weights say all."""


def basis(at: Linearised) -> Array:
    """The whitened Jacobian, in the coordinates in which the parameters' covariance is 1."""
    return at.covariances[0].root.mT @ at.stack.observed[0].whitened(at.betas[0])[1]


def leverage(at: Linearised) -> Array:
    return np.sum(basis(at) ** 2, axis=1)


def _sums(values: Array, data: Stacked) -> Array:
    return np.add.reduceat(values, [span.start for span in data.spans], axis=1)


def _at_edges(part: Likelihood, at: Linearised, span: slice) -> Likelihood:
    """Counts, allowing for a curve that rests on zero."""
    (term,) = at.stack.observed
    own = replace(at.stack, observed=[replace(term.rows(span), likelihood=part)])
    return (part.updated(Linearised(own, at.betas), True) or [part])[0]
