"""One branch for all the groups and refits of a formula whose curve has several sets of values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe.fitting.fit import Fit
from regpipe.fitting.minimum import Minimum
from regpipe.fitting.task import Task
from regpipe.models.expansion import named_model
from regpipe.objective.stack import Stack
from regpipe.types import Array, Flags


def on_one_branch(found: Minimum, task: Task, starts: Sequence[Array] | None = None) -> Minimum:
    """That of a refit's `starts`, or else of the user's start and priors, or the conventional."""
    stack = found.stack
    if stack.observed[0].model.linear:
        return found
    from regpipe.solvers.search import Curves, chosen_branch

    wanted = starts or [stated_start(task, stack.observed[0].parameters.names)] * len(found.betas)

    def chosen(pinned: Flags) -> list[Array]:
        parts = zip(stack.observed, found.betas, wanted, strict=True)
        return [chosen_branch(Curves.of(term, beta), start, pinned) for term, beta, start in parts]

    betas = chosen(np.zeros_like(stack.shared))
    if stack.shared.any():
        common, agreed = _common(stack, betas)
        apart = betas if agreed.all() else chosen(stack.shared)
        parts = zip(betas, apart, stack.spread(common), stack.spread(agreed), strict=True)
        betas = [np.where(ok[:, None], np.where(stack.shared, c, a), b) for a, b, c, ok in parts]
    solutions = [replace(old, beta=beta) for old, beta in zip(found.solutions, betas, strict=True)]
    return replace(found, solutions=solutions)


def stated_start(task: Task, names: Sequence[str]) -> Array:
    """NaN for a parameter with neither a start nor a prior."""
    stated = {name: prior.mean for name, prior in task.spec.prior.items()} | task.spec.start
    return np.array([stated.get(name, np.nan) for name in names])


def equivalents(fit: Fit) -> tuple[Array, Flags] | None:
    """As `other_branch`. A prior, or a parameter shared by the groups, may leave no other."""
    curve = fit.parametric
    if curve is None or curve.model.linear:
        return None
    if named_model(fit.task.spec.model, fit.data.x) and "top" in curve.model.parameters:
        return None  # the model defines its top as the higher level, which leaves one branch
    from regpipe.solvers.search import Curves, other_branch

    stack, betas = curve.linearised.stack, curve.linearised.betas
    pinned = np.isin(curve.model.parameters, list(fit.task.spec.prior))
    pairs = zip(stack.observed, betas, strict=True)
    found = [other_branch(Curves.of(term, beta), pinned) for term, beta in pairs]
    if stack.shared.any() and not _common(stack, [other for other, _ in found])[1].all():
        return None
    return found[curve.place]


def _common(stack: Stack, betas: Sequence[Array]) -> tuple[Array, Flags]:
    """For each fit, its first group's parameters, and whether all have the same shared ones."""
    groups = stack.pooled(betas).reshape(stack.fits, -1, len(stack.shared))
    alike = np.isclose(groups, groups[:, :1], rtol=1e-6, atol=0)
    return groups[:, 0], alike[:, :, stack.shared].all(axis=(1, 2))
