"""A named model takes every key that its formula does, and is shown with its formula."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.cli import main
from regpipe.errors import InputError
from regpipe.models.named import NAMED_MODELS

ROOT = Path(__file__).parents[2]
ENZYME = pd.read_csv(ROOT / "data" / "puromycin.csv")
MICHAELIS_MENTEN = {"x": "conc", "y": "rate", "model": "michaelis_menten"}
NUMBERS = ["estimate", "std_error", "lower", "upper"]


def estimates(fit):
    return fit.coefficients.set_index("parameter")["estimate"]


def enzyme_runs():
    rng, conc = np.random.default_rng(2), np.tile(np.geomspace(0.02, 2, 14), 2)
    rate = rng.poisson(np.repeat([200, 150], 14) * conc / (0.1 + conc))
    return pd.DataFrame({"conc": conc, "rate": rate, "run": np.repeat(["a", "b"], 14)})


def doses(slopes):
    dose, rng = np.r_[0, 0, np.geomspace(1e-9, 1e-5, 18)], np.random.default_rng(3)
    with np.errstate(divide="ignore"):
        curves = [10 + 80 / (1 + (1e-7 / dose) ** slope) for slope in slopes]
    return pd.concat(
        pd.DataFrame({"dose": dose, "y": curve + rng.normal(0, 1, len(dose)), "well": k})
        for k, curve in enumerate(curves)
    )


def test_michaelis_menten_agrees_with_r():
    # nls(rate ~ SSmicmen(conc, Vm, K), Puromycin, state == "treated")
    fit = regpipe.fit(ENZYME, **MICHAELIS_MENTEN, method="ols")
    rows = fit.coefficients.set_index("parameter")
    assert list(rows["kind"]) == ["fitted", "fitted", "derived"]
    assert list(rows["estimate"]) == pytest.approx([212.6837, 0.06412123, 3316.9], rel=1e-5)
    assert list(rows["std_error"][:2]) == pytest.approx([6.947153, 0.008280943], rel=1e-5)
    assert fit.statistics["model"].item() == "michaelis_menten"


KEYS = [
    {},
    {"start": {"Km": 0.2}, "search": False},
    {"fixed": {"Km": 0.1}},
    {"prior": {"Km": {"mean": 0.12, "sd": 0.01}}},
    {"group_by": "run"},
    {"group_by": "run", "shared": "Km"},
    {"group_by": "run", "shared": "Km", "intervals": "bootstrap"},
    {"noise": "poisson"},
    {"noise": "proportional"},
    {"x_error": 0.001, "y_error": 10},
    {"x_error": "3%", "y_error": "10%"},
    {"solver": "newton"},
    *({"method": method} for method in ("huber", "lad", "bayes", "gp", "percentage")),
]


@pytest.mark.parametrize("keys", KEYS, ids=str)
@pytest.mark.parametrize("predictor", ["conc", "Km"])
def test_it_is_its_formula_under_any_keys_and_any_predictor(keys, predictor):
    frame = enzyme_runs()
    bounds = {} if "fixed" in keys else {"Km": [0, None]}
    written = {"model": "Vmax*x/(Km + x)", "bounds": bounds, "derived": {"efficiency": "Vmax/Km"}}
    expected = regpipe.fit(frame, **MICHAELIS_MENTEN | written, **keys)
    frame = frame.rename(columns={"conc": predictor})
    found = regpipe.fit(frame, **MICHAELIS_MENTEN | {"x": predictor}, **keys)
    assert set(found.statistics["status"]) == set(expected.statistics["status"]) != {"failed"}
    pd.testing.assert_frame_equal(found.coefficients, expected.coefficients, rtol=1e-4)
    at = found.predict(pd.DataFrame({predictor: [0.3]})).drop(columns=predictor)
    there = expected.predict(pd.DataFrame({"conc": [0.3]})).drop(columns="conc")
    pd.testing.assert_frame_equal(at, there, rtol=1e-4)


@pytest.mark.parametrize(("x", "y"), [("dose", "top"), ("slope", "ec50"), ("x", "span")])
def test_columns_may_have_the_names_of_parameters(x, y):
    frame = doses([-1.2])
    expected = regpipe.fit(frame, x="dose", y="y", model="hill")
    frame = frame.rename(columns={"dose": x, "y": y}).assign(bottom=1.0, hill=2.0)
    found = regpipe.fit(frame, x=x, y=y, model="hill")
    np.testing.assert_allclose(found.coefficients[NUMBERS], expected.coefficients[NUMBERS], 1e-6)
    assert list(estimates(found).index)[:5] == ["bottom", "top", "ec50", "slope", "span"]
    assert found.invert(50)["estimate"].item() == pytest.approx(1e-7, rel=0.1)
    fits = {"hill": {"model": "hill"}, "line": {"model": "line"}}
    assert list(regpipe.compare(frame, x=x, y=y, fits=fits)["selected"]) == [True, False]


def test_hill_has_top_above_bottom_whichever_way_it_runs():
    slopes = [1.2, -1.2, -0.8, 2.5] * 5
    fit = regpipe.fit(doses(slopes), x="dose", y="y", group_by="well", model="hill")
    found = fit.coefficients.pivot(index="group", columns="parameter", values="estimate")
    found = found.sort_index(key=lambda wells: wells.astype(int))
    assert list(found["slope"]) == pytest.approx(slopes, rel=0.15)
    assert list(found["top"]) == pytest.approx([90] * 20, abs=3)
    assert "equivalent" not in set(fit.findings["check"])


def test_the_users_bounds_and_fixed_values_win():
    x = np.linspace(0, 5, 20)
    frame = pd.DataFrame(
        {"x": x, "y": np.exp(0.5 * x) + np.random.default_rng(1).normal(0, 0.05, 20)}
    )
    keys = {"x": "x", "y": "y", "model": "first_order"}
    held = regpipe.fit(frame, **keys)
    assert estimates(held)["k"] == 0
    assert "ends at a bound of k" in held.statistics["message"].item()
    lifted = regpipe.fit(frame, **keys, bounds={"k": [None, None]}, start={"k": -1})
    assert estimates(lifted)["k"] == pytest.approx(-0.5, rel=0.02)
    fixed = regpipe.fit(frame, **keys, fixed={"k": -0.5}, solver="direct")
    assert estimates(fixed)["A"] == pytest.approx(1, rel=0.02)


def test_the_users_derived_values_add_and_replace():
    found = estimates(regpipe.fit(ENZYME, **MICHAELIS_MENTEN, derived={"x90": "9*Km"}))
    assert list(found.index) == ["Vmax", "Km", "efficiency", "x90"]
    found = estimates(regpipe.fit(ENZYME, **MICHAELIS_MENTEN, derived={"efficiency": "Vmax/Km/5"}))
    assert found["efficiency"] == pytest.approx(3316.9 / 5, rel=1e-5)


def test_the_users_derived_values_may_use_the_models_and_let():
    keys = {"let": {"enzyme": 5}, "derived": {"specificity": "efficiency/enzyme"}}
    found = estimates(regpipe.fit(ENZYME, **MICHAELIS_MENTEN, **keys))
    assert found["specificity"] == pytest.approx(3316.9 / 5, rel=1e-5)


def test_a_named_part_is_no_unknown_model():
    keys = {"model": "curve", "let": {"curve": "V*x/(K + x)"}, "method": "ols"}
    found = estimates(regpipe.fit(ENZYME, **MICHAELIS_MENTEN | keys))
    assert found["V"] == pytest.approx(212.6837, rel=1e-5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "michaelis_menton"}, "Unknown model .* Did you mean 'michaelis_menten'"),
        ({"model": "Hill"}, "Did you mean 'hill'"),
        ({"model": "michaelis-menten"}, "Did you mean 'michaelis_menten'"),
        ({"model": "Michaelis Menten"}, "Did you mean 'michaelis_menten'"),
        ({"model": "hill4"}, "Did you mean 'hill'"),
        ({"model": "qqq"}, "regpipe models"),
        ({"x": ["conc", "run"], "categorical": "run"}, "exactly one predictor"),
        ({"x": "run", "categorical": "run"}, "exactly one predictor"),
        ({"let": {"Km": 1}}, "`let` defines 'Km'.*`fixed`"),
        ({"fixed": {"km": 1}}, "Did you mean 'Km'"),
        ({"start": {"Km": -1}}, r"`start` of 'Km'.*bounds: \{Km: \[null, null\]\}"),
    ],
)
def test_mistakes_get_a_remedy(keys, message):
    with pytest.raises(InputError, match=message):
        regpipe.fit(enzyme_runs(), **MICHAELIS_MENTEN | keys)


def test_a_column_or_a_parameter_with_a_models_name_keeps_its_meaning():
    frame = pd.DataFrame({"sine": [1.0, 2, 3, 4], "y": [2.0, 4, 6, 8]})
    keys = {"x": "sine", "y": "y"}
    assert estimates(regpipe.fit(frame, **keys, model=["sine"]))["sine"] == pytest.approx(2)
    assert estimates(regpipe.fit(frame, **keys, model="hill*sine"))["hill"] == pytest.approx(2)
    assert regpipe.fit(frame, **keys, model="sine").statistics["rss"].item() == pytest.approx(30)


def test_a_notebook_shows_the_formula_and_its_meaning():
    page = regpipe.fit(ENZYME, **MICHAELIS_MENTEN)._repr_html_()
    assert "<mfrac>" in page
    assert "<code>michaelis_menten</code>: An enzyme" in page


def test_the_command_lists_every_model_or_one(capsys):
    main(["models"])
    listed = capsys.readouterr().out
    assert all(f"  {name}: " in listed and m.formula in listed for name, m in NAMED_MODELS.items())
    main(["models", "first_order"])
    assert capsys.readouterr().out.split("\n      ")[1:4] == [
        "y = A*exp(-k*x)",
        "k >= 0",
        "half_life = ln(2)/k",
    ]
    with pytest.raises(SystemExit, match="Did you mean 'hill'"):
        main(["models", "Hill"])


def test_the_manual_is_current(capsys):
    main(["models", "--markdown"])
    assert (ROOT / "docs" / "models.md").read_text().endswith("-->\n\n" + capsys.readouterr().out)
