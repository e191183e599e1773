"""Fits against data that took no part in them: new draws of the truth, or a second file."""

from collections.abc import Iterable

import numpy as np

from regpipe.config.schema import DatasetSpec
from regpipe.data.simulate.generate import redraw
from regpipe.diagnostics.finding import ALPHA, Finding, chance
from regpipe.distributions import chi2_tail, f_tail
from regpipe.errors import InputError
from regpipe.fitting.fit import Fit
from regpipe.fitting.request import Request
from regpipe.inference.prediction import Predictor
from regpipe.inference.resampling import CELLS, refit, refits
from regpipe.objective.likelihoods.gaussian import ERROR_BARS
from regpipe.objective.likelihoods.stated import error_at
from regpipe.seeds import stream
from regpipe.selection.validation import mean_and_error
from regpipe.types import Array, Columns, Dataset, Flags, Indices, Measurements

DRAWS = 200
REFITS = 20
SLOW_REFITS = 6
UNDRAWN = 3  # costly refits in several predictors, which give only the curve's shift


def _draws(data: Dataset, request: Request, spec: DatasetSpec, count: int) -> Dataset:
    """Every fit of a response meets the same draws."""
    measurements = request.measurements
    rng = stream(request.settings.seed, measurements.dataset, measurements.response, "fresh")
    return redraw(spec, data, rng, int(np.clip(CELLS // data.n, 1, count)), measurements.response)


def against_draws(fit: Fit, request: Request, spec: DatasetSpec) -> dict[str, Array]:
    draws = _draws(fit.data, request, spec, DRAWS)
    # New draws have new correlated errors, of which the old residuals say nothing.
    correlated = spec.generate is not None and spec.generate.correlation is not None
    own = correlated or fit.curve is fit.trend
    errors = draws.misses(fit.fitted if own else fit.curve.values(fit.data.x))
    by_draw = np.sqrt(np.vecdot(errors, errors) / draws.n)
    fresh = np.sqrt(np.mean(by_draw**2, keepdims=True))
    # The training error is itself one draw, and varies as the others do.
    error = by_draw.std(ddof=1, keepdims=True) if len(by_draw) > 1 else fresh / np.sqrt(draws.n)
    return {"fresh_rmse": fresh, "gap_error": error}


def against_file(
    predictor: Predictor, fresh: Measurements, groups: Indices
) -> tuple[dict[str, Array], Finding]:
    fit = predictor.fit
    data, present = _padded(fresh, groups)
    values = fit.curve.values(data.x)
    errors = np.where(present, data.misses(values), np.nan)
    mean, mean_error, count = mean_and_error(errors**2)
    train, train_error, _ = mean_and_error(fit.misses**2)
    gap_error = np.hypot(mean_error / np.sqrt(mean), train_error / np.sqrt(train)) / 2
    scatter = predictor.scatter(data.x, values)
    if data.y_error is not None and fit.criterion == ERROR_BARS and not fit.task.growth:
        scatter = fit.scale[:, None] * data.y_error
    if fit.noise_kind in ("poisson", "binomial"):
        trials = 1 if data.trials is None else data.trials
        bars = np.abs(error_at(data.stated.of_curve, data, values))
        # Where next to none are expected, a single count would be many deviations.
        scatter = np.hypot(fit.scale[:, None] * bars, 0.7 / trials)
    excess = mean_and_error(errors**2 / (scatter**2 + fit.curve.std(data.x) ** 2))[0]
    p_value = np.where(
        np.isinf(fit.dof),
        chi2_tail(excess * count, count),
        f_tail(excess * count, count, fit.dof, fit.dof),
    )
    finding = Finding(
        "fresh_data",
        applies=np.isfinite(p_value) & (not (fit.likelihood.robust or data.stated.has_common)),
        found=p_value < ALPHA,
        statistic=np.sqrt(excess),
        p_value=p_value,
        message=lambda i: (
            f"The fit misses the fresh data by {np.sqrt(excess[i]):.3g} times as much as it "
            f"should ({chance(p_value[i])})."
        ),
        remedy="Use a simpler `model`, or look for what changed between `file` and `fresh`.",
        passed="The fit predicts the fresh data as well as it should.",
    )
    return {"fresh_rmse": np.sqrt(mean), "gap_error": gap_error}, finding


def _padded(fresh: Measurements, groups: Indices) -> tuple[Dataset, Flags]:
    """The fresh points of these groups, made equally long, and which of them are real."""
    starts, sizes = fresh.starts[groups], np.asarray(fresh.sizes)[groups]
    places = np.arange(max(sizes.max(), 1))
    present = places < sizes[:, None]
    rows = np.where(present, starts[:, None] + places, 0)
    return fresh.gather(rows), present


def refitted_curves(fit: Fit, request: Request, spec: DatasetSpec, x: Columns) -> Array:
    """The curve at `x`, refitted on fresh data or else on resampled data, (k, m)."""
    fresh, method = request.measurements.fresh, fit.task.method
    count = SLOW_REFITS if method.slow else REFITS
    if len(fit.data.numeric) > 1 and (method.slow or method.smoother):
        count = UNDRAWN
    count = int(np.clip(CELLS // 5 // fit.data.n, 1, count))
    curves = [np.zeros((0, next(iter(x.values())).shape[1]))]
    if fit.data.n > CELLS:  # the curve would move by far less than its line is wide
        return curves[0]
    try:
        if spec.generate is not None:
            draws = _draws(fit.data, request, spec, count)
            curves += _curves([refit(fit, draws, np.zeros(draws.batch, int))], x)
        elif fresh is not None and fit.data.covariance is None and not fit.task.growth:
            curves += _curves([refit(fit, fresh.rows, np.zeros(1, int))], x)
        elif np.isfinite(fit.scale[0]):
            curves += _curves(refits(fit, 0, count), x)
    except InputError:
        pass  # the other data do not allow this fit, so there is nothing to draw
    return np.concatenate(curves)


def _curves(fits: Iterable[Fit], x: Columns) -> list[Array]:
    return [np.delete(fit.trend.values(x), list(fit.failures), axis=0) for fit in fits]
