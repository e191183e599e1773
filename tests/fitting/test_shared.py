import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from scipy.stats import chi2, f

import regpipe
from regpipe.fitting.shared import fit_shared
from tests.fitting.arrays import dataset, errors, fit, is_ok, task_for, values

DECAY = "A*exp(-x/tau) + c", lambda x, a, tau, c: a * np.exp(-x / tau) + c, [5, 2, 1]
LINE = "a + b*x", lambda x, a, b: a + b * x, [3, 2]
PEAK = (
    "A*exp(-(x-m)^2/(2*s^2))",
    lambda x, a, m, s: a * np.exp(-((x - m) ** 2) / (2 * s**2)),
    [4, 4, 0.6],
)


def simulate(case, shared, sizes, seed=1, **more):
    """Batches for {points: groups}, and each group's true parameters."""
    _, curve, usual = case
    random = np.random.default_rng(seed)
    batches, truths = [], []
    for n, count in sizes.items():
        truth = usual * np.where(shared, 1, random.uniform(0.5, 1.5, (count, len(usual))))
        x = (np.arange(n) + random.uniform(0, 0.5, (count, n))) * 8 / n
        y = curve(x, *truth.T[:, :, None]) + 0.05 * random.normal(size=x.shape)
        batches.append(dataset(x, y, **more))
        truths.append(truth)
    return batches, np.concatenate(truths)


def stacked(curve, shared, batches, truths, whiten, lower=-np.inf):
    """scipy's parameters and unscaled covariances by group, its cost and its degrees of freedom."""
    places = np.arange(truths.size).reshape(truths.shape)
    places = np.unique(np.where(shared, places[0], places), return_inverse=True)[1]
    start, floor = np.zeros((2, places.max() + 1))
    start[places], floor[places] = np.maximum(truths, np.add(lower, 1e-3)), lower
    groups = [pair for data in batches for pair in zip(data.x["x"], data.y, strict=True)]

    def residuals(unknown):
        pairs = zip(groups, unknown[places], strict=True)
        return np.concatenate([whiten(y - curve(x, *beta), y) for (x, y), beta in pairs])

    best = least_squares(residuals, start, "cs", (floor, np.inf), ftol=None, xtol=1e-14, gtol=1e-14)
    covariance = np.linalg.inv(best.jac.T @ best.jac)[places[:, :, None], places[:, None, :]]
    return best.x[places], covariance, 2 * best.cost, len(best.fun) - len(start)


def share(batches, model, shared, method="ols", **keys):
    names = np.array(task_for(batches[0], model).model.parameters)[np.array(shared, bool)]
    return fit_shared(batches, task_for(batches[0], model, method, shared=[*names], **keys))


def reported(fits):
    return np.concatenate([one.parametric.reported for one in fits])


@pytest.mark.parametrize("method", ["ols", "wls", "percentage"])
@pytest.mark.parametrize(
    ("case", "shared", "sizes"),
    [
        (DECAY, [0, 1, 0], {15: 4, 9: 2, 2: 2}),
        (DECAY, [1, 0, 1], {12: 5}),
        (DECAY, [1, 1, 1], {10: 3, 1: 2}),
        (DECAY, [0, 1, 0], {20: 1}),
        (DECAY, [0, 1, 1], {2: 12}),
        (LINE, [0, 1], {6: 3, 1: 2}),
        (LINE, [1, 1], {6: 3}),
    ],
)
def test_equals_the_stacked_problem(case, shared, sizes, method):
    batches, truths = simulate(case, shared, sizes, y_error=0.06)
    whiten = {"ols": lambda r, y: r, "wls": lambda r, y: r / 0.06, "percentage": np.divide}[method]
    expected, covariance, cost, dof = stacked(case[1], shared, batches, truths, whiten)
    fits = share(batches, case[0], shared, method)
    assert all(is_ok(one) for one in fits)
    assert_allclose(reported(fits), expected, rtol=1e-7)
    roots = np.concatenate([one.parametric.covariance.root for one in fits])
    assert_allclose(roots @ roots.mT, covariance * (1 if method == "wls" else cost / dof), 1e-5)
    assert fits[0].dof[0] == (np.inf if method == "wls" else dof)
    points = sum(data.y.size for data in batches)
    assert_allclose(sum(one.complexity.sum() for one in fits), points - dof)
    if method == "ols":
        loglik = -points / 2 * (np.log(2 * np.pi * cost / points) + 1)
        assert_allclose(sum(one.loglik.sum() for one in fits), loglik)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_peaks_in_any_units_and_row_order(unit):
    batches, truths = simulate(PEAK, [0, 0, 1], {30: 8})
    expected = stacked(PEAK[1], [0, 0, 1], batches, truths, lambda r, y: r)[0]
    order = np.random.default_rng(2).permutation(30)
    data = dataset(batches[0].x["x"][:, order] * unit, batches[0].y[:, order] / unit)
    found = reported(share([data], PEAK[0], [0, 0, 1]))
    assert_allclose(found * [unit, 1 / unit, 1 / unit], expected, rtol=1e-6)


def test_correlated_errors():
    covariance = 0.0025 * 0.5 ** np.abs(np.subtract.outer(np.arange(12), np.arange(12)))
    batches, truths = simulate(DECAY, [0, 1, 0], {12: 4}, covariance=covariance)
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    expected, spread, *_ = stacked(DECAY[1], [0, 1, 0], batches, truths, lambda r, y: whitener @ r)
    (result,) = share(batches, DECAY[0], [0, 1, 0], "gls")
    assert_allclose(result.parametric.reported, expected, rtol=1e-7)
    assert_allclose(errors(result), np.sqrt(np.diag(spread[0])), rtol=1e-5)


@pytest.mark.parametrize(("name", "place", "floor"), [("tau", 1, 2.2), ("c", 2, 1.0)])
def test_bounds(name, place, floor):
    batches, truths = simulate(DECAY, [0, 1, 0], {15: 6})
    lower = np.where(np.arange(3) == place, floor, -np.inf)
    expected, _, cost, dof = stacked(DECAY[1], [0, 1, 0], batches, truths, lambda r, y: r, lower)
    (result,) = share(batches, DECAY[0], [0, 1, 0], bounds={name: (floor, None)})
    assert_allclose(result.parametric.reported, expected, rtol=1e-6)
    # Of the estimates on the bound, those are doubted that would lie clearly beyond it.
    free, covariance, *_ = stacked(DECAY[1], [0, 1, 0], batches, truths, lambda r, y: r)
    beyond = (floor - free[:, place]) / np.sqrt(covariance[:, place, place] * cost / dof)
    assert (
        set(np.flatnonzero(beyond > 3.5)) <= set(result.doubts) <= set(np.flatnonzero(beyond > 2))
    )
    assert result.doubts


@pytest.mark.parametrize("method", ["ols", "wls"])
def test_the_test_of_sharing(method):
    batches, _ = simulate(DECAY, [0, 1, 0], {15: 6}, y_error=0.05)
    (result,) = share(batches, DECAY[0], [0, 1, 0], method)
    apart = (fit(batches[0], DECAY[0], method).residuals ** 2).sum()
    added = (result.residuals**2).sum() - apart
    expected = chi2.sf(added, 5) if method == "wls" else f.sf(added / 5 / (apart / 72), 5, 72)
    assert_allclose(result.sharing.p_value, expected, rtol=1e-6)
    (wrong,) = share(batches, DECAY[0], [0, 1, 1], method)
    assert wrong.sharing.p_value < 1e-6
    alone = share([batches[0].take(slice(1))], DECAY[0], [0, 1, 0], method)[0]
    assert np.isnan(alone.sharing.p_value)


@pytest.mark.parametrize(
    ("model", "method", "said"),
    [
        ("a + b*ln(x)", "ols", "no finite value"),
        ("a + ln(x)/b", "ols", "no finite value"),
        ("a + b*x", "percentage", "The response is 0 on row 20"),
    ],
)
def test_a_group_that_fails_stops_no_other(model, method, said):
    (data,), _ = simulate(LINE, [0, 1], {8: 4})
    data.x["x"][2, 3], data.y[2, 3] = -1, 0

    def fitted(groups):
        frame = {"x": data.x["x"][groups].ravel(), "y": data.y[groups].ravel()}
        frame["g"] = np.repeat(groups, data.n)
        return regpipe.fit(
            frame, x="x", y="y", group_by="g", model=model, method=method, shared="b"
        )

    result, others = fitted([0, 1, 2, 3]), fitted([0, 1, 3])
    assert result.statistics["status"].tolist() == ["ok", "ok", "failed", "ok"]
    assert said in result.statistics["message"][2]
    assert_allclose(result.coefficients["estimate"], others.coefficients["estimate"], rtol=1e-8)
    assert_allclose(result.coefficients["std_error"], others.coefficients["std_error"], rtol=1e-6)
    assert fitted([2]).statistics["status"].tolist() == ["failed"]


def test_a_shared_parameter_that_the_others_absorb_is_undetermined():
    batches, _ = simulate(LINE, [0, 0], {8: 4})
    (result,) = share(batches, "a + b*x + c", [0, 0, 1])
    assert "a and c undetermined" in result.doubts[0]
    assert_allclose(values(result)[1], np.polyfit(batches[0].x["x"][0], batches[0].y[0], 1)[0])


def test_data_without_noise():
    x, slopes = np.linspace(0, 10, 20), np.array([[2.1], [3.7], [5.3]])
    (result,) = share([dataset(x, slopes * x)], "line", [1, 0])
    assert is_ok(result)
    assert_allclose(result.parametric.reported, slopes * [0, 1], atol=1e-12)
    assert np.isnan(result.sharing.p_value)


def test_many_groups_cover_their_truth():
    batches, truths = simulate(DECAY, [0, 1, 0], {10: 2000})
    (result,) = share(batches, DECAY[0], [0, 1, 0])
    scores = np.abs(result.parametric.reported - truths) / result.parametric.errors
    assert is_ok(result)
    assert scores[0, 1] < 3
    assert_allclose((scores[:, [0, 2]] < 1.96).mean(axis=0), 0.95, atol=0.02)


def test_a_slope_that_grows_into_a_step_does_not_stall_the_other_parameters():
    x = np.array([0, 0.01, 0.04, 0.16, 0.6, 2.5, 10, 40, 160, 600, 2500, 1e4])

    def curves(bottom, top, *own):
        with np.errstate(divide="ignore", over="ignore"):
            return np.array(
                [bottom + (top - bottom) / (1 + (e / x) ** h) for e, h in (own[:2], own[2:])]
            )

    y = curves(5, 100, 0.035, 4, 600, 2) + np.random.default_rng(3).normal(0, 4, (2, len(x)))
    best = least_squares(lambda b: (curves(*b) - y).ravel(), [5, 100, 0.035, 4, 600, 2], ftol=1e-14)
    frame = pd.DataFrame({"x": np.tile(x, 2), "y": y.ravel(), "drug": np.repeat([1, 2], len(x))})
    keys = {"model": "bottom + (top - bottom)/(1 + (ec50/x)^h)", "shared": ["top", "bottom"]}
    result = regpipe.fit(frame, x="x", y="y", group_by="drug", method="ols", **keys)
    assert result.statistics["rss"].sum() <= 2 * best.cost * (1 + 1e-6)


@pytest.mark.parametrize("keys", [{}, {"solver": "gd"}])
def test_sharing_is_not_tested_by_a_fit_that_stopped_short(keys):
    x = np.tile(np.linspace(0, 10, 20), 2)
    y = np.exp(-x / np.repeat([1, 5], 20)) + np.random.default_rng(0).normal(0, 0.02, 40)
    frame = pd.DataFrame({"x": x, "y": y, "g": np.repeat([1, 2], 20)})
    keys = keys | {"x": "x", "y": "y", "group_by": "g", "model": "A*exp(-x/s)", "shared": ["s"]}
    for limit, tested in ((None, True), (1, False)):
        result = regpipe.fit(frame, max_iterations=limit, **keys)
        assert (result.statistics["status"] == "ok").all() == tested
        assert result.findings.query("check == 'sharing'")["p_value"].notna().any() == tested
