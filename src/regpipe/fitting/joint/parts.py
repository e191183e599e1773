"""From the fit of the stacked problem, a fit of each response."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from regpipe.distributions import f_tail
from regpipe.fitting.fit import Fit, Note, Parametric, Part, noted
from regpipe.fitting.joint.dof import JointDof
from regpipe.fitting.joint.task import JointTask, lowest_minimum
from regpipe.fitting.run import run
from regpipe.fitting.task import refuse_extreme_sizes
from regpipe.objective.curve import ParametricCurve
from regpipe.objective.likelihoods.base import Scatter
from regpipe.objective.likelihoods.joint import NO_DOF, Joint, Stacked, basis
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Linearised, Stack
from regpipe.qr import Covariance, r_factor
from regpipe.solvers.solution import Solution
from regpipe.types import Array, Dataset, Indices

_FEWEST_DOF = 1.0  # for a response's own scale
_UNEQUAL = 0.001  # the p-value from which one scale will not do


@np.errstate(all="ignore")
def fit_jointly(
    parts: Sequence[Dataset],
    units: dict[str, float],
    task: JointTask,
    known: Sequence[Solution | None],
) -> list[Fit]:
    """For each response of `units`. Its minimum on its own may be `known`."""
    for part in parts:
        refuse_extreme_sizes(part)
    data = Stacked.of(parts, list(units.values()))
    whole = run(data, task, known=lowest_minimum(data, task, known))
    curve, likelihood = whole.parametric, whole.likelihood
    assert curve is not None and isinstance(likelihood, Joint)
    bases = np.split(basis(curve.linearised), [span.stop for span in data.spans[:-1]], axis=2)
    dof_of = JointDof(curve.covariance.root, bases, likelihood.owners, task.confidence)
    leverages = [np.sum(own**2, axis=1) for own in bases]
    dofs = likelihood.pooled(np.column_stack([np.sum(1 - h, axis=1) for h in leverages]), np.inf)
    fits: list[Fit] = []
    notes: list[Note] = []
    for k, (part, leverage) in enumerate(zip(parts, leverages, strict=True)):
        own = _own_curve(curve, task, k, part, dof_of)
        dof, scale = dofs[:, k], likelihood.scales[:, k]
        scatter = Scatter.of(*np.where(dof > NO_DOF, [scale, dof], np.nan))
        family = likelihood.parts[k]
        results = family.own_results(own, scatter.scale, task.confidence)
        notes += results.doubts
        reported = task.reported(k, fits_scales=likelihood.owners.size > 0)
        fit = Fit(part, reported, family, own, scatter, leverage.sum(axis=1), own)
        fits.append(replace(fit, extras=results.extras))
    growths = {k: (f.task.growth, f.fitted) for k, f in enumerate(fits) if f.task.growth}
    dof_of = replace(dof_of, growths=growths)
    curve = replace(curve, dof=dof_of(curve.model.transform.mT), dof_of=dof_of)
    doubts = noted([*notes, *_doubts(fits, list(units), task)], whole.doubts)
    whole = replace(whole, curve=curve, parametric=curve, doubts=doubts)
    return [
        replace(
            fit,
            doubts=doubts,
            failures=whole.failures,
            part=Part(whole, leverages[k], partial(_refit, whole, k, fit)),
        )
        for k, fit in enumerate(fits)
    ]


def _own_curve(
    whole: Parametric, task: JointTask, k: int, data: Dataset, dof_of: JointDof
) -> Parametric:
    """In the response's own parameters, with the errors that all the responses leave them."""
    places, model, likelihood = task.places(k), task.parts[k].model, whole.observed.likelihood
    assert model is not None and isinstance(likelihood, Joint)
    every, beta, full = whole.observed.parameters, whole.beta[:, places], whole.covariance
    parameters = replace(
        every,
        names=model.parameters,
        **{key: getattr(every, key)[places] for key in ("lower", "upper", "shared")},
    )
    term = Observed(parameters, model, data.x, data.y, likelihood.parts[k])
    root, rank = r_factor(full.root[:, places]).mT, full.rank - len(every) + len(places)
    covariance = Covariance(root, full.null[:, places], full.lengths[:, places], rank)
    found, embedding = whole.solution, np.eye(len(every))[:, places]
    return Parametric(
        *(term, beta, beta, covariance),
        Solution(found.solver, beta, found.stop, found.iterations),
        Linearised(Stack([data], [term], data.batch), [beta]),
        place=0,
        dof_of=lambda gradients: dof_of(embedding @ gradients),
    )


def _doubts(fits: Sequence[Fit], responses: Sequence[str], task: JointTask) -> Iterator[Note]:
    squares = [np.vecdot(fit.residuals, fit.residuals) for fit in fits]
    for response, fit, own in zip(responses, fits, squares, strict=True):
        if fit.likelihood.known_scale:
            continue
        yield (
            ~(fit.dof > _FEWEST_DOF - NO_DOF),
            f"'{response}' has too few points to show its own scatter, so its weight and the "
            "errors are not reliable. Give it a `y_error`, or add data.",
        )
        if task.one_scale:
            dof, total = fit.data.n - fit.complexity, fit.scale**2 * fit.dof
            noisier = f_tail(own, dof, total - own, fit.dof - dof) < _UNEQUAL
            yield (
                noisier & (own > 1e6 * fit.likelihood.rounding(fit.data.y)),
                f"`method: {task.spec.method}` gives the responses one scale, but '{response}' "
                "scatters more, so the errors are not reliable. Remove `method`.",
            )


def _refit(whole: Fit, k: int, fit: Fit, data: Dataset, members: Indices) -> Fit:
    """With other points for one response. The other responses keep theirs."""
    stacked, task, own = whole.data.take(members), whole.task, fit.parametric
    assert isinstance(stacked, Stacked) and isinstance(task, JointTask)
    assert whole.parametric is not None and own is not None
    parts = [data if j == k else stacked.part(j) for j in range(len(task.parts))]
    start = Solution.at(whole.parametric.beta[members])
    again = run(
        Stacked.of(parts, stacked.units), replace(task, refit=True), start.beta, known=start
    )
    assert again.parametric is not None
    beta: Array = again.parametric.beta[:, task.places(k)]
    curve = ParametricCurve(own.observed, beta, beta, Covariance.unknown(*beta.shape))
    return replace(again, data=data, curve=curve, parametric=None)
