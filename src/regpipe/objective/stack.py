"""The batches of groups that are fitted as one, and what their linearisation says.

Groups that share no parameter are separate fits, and a stack is then one batch of them. Groups that
share some make one fit, and come as a batch for each size of group. The bootstrap stacks many such
fits, whose groups lie in each batch fit after fit.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from regpipe.objective.likelihoods.base import Likelihood, Scatter
from regpipe.objective.terms import Objective, Penalty
from regpipe.qr import SINGULAR, Covariance, invert, orthonormal, r_factor
from regpipe.types import Array, Dataset, Flags, Indices

if TYPE_CHECKING:
    from regpipe.objective.observed import Observed
    from regpipe.objective.prior import Prior


@dataclass(frozen=True)
class Stack:
    """Each sequence has an entry for each batch."""

    data: Sequence[Dataset]
    observed: Sequence["Observed"]
    fits: int
    rough: bool = False  # a refit, which needs fewer digits
    priors: Sequence["Prior"] = ()
    scatter: Scatter | None = None  # what the priors are weighed against

    @property
    def shared(self) -> Flags:
        return self.observed[0].parameters.shared

    @property
    def likelihoods(self) -> list[Likelihood]:
        return [term.likelihood for term in self.observed]

    @property
    def likelihood(self) -> Likelihood:
        """To ask what is the same for all batches."""
        return self.observed[0].likelihood

    @property
    def coupled(self) -> bool:
        """Whether a member's minimum depends on more than its own points."""
        return bool(self.priors) or bool(self.shared.any())

    @property
    def groups(self) -> int:
        """In each fit."""
        return sum(len(term.y) for term in self.observed) // self.fits

    @property
    def n(self) -> int:
        """The points in each fit."""
        return sum(term.y.size for term in self.observed) // self.fits

    @property
    def unknowns(self) -> int:
        """The model's parameters in each fit."""
        return int(np.where(self.shared, 1, self.groups).sum())

    @cached_property
    def penalties(self) -> Sequence[Penalty | None]:
        """The priors' terms."""
        return self.weighted_priors(self.scatter.dispersion**0.5 if self.scatter else None)

    @cached_property
    def objectives(self) -> list[Objective]:
        return [term + prior for term, prior in zip(self.observed, self.penalties, strict=True)]

    def weighted_priors(self, weight: Array | None) -> Sequence[Penalty | None]:
        if not self.priors or weight is None:
            return [None] * len(self.observed)
        parts = zip(self.priors, self.observed, self.spread(weight), strict=True)
        return [prior.penalty(term, own) for prior, term, own in parts]

    def with_likelihoods(self, likelihoods: Sequence[Likelihood]) -> "Stack":
        pairs = zip(self.observed, likelihoods, strict=True)
        return replace(self, observed=[replace(term, likelihood=one) for term, one in pairs])

    def take(self, members: Mapping[int, Indices]) -> "Stack":
        """Some groups of a single fit, by batch."""
        return replace(
            self,
            data=[self.data[k].take(some) for k, some in members.items()],
            observed=[self.observed[k].take(some) for k, some in members.items()],
            priors=[self.priors[k].take(some) for k, some in members.items() if self.priors],
        )

    def pooled(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """A row for each fit, with the values of all its groups."""
        rows = [array.reshape(self.fits, -1) for array in arrays]
        return rows[0] if len(rows) == 1 else np.hstack(rows)

    def total(self, arrays: Sequence[NDArray[Any]]) -> Array:
        return self.pooled(arrays).sum(axis=1)

    def spread(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """For each member of each batch, its fit's value."""
        return [values.repeat(len(term.y) // self.fits, axis=0) for term in self.observed]


def eliminate(jacobian: Array, shared: Flags, free: Flags | bool = True) -> tuple[Array, Array]:
    """The orthonormal basis of each group's `free` own columns, and the shared ones less that."""
    own, common = (jacobian * np.expand_dims(free, -1))[:, ~shared], jacobian[:, shared]
    if shared.all():
        return own, common
    basis = orthonormal(own)
    left = common - (common @ basis.mT) @ basis
    left -= (left @ basis.mT) @ basis  # twice, since the basis is orthonormal only to rounding
    real = np.vecdot(left, left) > SINGULAR**2 * np.vecdot(common, common)
    return basis, left * real[:, :, None]


@dataclass(frozen=True)
class Linearised:
    """A stack at given parameters. Lists have an entry for each batch, and arrays for each fit."""

    stack: Stack
    betas: Sequence[Array]
    refined: Sequence[Array] = ()  # better `r_factors`, if there are any

    @cached_property
    def pearson(self) -> list[Array]:
        pairs = zip(self.stack.observed, self.betas, strict=True)
        return [term.pearson(beta) for term, beta in pairs]

    @cached_property
    def residuals(self) -> Array:
        return self.stack.pooled(self.pearson)

    @cached_property
    def r_factors(self) -> Sequence[Array]:
        """R of each member's whitened Jacobian and residuals."""
        pairs = zip(self.stack.observed, self.betas, strict=True)
        return self.refined or [term.r_factor(beta) for term, beta in pairs]

    @cached_property
    def squares(self) -> list[Array]:
        return [np.vecdot(factor[:, :, -1], factor[:, :, -1]) for factor in self.r_factors]

    @property
    def total_squares(self) -> Array:
        return self.stack.total(self.squares)

    @cached_property
    def penalties(self) -> Sequence[Penalty | None]:
        """The priors, as information to add to the data's."""
        scatter = self.stack.scatter
        return self.stack.weighted_priors(scatter.error_scale if scatter else None)

    @cached_property
    def own_r(self) -> list[Array]:
        """R of what each member's points and priors say of its parameters, (batch, p, p)."""
        factors = [factor[:, :-1, :-1] for factor in self.r_factors]
        for k, penalty in enumerate(self.penalties):
            if penalty is not None:
                design = penalty.linearise(self.betas[k])[1]
                factors[k] = r_factor(np.concatenate([factors[k].mT, design], axis=2))
        return factors

    @cached_property
    def shared_r(self) -> Array:
        """R of the shared parameters, with all others refitted, (fits, s, s)."""
        stack = self.stack
        columns = [eliminate(factor.mT, stack.shared)[1] for factor in self.own_r]
        rows = stack.pooled([part.mT for part in columns]).reshape(
            stack.fits, -1, columns[0].shape[1]
        )
        return r_factor(rows.mT)

    @cached_property
    def information(self) -> list[Array]:
        """As `own_r`, with what the other groups say of the shared parameters."""
        shared = self.stack.shared
        if not shared.any():
            return self.own_r
        factors = []
        for own, common in zip(self.own_r, self.stack.spread(self.shared_r), strict=True):
            # The rows of the stacked problem's R that bear on this group.
            rows = np.zeros((*own.shape[:2], common.shape[1]))
            rows[:, shared] = common.mT
            basis = eliminate(own.mT, shared)[0]
            factors.append(r_factor(np.concatenate([own.mT @ basis.mT, rows], axis=2)))
        return factors

    @cached_property
    def covariances(self) -> list[Covariance]:
        """At a scale of 1."""
        return [invert(factor) for factor in self.information]

    @cached_property
    def complexity(self) -> list[Array]:
        """The parameters that each member determines, with an equal part of the shared ones."""
        ranks = [covariance.rank.astype(float) for covariance in self.covariances]
        return self._less_the_others_part(ranks, lambda factor: invert(factor).rank)

    @cached_property
    def dof(self) -> Array:
        """The points less the parameters that they determine; NaN if none are left over.

        A parameter counts only so far as the points determine it, and not its prior.
        """
        if not self.stack.priors:
            used = np.rint(self.stack.total(self.complexity))
        else:
            pairs = zip(self.r_factors, self.covariances, strict=True)
            used = self.stack.total([(r[:, :-1, :-1] @ c.root) ** 2 for r, c in pairs])
        return np.where(self.stack.n - used > 1e-9, self.stack.n - used, np.nan)

    @cached_property
    def log_determinants(self) -> list[Array]:
        """Each member's part of log det of the stacked problem's R, in the user's parameters."""
        parts = zip(self.information, self.stack.observed, strict=True)
        logs = [_log_determinant(r) - np.linalg.slogdet(t.model.transform)[1] for r, t in parts]
        return self._less_the_others_part(logs, _log_determinant)

    @cached_property
    @np.errstate(all="ignore")
    def log_likelihoods(self) -> Sequence[Array] | None:
        return self.stack.likelihood.log_likelihood(self)

    def restricted(self, log_likelihoods: Sequence[Array], variance: Array) -> list[Array]:
        """With the model's parameters integrated out, at this variance of the whitened errors."""
        widths = self.stack.spread(np.log(2 * np.pi * variance) / 2)
        parts = zip(log_likelihoods, self.log_determinants, self.complexity, widths, strict=True)
        return [own - volume + rank * width for own, volume, rank, width in parts]

    def _less_the_others_part(
        self, values: list[Array], of_shared: Callable[[Array], Any]
    ) -> list[Array]:
        if not self.stack.shared.any():
            return values
        others = self.stack.spread(of_shared(self.shared_r) * (1 - 1 / self.stack.groups))
        return [own - part for own, part in zip(values, others, strict=True)]


def _log_determinant(factor: Array) -> Array:
    """Leaving out the directions that are undetermined."""
    lengths = np.linalg.norm(factor, axis=1)
    lengths[~(lengths > 0)] = 1
    strength = np.linalg.svdvals(np.nan_to_num(factor / lengths[:, None]))
    kept = strength > SINGULAR * strength[:, :1]
    return (np.log(np.where(kept, strength, 1)) + np.log(lengths)).sum(axis=1)
