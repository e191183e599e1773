"""Contrasts, means and covariances, against R, scipy and algebra."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import regpipe
from benchmarks import groups as benchmark
from benchmarks.verdicts import stacked
from regpipe.errors import InputError
from tests.fitting.arrays import numbers_from_r

X = np.linspace(0, 5, 10)
RATIO, DIFFERENCE = ["ratio", "ratio_lower", "ratio_upper"], ["difference", "lower", "upper"]
NO_SEARCH = {"start": benchmark.DOSE[1], "search": False}
MEAN = ["mean", "std_error", "lower", "upper", "spread"]


def lines(slopes, sd=0.5, seed=1):
    mean = 1 + np.array(slopes, float)[:, None] * X
    return stacked(np.random.default_rng(seed).normal(mean, np.reshape(sd, (-1, 1))), x=X)


def fitted(frame, **keys):
    usual = {"x": "x", "y": "y", "group_by": "trial", "model": "a + b*x", "reference": 0}
    return regpipe.fit(frame, **usual | keys)


def of(table, parameter="b"):
    return table[table["parameter"] == parameter]


def from_r(code):
    return numbers_from_r(f"cat(sprintf('%.17g', {{ {code} }}))")


def in_r(values):
    return f"c({', '.join(map(repr, np.ravel(values).tolist()))})"


def fieller(a, b, covariance, t):
    (vaa, vab), (_, vbb) = t**2 * covariance
    return np.sort(np.roots([b**2 - vbb, -2 * (a * b - vab), a**2 - vaa]))


@pytest.fixture(scope="module")
def puromycin():
    conc, rate, state = from_r("data.matrix(Puromycin)").reshape(3, -1)
    return pd.DataFrame({"x": conc, "y": rate, "trial": np.where(state == 1, "treated", "plain")})


ENZYME = {"model": "michaelis_menten", "method": "ols", "reference": "plain"}
TIGHT = "control = nls.control(tol = 1e-7, nDcentral = TRUE)"


def test_puromycin_with_one_km_is_nls_with_a_shift(puromycin):
    model = "rate ~ (V + d*(state == 'treated'))*conc/(K + conc)"
    found = from_r(
        f"m <- nls({model}, Puromycin, list(V = 160, d = 40, K = 0.05), {TIGHT});"
        "c(coef(summary(m))['d', ], coef(m)['V'], vcov(m))"
    )
    (shift, error, _, p_value, base), covariance = found[:5], found[5:].reshape(3, 3)
    fit, t = fitted(puromycin, **ENZYME, shared="Km"), stats.t.ppf(0.975, 20)
    [row] = of(fit.contrasts, "Vmax").itertuples()
    assert "Km" not in {*fit.contrasts["parameter"], *fit.population["parameter"]}
    assert (row.group, row.reference) == ("treated", "plain")
    expected = [shift, shift - t * error, shift + t * error, p_value]
    assert_allclose([row.difference, row.lower, row.upper, row.p_value], expected, rtol=1e-5)
    both = np.array([[1, 1, 0], [1, 0, 0]])
    expected = fieller(base + shift, base, both @ covariance @ both.T, t)
    assert_allclose([row.ratio_lower, row.ratio_upper], expected, rtol=1e-6)
    plain = fit.covariances.query("group == 'plain'")["covariance"]
    assert_allclose(plain, covariance[::2, ::2].ravel(), rtol=1e-5)


def test_puromycin_fitted_apart_is_welch_on_two_nls_fits(puromycin):
    found = from_r(
        "sapply(split(Puromycin, Puromycin$state), function(d) coef(summary(nls("
        f"rate ~ V*conc/(K + conc), d, list(V = 200, K = 0.05), {TIGHT})))[, 1:2])"
    )
    (treated, first), (plain, second) = found.reshape(2, 2, 2)
    error = np.hypot(first, second)
    dof = error**4 / (first**4 / 10 + second**4 / 9)
    table = fitted(puromycin, **ENZYME, intervals="wald").contrasts.head(2)
    assert_allclose(table["upper"], treated - plain + stats.t.ppf(0.975, dof) * error, rtol=1e-5)
    assert_allclose(table["p_value"], 2 * stats.t.sf((treated - plain) / error, dof), rtol=1e-4)


def test_constants_are_welchs_test_with_holms_adjustment():
    frame = lines([0.1, 0.4, 0.1, 0.5, 0.3], [0.2, 1, 0.5, 0.3, 0.1]).drop(index=[3, 14, 15])
    table = fitted(frame, model="constant", method="ols", confidence=0.9).contrasts
    control, *others = (part["y"] for _, part in frame.groupby("trial"))
    tests = [stats.ttest_ind(y, control, equal_var=False) for y in others]
    assert_allclose(table[["lower", "upper"]], [test.confidence_interval(0.9) for test in tests])
    expected = from_r(f"p.adjust({in_r([test.pvalue for test in tests])}, 'holm')")
    assert_allclose(table["p_adjusted"], expected)
    for y, limits in zip(others, table[RATIO[1:]].to_numpy(), strict=True):
        at_limits = [stats.ttest_ind(y, ratio * control, equal_var=False) for ratio in limits]
        assert_allclose([test.pvalue for test in at_limits], 0.1, rtol=1e-5)


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_shared_contrasts_are_those_of_the_stacked_problem(errors):
    frame = lines([2, 3, 2.5], [0.2, 1, 0.5]).drop(index=[12, 13])
    slopes = [frame["x"] * (frame["trial"] == group) for group in range(3)]
    design = np.column_stack([frame["x"] ** 0, frame["x"] ** 2, *slopes])
    inverse = np.linalg.pinv(design)
    misses = frame["y"].to_numpy() - design @ inverse @ frame["y"].to_numpy()
    sd = misses / (1 - np.diag(design @ inverse))
    sd = sd if errors == "hc3" else np.sqrt(misses @ misses / 23)
    expected = np.linalg.norm((inverse[3:] - inverse[2]) * sd, axis=1) * stats.t.ppf(0.975, 23)
    keys = {"model": "a + b*x + c*x^2", "shared": ["a", "c"], "standard_errors": errors}
    derived = {"twice": "2*b + a", "common": "a + c", "limit": "residual_sd*b"}
    table = fitted(frame, **keys, derived=derived, method="ols").contrasts
    assert set(table["parameter"]) == {"b", "twice", "limit"}
    assert_allclose(of(table).eval("upper - difference"), expected)
    assert_allclose(of(table, "twice").eval("upper - difference"), 2 * expected)
    # The pooled sd cancels in a ratio.
    assert_allclose(of(table, "limit")["ratio_upper"], of(table)["ratio_upper"], rtol=0.01)


def test_a_common_error_cancels_in_a_ratio_and_stays_in_the_mean():
    frame = lines([2, 3, 2.5, 2.2], 0.1)
    plain, common = (fitted(frame, y_error=bars) for bars in (0.1, [0.1, {"common": "10%"}]))
    slopes, errors = of(plain.coefficients)[["estimate", "std_error"]].to_numpy()[1::-1].T
    covariance = np.diag(errors**2) + 0.1**2 * np.outer(slopes, slopes)
    expected = fieller(*slopes, covariance, stats.norm.ppf(0.975))
    assert_allclose(of(common.contrasts)[RATIO[1:]].iloc[0], expected, rtol=1e-6)
    assert_allclose(of(plain.contrasts)[RATIO[1:]].iloc[0], expected, rtol=1e-3)
    (mean, error), (_, wider) = (of(fit.population).iloc[0][MEAN[:2]] for fit in (plain, common))
    assert wider == pytest.approx(np.hypot(error, 0.1 * mean), rel=0.01)


@pytest.mark.parametrize("intervals", ["wald", "profile"])
def test_the_intervals_and_the_p_value_agree(intervals):
    rng = np.random.default_rng(2)
    truth = {"top": 100, "ec50": np.geomspace(1, 3, 300)[:, None], "slope": 1}
    y = rng.normal(benchmark.curve(benchmark.HILL, truth, benchmark.DOSES), 4)
    keys = {"model": benchmark.HILL, "intervals": intervals, "method": "ols"} | NO_SEARCH
    table = of(fitted(stacked(y, x=benchmark.DOSES), **keys).contrasts, "ec50").dropna()
    clear = table["p_value"] < 0.05
    assert 0.2 < clear.mean() < 0.8
    assert clear.equals(table.eval("lower > 0 or upper < 0"))
    assert clear.equals(table.eval("ratio_lower > 1 or ratio_upper < 1"))


def test_a_reference_that_may_be_zero_leaves_the_ratio_unbounded():
    row = of(fitted(lines([0, 3])).contrasts).iloc[0]
    assert (row["ratio_lower"], row["ratio_upper"]) == (-np.inf, np.inf)
    assert 2 < row["lower"] < 3 < row["upper"] < 4


@pytest.mark.parametrize("factor", [1e-12, -1e12])
def test_units_and_the_order_of_rows_do_not_matter(factor):
    frame = lines([2, 3, 2.5, 2.2])
    other = frame.assign(y=frame["y"] * factor).sample(frac=1, random_state=0)
    one, two = (fitted(table, shared="a") for table in (frame, other))
    unitless = [*RATIO, "p_adjusted"]
    assert_allclose(two.contrasts.sort_values("group")[unitless], one.contrasts[unitless])
    sizes = ["mean", "std_error", "spread"]
    assert_allclose(two.population[sizes].abs(), one.population[sizes] * abs(factor))


def test_unsound_fits_give_no_limits_and_are_left_out():
    frame = lines([2, 3, 2.5, 2.2, 9]).drop(index=range(11, 20))
    frame.loc[frame["trial"] == 4, "x"] = 1.0
    fit = fitted(frame)
    assert fit.statistics["status"].tolist() == ["ok", "failed", "ok", "ok", "doubtful"]
    assert of(fit.contrasts)["p_value"].isna().tolist() == [False, False, True]
    sound = fitted(frame[frame["trial"].isin([0, 2, 3])])
    assert_allclose(of(fit.contrasts)["p_adjusted"][:2], of(sound.contrasts)["p_adjusted"])
    assert_allclose(fit.population[["groups", *MEAN]], sound.population[["groups", *MEAN]])
    for reference in (1, 4):
        table = fitted(frame, reference=reference).contrasts
        assert len(table) and table[[*DIFFERENCE[1:], *RATIO[1:], "p_value"]].isna().all(axis=None)


def test_exact_fits_and_lone_groups():
    fit = fitted(lines([2, 4, 6], 0))
    assert_allclose(of(fit.contrasts)[RATIO], [[2] * 3, [3] * 3])
    assert_allclose(of(fit.population)[["mean", "spread"]], [[4, 2]])
    alone = regpipe.fit(lines([2]), x="x", y="y", model="line")
    assert (len(alone.contrasts), len(alone.population), len(alone.covariances)) == (0, 0, 4)


def test_means_are_metafors():
    rng, calls, found = np.random.default_rng(3), [], []
    for spread in (0, 0.1, 1):
        fit = fitted(lines(rng.normal(2, spread, 7), rng.uniform(0.2, 1, 7)), method="ols")
        found += fit.population[MEAN].to_numpy().ravel().tolist()
        for _, rows in fit.coefficients.groupby("parameter"):
            calls.append(f"pooled({in_r(rows['estimate'])}, {in_r(rows['std_error'])})")
    expected = from_r(
        "pooled <- function(y, s) with(metafor::rma(y, sei = s, test = 'knha', control = "
        "list(threshold = 1e-13, maxiter = 1000)), c(b, se, ci.lb, ci.ub, sqrt(tau2)))\n"
        f"c({', '.join(calls)})"
    )
    assert fit.population[["group", "groups"]].to_numpy().tolist() == [["", 7]] * 2
    assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


def test_a_shared_parameters_error_does_not_average_away():
    frame = lines(np.full(40, 2.0))
    row = of(fitted(frame, shared="a", method="ols").population).iloc[0]
    one_line = stats.linregress(frame["x"], frame["y"])
    assert row["mean"] == pytest.approx(one_line.slope)
    assert row["std_error"] == pytest.approx(one_line.stderr, rel=0.1)


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "poly(3)"},
        {"standard_errors": "hc3"},
        {"shared": "a"},
        {"fixed": {"a": 1}},
        {"fixed": {"a": 1, "b": 2}},
        {"model": "a + b*x + c*max(x - 2*d, 0)"},
        *({"method": name} for name in ("huber", "lad", "gp", "bayes")),
    ],
    ids=str,
)
def test_every_table_rests_on_the_reported_errors(keys):
    fit = fitted(lines([2, 3]), **keys)
    free = fit.coefficients.query("kind in ['fitted', 'shared']")
    diagonal = fit.covariances.query("parameter == other")
    assert diagonal["parameter"].tolist() == free["parameter"].tolist()
    assert_allclose(diagonal["covariance"], free["std_error"] ** 2)
    own = free.query("kind == 'fitted' and group == '1'")["parameter"].tolist()
    assert fit.contrasts["parameter"].tolist() == fit.population["parameter"].tolist() == own


def test_covariances_are_in_the_users_terms():
    frame = lines([2]).assign(x=X + 20)
    expected = np.polyfit(frame["x"], frame["y"], 2, cov=True)[1][::-1, ::-1]
    table = regpipe.fit(frame, x="x", y="y", model="poly(2)", method="ols").covariances
    assert_allclose(table["covariance"], expected.ravel(), rtol=1e-6)
    errors = np.sqrt(expected.diagonal())
    assert_allclose(table["correlation"], (expected / np.outer(errors, errors)).ravel(), rtol=1e-6)


@pytest.mark.parametrize("typed", ["wt, 0.5", "wt,0.50", ["wt", 0.5], ("wt", "5e-1")])
def test_the_reference_is_found_as_it_is_typed(typed):
    frame = lines([2, 3]).assign(strain="wt", dose=lambda rows: rows["trial"] / 2)
    table = fitted(frame, group_by=["strain", "dose"], reference=typed).contrasts
    assert set(zip(table["group"], table["reference"], strict=True)) == {("wt, 0", "wt, 0.5")}


def test_a_reference_that_cannot_be_is_refused():
    frame = lines([2, 3]).replace({"trial": {0: "control", 1: "drug"}})
    with pytest.raises(InputError, match=r"reference: No group .* Did you mean 'control'"):
        fitted(frame, reference="Contrl")
    with pytest.raises(InputError, match="reference: There are no groups"):
        fitted(frame, group_by=[])


@pytest.mark.parametrize(
    "name", ["lines, one 4 times as noisy", "lines, a common error", "ec50 from 8 points"]
)
def test_contrasts_cover(name):
    pair = benchmark.PAIRS[f"separate: {name}"]
    *rates, _ = (
        replace(pair, keys=NO_SEARCH).coverage(800) if "ec50" in name else pair.coverage(4000)
    )
    assert all(0.93 <= rate <= 0.97 for rate in rates)


@pytest.mark.parametrize("name", ["4 groups, no", "6 groups, small", "12 groups, large"])
def test_means_cover(name):
    assert 0.93 <= benchmark.SAMPLES[f"mean: slope, {name} spread"].coverage(3000) <= 0.97
