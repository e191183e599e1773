"""Whether the numbers of a fit can be trusted, and if not, why and what to do."""

from collections.abc import Iterator, Sequence

import numpy as np

from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec
from regpipe.distributions import two_sided
from regpipe.errors import listing
from regpipe.fitting.fit import Note, Parametric
from regpipe.fitting.no_value import where_undefined
from regpipe.fitting.task import Task
from regpipe.objective.likelihoods.base import Likelihood, Scatter
from regpipe.solvers.solution import Stop
from regpipe.types import Array, Dataset, Flags

STOPPED_SHORT = {
    Stop.SMALL_STEP: "The solver stopped short of the minimum after {steps} steps, because its "
    "steps fell under the tolerance.",
    Stop.ITERATION_LIMIT: "The solver stopped short of a minimum at its limit of {steps} steps.",
    Stop.STALLED: "The solver stopped short of a minimum after {steps} steps, unable to lower "
    "the cost.",
}
NO_MINIMUM = (
    "The cost may keep falling as a parameter grows. Set that one under `fixed`, or simplify the "
    "`model`."
)
DIVERGED = "The solver diverged: at this learning rate its steps raised the cost without limit."
NO_VALUE = (
    "The model has no finite value on these data at any parameters tried. {}Leave out with `where` "
    "the rows that break a logarithm, root or division, or give a `start` at which it has a value."
)
NO_VALUE_AT_START = "The model has no finite value at the start. {}Remove `start`."
UNSURE = (
    "The search may have missed the lowest minimum: the best that it found leaves a pattern in "
    "the residuals, and retries ended elsewhere. Give a `start` near the values that you expect."
)
_SOLVER_KEYS = ("learning_rate", "tolerance", "max_iterations", "precondition", "batch_size")
_FEW_COUNTS = 5
_CLEAR_PULL = 0.005  # one-sided
_LEFT_TO_THE_PRIOR = 0.3  # of a default prior's width: an error at which the data say too little


def without_solver(spec: FitSpec) -> str:
    """The remedy for a descent that the user steered. No lesser change is sure to arrive."""
    keys = ["solver"] if spec.solver != "auto" else []
    keys += [key for key in _SOLVER_KEYS if getattr(spec, key) is not None]
    keys += [] if spec.search else ["search"]
    return f"Remove {_keys(keys)} to have the minimum found for you." if keys else ""


def failures(curve: Parametric, data: Dataset, task: Task) -> list[Note]:
    spec, solution = task.spec, curve.solution
    held_to_start = spec.start and (task.names_solver or not spec.search)
    start = np.array([spec.start.get(name, np.nan) for name in curve.model.parameters])

    def no_value(i: int) -> str:
        where = (
            ""
            if task.refit
            else where_undefined(data, curve.observed, i, start if held_to_start else None)
        )
        if held_to_start:
            return NO_VALUE_AT_START.format(where)
        return NO_VALUE.format(where) + " Widen `bounds` if they rule such values out." * bool(
            spec.bounds
        )

    return [
        (solution.stop == Stop.DIVERGED, f"{DIVERGED} {without_solver(spec)}"),
        (solution.stop == Stop.NOT_FINITE, no_value),
    ]


def doubts(curve: Parametric, scatter: Scatter, unsettled: Flags, spec: FitSpec) -> Iterator[Note]:
    solution, parameters = curve.solution, curve.observed.parameters
    yield (
        np.isin(solution.stop, list(STOPPED_SHORT)),
        lambda i: (
            f"{STOPPED_SHORT[solution.stop[i]].format(steps=solution.iterations[i])} "
            f"{without_solver(spec) or NO_MINIMUM}"
        ),
    )
    held = _pulled_past_bounds(curve, scatter)
    yield (
        held.any(axis=1),
        lambda i: (
            f"The fit ends at a bound of {_named(curve, held[i])} that the data clearly pull past, "
            "so its errors are not reliable. Widen `bounds`, or set the value "
            f"{_under_fixed(curve, held[i], spec)}."
        ),
    )
    yield from _undetermined(curve, spec)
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
    yield unsettled, lambda _: _unsettled(curve, spec)


def _unsettled(curve: Parametric, spec: FitSpec) -> str:
    trouble = "The noise and the model did not settle on one fit."
    if curve.linearised.stack.data[0].limits is not None:  # which least squares refuses
        return f"{trouble} Simplify the `model`."
    refused = sorted(spec.model_fields_set - {"method", *METHODS["ols"].keys})
    keys = refused + (["prior"] if spec.prior else [])
    removal = f" and remove {_keys(keys)}" if keys else ""
    return f"{trouble} To take the scatter as even, set `method: ols`{removal}."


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
    return held & ~np.isinf(curve.errors) & ~(two_sided(t, dof) > 2 * _CLEAR_PULL)


def _undetermined(curve: Parametric, spec: FitSpec) -> Iterator[Note]:
    if (lacking := curve.beta.shape[1] - curve.covariance.rank).any():
        free = np.isinf(curve.errors)

        def message(i: int) -> str:
            count, them = ("one", "it") if lacking[i] == 1 else (lacking[i], "them")
            return (
                f"The data leave {_named(curve, free[i])} undetermined: other values give the "
                f"same curve. Set {count} {_under_fixed(curve, free[i], spec)}, or remove {them} "
                "from the `model`."
            )

        yield lacking > 0, message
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


def _under_fixed(curve: Parametric, chosen: Flags, spec: FitSpec) -> str:
    names = set(np.array(curve.model.parameters)[chosen])
    clashing = [key for key in ("shared", "prior") if names & set(getattr(spec, key))]
    return "under `fixed`" + (f" and no longer under {_keys(clashing)}" if clashing else "")


def _keys(keys: Sequence[str]) -> str:
    return listing([f"`{key}`" for key in keys], most=12)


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
