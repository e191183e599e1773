"""Of the parameters that give one curve, every group, seed and refit reports the same branch."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose

import regpipe
from regpipe.inference.resampling import replicates
from tests.fitting.arrays import dataset, fit, numbers_from_r

SHAPE = "(exp(-ke*t) - exp(-ka*t))"
ORAL = f"Dose*ka/(V*(ka - ke))*{SHAPE}"
CLEARANCE = f"Dose*ka*ke/(Cl*(ka - ke))*{SHAPE}"
HILL = "bottom + (top - bottom)/(1 + (ec50/x)^h)"
T = np.linspace(0.1, 12, 40)


@pytest.fixture(scope="module")
def theoph():
    """With the rates of R's own fits."""
    numbers = numbers_from_r(
        """for (s in 1:12) { d <- Theoph[Theoph$Subject == s, ]
        k <- exp(coef(nls(conc ~ SSfol(Dose, Time, lKe, lKa, lCl), d)))
        cat(t(cbind(s, d$Dose, d$Time, d$conc, k[1], k[2])), "") }"""
    )
    return pd.DataFrame(numbers.reshape(-1, 6), columns=["id", "Dose", "t", "y", "slow", "fast"])


def oral(theoph, model=ORAL, **keys):
    keys = {"method": "ols", "group_by": "id", "x": ["t", "Dose"]} | keys
    keys.setdefault("intervals", "wald")
    return regpipe.fit(theoph.drop(columns=["slow", "fast"]), y="y", model=model, **keys)


def estimates(result):
    table = result.coefficients
    return table.pivot(index="group", columns="parameter", values="estimate").loc[
        table["group"].unique()
    ]


def notes(result):
    return result.findings.query("check == 'equivalent'")


def offered(result):
    return yaml.safe_load(re.search(r"`start: (.*?)`", notes(result)["message"].iloc[0])[1])


@pytest.mark.parametrize(
    ("model", "slow", "fast"),
    [
        (ORAL, "ke", "ka"),
        (CLEARANCE, "ke", "ka"),
        (f"Dose*A*{SHAPE}", "ke", "ka"),
        ("Dose*A*(exp(-t/b) - exp(-t/a))", "1/b", "1/a"),
        ("Dose*ka/(V*ka - Cl)*(exp(-Cl/V*t) - exp(-ka*t))", "Cl/V", "ka"),
        (
            "Dose*exp(lKe + lKa - lCl)*(exp(-exp(lKe)*t) - exp(-exp(lKa)*t))/(exp(lKa) - exp(lKe))",
            "exp(lKe)",
            "exp(lKa)",
        ),
    ],
)
def test_absorption_is_faster_unless_the_offered_start_is_given(theoph, model, slow, fast):
    expected = theoph.groupby("id")[["slow", "fast"]].first()
    result = oral(theoph, model)
    assert list(notes(result)["level"]) == ["note"] * 12
    other = oral(theoph, model, start=offered(result), seed=2)
    for found, rates in ((result, (slow, fast)), (other, (fast, slow))):
        assert_allclose(np.transpose([estimates(found).eval(k) for k in rates]), expected, 1e-3)


@pytest.mark.parametrize(
    "keys",
    [
        *({"method": method} for method in ("", "lad", "huber", "bayes")),
        {"method": "odr", "x_error": {"t": 0.02}, "y_error": 0.5},
        *({"shared": names} for names in (["ke"], ["ka"], ["V"], ["ka", "ke"])),
        {"start": {"ka": 1}},
    ],
    ids=str,
)
def test_every_method_keeps_to_the_branch(theoph, keys):
    found = estimates(oral(theoph.query("id in (1, 7, 9)"), **keys))
    assert (found["ka"] > found["ke"]).all()


@pytest.mark.parametrize(
    "keys",
    [
        {"bounds": {"ka": [0, 0.3]}},
        {"start": {"ka": 0.08}},
        {"prior": {"ka": {"mean": 0.08, "sd": 0.05}}},
    ],
    ids=str,
)
def test_what_the_user_says_wins(theoph, keys):
    result = oral(theoph.query("id in (1, 7, 9)"), **keys)
    assert (estimates(result).eval("ka < ke")).all()
    assert notes(result).empty == ("start" not in keys)


def test_a_shared_fit_has_another_branch_only_if_all_groups_can_take_it(theoph):
    theoph = theoph.query("id < 4")
    assert notes(oral(theoph, shared=["ke"])).empty
    start = offered(oral(theoph, shared=["ka", "ke"]))
    assert estimates(oral(theoph, shared=["ka", "ke"], start=start)).eval("ka < ke").all()


@pytest.mark.parametrize(("start", "sign"), [({}, 1), ({"ka": 0.3, "ke": 0.6}, -1)])
def test_replicates_stay_on_the_branch_where_the_rates_are_close(start, sign):
    y = 6 * (np.exp(-0.4 * T) - np.exp(-0.6 * T)) + np.random.default_rng(3).normal(0, 0.02, 40)
    result = fit(dataset({"t": T}, y), f"ka/(V*(ka - ke))*{SHAPE}", start=start)
    ka, _, ke = replicates(result, 0).T
    assert not (sign * (ka - ke) < -1e-4).any()


@pytest.mark.parametrize(
    ("low", "high", "offset"),
    [("bottom", "top", 0), ("Emin", "EMAX", 0), ("y_lower", "y_upper", 1e9)],
)
def test_the_top_is_above_the_bottom_whichever_way_the_curve_runs(low, high, offset):
    x, slopes = np.tile(np.r_[0, np.logspace(-2, 2, 11)], 4), np.repeat([1, -1, 2, -0.8], 12)
    with np.errstate(divide="ignore"):
        y = 5 + 90 / (1 + (2 / x) ** slopes) + np.random.default_rng(0).normal(0, 1, 48)
    frame = pd.DataFrame({"x": x, "y": y + offset, "well": np.arange(48) // 12})
    model = HILL.replace("bottom", low).replace("top", high)
    keys = {"x": "x", "y": "y", "group_by": "well", "model": model}
    result = regpipe.fit(frame, **keys)
    expected = np.array([[5 + offset, 95 + offset, h] for h in slopes[::12]])
    assert_allclose(estimates(result)[[low, high]], expected[:, :2], rtol=0, atol=3)
    other = estimates(regpipe.fit(frame, start=offered(result), **keys))
    assert_allclose(other[[high, low]], expected[:, :2], rtol=0, atol=3)
    assert_allclose(-other["h"], expected[:, 2], rtol=0.15)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("a*exp(-k_fast*t) + b*exp(-k_slow*t)", [1, 2, 3, 0.25]),
        ("a*exp(-t/tauSlow) + b*exp(-t/tauFast)", [3, 4, 1, 0.5]),
        ("A*(f*exp(-t/t1) + (1 - f)*exp(-t/t2))", [4, 0.25, 0.5, 4]),
    ],
)
def test_like_terms_follow_their_names_without_a_note(model, expected):
    y = np.exp(-2 * T) + 3 * np.exp(-T / 4) + np.random.default_rng(0).normal(0, 1e-3, 40)
    result = regpipe.fit(pd.DataFrame({"t": T, "y": y}), x="t", y="y", model=model)
    assert_allclose(result.coefficients["estimate"], expected, rtol=0.02)
    assert notes(result).empty


def test_the_factors_of_a_denominator_keep_their_order():
    y = T / ((0.5 + T) * (1 + T / 6)) + np.random.default_rng(0).normal(0, 1e-3, 40)
    keys = {"x": "t", "y": "y", "model": "V*t/((K1 + t)*(1 + t/K2))"}
    frame = pd.DataFrame({"t": T, "y": y})
    result = regpipe.fit(frame, **keys)
    assert_allclose(result.coefficients["estimate"], [1, 0.5, 6], rtol=0.03)
    other = regpipe.fit(frame, start=offered(result), **keys)
    assert_allclose(other.coefficients["estimate"], [12, 6, 0.5], rtol=0.03)


@pytest.mark.parametrize("model", ["A*exp(-(t - m)^2/w^2) + c", "A*sin(w*t + phi) + c"])
def test_a_sign_or_a_phase_gets_no_note(model):
    y = np.exp(-((T - 6) ** 2) / 9) + np.random.default_rng(0).normal(0, 0.01, 40)
    assert notes(regpipe.fit(pd.DataFrame({"t": T, "y": y}), x="t", y="y", model=model)).empty
