import base64
import html
import json
import re
import subprocess
import sys
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regpipe.config.methods import METHODS
from regpipe.config.schema import Study
from regpipe.report.equation import equation
from regpipe.report.inputs import Section
from regpipe.report.notebook import fit_html
from regpipe.report.plates import wells
from regpipe.report.render import render
from regpipe.report.summary import summary_lines
from regpipe.results import ExactMinimum
from tests.report import samples


def words(page, start="<main", end="</main>"):
    part = page[page.index(start) :]
    part = re.sub(r"<script.*?</script>", "", part[: part.index(end)], flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", part)).split())


def first_screen(page):
    return words(page, end="<nav")


def one_section(fits, findings=(), **more):
    data = samples.noisy_line()
    return samples.section(data, samples.conclusion(data, fits, findings, **more))


def finding(fit, check, level, message):
    return {"fit": fit, "check": check, "level": level, "message": message, "remedy": "Mend it."}


def test_the_first_screen_gives_the_selected_model_and_its_values():
    text = first_screen(samples.page(one_section({"other": {}, "best": {"selected": True}})))
    assert "best, by ordinary least squares y=a+bx a = 1.235 ± 0.046 b = −2.00 ± 0.31" in text
    assert "nothing needs attention" in text


def test_numbers_that_stand_for_dates_come_with_their_origin():
    label = "x (days since 2026-03-01)"
    data = replace(samples.noisy_line(), origins={"x": ("2026-03-01", "days")}, labels={"x": label})
    point = {"group": "", "fit": "best", "x": 61.0, "estimate": 2.0, "lower": 1.0, "upper": 3.0}
    found = samples.conclusion(data, {"best": {"selected": True}}, predictions=[point])
    page = samples.page(samples.section(data, found))
    assert "Here x is in days since 2026-03-01." in first_screen(page)
    assert label in words(page, start="<h5>Predictions", end="</table>")


def test_numbered_columns_are_called_columns():
    data = samples.noisy_line(predictor="1", response="2")
    row = {"group": "", "predictor": "1", "pearson": 0.9, "summary": "It rises."}
    found = samples.conclusion(data, {"best": {"selected": True}}, correlations=[row])
    text = words(samples.page(samples.section(data, found)))
    for said in ("with column 2", "column 2 was regressed on column 1", "column 1 from 0 to 10"):
        assert said in text


def test_the_first_screen_shows_every_trouble_but_only_the_selected_fits_warnings():
    section = one_section(
        {
            "best": {"selected": True},
            "broken": {"status": "failed", "message": "It diverged."},
            "shaky": {"status": "doubtful", "message": "It is at a bound."},
        },
        [
            finding("best", "outlier", "warning", "Line 4 is far off."),
            finding("best", "ambiguous", "note", "These data cannot tell them apart."),
            finding("best", "autocorrelation", "pass", "No run of residuals."),
            finding("shaky", "lack_of_fit", "warning", "It misses a bend."),
        ],
    )
    page = samples.page(section, Section("lost", "No such file.", ()))
    text = first_screen(page)
    for said in ("broken: It diverged.", "shaky: It is at", "Line 4", "apart", "No such file."):
        assert said in text
    for kept_for_later in ("No run of residuals.", "It misses a bend. Mend it."):
        assert kept_for_later not in text
        assert kept_for_later in words(page)
    lines = summary_lines([section, Section("lost", "No such\x1b file.", ())])
    assert [line for line in lines if " = " not in line and "warning. " not in line] == [
        "demo: selected best (line); warnings: outlier; the data cannot tell it from a rival",
        "  broken: failed. It diverged.",
        "  shaky: doubtful. It is at a bound.",
        "lost: refused. No such  file.",
        "± is one standard error.",
    ]


@pytest.mark.parametrize(
    ("cells", "said"),
    [({"verdict": "underfit"}, "no candidate is adequate"), ({"status": "failed"}, "no fit succ")],
)
def test_with_nothing_selected_values_are_marked_or_absent(cells, said):
    section = one_section({"line": cells})
    text = first_screen(samples.page(section))
    assert said in text.lower()
    marked = "not adequate Do not quote these values as a result. y=a+bx a = 1.235" in text
    assert marked == ("1.235" in text) == ("verdict" in cells)
    assert said in summary_lines([section])[0]


def test_limits_that_are_not_walds_are_given_beside_the_error():
    row = {"fit": "f", "parameter": "k", "estimate": 0.0641, "std_error": 0.0083, "group": ""}
    row |= {"lower": 0.0469, "upper": 0.0862, "interval": "profile", "kind": "fitted"}
    page = samples.page(one_section({"f": {"selected": True}}, coefficients=[row]))
    assert "k = 0.0641 ± 0.0083 (95%: 0.0469 to 0.0862)" in first_screen(page)


def test_extrapolation_and_a_missing_solution_are_flagged():
    limits = {"fit": "f", "estimate": 41.04, "lower": 39.0, "upper": 43.0, "extrapolated": True}
    section = one_section(
        {"f": {"selected": True}},
        predictions=[{"x": 20.0, **limits}],
        inverse=[{"fit": "f", "y": -5.0, "message": "The curve never gets there."}],
    )
    text = words(samples.page(section))
    assert "20extrapolated41.039.043.0" in text
    assert "−5warning The curve never gets there." in text


def test_the_report_ends_with_limits_methods_and_provenance():
    text = words(samples.page(one_section({"f": {"selected": True}})))
    for said in (
        "Correlation is not cause",
        "x from 0 to 10.",
        "3 dropped for a missing value",
        "regpipe 9.9 (random seed 77)",
        "A straight line was fitted by ordinary least squares.",
        "Ten folds.",
        "ab" * 32,
        "title: <study>",
    ):
        assert said in text


@pytest.mark.parametrize(
    ("lift", "true_beta", "condition", "expected"),
    [(0, [5, 5], 2e4, "matches the truth"), (9, [5, 5], 2e4, "are off"), (0, [1.2, -2], 2e4, "")],
)
def test_a_descent_is_explained_only_as_its_numbers_allow(lift, true_beta, condition, expected):
    data = samples.noisy_line()
    truth = samples.picture(data).bands[0].estimate + lift
    minimum = ExactMinimum(np.array([40.0, -30]), 1.0, condition)
    drawn = samples.picture(data, truth=truth, true_beta=np.array(true_beta), minimum=minimum)
    text = words(samples.page(one_section({"exact": {}, "walk": {"solver": "gd"}}, drawn=drawn)))
    assert "The solvers side by side" in text
    assert ("condition number is about 20,000" in text) == bool(expected)
    assert [said for said in ("matches the truth", "are off") if said in text] == [expected][
        : bool(expected)
    ]


def test_correlated_errors_are_set_against_independent_ones():
    drawn = samples.picture(samples.noisy_line(), independent_errors=np.array([0.0152, 0.155]))
    text = words(samples.page(one_section({"f": {"method": "gp"}}, drawn=drawn)))
    assert "a0.0150.0463.0 b0.150.312.0" in text


def report_on(fits):
    """The words of a report in which these fits of a config all went well."""
    dataset = {"file": "data.csv", "x": "x", "y": "y", "fits": fits}
    rows = {
        name: {"method": keys["method"], "solver": "lm", "aic": 1.0} for name, keys in fits.items()
    }
    study = Study(datasets={"demo": dataset})
    return words(render(study, [one_section(rows)], samples.PROVENANCE))


@pytest.mark.parametrize("method", list(METHODS))
def test_a_method_reads_the_same_under_a_second_name(monkeypatch, method):
    monkeypatch.setitem(METHODS, "alias", METHODS[method])
    keys = {} if METHODS[method].smoother else {"model": "a*exp(b*x)"}
    first, mixed, second = (
        report_on({"f": keys | {"method": one}, "g": keys | {"method": other}})
        for one, other in ((method, method), (method, "alias"), ("alias", "alias"))
    )
    assert first == mixed == second


def test_a_prior_is_stated_whatever_the_method():
    text = report_on({"f": {"method": "huber", "prior": {"b1": {"mean": 2, "sd": 0.5}}}})
    assert "by Huber's robust regression (prior b1 ~ N(2, 0.5²))." in text
    assert "(weak conjugate prior)" in report_on({"f": {"method": "bayes"}})


@pytest.mark.parametrize(
    ("models", "said", "searched"),
    [
        (["constant", "line", "poly( 2 )"], "Polynomials of degree 0 to 2 were fitted", False),
        (["linear"], "A model linear in every predictor was fitted", False),
        (["first_order"], "The first_order model A*exp(-k*x) (k bounded) was fitted", True),
        (["line", "a*x^b"], "A straight line and the model a*x^b were fitted", True),
    ],
)
def test_the_methods_name_the_models(models, said, searched):
    text = report_on({model: {"model": model, "method": "ols"} for model in models})
    assert said in text
    assert ("many starting points" in text) == searched


def embedded(page):
    return unpacked(json.loads(re.search(r'application/json">(.*?)</script>', page)[1]))


def unpacked(value):
    if isinstance(value, list):
        return [unpacked(one) for one in value]
    if not isinstance(value, dict):
        return value
    if "bytes" in value:
        raw = zlib.decompress(base64.b64decode(value["bytes"]))
        if value["type"] == "json":
            return json.loads(raw)
        planes = np.frombuffer(raw, np.uint8).reshape(int(value["type"][1]), -1)
        return planes.T.copy().view(value["type"]).ravel()
    parts = {key: unpacked(one) for key, one in value.items()}
    return [parts["words"][code] for code in parts["codes"]] if "codes" in parts else parts


def test_ten_thousand_groups_are_counted_and_all_listed_worst_first():
    data, found = samples.many_groups(10_000)
    page = samples.page(samples.section(data, found))
    text = first_screen(page)
    assert "Of 10,000 groups: 9,997 fine, 2 doubtful, 1 failed" in text
    assert "f0 in 7,499 and f1 in 2,500" in text
    assert text.count("It stopped short.") == 2
    table = embedded(page)
    assert table["groups"][:4] == ["g7", "g8", "g9", "g0"]
    assert (len(table["groups"]), len(table["sheets"])) == (10_000, 9)
    column = next(one for one in table["sheets"][0]["columns"] if one["title"] == "f0: a")
    rows = found.tables["coefficients"].query("fit == 'f0' and parameter == 'a'")
    expected = rows.set_index("group").loc[table["groups"], "estimate"]
    own = np.array([int(group[1:]) % 4 > 0 for group in table["groups"]])
    assert np.allclose(column["values"], expected.where(own), equal_nan=True)
    assert len(page.encode()) < 10e6


def test_values_and_answers_of_a_doubtful_group_are_marked_on_the_first_screen():
    data = samples.noisy_line(groups=("1", "2"))
    cells = {"selected": True, "status": ["ok", "doubtful"], "message": ["", "It stopped."]}
    point = {"fit": "f", "x": 1.0, "estimate": 2.0, "lower": 1.0, "upper": np.inf}
    answers = [point | {"group": group} for group in data.groups]
    found = samples.conclusion(data, {"f": cells}, predictions=answers)
    text = first_screen(samples.page(samples.section(data, found)))
    assert "group 1: a =" in text and "group 2 (doubtful): a =" in text
    assert "1.00 to ∞) group 2, at x = 1: 2.00 (95%: 1.00 to ∞) doubtful" in text


def test_a_group_is_not_fine_because_a_poor_fit_to_it_ran_well():
    data = samples.noisy_line(groups=("good", "bent", "short"))
    main = {"selected": [True, False, False], "status": ["ok", "ok", "failed"]}
    found = samples.conclusion(data, {"poor": {"verdict": "underfit"}, "main": main})
    text = first_screen(samples.page(samples.section(data, found)))
    assert "1 fine, 1 with no adequate fit, 0 doubtful, 1 failed" in text
    own = found.tables["coefficients"].query("group == 'good'")["estimate"].iloc[0]
    assert f"good: a = {own:.3f} ± 0.046" in text


def test_parameters_named_after_their_terms_take_the_symbols_of_the_equation():
    page = samples.page(one_section({"f": {"selected": True, "model": "linear"}}))
    assert "c0 = 1.235 ± 0.046 c1 = −2.00 ± 0.31" in first_screen(page)
    assert '<td data-aside="c₁">b</td>' in page


def test_a_hundred_thousand_groups_keep_the_worst_and_say_so():
    page = samples.page(samples.section(*samples.many_groups(100_000, fits=2)))
    assert len(page.encode()) < 10e6
    assert embedded(page)["groups"][0] == "g7"
    assert "To keep the report small" in words(page)


@pytest.mark.parametrize(
    ("rival", "found", "flagged"),
    [
        ({"status": "doubtful", "message": "It is at a bound."}, [], False),
        ({"verdict": "underfit"}, [finding("rival", "lack_of_fit", "warning", "A bend.")], False),
        ({}, [finding("rival", "sharing", "warning", "They differ.")], False),
        ({"status": "failed", "message": "It diverged."}, [], True),
        ({}, [finding("best", "outlier", "warning", "Line 4 is far off.")], True),
    ],
)
@pytest.mark.parametrize("groups", [("",), ("one", "two", "three")])
def test_a_rival_that_lost_calls_for_no_attention(rival, found, flagged, groups):
    data = samples.noisy_line(groups=groups)
    fits = {"best": {"selected": True}, "rival": rival}
    text = first_screen(samples.page(samples.section(data, samples.conclusion(data, fits, found))))
    assert ("nothing needs attention" not in text) == flagged
    assert not data.grouped or ("0 doubtful" in text and "at a bound" not in text)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("A1 A2 A3 B1 B2 H12", [("", 0, 0), ("", 7, 11)]),
        ("a01 a02 a03 b01 b02 blank p24", [("", 0, 0), ("", 15, 23)]),
        ("P1,A1 P1,A2 P1,B1 P1,B2 P1,C1 P1,C3", [("P1", 0, 0), ("P1", 2, 2)]),
        ("A1_run2 A2_run2 B1_run2 B2_run2 C1_run2 AF48_run2", [("run2", 0, 0), ("run2", 31, 47)]),
        ("P1 P2 P3 P4 P5 P6 P7", None),
        ("S1 S2 S3 S4 S5 S6 T100 T200", None),
        ("A1 A2 B1", None),
        ("A1 A01 A2 A3 B1 B2 B3", None),
        ("1 2 3 4 5 6", None),
    ],
)
def test_labels_are_read_as_wells_only_if_they_are(labels, expected):
    found = wells(pd.Index(labels.split()))
    assert expected == (found if found is None else [tuple(found.iloc[at]) for at in (0, -1)])


def test_an_equation_breaks_between_its_terms_and_nowhere_else():
    inner = "<mrow><mi>a</mi><mo>+</mo><mi>b</mi></mrow>"
    typeset = equation("y", f"<mrow><msqrt>{inner}</msqrt><mo>−</mo><mi>c</mi></mrow>")
    assert [re.sub("<[^>]+>", "", part) for part in typeset.split("<wbr>")] == ["y=", "a+b", "−c"]


def test_a_notebook_shows_table_and_figure_and_styles_nothing_else():
    data = samples.noisy_line(response=samples.AWKWARD)
    found = samples.conclusion(data, {"fit": {}})
    tables = {
        name: found.tables[name] for name in ("coefficients", "findings", "contrasts", "population")
    }
    tables["fits"] = found.tables["fits"].drop(columns=["verdict", "selected", "cv_rmse"])
    shown = fit_html(data, tables, samples.LINE, samples.picture(data), 0.95)
    assert "1.235" in shown
    assert "<svg" in shown
    assert "<b>$x_1$" not in shown
    style = re.sub(r"/\*.*?\*/", "", re.search("<style>(.*?)</style>", shown, re.S)[1])
    assert all(rule.strip().startswith(".regpipe") for rule in re.findall(r"([^{}]+)\{", style))


def test_the_report_does_not_import_matplotlib():
    code = "import sys, regpipe.report.render; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
