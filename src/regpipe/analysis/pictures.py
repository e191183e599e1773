"""The numbers behind each figure of a fit."""

import itertools
from dataclasses import replace

import numpy as np
from scipy import special

from regpipe.analysis.fresh import refitted_curves
from regpipe.analysis.outcome import Outcome
from regpipe.config.schema import DatasetSpec
from regpipe.data.simulate.generate import truth_at
from regpipe.inference.distributions import critical
from regpipe.inference.fit import Estimate, Fit
from regpipe.models.linear import Linear
from regpipe.results import Band, Picture
from regpipe.solvers.direct import solve_directly
from regpipe.types import Array, Columns, Dataset, Indices

MOST_POINTS = 20_000
MOST_BANDS = 12
MOST_PARAMETERS = 30
BY_POINT = ("robust_weights",)


def pictures(outcome: Outcome, members: Indices, badness: Array) -> list[Picture]:
    fit = outcome.fit
    grids = _grids(fit.data, 101 if outcome.job.measurements.grouped else 301)
    bands = {level: (x[fit.data.numeric[0]], *outcome.predictor(x)) for level, x in grids.items()}
    flagged = [f.points & f.raised[:, None] for f in outcome.findings if f.points is not None]
    residuals = fit.residuals / np.where(fit.scale > 0, fit.scale, np.inf)[:, None]
    rows = slice(None, None, -(-fit.data.n // MOST_POINTS))
    data = fit.data.map(lambda array: array[:, rows])
    shown = {"normal_quantiles": special.ndtri((np.arange(data.n) + 0.5) / data.n)}
    return [
        Picture(
            group=outcome.job.measurements.groups[outcome.groups[i]],
            badness=float(badness[i]),
            parameters=fit.estimate.problem.model.parameters if fit.estimate else (),
            x={name: column[i].copy() for name, column in data.x.items()},
            y=data.y[i].copy(),
            y_error=None if data.y_error is None else data.y_error[i].copy(),
            x_error={name: column[i].copy() for name, column in data.x_error.items()},
            lines=data.lines[i].astype(float),
            fitted=fit.fitted[i, rows].copy(),
            residuals=residuals[i, rows].copy(),
            bands=tuple(Band(level, *(a[i].copy() for a in band)) for level, band in bands.items()),
            details=shown
            | {"flagged": np.any([points[i, rows] for points in flagged], axis=0).astype(float)}
            | {
                name: np.array(values[i, rows] if name in BY_POINT else values[i])
                for name, values in fit.details.items()
            },
        )
        for i in members
    ]


def _grids(data: Dataset, size: int) -> dict[str, Columns]:
    """Points along the one numeric predictor, for each combination of levels."""
    if len(data.numeric) != 1:
        return {}
    x = data.x[data.numeric[0]]
    low, high = x.min(axis=1), x.max(axis=1)
    grid = np.linspace(low, high, size, axis=1)
    wide = (low > 0) & (high > 30 * low)
    if wide.any():  # such data may be drawn on either kind of axis
        low, high = low[wide], high[wide]
        halves = [
            np.linspace(low, high, size // 2 + 2)[1:-1],
            np.geomspace(low, high, size // 2 + 1),
        ]
        grid[wide] = np.sort(np.concatenate(halves).T, axis=1)
    grids: dict[str, Columns] = {}
    combinations = itertools.product(*(enumerate(levels) for levels in data.levels.values()))
    for combination in itertools.islice(combinations, MOST_BANDS):
        codes = {
            name: np.full(grid.shape, float(code))
            for name, (code, _) in zip(data.levels, combination, strict=True)
        }
        grids[", ".join(level for _, level in combination)] = {data.numeric[0]: grid} | codes
    return grids


def in_full(picture: Picture, outcome: Outcome, spec: DatasetSpec) -> tuple[Picture, float]:
    """The picture of a fit with no groups, with all that is drawn of it; and its curve shift."""
    fit, response = outcome.fit, outcome.job.measurements.response
    points = {name: column[None] for name, column in picture.x.items()}
    grid = next(iter(_grids(fit.data, 301).values()), None)
    both = {name: np.hstack([points[name], *([grid[name]] if grid else [])]) for name in points}
    at_points, bundle = np.hsplit(refitted_curves(outcome, spec, both), [len(picture.y)])
    shift = np.sqrt(np.sum((at_points - picture.fitted) ** 2) / at_points.size)
    details = dict(picture.details)
    if grid:
        details |= {"bundle": bundle} if len(bundle) else {}
        details |= {"truth": truth_at(spec, grid, response)[0]} if spec.generate else {}
        details |= {"trend": fit.trend.values(grid)[0]} if fit.trend is not fit.curve else {}
    if fit.estimate is not None and 0 < len(picture.parameters) <= MOST_PARAMETERS:
        details |= _path(fit.estimate) | _joint(fit, fit.estimate)
        if "prior_sd" in details and (fit.estimate.errors > 0).all():
            details |= _densities(fit, fit.estimate)
        if spec.generate and fit.estimate.solution.trace:
            details |= _true_parameters(fit.estimate, truth_at(spec, fit.data.x, response))
    return replace(picture, details=details), float(shift)


def _path(estimate: Estimate) -> dict[str, Array]:
    trace = estimate.solution.trace
    return {} if trace is None else {f"trace_{name}": path for name, path in vars(trace).items()}


def _true_parameters(estimate: Estimate, truth: Array) -> dict[str, Array]:
    if not isinstance(estimate.problem.model, Linear):
        return {}
    problem = replace(estimate.problem, y=truth)
    beta = solve_directly(problem).beta
    exact = (
        np.abs(problem.model.values(problem.x, beta) - truth).max() <= 1e-9 * np.abs(truth).max()
    )
    return {"true_beta": np.matvec(estimate.transform, beta)[0]} if exact else {}


def _joint(fit: Fit, estimate: Estimate) -> dict[str, Array]:
    """The parameters' correlations, and the joint confidence regions of one pair."""
    errors, values = estimate.errors[0], estimate.reported[0]
    if len(errors) < 2 or not (np.isfinite(errors) & (errors > 0)).all():
        return {}
    root = (estimate.transform @ estimate.covariance.root)[0] / errors[:, None]
    correlation = np.clip(root @ root.T, -1, 1)
    # The most correlated pair whose region is still wide enough to be drawn.
    pairs = np.array(np.triu_indices(len(errors), 1))
    pair = pairs[:, np.argmin(np.abs(np.abs(correlation[*pairs]) - 0.95))]
    reach = np.clip(1.8 * critical(fit.dof, 0.95)[0], 4.5, 12)
    r, steps = correlation[*pair], np.linspace(-reach, reach, 61)
    if abs(r) > 0.998:
        return {"correlation": correlation}
    u, v = np.meshgrid(steps, steps)
    rise = (u**2 - 2 * r * u * v + v**2) / (1 - r**2)
    curved = not isinstance(estimate.problem.model, Linear) and fit.family
    if curved and len(errors) == 2 and fit.data.n <= 1000:
        beta = values + np.stack([u.ravel(), v.ravel()], axis=1) * errors
        residuals = estimate.problem.take(np.zeros(len(beta), int)).residuals(beta)
        squares = np.vecdot(residuals, residuals).reshape(u.shape)
        rise = np.maximum(squares - np.sum(fit.residuals**2), 0) / fit.scale[0] ** 2
    dof = min(fit.dof[0], 1e9)
    return {
        "correlation": correlation,
        "contour_pair": pair.astype(float),
        "contour_x": values[pair[0]] + steps * errors[pair[0]],
        "contour_y": values[pair[1]] + steps * errors[pair[1]],
        "contour_level": np.nan_to_num(-np.expm1(-dof / 2 * np.log1p(rise / dof)), nan=1),
    }


def _densities(fit: Fit, estimate: Estimate) -> dict[str, Array]:
    """Each parameter's prior and posterior. A prior far wider than the posterior is cut off."""
    value, error = estimate.reported[0, :, None], estimate.errors[0, :, None]
    mean, sd = fit.details["prior_mean"][0, :, None], fit.details["prior_sd"][0, :, None]
    steps, dof = np.linspace(-4, 4, 81), min(fit.dof[0], 1e6)
    around_prior = np.where(sd < 30 * error, mean + sd * steps, value + 1.5 * error * steps)
    x = np.sort(np.hstack([value + error * steps, around_prior]), axis=1)
    height = 1 / (np.sqrt(dof) * special.beta(0.5, dof / 2) * error)
    return {
        "density_x": x,
        "prior_density": np.exp(-(((x - mean) / sd) ** 2) / 2) / (np.sqrt(2 * np.pi) * sd),
        "posterior_density": height * (1 + ((x - value) / error) ** 2 / dof) ** (-(dof + 1) / 2),
    }
