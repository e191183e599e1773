"""Fits against data that took no part in them: new draws of the truth, or a second file."""

from collections.abc import Iterable

import numpy as np

from regpipe.analysis.finding import ALPHA, Finding, chance
from regpipe.analysis.outcome import Outcome
from regpipe.analysis.resampling import CELLS, refit, refits
from regpipe.analysis.validation import mean_and_error
from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec
from regpipe.data.simulate.generate import redraw
from regpipe.errors import InputError
from regpipe.inference.distributions import chi2_tail, f_tail
from regpipe.inference.fit import Fit
from regpipe.seeds import stream
from regpipe.types import Array, Columns, Dataset, Flags, Measurements

DRAWS = 200
BUNDLE = 20
SLOW_BUNDLE = 6
UNDRAWN = 3  # costly refits in several predictors, which give only the curve's shift


def _draws(outcome: Outcome, spec: DatasetSpec, count: int) -> Dataset:
    """Every fit of a response meets the same draws."""
    measurements, data = outcome.job.measurements, outcome.fit.data
    rng = stream(outcome.job.settings.seed, measurements.dataset, measurements.response, "fresh")
    return redraw(spec, data, rng, int(np.clip(CELLS // data.n, 1, count)), measurements.response)


def against_draws(outcome: Outcome, spec: DatasetSpec) -> dict[str, Array]:
    fit = outcome.fit
    draws = _draws(outcome, spec, DRAWS)
    # New draws have new correlated errors, of which the old residuals say nothing.
    correlated = spec.generate is not None and spec.generate.correlation is not None
    own = correlated or fit.curve is fit.trend
    errors = draws.y - (fit.fitted if own else fit.curve.values(fit.data.x))
    by_draw = np.sqrt(np.vecdot(errors, errors) / draws.n)
    fresh = np.sqrt(np.mean(by_draw**2, keepdims=True))
    # The training error is itself one draw, and varies as the others do.
    error = by_draw.std(ddof=1, keepdims=True) if len(by_draw) > 1 else fresh / np.sqrt(draws.n)
    return {"fresh_rmse": fresh, "gap_error": error}


def against_file(outcome: Outcome, fresh: Measurements) -> tuple[dict[str, Array], Finding]:
    fit = outcome.fit
    data, present = _padded(fresh, outcome)
    values = fit.curve.values(data.x)
    errors = np.where(present, data.y - values, np.nan)
    mean, mean_error, count = mean_and_error(errors**2)
    train, train_error, _ = mean_and_error((fit.data.y - fit.fitted) ** 2)
    gap_error = np.hypot(mean_error / np.sqrt(mean), train_error / np.sqrt(train)) / 2
    scatter = outcome.predictor.scatter(data.x, values)
    if data.y_error is not None and fit.family == "wls":
        scatter = fit.scale[:, None] * data.y_error
    excess = mean_and_error(errors**2 / (scatter**2 + fit.curve.std(data.x) ** 2))[0]
    p_value = np.where(
        np.isinf(fit.dof),
        chi2_tail(excess * count, count),
        f_tail(excess * count, count, fit.dof, fit.dof),
    )
    finding = Finding(
        "fresh_data",
        applies=np.isfinite(p_value) & (not outcome.residuals.robust),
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


def _padded(fresh: Measurements, outcome: Outcome) -> tuple[Dataset, Flags]:
    """The fresh points of the outcome's groups, made equally long, and which of them are real."""
    starts, sizes = fresh.starts[outcome.groups], np.asarray(fresh.sizes)[outcome.groups]
    places = np.arange(max(sizes.max(), 1))
    present = places < sizes[:, None]
    rows = np.where(present, starts[:, None] + places, 0)
    return fresh.gather(rows), present


def refitted_curves(outcome: Outcome, spec: DatasetSpec, x: Columns) -> Array:
    """The curve at `x`, refitted on fresh data or else on resampled data, (k, m)."""
    fit, fresh = outcome.fit, outcome.job.measurements.fresh
    method = METHODS[outcome.job.spec.method]
    count = SLOW_BUNDLE if method.slow else BUNDLE
    if len(fit.data.numeric) > 1 and (method.slow or method.smoother):
        count = UNDRAWN
    count = int(np.clip(CELLS // 5 // fit.data.n, 1, count))
    curves = [np.zeros((0, next(iter(x.values())).shape[1]))]
    if fit.data.n > CELLS:  # the curve would move by far less than its line is wide
        return curves[0]
    try:
        if spec.generate is not None:
            draws = _draws(outcome, spec, count)
            curves += _curves([refit(fit, outcome.task, draws, np.zeros(draws.batch, int))], x)
        elif fresh is not None and fit.data.covariance is None:
            curves += _curves([refit(fit, outcome.task, fresh.rows, np.zeros(1, int))], x)
        elif np.isfinite(fit.scale[0]):
            curves += _curves(refits(fit, outcome.task, 0, count), x)
    except InputError:
        pass  # the other data do not allow this fit, so there is nothing to draw
    return np.concatenate(curves)


def _curves(fits: Iterable[Fit], x: Columns) -> list[Array]:
    return [np.delete(fit.trend.values(x), list(fit.failures), axis=0) for fit in fits]
