"""The numbers behind each figure of a fit."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import special

from regpipe.config.schema import DatasetSpec
from regpipe.data.simulate.generate import truth_at
from regpipe.diagnostics.proposal import close_rivals, reach
from regpipe.distributions import critical
from regpipe.fitting.fit import Fit, Parametric
from regpipe.fitting.smoothing import SmoothCurve
from regpipe.gp.kriging import Kriging
from regpipe.objective.likelihoods.gaussian import weighted
from regpipe.objective.prior import Prior
from regpipe.objective.stack import Linearised, Stack
from regpipe.qr import r_factor
from regpipe.results import (
    Band,
    Densities,
    ExactMinimum,
    JointRegion,
    Picture,
    Summand,
)
from regpipe.selection.fresh import refitted_curves
from regpipe.solvers.iteration import Point
from regpipe.solvers.local import descend
from regpipe.solvers.local.direct import solve_directly
from regpipe.tables.fit_rows import FitRows
from regpipe.tables.marks import Marks
from regpipe.tables.summands import summands
from regpipe.types import Array, Columns, Dataset, Indices

MOST_POINTS = 20_000
MOST_PARAMETERS = 30


def pictures(marks: Marks, members: Indices, badness: Array) -> list[Picture]:
    batch, places, axis, bars = marks.batch, marks.places, marks.axis, marks.bars
    fit, curve, measurements = batch.fit, batch.fit.parametric, batch.request.measurements
    weights = fit.likelihood.point_weights(curve, fit.scale) if curve else None
    kriging = fit.curve if isinstance(fit.curve, Kriging) else None
    independent = independent_errors(fit, curve) if kriging and curve else None
    distances = fit.curve.distances if isinstance(fit.curve, SmoothCurve) else ()
    trends = {k: (x[axis], *_trend(fit, kriging, x)) for k, x in places.items() if kriging}
    rows = np.arange(0, fit.data.n, -(-fit.data.n // MOST_POINTS))
    if len(rows) < fit.data.n:  # the points that the findings name must be among those drawn
        named = np.flatnonzero(marks.flagged[members].any(axis=0))
        rows = np.union1d(rows, named[:MOST_POINTS])
    data = fit.data.map(lambda array: array[:, rows])
    residuals = marks.residuals(rows)
    varies = fit.noise_kind in ("growing", "proportional")
    scatter = batch.predictor.scatter(data.x, fit.fitted[:, rows]) if varies else None
    return [
        Picture(
            group=measurements.groups[batch.groups[i]],
            badness=float(badness[i]),
            parameters=curve.model.parameters if curve else (),
            x={name: column[i].copy() for name, column in data.x.items()},
            y=data.y[i].copy(),
            y_error=None if bars is None else bars[i, rows].copy(),
            limits=None if data.limits is None else data.limits[i].copy(),
            samples=None if data.samples is None else data.samples[i].astype(float),
            scatter=None if scatter is None else scatter[i].copy(),
            x_error={name: column[i].copy() for name, column in data.x_error.items()},
            lines=data.lines[i].astype(float),
            fitted=fit.fitted[i, rows].copy(),
            residuals=residuals[i].copy(),
            bands=_bands(marks.bands, i),
            trends=_bands(trends, i),
            summands=_summands(batch, places[""][axis][i], i) if len(data.x) == 1 and axis else (),
            confidence=fit.task.confidence,
            credible=fit.task.method.bayesian,
            quantile=fit.likelihood.quantile,
            flagged=marks.flagged[i, rows],
            robust_weights=None if weights is None else weights[i, rows].copy(),
            independent_errors=None if independent is None else independent[i],
            minimum=exact_minimum(curve, i) if curve else None,
            correlogram=kriging.correlogram(i) if kriging else None,
            distance=distances[i] if distances else None,
        )
        for i in members
    ]


def _bands(by_level: Mapping[str, tuple[Array, ...]], member: int) -> tuple[Band, ...]:
    return tuple(Band(level, *(a[member].copy() for a in band)) for level, band in by_level.items())


def _trend(fit: Fit, kriging: Kriging, x: Columns) -> tuple[Array, ...]:
    """The mean model and its confidence limits. It predicts no new point by itself."""
    dof = fit.dof
    if fit.parametric and fit.parametric.dof is not None:  # correlated points count for fewer
        dof = np.fmin(dof, np.fmin.reduce(fit.parametric.dof, axis=1, initial=np.inf))
    values = kriging.trend.values(x)
    half = critical(dof[:, None], fit.task.confidence) * kriging.trend.std(x)
    return values, values - half, values + half, values * np.nan, values * np.nan


def _summands(batch: FitRows, x: Array, member: int) -> tuple[Summand, ...]:
    curve, definition = batch.fit.parametric, batch.request.definition
    if curve is None or definition is None:
        return ()
    fitted = dict(zip(curve.model.parameters, curve.reported[member], strict=True))
    return summands(definition, batch.request.spec.fixed | fitted, x, batch.fit.data.y[member])


def independent_errors(fit: Fit, curve: Parametric) -> Array | None:
    """The standard errors that the error bars alone would give."""
    if curve.linearised.stack.coupled:
        return None
    term = replace(curve.observed, likelihood=weighted(fit.data, fit.task.spec))
    at = Linearised(Stack([fit.data], [term], fit.data.batch), [descend(term, curve.beta).beta])
    covariance = at.covariances[0].scaled(term.likelihood.scatter(at).error_scale)
    return covariance.std(curve.model.transform.mT)


def exact_minimum(curve: Parametric, member: int) -> ExactMinimum | None:
    if curve.solution.aim is None:
        return None
    best = Point.of(curve.objective.take(np.array([member])), curve.solution.aim[[member]])
    strengths = np.linalg.svdvals(np.nan_to_num(r_factor(best.jacobian), posinf=0, neginf=0))[0]
    return ExactMinimum(best.beta[0], float(best.cost[0]), float(strengths[0] / strengths[-1]))


def in_full(picture: Picture, marks: Marks, spec: DatasetSpec) -> tuple[Picture, float]:
    """The picture of a fit with no groups, with all that is drawn of it; and its curve shift."""
    batch = marks.batch
    fit, response = batch.fit, batch.request.measurements.response
    points = {name: column[None] for name, column in picture.x.items()}
    grid = next(iter(marks.places.values()), None)
    both = {name: np.hstack([points[name], *([grid[name]] if grid else [])]) for name in points}
    at_points, bundle = np.hsplit(refitted_curves(fit, batch.request, spec, both), [len(picture.y)])
    shift = np.sqrt(np.sum((at_points - picture.fitted) ** 2) / at_points.size)
    if grid:
        picture = replace(
            picture,
            refits=bundle if len(bundle) else None,
            truth=truth_at(spec, grid, response)[0] if spec.generate else None,
        )
    proposal = batch.request.proposal
    if grid and len(grid) == 1 and proposal and (rivals := close_rivals(proposal)):
        places = _beyond(fit.data, batch.request.measurements.log_axes)
        beyond = dict.fromkeys(grid, places[None])
        curves = {str(fit.task.spec.model): fit.trend} | {one.model: one.curve for one in rivals}
        values = {model: curve.values(beyond)[0] for model, curve in curves.items()}
        picture = replace(picture, alternatives=values, reach=places)
    if (curve := fit.parametric) is not None and 0 < len(picture.parameters) <= MOST_PARAMETERS:
        correlation, region = _joint(fit, curve)
        picture = replace(picture, path=curve.solution.path, correlation=correlation, region=region)
        if curve.prior is not None and (curve.errors > 0).all():
            picture = replace(picture, densities=_densities(fit, curve, curve.prior))
        if spec.generate and curve.solution.path and curve.model.linear:
            truth = truth_at(spec, fit.data.x, response)
            picture = replace(picture, true_beta=_true_parameters(curve, truth))
    return picture, float(shift)


def _beyond(data: Dataset, log_axes: tuple[str, ...]) -> Array:
    [(name, x)] = data.x.items()
    if name not in log_axes:
        return reach(data)
    places = np.geomspace(x[x > 0].min() / 3, x.max() * 3, 201)
    return np.append(0.0, places) if x.min() == 0 else places


def _true_parameters(curve: Parametric, truth: Array) -> Array | None:
    term = replace(curve.observed.approximation(), y=truth)
    beta = solve_directly(term, np.zeros_like(curve.beta)).beta
    exact = np.abs(term.values(beta) - truth).max() <= 1e-9 * np.abs(truth).max()
    return np.matvec(curve.model.transform, beta)[0] if exact else None


def _joint(fit: Fit, curve: Parametric) -> tuple[Array | None, JointRegion | None]:
    """The parameters' correlations, and the joint confidence regions of one pair."""
    errors, values = curve.errors[0], curve.reported[0]
    if len(errors) < 2 or not (np.isfinite(errors) & (errors > 0)).all():
        return None, None
    root = (curve.model.transform @ curve.covariance.root)[0] / errors[:, None]
    correlation = np.clip(root @ root.T, -1, 1)
    # The most correlated pair whose region is still wide enough to be drawn.
    pairs = np.array(np.triu_indices(len(errors), 1))
    pair = pairs[:, np.argmin(np.abs(np.abs(correlation[*pairs]) - 0.95))]
    span = np.clip(1.8 * critical(fit.dof, 0.95)[0], 4.5, 12)
    r, steps = correlation[*pair], np.linspace(-span, span, 61)
    if abs(r) > 0.998:
        return correlation, None
    u, v = np.meshgrid(steps, steps)
    rise = (u**2 - 2 * r * u * v + v**2) / (1 - r**2)
    curved = not curve.model.linear and fit.criterion and not fit.part
    if curved and len(errors) == 2 and fit.data.n <= 1000:
        beta = values + np.stack([u.ravel(), v.ravel()], axis=1) * errors
        squares = curve.observed.take(np.zeros(len(beta), int)).squares(beta).reshape(u.shape)
        rise = np.maximum(squares - curve.observed.squares(curve.beta), 0) / fit.scale[0] ** 2
    dof = min(fit.dof[0], 1e9)
    first, second = (curve.model.parameters[index] for index in pair)
    return correlation, JointRegion(
        pair=(first, second),
        x=values[pair[0]] + steps * errors[pair[0]],
        y=values[pair[1]] + steps * errors[pair[1]],
        level=np.nan_to_num(-np.expm1(-dof / 2 * np.log1p(rise / dof)), nan=1),
    )


def _densities(fit: Fit, curve: Parametric, prior: Prior) -> Densities:
    """Each parameter's prior and posterior. A prior far wider than the posterior is cut off."""
    value, error = curve.reported[0, :, None], curve.errors[0, :, None]
    mean, sd = prior.mean[0, :, None], prior.sd[0, :, None]
    steps, dof = np.linspace(-4, 4, 81), min(fit.dof[0], 1e6)
    around_prior = np.where(sd < 30 * error, mean + sd * steps, value + 1.5 * error * steps)
    x = np.sort(np.hstack([value + error * steps, around_prior]), axis=1)
    height = 1 / (np.sqrt(dof) * special.beta(0.5, dof / 2) * error)
    return Densities(
        x=x,
        prior=np.exp(-(((x - mean) / sd) ** 2) / 2) / (np.sqrt(2 * np.pi) * sd),
        posterior=height * (1 + ((x - value) / error) ** 2 / dof) ** (-(dof + 1) / 2),
    )
