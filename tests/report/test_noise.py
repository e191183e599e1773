"""What the report says of each noise, from the real analysis."""

import re

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.config.schema import Study
from regpipe.report.render import render
from regpipe.report.summary import summary_lines
from tests.report import samples, study
from tests.report.test_render import embedded, first_screen, words


def measured():
    random, x = np.random.default_rng(4), np.repeat(np.geomspace(1, 100, 12), 3)
    line, tube, noise = 2 + 2 * x, np.arange(36) // 3, random.normal(size=36)
    even, grows = line + noise, line * (1 + 0.1 * noise)
    columns = {"x": x, "even": even, "grows": grows, "bar": 0.1 * grows, "tube": tube}
    columns["counts"], columns["dead"] = random.poisson(line), random.binomial(50, line / 250)
    columns["low"] = [f"{value:.2f}" if value > 6 else "<6" for value in even]
    return pd.DataFrame(columns | {"read": even + 3 * random.normal(size=12)[tube]})


@pytest.fixture
def report(tmp_path):
    def run(frame=None, drawn=False, **keys):
        (measured() if frame is None else frame).to_csv(tmp_path / "data.csv", index=False)
        np.savetxt(tmp_path / "covariance.csv", np.eye(36), delimiter=",")
        dataset = {"file": "data.csv", "x": "x", "fits": {"f": {"model": "line"}}} | keys
        config = Study(datasets={"demo": dataset})
        ((data, found),) = study.analyse(config, "demo", tmp_path)
        section = samples.section(data, found, drawn)
        return render(config, [section], samples.PROVENANCE), summary_lines([section])[0]

    return run


@pytest.mark.parametrize(
    ("keys", "method", "noise"),
    [
        (
            {"y": "grows"},
            "weighted least squares with scatter fitted as a power of the curve",
            "scatter that grows with the response",
        ),
        (
            {"y": "grows", "noise": "proportional"},
            "weighted least squares with scatter fitted as a share of the curve",
            "scatter in proportion to the response",
        ),
        (
            {"y": "grows", "y_error": "10%"},
            "least squares with error bars taken from the fitted curve",
            "error bars that follow the curve",
        ),
        ({"y": "even", "y_error": 1}, "weighted least squares", "errors as given"),
        (
            {"y": "counts", "y_error": "sqrt(counts)"},
            "Poisson maximum likelihood",
            "Poisson counts",
        ),
        (
            {"y": "counts", "noise": "poisson", "errors": "relative"},
            "quasi-Poisson likelihood",
            "quasi-Poisson counts",
        ),
        ({"y": "dead", "out_of": 50}, "binomial maximum likelihood", "binomial proportions"),
        ({"y": "low"}, "censored (Tobit) maximum likelihood", "some readings that are only limits"),
        (
            {"y": "read", "replicate_of": "tube"},
            "restricted maximum likelihood (REML) with a random error for each sample",
            "an error shared by the readings of a sample",
        ),
        (
            {"y": "even", "y_error": [1, {"common": "10%"}]},
            "generalised least squares with errors common to all points",
            "errors as given and an error common to all points",
        ),
        (
            {"y": "grows", "y_error": "10%", "covariance": "covariance.csv"},
            "generalised least squares with error bars taken from the fitted curve",
            "error bars that follow the curve",
        ),
    ],
)
def test_each_noise_is_named_wherever_the_fit_is(report, keys, method, noise):
    page, line = report(**keys)
    assert f"A straight line was fitted by {method}." in words(page)
    assert f"line by {method}" in words(page, start='class="card"')
    assert f"Noise: {noise}" in first_screen(page)
    assert f"noise: {noise}" in line


def test_even_scatter_goes_without_saying(report):
    page, line = report(y="even")
    assert line == "demo: selected f (line)"
    assert "fitted by ordinary least squares." in words(page)
    assert "Noise:" not in words(page) and "unweighted" not in words(page)


def test_growing_scatter_is_given_as_a_formula_and_drawn_once(report):
    page, _ = report(y="grows", drawn=True, fits={}, max_degree=2)
    text = first_screen(page)
    assert "; standard deviation 0." in text and "|curve|" in text and "(95%: " in text
    assert "scatter_factor" not in text and "scatter_factor" in words(page)
    assert words(page).count("How the scatter grows") == 1
    assert "R², unweighted" in words(page) and "R² and these errors are unweighted" in words(page)


def test_only_a_likelihood_of_counts_has_a_deviance(report):
    keys = {"y": "counts", "y_error": "sqrt(counts)", "drawn": True}
    own = words(report(**keys)[0])
    assert "Deviance" in own and "χ²" not in own and "randomised quantile" in own
    assert re.search(r"on 34 d\.f\.p of fit0\.\d", own)
    textbook = words(report(**keys, fits={"f": {"method": "wls"}})[0])
    assert "χ²" in textbook and "Noise: error bars at the readings" in textbook
    assert "Deviance" not in textbook and "randomised" not in textbook


def test_the_equation_of_a_proportion_gives_the_share(report):
    assert "dead / 50=" in first_screen(report(y="dead", out_of=50)[0])


@pytest.mark.parametrize(
    ("keys", "unit"),
    [
        ({"y": "read"}, r"\d between samples and [\d.]+ between readings"),
        ({"y": "read", "y_error": 1}, r"standard deviation [\d.]+ between samples"),
        ({"y": "grows", "noise": "proportional"}, r"\d% of the curve between readings"),
    ],
)
def test_the_scatter_of_samples_has_its_unit(report, keys, unit):
    assert re.search(unit, first_screen(report(replicate_of="tube", **keys)[0]))


def test_the_methods_list_the_parts_of_an_error(report):
    errors = {"y_error": [1, {"common": "10%"}], "x_error": {"common": "2%"}}
    text = words(report(y="even", covariance="covariance.csv", **errors)[0])
    assert "(1 and 10% common to all points) plus the given covariances as known." in text
    assert "The predictors had errors too (2% common to all points)." in text


def test_what_was_recognised_is_said_in_the_report_and_in_a_notebook(report):
    shown = regpipe.fit(measured(), x="x", y="grows", y_error="bar")._repr_html_()
    for text in (words(report(y="grows", y_error="bar")[0]), words(shown, "<div", "<figure")):
        assert "Noise: error bars that follow the curve." in text
        assert "Column 'bar' is just 10% of grows" in text


def test_groups_are_counted_by_their_noise(report):
    frame = measured().assign(again=lambda rows: rows["even"] + 1)
    frame = frame.melt("x", ["even", "grows", "again"], var_name="well", value_name="y")
    page, line = report(frame, drawn=True, y="y", group_by="well")
    said = "even scatter in 2 groups, and scatter that grows with the response in 1 group"
    assert said in line and said in first_screen(page)
    assert "by ordinary least squares or weighted least squares with scatter" in first_screen(page)
    assert "in 1 of 3 groups. Its standard deviation" in words(page)
    assert "It is drawn for 1 of 3 groups." in words(page)
    columns = {one["title"]: one for one in embedded(page)["sheets"][0]["columns"]}
    assert sorted(columns["Noise"]["values"]) == ["even", "even", "growing"]
