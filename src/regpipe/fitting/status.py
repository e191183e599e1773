"""Whether the numbers of a fit can be trusted, and if not, why and what to do."""

from collections.abc import Iterator, Sequence

import numpy as np

from regpipe.distributions import two_sided
from regpipe.errors import listing
from regpipe.fitting.fit import Note, Parametric
from regpipe.objective.likelihoods.base import Likelihood, Scatter
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Dataset, Flags

STOPPED_SHORT = {
    Stop.SMALL_STEP: "The solver stopped short of the minimum after {steps} steps, because its "
    "steps fell under the tolerance. Lower `tolerance`, or remove `solver`.",
    Stop.ITERATION_LIMIT: "The solver stopped short of a minimum at its limit of {steps} steps. "
    "Raise `max_iterations`; if the parameters keep growing, add `bounds` or simplify the `model`.",
    Stop.STALLED: "The solver stopped short of a minimum after {steps} steps, unable to lower "
    "the cost. Give a `start` or `bounds`, or simplify the `model`.",
}
DIVERGED = (
    "The solver diverged: its steps raised the cost without limit. "
    "Lower `learning_rate`, or remove it to have one chosen."
)
NO_VALUE = (
    "The model has no finite value on these data at any parameters tried. "
    "Check the `model` for logarithms, roots or divisions that a row breaks, or give a `start`."
)
UNSURE = (
    "The search may have missed the lowest minimum: the best that it found leaves a pattern in "
    "the residuals, and retries ended elsewhere. Give a `start` or `bounds`, or check the `model`."
)
UNSETTLED = (
    "The noise and the model did not settle on one fit. Give a `start`, simplify the `model`, or "
    "describe the noise in another way."
)
_FEW_COUNTS = 5
_CLEAR_PULL = 0.005  # one-sided
_LEFT_TO_THE_PRIOR = 0.3  # of a default prior's width: an error at which the data say too little


def failures(solution: Solution) -> list[Note]:
    return [
        (solution.stop == Stop.DIVERGED, DIVERGED),
        (solution.stop == Stop.NOT_FINITE, NO_VALUE),
    ]


def doubts(curve: Parametric, scatter: Scatter, unsettled: Flags) -> Iterator[Note]:
    solution, parameters = curve.solution, curve.observed.parameters
    yield (
        np.isin(solution.stop, list(STOPPED_SHORT)),
        lambda i: STOPPED_SHORT[solution.stop[i]].format(steps=solution.iterations[i]),
    )
    held = _pulled_past_bounds(curve, scatter)
    yield (
        held.any(axis=1),
        lambda i: (
            f"The fit ends at a bound of {_named(curve, held[i])} that the data clearly pull past, "
            "so its errors are not reliable. Widen `bounds`, or set the value under `fixed`."
        ),
    )
    yield from _undetermined(curve)
    if (rival := solution.rival) is not None:
        yield (
            np.isfinite(rival).all(axis=1),
            lambda i: (
                "A rival minimum fits about as well, at "
                f"{assignments(parameters.names, rival[i], curve.model.linear)}. "
                "Choose between them with `bounds`, or add data."
            ),
        )
    if solution.unsure is not None:
        yield solution.unsure, UNSURE
    yield unsettled, UNSETTLED


def _pulled_past_bounds(curve: Parametric, scatter: Scatter) -> Flags:
    """By the score test. Any other estimate on a bound is an ordinary one-sided limit."""
    held = curve.observed.parameters.at_bound(curve.beta)
    if not held.any():
        return held
    at, pulls = curve.linearised, []
    # A shared parameter feels the pull of all the groups, which have one scatter.
    for term, beta in zip(at.stack.observed, at.betas, strict=True):
        residuals, jacobian = term.whitened(beta)
        own = scatter if beta is curve.beta else Scatter(*(a[:1] for a in vars(scatter).values()))
        pulls.append(np.matvec(jacobian, term.likelihood.influence(residuals, own)))
    pull = np.where(at.stack.shared, np.concatenate(pulls).sum(axis=0), pulls[curve.place])
    pull = np.abs(pull) * curve.errors / scatter.error_scale[:, None] ** 2
    # The pull has swollen an estimated scale, and is measured against what is left without it.
    dof = np.minimum(scatter.dof, 1e9)[:, None]
    t = pull * np.sqrt(dof / np.maximum(dof - pull**2, 0))
    return held & ~(two_sided(t, dof) > 2 * _CLEAR_PULL)


def _undetermined(curve: Parametric) -> Iterator[Note]:
    if (deficient := curve.covariance.rank < curve.beta.shape[1]).any():
        free = np.isinf(curve.errors)
        yield (
            deficient,
            lambda i: (
                f"The data leave {_named(curve, free[i])} undetermined: other values give the "
                "same curve. Set one under `fixed`, or remove it from the `model`."
            ),
        )
    if (prior := curve.prior) is not None:
        open_ = (curve.errors > _LEFT_TO_THE_PRIOR * prior.sd) & ~prior.given
        yield (
            open_.any(axis=1) & (curve.solution.stop == Stop.CONVERGED),
            lambda i: (
                f"The data leave {_named(curve, open_[i])} undetermined, and the default prior "
                "says next to nothing. Give a `prior`, or simplify the `model`."
            ),
        )


def assignments(names: Sequence[str], beta: Array, terms: bool) -> str:
    """`terms`: the parameters may be named after them, as "1" or "x^2"."""
    if terms:
        return "(" + ", ".join(f"{value:.4g}" for value in beta) + ")"
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, beta, strict=True))


def _named(curve: Parametric, chosen: Flags) -> str:
    return listing(np.array(curve.model.parameters)[chosen], most=12)


def few_counts(data: Dataset, likelihood: Likelihood) -> Iterator[Note]:
    if not likelihood.robust or data.stated.noise not in ("poisson", "binomial"):
        return
    counts = data.y if data.trials is None else np.minimum(data.y, 1 - data.y) * data.trials
    yield (
        (counts < _FEW_COUNTS).mean(axis=1) > 0.2,
        "Few counts are skewed and often tied, so a robust fit runs beside their mean and its "
        "errors are not reliable. Remove `method`.",
    )
