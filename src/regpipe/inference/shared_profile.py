"""Profiles of a fit with shared parameters: a group's objective, plus what the others add."""

from collections.abc import Sequence

import numpy as np

from regpipe.inference.profile import Profile
from regpipe.inference.quantities import Wald
from regpipe.objective.stack import Linearised, eliminate
from regpipe.objective.terms import Objective, Penalty
from regpipe.qr import r_of_the_others, stacked
from regpipe.solvers.shared import OtherGroups
from regpipe.types import Array, Flags

# Refitting all others for each group's own limits takes a time that grows as the square of the
# groups. Among more than this many, one hardly moves the shared parameters, and so the others'
# deviance is a parabola over that move.
MOST_REFITTED = 24


def shared_limits(walds: Sequence[Wald], chosen: Sequence[Flags], asked: bool) -> list[Array]:
    """As `Profile.limits`, for each batch. Unless `asked` for, other groups are not refitted."""
    limits = [np.full((2, *some.shape), np.nan) for some in chosen]
    if not (wanted := [k for k, some in enumerate(chosen) if some.any()]):
        return limits
    at = walds[0].curve.linearised
    exact = [OtherGroups.of(at.stack, at.betas, k) for k in range(len(walds))]
    others = exact if asked and at.stack.groups <= MOST_REFITTED else _parabolas(at)
    common = walds[0].quantities.of_only(at.stack.shared)
    # What is common to the groups is profiled once, from any of them.
    first, once = wanted[0], np.zeros_like(chosen[wanted[0]])
    member = chosen[first].sum(axis=1).argmax()
    once[member] = chosen[first][member] & common
    rest = (exact if asked else others)[first]
    found = Profile(walds[first], walds[first].curve.objective + rest).limits(once)
    for k in wanted:
        profile = Profile(walds[k], walds[k].curve.objective + others[k])
        limits[k] = np.where(common, found[:, member, None], profile.limits(chosen[k] & ~common))
    return limits


def _parabolas(at: Linearised) -> Sequence[Objective]:
    shared, columns = at.stack.shared, []
    for objective, beta in zip(at.stack.objectives, at.betas, strict=True):
        residuals, jacobian = objective.linearise(beta)
        free = ~objective.parameters.at_bound(beta)
        columns.append(stacked(residuals, eliminate(jacobian, shared, free)[1]))
    terms = []
    for term, beta, root in zip(at.stack.observed, at.betas, r_of_the_others(columns), strict=True):
        design = np.zeros((*beta.shape, root.shape[1]))
        design[:, shared] = root[:, :, :-1].mT
        terms.append(Penalty(term.parameters, design, root[:, :, -1] + np.vecmat(beta, design)))
    return terms
