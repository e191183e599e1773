"""`model: auto`, on curves whose law is known."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

import regpipe
from regpipe.models.named import NAMED_MODELS
from regpipe.proposal.shapes import LAWS, SHAPES

X = np.linspace(0, 10, 60)


def noise(seed=0, n=60):
    return np.random.default_rng(seed).normal(size=n)


def auto(y, x=X, columns=None, **keys):
    frame = pd.DataFrame({"x": x, "y": y} | (columns or {}))
    return regpipe.fit(frame, x="x", y="y", **{"model": "auto"} | keys)


def model(fit):
    return fit.statistics["model"].iloc[0]


def peak(centre, width):
    return np.exp(-((X - centre) ** 2) / (2 * width**2))


# The curve, and how many parameters its law has.
CURVES = {
    "decay": (5 * np.exp(-X / 2) + 1, 3),
    "damped wave": (4 * np.exp(-X / 4) * np.sin(3 * X + 1) + 2, 5),
    "three peaks": (3 * peak(2.5, 0.4) + 4 * peak(4.2, 0.5) + 2 * peak(7, 0.6) + 1, 10),
    "a peak on a decay": (6 * np.exp(-X / 2.5) + 3 * peak(6, 0.5), 5),
    "a product": (8 * X**2 * np.exp(-X / 0.9), 2),
    "a ratio": (15 * X / (1 + (X / 1.5) ** 2), 2),
    "a kink": (1 + np.maximum(X - 4.3, 0), 3),
}


@pytest.mark.parametrize("name", CURVES)
def test_the_curve_is_found_with_few_parameters(name):
    truth, size = CURVES[name]
    fit = auto(truth + 0.05 * noise())
    row, found = fit.statistics.iloc[0], fit.predict({"x": X})
    assert (row["status"], row["parameters"] <= size + 1) == ("ok", True)
    assert np.sqrt(np.mean((found["estimate"] - truth) ** 2)) <= 2 * 0.05 * np.sqrt(size / 60)
    assert ((found["lower"] <= truth) & (truth <= found["upper"])).mean() >= 0.85


@pytest.mark.parametrize("name", ["a product", "a peak on a decay"])
def test_the_printed_line_of_yaml_gives_the_same_fit(name):
    y = CURVES[name][0] + 0.05 * noise()
    fit = auto(y, columns={"A": 0, "tau": 0, "w": 0})
    remedy = fit.findings.query("check == 'formula'")["remedy"].item()
    keys = yaml.safe_load(re.search("`(.*?)`", remedy)[1])
    assert keys == {"model": model(fit)}
    again = auto(y, columns={"A": 0, "tau": 0, "w": 0}, **keys)
    assert again.statistics["rss"].item() == pytest.approx(fit.statistics["rss"].item())


def test_units_and_the_order_of_rows_do_not_matter():
    y, order = CURVES["a ratio"][0] + 0.05 * noise(), np.random.default_rng(0).permutation(60)
    plain, other = auto(y), auto(1e-11 * y[order], 1e9 * X[order])
    assert model(other) == model(plain)
    assert 1e22 * other.statistics["rss"].item() == pytest.approx(plain.statistics["rss"].item())


def test_a_decay_far_from_zero_gets_an_origin_of_its_own():
    fit = auto(CURVES["decay"][0] + 0.05 * noise(), 1e6 + X)
    tau = fit.coefficients.set_index("parameter").loc["tau"]
    assert fit.statistics["status"].item() == "ok"
    assert tau["lower"] < 2 < tau["upper"]


def test_noise_gets_a_constant_and_a_line_a_line():
    constants = [model(auto(3 * (k % 2) + noise(k))) == "constant" for k in range(5)]
    lines = [model(auto(k + X + noise(k))) == "b0 + b1*x" for k in range(5)]
    assert sum(constants + lines) >= 9


def test_the_default_fits_select_a_saturation_law_for_the_enzyme():
    table = regpipe.compare(pd.read_csv("data/puromycin.csv"), x="conc", y="rate")
    assert table.query("selected")[["fit", "model"]].to_numpy().tolist() == [
        ["formula", "michaelis_menten"]
    ]


def test_the_dnase_assay_inverts_as_a_logistic_does():
    run = pd.read_csv("data/dnase.csv").query("Run == 1")
    keys = {"x": "conc", "y": "density"}
    assert regpipe.compare(run, **keys).query("selected")["fit"].item() == "formula"
    found = regpipe.fit(run, model="auto", **keys).invert(1.5)["estimate"].item()
    assert found == pytest.approx(8.0, abs=0.3)


def test_rivals_are_named_and_widen_the_band_beyond_the_points():
    frame, keys = pd.read_csv("data/puromycin.csv"), {"x": "conc", "y": "rate"}
    fits = [regpipe.fit(frame, model=name, **keys) for name in ("auto", "michaelis_menten")]
    proposed, named = (f.predict({"conc": [10.0]}).eval("upper - lower").item() for f in fits)
    assert proposed > 1.3 * named
    assert "cannot tell it from" in fits[0].findings.query("check == 'formula'")["message"].item()


def test_the_held_out_error_pays_for_the_choice():
    """Among noise and a faint slope, the formula that all the points chose flatters itself."""
    gaps = []
    for seed in range(4):
        frame = {"x": X[:20], "y": np.sqrt(X[:20]) + 0.3 * noise(seed, 20)}
        chosen = model(regpipe.fit(frame, x="x", y="y", model="auto"))
        fits = {"searched": {"model": "auto"}, "given": {"model": chosen}}
        gaps.append(-regpipe.compare(frame, x="x", y="y", fits=fits)["cv_rmse"].diff().iloc[1])
    assert np.mean(gaps) > 0.003


def test_drift_is_not_passed_off_as_peaks():
    lake = pd.read_csv("data/lake_huron.csv")
    fit = auto(lake["level"], lake["year"])
    assert fit.statistics["parameters"].item() <= 3
    assert "not adequate" in fit.findings.query("check == 'formula'")["message"].item()


RNG = np.random.default_rng(5)
FALL, SAMPLE = 100 * np.exp(-X / 2), np.arange(60) // 5
LIMITED = FALL + noise()
NOISES = {
    "counts": (RNG.poisson(FALL), {"noise": "poisson"}),
    "growing": (FALL * (1 + 0.05 * noise()), {}),
    "limits": (np.where(LIMITED < 4, "<4", LIMITED.astype(str)), {}),
    "a blunder": (FALL + noise() + 40 * (np.arange(60) == 30), {}),
    "robust": (FALL + noise() + 30 * (np.arange(60) % 11 == 5), {"method": "huber"}),
    "errors in x": (FALL + noise(), {"x": X + 0.1 * noise(1), "x_error": 0.1, "y_error": 1}),
    "samples": (
        FALL[5 * SAMPLE] + 2 * noise(2)[SAMPLE] + 0.2 * noise(),
        {"x": X[5 * SAMPLE], "columns": {"tube": SAMPLE}, "replicate_of": "tube"},
    ),
}


@pytest.mark.parametrize("name", NOISES)
def test_a_decay_is_found_under_each_noise(name):
    y, keys = NOISES[name]
    assert model(auto(y, **keys)) in ("first_order", "exponential_decay")


def test_groups_get_one_formula():
    x = np.geomspace(0.1, 100, 10)
    y = np.concatenate([v * x / (k + x) for v, k in ((9, 2), (5, 8), (7, 1), (12, 4))])
    wells = {"well": np.arange(40) // 10}
    fit = auto(y + 0.1 * noise(n=40), np.tile(x, 4), wells, group_by="well")
    assert fit.statistics["model"].tolist() == ["michaelis_menten"] * 4


@pytest.mark.parametrize("law", ["3*a*b/c**2", "2*a**1.3/c**0.6", "1 + a + 3*log(b)"])
def test_a_predictor_that_does_nothing_is_left_out(law):
    frame = pd.DataFrame(np.random.default_rng(1).uniform(1, 5, (80, 4)), columns=[*"abc", "idle"])
    truth = frame.eval(law)
    frame["y"] = truth + 0.01 * truth.std() * noise(n=80)
    fit = regpipe.fit(frame, x=[*"abc", "idle"], y="y", model="auto")
    assert "idle" not in model(fit) and fit.statistics["parameters"].item() <= 4
    assert (fit.predict(frame)["estimate"] - truth).std() < 0.005 * truth.std()


def test_many_points_are_searched_in_bins():
    x = np.random.default_rng(2).uniform(0, 10, 20_000)
    assert model(auto(3 * x / (1 + x) + 0.2 * noise(n=len(x)), x)) == "michaelis_menten"


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"fixed": {"c": 0}}, "not known yet"), ({"search": False}, "Remove `search`")],
)
def test_keys_that_need_a_known_model_are_refused(keys, words):
    with pytest.raises(regpipe.InputError, match=words):
        auto(X, **keys)


def test_too_few_points_are_refused_but_not_among_the_default_fits():
    with pytest.raises(regpipe.InputError, match="at least 4 points"):
        auto([1, 2, 4], [1, 2, 3])
    table = regpipe.compare({"x": [1, 2, 3], "y": [1, 2, 4]}, x="x", y="y")
    assert table["fit"].tolist() == ["poly0", "poly1"]


def test_each_law_is_a_named_model_of_known_shapes():
    for label, name in LAWS.items():
        assert name in NAMED_MODELS
        assert label.split(" + ") == sorted(label.split(" + "))
        assert set(re.split(r" \+ |\*", label)) <= {"1", *SHAPES}
