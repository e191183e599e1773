"""The formulas that might have been proposed in place of the one that was."""

from collections.abc import Collection

import numpy as np

from regpipe.expressions.parse import parse
from regpipe.fitting.proposed import Alternative
from regpipe.models.formula import Formula
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.observed import Observed
from regpipe.objective.parameters import Parameters
from regpipe.proposal.candidate import Candidate
from regpipe.proposal.search import Search
from regpipe.qr import invert, r_factor

LENIENCY = 0.5  # for a band, a term that is only hinted at must count
_MOST, _LEAST_WEIGHT = 7, 0.02
_CLOSE = 7.0  # in the score


def alternatives(search: Search, best: Candidate, taken: Collection[str]) -> list[Alternative]:
    """The proposal's own first. A second way to write one curve is no alternative."""
    others = [one for one in search.ranked(LENIENCY) if one is not best and not one.vague]
    candidates = [best, *others[: 2 * _MOST]]
    scores = np.array([search.score(one, LENIENCY) for one in candidates])
    weights, noise = np.exp((scores.min() - scores) / 2), search.points.noise
    kept: list[tuple[Candidate, float, str, ParametricCurve]] = []
    seen = np.zeros((0, search.n))
    for one, weight in zip(candidates, weights.tolist(), strict=True):
        if kept and (weight < _LEAST_WEIGHT or len(kept) > _MOST):
            break
        text, curve = _curve(search, one, taken)
        white = noise.whiten(curve.values(curve.observed.x))
        if (np.sum((seen - white) ** 2, axis=1) > 1e-3 * best.squares / search.n).all():
            kept.append((one, weight, text, curve))
            seen = np.vstack([seen, white])
    total, limit = sum(weight for _, weight, _, _ in kept), search.score(best) + _CLOSE
    return [
        Alternative(text, curve, weight / (total + 1e-300), search.score(one) < limit)
        for one, weight, text, curve in kept
    ]


def _curve(search: Search, one: Candidate, taken: Collection[str]) -> tuple[str, ParametricCurve]:
    """Where the search left it, which is near enough."""
    points = search.points
    text, values = one.written(points.axes, taken)
    model = Formula(parse(text if values else "c"), tuple(values or "c"))
    beta = np.array([list(values.values()) or one.amplitudes[:1]])
    x = {axis.name: axis.x[None] for axis in points.axes}
    parameters, likelihood = Parameters.of(model.parameters, {}), Gaussian(points.noise)
    term = Observed(parameters, model, x, points.y[None], likelihood)
    scale = np.sqrt([one.squares / max(search.n - one.size, 1)])
    covariance = invert(r_factor(term.whitened(beta)[1])).scaled(scale)
    return text, ParametricCurve(term, beta, beta, covariance)
