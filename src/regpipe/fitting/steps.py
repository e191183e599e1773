"""What the points say of the position of a step, along which the cost has no slope."""

from dataclasses import replace

import numpy as np

from regpipe.fitting.covariance import Uncertainty
from regpipe.models.breaks import breaks_of
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.stack import Linearised
from regpipe.qr import Covariance, invert, r_factor
from regpipe.solvers.breaks import Gaps
from regpipe.types import Array, Flags


def has_steps(curve: ParametricCurve) -> Flags:
    breaks = breaks_of(curve.model)
    if not breaks.may_jump.any():
        return np.zeros(len(curve.beta), bool)
    factor = curve.observed.r_factor(curve.beta)
    return _flat(factor, breaks.only(breaks.may_jump).gradients(curve.beta)).any(axis=1)


def _flat(factor: Array, gradients: Array) -> Flags:
    """The positions that are steps indeed, and not kinks that were written with `if` or `step`."""
    return np.isinf(invert(factor[:, :-1, :-1]).std(gradients))


def with_steps_in_gaps(at: Linearised) -> Linearised:
    """With a row in R for each step, which says that it may lie anywhere in its gap."""
    term, beta = at.stack.observed[0], at.betas[0]
    breaks = breaks_of(term.model)
    if at.stack.shared.any() or not breaks.may_jump.any():
        return at
    steps, factor = breaks.only(breaks.may_jump), at.r_factors[0]
    gradients, positions = steps.gradients(beta), steps.positions(beta)
    flat = _flat(factor, gradients)
    scale = _scale(at)
    rows = np.zeros((*factor.shape[:2], len(steps.each)))
    for k, step in enumerate(steps.each):
        gaps = Gaps.of(term.x[step.predictor], len(beta))
        gap = gaps.holding(positions[:, k])
        sd = (gaps.at(gap, 1.0) - gaps.at(gap, 0.0)) / np.sqrt(12)
        known = flat[:, k, None] & gaps.inside(gap)
        rows[:, :-1, k] = np.where(known, gradients[:, :, k] * scale[:, None] / sd, 0.0)
    return replace(at, refined=[r_factor(np.concatenate([factor.mT, rows], axis=2))])


def with_step_errors(at: Linearised, found: Uncertainty) -> Uncertainty:
    """For errors that came from the points alone: `at` has the rows for the steps too."""
    if not breaks_of(at.stack.observed[0].model).may_jump.any():
        return found
    own, full = found.covariance, at.covariances[0]
    lengths = own.lengths[:, :, None]
    lacking = own.null @ own.null.mT @ (lengths * full.root) / lengths * _scale(at)[:, None, None]
    root = r_factor(np.concatenate([own.root, lacking], axis=2)).mT
    covariance = Covariance(root, full.null, full.lengths, full.rank)
    return replace(found, covariance=covariance, complexity=at.complexity[0])


def _scale(at: Linearised) -> Array:
    term = at.stack.observed[0]
    return np.sqrt(np.fmax(term.likelihood.dispersion(at), term.rounding))
