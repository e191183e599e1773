import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import regpipe
from benchmarks.unknowns import GOAL, coverage
from regpipe.config.schema import DatasetSpec
from regpipe.data.load import load
from regpipe.errors import InputError
from regpipe.steps.sizes import files_of

X = np.repeat(np.arange(1.0, 9), 3)
RNG = np.random.default_rng(5)
LINE = pd.DataFrame({"x": X, "signal": 1 + 2 * X + RNG.normal(0, 0.3, 24)})
ANSWER = ["estimate", "lower", "upper"]


def fit(frame=LINE, **keys):
    return regpipe.fit(frame, **{"x": "x", "y": "signal", "model": "line"} | keys)


def fieller(x, y, reading, n):
    line, spread, gap = stats.linregress(x, y), np.sum((x - x.mean()) ** 2), reading - y.mean()
    reach = (stats.t.ppf(0.975, len(x) - 2) * line.stderr) ** 2
    constant = gap**2 - reach * spread * (1 / n + 1 / len(x))
    roots = np.roots([line.slope**2 - reach, -2 * gap * line.slope, constant])
    return x.mean() + np.array([gap / line.slope, *sorted(roots)])


def half_widths(table):
    return ((table["upper"] - table["lower"]) / 2).to_numpy()


def test_the_mean_of_replicates_has_fiellers_interval():
    unknowns = {"name": list("abaac"), "signal": [9, 5, 9.2, 9.4, None]}
    table = fit(noise="even").invert(unknowns, by="name")
    assert (table["sample"].tolist(), table["n"].tolist()) == (["a", "b", "c"], [3, 1, 0])
    expected = [fieller(X, LINE["signal"], *one) for one in ((9.2, 3), (5, 1))]
    assert_allclose(table[ANSWER][:2], expected, rtol=1e-10)
    assert table["message"].tolist() == ["", "", "There is no reading."]


def test_a_samples_own_error_does_not_shrink():
    """In a balanced design, the samples' means are an ordinary calibration."""
    frame = LINE.assign(signal=LINE["signal"] + np.repeat([1, -1, 0, 1, -1, -1, 1, 0], 3))
    table = fit(frame, replicate_of="x").invert({"s": ["a"] * 3, "signal": [9, 9.2, 9.4]}, by="s")
    means = frame.groupby("x")["signal"].mean()
    assert_allclose(table[ANSWER], [fieller(X[::3], means, 9.2, 1)], rtol=1e-5)


def test_a_common_error_does_not_shrink_and_own_bars_count():
    many = {"s": ["a"] * 400, "signal": [10.0] * 400}
    table = fit(y_error=[0.01, {"common": 0.5}], fixed={"b1": 2}, model="b0 + b1*x").invert(
        many, "s"
    )
    assert_allclose(half_widths(table), 1.96 * 0.5 / 2, rtol=1e-3)
    barred = fit(LINE.assign(sd=0.3), y_error="sd", fixed={"b1": 2}, model="b0 + b1*x")
    table = barred.invert({"s": list("abb"), "signal": [10] * 3, "sd": [1, 0.3, 0.4]}, by="s")
    variances = np.array([1, 0.25 / 4]) + 0.09 / 24
    assert_allclose(half_widths(table), 1.96 * np.sqrt(variances) / 2, rtol=1e-3)


def test_counts_have_the_noise_of_their_total():
    counted = fit(LINE.assign(signal=1000 * X), noise="poisson", model="k*x")
    table = counted.invert({"s": ["a"] * 4, "signal": [4000] * 4}, by="s")
    assert_allclose(half_widths(table), 1.96 * 4 * np.sqrt(1 / 16_000 + 1 / 108_000), rtol=0.01)
    shares = fit(LINE.assign(signal=1000 * X, n=10_000), out_of="n", model="k*x")
    table = shares.invert({"s": list("aab"), "signal": [90, 410, 500], "n": [200, 800, 1000]}, "s")
    assert_allclose(table["estimate"], 5)
    assert_allclose(half_widths(table), 1.96 * 10 * np.sqrt(0.25 / 1000), rtol=0.02)


def test_unknowns_off_the_curve_and_odd_replicates_are_flagged():
    frame = pd.DataFrame({"x": X, "signal": 10 * X / (2 + X) + (LINE["signal"] - 1 - 2 * X) / 6})
    readings = ["6", "8.8", "1", "-900", "<4", ">7", "5", "7"]
    unknowns = {"s": list("abcdefgg"), "signal": readings}
    table = fit(frame, model="V*(1 - exp(-x/K))").invert(unknowns, "s")
    table = table.set_index("sample")
    said = {"b": "no solution.*stays below", "c": "below the range", "e": "limit, so x lies below"}
    for sample, words in (said | {"f": "lies above about", "g": "replicates disagree"}).items():
        assert table["message"].str.contains(words)[sample]
    assert table["message"]["a"] == ""
    assert (table["lower"]["e"], table["upper"]["f"]) == (-np.inf, np.inf)
    assert table["estimate"][["e", "f"]].isna().all()


def test_each_plates_unknowns_meet_its_own_curve():
    plates = pd.concat([LINE.assign(plate=1), LINE.assign(plate=2, signal=2 * LINE["signal"])])
    fitted = fit(plates, group_by="plate", noise="even")
    unknowns = pd.DataFrame({"plate": [2, 1, 2, 2], "s": list("aaba"), "od": [18, 9, 10, 18]})
    table = fitted.invert(unknowns, by="s")
    assert (table["group"] + table["sample"]).tolist() == ["1a", "2a", "2b"]
    expected = [fieller(X, LINE["signal"], *one) for one in ((9, 1), (9, 2), (5, 1))]
    assert_allclose(table[ANSWER], expected, rtol=1e-9)
    assert len(fitted.invert(unknowns.drop(columns="plate"), by="s")) == 4
    with pytest.raises(InputError, match="invert: Row 1: '3' is not a group"):
        fitted.invert(unknowns.assign(plate=3), by="s")


def test_unknowns_take_the_form_of_the_standards():
    wide = pd.DataFrame(LINE["signal"].to_numpy().reshape(8, 3), columns=list("abc"))
    wide["x"] = X[::3]
    replicated = fit(wide, y={"replicates": "a..c"}, noise="even")
    table = replicated.invert({"a": [9, 5], "b": [9.4, None]})
    assert table["sample"].tolist() == ["row 1", "row 2"]
    expected = [fieller(X, LINE["signal"], *one) for one in ((9.2, 2), (5, 1))]
    assert_allclose(table[ANSWER], expected, rtol=1e-9)
    wells = fit(wide, y={"groups": "a..c"})
    assert wells.invert({"c": [9, 5], "a": [None, 7]})["group"].tolist() == list("acc")
    assert wells.invert({"group": ["b"], "y": [9]})["group"].tolist() == ["b"]
    logged = fit(y="ln(signal)")
    assert_allclose(logged.invert({"signal": [9]})[ANSWER], logged.invert(np.log(9))[ANSWER])
    with pytest.raises(InputError, match="needs the readings under 'signal'"):
        logged.invert({"od": [9]})


def test_a_file_of_unknowns_is_read_and_is_an_input_of_the_jobs(tmp_path):
    LINE.to_csv(tmp_path / "standards.csv", index=False)
    (tmp_path / "u.csv").write_text("Run 7\nsample;OD\n007;9,5\nB;3\n007;8,5\n")
    keys = {"file": "standards.csv", "x": "x", "y": "signal"}
    spec = DatasetSpec(**keys, invert={"file": "u.csv", "by": "sample"})
    found = load("d", spec, tmp_path, 1)[0].unknowns
    assert (found.samples.tolist(), found.y.tolist()) == (["007", "B"], [9, 3])
    assert "u.csv" in files_of(spec, tmp_path)
    (tmp_path / "u.csv").write_text("sample,signal\nA,9\nB,high\n")
    with pytest.raises(InputError, match=r"u\.csv, line 3: column 'signal' holds 'high'"):
        load("d", spec, tmp_path, 1)
    (tmp_path / "u.csv").write_text("9\n3\n")
    assert (
        load("d", DatasetSpec(**keys, invert={"file": "u.csv"}), tmp_path, 1)[0].unknowns.n.size
        == 2
    )


@pytest.mark.parametrize(("assay", "scatter"), [("line", "growing"), ("sigmoid", "even")])
def test_unknowns_are_covered(assay, scatter):
    assert coverage(assay, scatter, 400).mean().between(*GOAL).all()
