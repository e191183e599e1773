import numpy as np
import pandas as pd
import pytest

import regpipe
from benchmarks import verdicts

X = np.linspace(0, 10, 40)
NOISE = np.random.default_rng(5).normal(size=40)
CLEAN = verdicts.clean_cases(np.random.default_rng(1), 300)
FAULTY = verdicts.faulty_cases(np.random.default_rng(1), 100)


def compare(y, x=X, **keys):
    return regpipe.compare({"x": x, "y": y}, x="x", y="y", **keys).set_index("fit")


def chosen(table):
    return table.index[table["selected"]].tolist()


@pytest.mark.parametrize(("top", "rate"), [(12, 0.95), (4, 0.85)])
def test_the_true_degree_is_selected(top, rate):
    assert verdicts.true_degree_rate(np.random.default_rng(1), 1000, top)["regpipe"] >= rate


def test_a_line_alone_is_not_selected_for_curved_data():
    assert verdicts.nothing_selected_rate(np.random.default_rng(1), 300) >= 0.95


@pytest.mark.parametrize("name", CLEAN)
def test_good_data_come_out_clean(name):
    assert verdicts.warning_rate(*CLEAN[name]) <= 0.10


@pytest.mark.parametrize("name", FAULTY)
def test_each_fault_gets_its_own_warning(name):
    assert verdicts.warning_rate(*FAULTY[name]) >= 0.90


def test_uneven_scatter_is_not_taken_for_a_wrong_model():
    y = (1000 * np.exp(-X / 2) + 10) * np.random.default_rng(1).normal(1, 0.05, (400, 40))
    fits = {"decay": {"model": "A*exp(-x/tau) + c"}}
    table = regpipe.compare(
        verdicts.stacked(y, x=X), x="x", y="y", group_by="trial", fits=fits, select="each"
    )
    assert table["selected"].mean() >= 0.9


def test_the_ladder_runs_from_underfit_to_overfit():
    table = compare(X**2 + NOISE, max_degree=4)
    assert table["verdict"].tolist() == ["underfit"] * 2 + ["adequate"] + ["overfit"] * 2


def test_exact_data_select_their_own_degree_without_warnings():
    assert chosen(compare(0.1 + 0.3 * X**2, max_degree=6)) == ["poly2"]
    findings = regpipe.fit({"x": X, "y": 0.1 + 0.3 * X}, x="x", y="y").findings
    assert "warning" not in findings["level"].tolist()


def test_as_many_parameters_as_points_is_overfit_and_more_fail():
    table = compare(NOISE[:4], X[:4], max_degree=4)
    assert table["verdict"]["poly3"] == "overfit"
    assert table["status"].tolist() == ["ok"] * 4 + ["failed"]
    exact = regpipe.fit({"x": X[:4], "y": NOISE[:4]}, x="x", y="y", model="poly(3)")
    assert exact.coefficients["std_error"].isna().all()


def test_a_lone_fit_that_follows_the_noise_is_overfit():
    table = compare((X + NOISE)[:16], X[:16], fits={"wiggly": {"model": "poly(11)"}})
    assert table["verdict"].item() == "overfit"


def test_error_bars_reject_a_model_unless_they_are_relative():
    assert chosen(compare(X + NOISE, y_error=0.3, max_degree=2)) == []
    assert chosen(compare(X + NOISE, y_error=0.3, errors="relative", max_degree=2)) == ["poly1"]


def test_a_smoother_is_selected_only_where_no_formula_will_do():
    assert chosen(compare(X + NOISE)) == ["poly1"]
    assert chosen(compare(8 * np.sin(2 * X) + NOISE)) == ["formula"]
    fits = {"smooth": {"method": "spline"}}
    assert chosen(compare(8 * np.sin(2 * X) + NOISE, max_degree=5, fits=fits)) == ["smooth"]


def test_outliers_favour_the_robust_fit_and_clean_data_the_plain_one():
    fits = {
        "robust": {"method": "huber"},
        "plain": {},
        "top": {"method": "quantile", "quantile": 0.9},
    }
    assert chosen(compare(X + NOISE, fits=fits)) == ["plain"]
    assert chosen(compare(X + NOISE + 15 * (np.arange(40) % 13 == 5), fits=fits)) == ["robust"]


def test_fresh_data_are_scored_but_do_not_select():
    fresh = pd.DataFrame({"x": X, "y": X + (X - 5) ** 2})
    table = compare(X + NOISE, max_degree=2, fresh=fresh)
    assert chosen(table) == ["poly1"]
    missed = fresh["y"] - np.polyval(np.polyfit(X, X + NOISE, 1), X)
    assert table["fresh_rmse"]["poly1"] == pytest.approx(np.sqrt(np.mean(missed**2)))


def test_cross_validation_refits_on_every_tenth_point():
    table = compare(X + NOISE, fits={"line": {}, "smooth": {"method": "spline"}})
    errors = []
    for fold in range(10):
        test = np.arange(40) % 10 == fold
        line = np.polyfit(X[~test], (X + NOISE)[~test], 1)
        errors.extend((X + NOISE)[test] - np.polyval(line, X[test]))
    assert table["cv_rmse"]["line"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_default_fits_leave_out_what_few_points_cannot_carry():
    assert compare(NOISE[:5], X[:5]).index.tolist() == ["poly0", "poly1", "poly2", "formula"]


def test_many_points_are_checked_as_truly_as_few():
    rng = np.random.default_rng(8)
    x = rng.lognormal(size=(40, 10_000))
    bars = 0.5 + x / 10
    clean = 1 + x + bars * rng.normal(size=x.shape)
    keys = {"y_error": "s", "errors": "relative"}
    assert verdicts.warning_rate(verdicts.stacked(clean, x=x, s=bars), keys, "lack_of_fit") <= 0.05
    faint = verdicts.stacked(clean + 0.08 * np.cos(3 * np.log(x)), x=x, s=bars)
    assert verdicts.warning_rate(faint, keys, "lack_of_fit") >= 0.9


def test_leave_one_out_is_exact_on_many_points():
    rng = np.random.default_rng(9)
    x = rng.lognormal(size=30_000)
    y = x + rng.normal(size=len(x))
    basis = np.linalg.qr(np.vander(x, 4)).Q
    left_out = (y - basis @ (basis.T @ y)) / (1 - np.sum(basis**2, axis=1))
    found = compare(y, x, max_degree=3)["cv_rmse"]["poly3"]
    assert found == pytest.approx(np.sqrt(np.mean(left_out**2)), rel=1e-9)


def test_data_over_decades_neither_hide_a_misfit_nor_invent_one():
    x = np.geomspace(1e-4, 1, 40)
    y = x / (x + 1e-2) + 0.02 * np.random.default_rng(10).normal(size=(200, 40))
    frame = verdicts.stacked(y, x=x)
    assert verdicts.warning_rate(frame, {"model": "a*x/(x + K)"}, "lack_of_fit") <= 0.03
    assert verdicts.warning_rate(frame, {"model": "a*(1 - exp(-x/K))"}, "lack_of_fit") >= 0.9


def test_three_of_four_rounded_points_in_a_line_make_no_outlier():
    findings = regpipe.fit({"x": [1, 2, 3, 4], "y": [3, 4, 5.5, 6]}, x="x", y="y").findings
    assert "warning" not in findings["level"].tolist()


@pytest.mark.parametrize(("spread", "winner"), [(0, "common"), (0.1, "each")])
def test_a_shared_fit_is_selected_only_where_sharing_is_justified(spread, winner):
    rng = np.random.default_rng(11)
    y = (1 + spread * rng.normal(size=(30, 1))) * X + rng.normal(size=(30, 40))
    fits = {"each": {"model": "line"}, "common": {"model": "line", "shared": "b1"}}
    table = regpipe.compare(verdicts.stacked(y, x=X), x="x", y="y", group_by="trial", fits=fits)
    share = (table[table["selected"]]["fit"] == winner).mean()
    assert share == 1 if spread else share >= 0.85


def test_an_exact_fit_has_no_likelihood():
    assert compare(np.full(40, 0.3), max_degree=1)["aic"].isna().all()


def test_of_two_smoothers_the_better_predictor_is_selected():
    table = compare(8 * np.sin(X) + NOISE, fits={m: {"method": m} for m in ("local", "spline")})
    assert chosen(table) == [table["cv_rmse"].idxmin()]
