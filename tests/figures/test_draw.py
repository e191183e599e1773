import re
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from regpipe.figures.draw import draw
from regpipe.figures.fit import fit, squares
from regpipe.figures.growth import growth
from regpipe.figures.shapes import Area
from regpipe.figures.subject import Subject
from regpipe.figures.view import View
from regpipe.results import Densities
from tests.figures.shapes import curves, marked, of_kind, rings
from tests.report import samples

SELECTED = {"line": {"selected": True}}


def texts(figure):
    root = ElementTree.fromstring(figure.svg)
    return [one.text for one in root.iter("{http://www.w3.org/2000/svg}text")]


def subject_of(data, drawn=None):
    found = samples.conclusion(data, SELECTED, drawn=drawn)
    return Subject(data, View(found.tables), found.pictures)


def test_every_format_is_written_and_is_the_same_each_time():
    data = samples.noisy_line()
    found = samples.conclusion(data, SELECTED)
    figures, again = (draw(data, found, ["pdf", "png"]) for _ in range(2))
    assert [figure.kind for figure in figures] == ["thumbnail", "data", "fit", "r2"]
    assert list(figures[2].files) == [f"demo-y-line-fit.{end}" for end in ("svg", "pdf", "png")]
    for figure in figures[1:]:
        for content, start in zip(
            figure.files.values(), (b"<svg", b"%PDF", b"\x89PNG"), strict=True
        ):
            assert content.startswith(start)
    assert figures == again


def test_a_single_refit_is_drawn_beside_the_fit():
    data = samples.noisy_line()
    moved = samples.picture(data).bands[0].estimate[None] + 3
    drawn = samples.picture(data, refits=moved)
    figures = draw(data, samples.conclusion(data, SELECTED, drawn=drawn))
    (refits,) = (figure for figure in figures if figure.kind == "refits")
    assert {"fit", "refitted"} <= set(texts(refits))


def test_names_show_as_typed_and_stay_inside_the_folder():
    data = samples.noisy_line(predictor=samples.AWKWARD, response="../Y")
    found = samples.conclusion(data, {"a/b": {}, "A/B": {}, "a b": {}})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figures = draw(data, found, ["pdf"])
    assert not caught
    assert samples.AWKWARD in texts(figures[1])
    names = [name for figure in figures for name in figure.files]
    assert (
        len({name.casefold() for name in names}) == 2 * len(figures) - 1
    )  # the thumbnail is SVG alone
    assert all(re.fullmatch(r"\w[\w.-]*", name, re.ASCII) for name in names)


def test_one_bad_figure_loses_no_other():
    data = samples.noisy_line()
    drawn = samples.picture(data, truth=np.array([1.0, 2, 3]))
    figures = draw(data, samples.conclusion(data, SELECTED, drawn=drawn))
    assert {figure.kind: bool(figure.svg) for figure in figures} == {
        "thumbnail": True,
        "data": True,
        "fit": False,
        "r2": True,
    }
    assert "could not be drawn" in figures[2].caption


def test_a_wild_fit_leaves_the_axes_to_the_data():
    data = samples.noisy_line()
    tame = samples.picture(data)
    wild = replace(tame, bands=(replace(tame.bands[0], estimate=np.geomspace(1, 1e300, 100)),))
    sheet, _ = fit(subject_of(data), "line", wild)
    low, high = sheet.panels[0].y.low, sheet.panels[0].y.high
    assert low < tame.y.min()
    assert tame.y.max() < high < low + 1.2 * np.ptp(tame.y)


def test_the_squares_are_square_and_their_areas_are_in_the_ratio_of_the_sums_of_squares():
    data = samples.noisy_line()
    sheet, _ = squares(subject_of(data), "line")
    areas = []
    for panel in sheet.panels:
        sides = np.ptp(rings(of_kind(panel, Area)[0]), axis=1)
        assert sides[:, 0] == pytest.approx(sides[:, 1])
        areas.append(sides.prod(axis=1).sum())
    r = np.corrcoef(data.rows.x["x"][0], data.rows.y[0])[0, 1]
    assert 1 - areas[1] / areas[0] == pytest.approx(r**2)


def test_a_million_points_are_drawn_as_a_small_density():
    data = samples.noisy_line(1_000_000)
    figures = draw(data, samples.conclusion(data, SELECTED))
    assert "1,000,000 points. Darker" in figures[1].caption
    assert all("<image" in figure.svg for figure in figures[1:3])
    assert all(len(figure.svg) < 80_000 for figure in figures)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2], [5, 5]),
        ([1e-200, 2e-200, 4e-200], [1e100, -1e100, 3e100]),
        (1.7e9 + np.arange(5), np.zeros(5)),
        (np.geomspace(1e-9, 1e3, 20), np.geomspace(1, 1e8, 20)),
    ],
)
def test_odd_data_are_drawn(x, y):
    data = samples.measurements(x, y)
    figures = draw(data, samples.conclusion(data, SELECTED))
    assert [figure.caption for figure in figures if not figure.svg] == []


def test_a_prior_on_one_parameter_is_drawn_for_any_method():
    data, x = samples.noisy_line(), np.tile(np.linspace(-4, 4, 81), (2, 1))
    density = np.exp(-(x**2) / 2)
    drawn = samples.picture(data, densities=Densities(x, density * [[0.5], [np.nan]], density))
    figures = {one.kind: one for one in draw(data, samples.conclusion(data, SELECTED, drawn=drawn))}
    assert {"a", "b", "prior", "posterior"} <= set(texts(figures["posterior"]))
    assert "95% confidence" in texts(figures["fit"])


def test_flagged_points_are_named_by_their_line():
    data = samples.noisy_line()
    drawn = samples.picture(data, flagged=np.arange(30) == 10, robust_weights=np.arange(30) != 10)
    figures = draw(data, samples.conclusion(data, SELECTED, drawn=drawn))
    assert {"line 12", "weight under ½"} <= set(texts(figures[2]))


def test_limits_point_to_the_truth_and_are_not_drawn_as_measurements():
    data, limits = samples.noisy_line(), np.r_[-1, -1, np.zeros(27), 1]
    data = replace(data, rows=replace(data.rows, limits=limits[None]))
    drawn = samples.picture(data, limits=limits)
    sheet, caption = fit(subject_of(data), "line", drawn)
    for panel, values in zip(sheet.panels, (drawn.y, drawn.residuals), strict=False):
        for marker, side in (("v", -1), ("o", 0), ("^", 1)):
            assert marked(panel, marker)[:, 1] == pytest.approx(values[limits == side], 1e-12)
    assert "randomised quantile" in caption
    for figure in draw(data, samples.conclusion(data, SELECTED, drawn=drawn))[1:]:
        assert {"below this limit", "above this limit"} <= set(texts(figure))


def test_the_readings_of_a_sample_are_joined_and_have_a_mean_where_they_share_their_x():
    data = samples.measurements([2, 1, 1, 2, 1, 3, 4], [5, 1, 3, 9, 8, 6, 7])
    drawn = samples.picture(data, samples=np.array([7.0, 4, 4, 7, 5, 6, 6]))
    panel = fit(subject_of(data), "line", drawn)[0].panels[0]
    assert marked(panel, "_").round(12).tolist() == [[1, 2], [2, 7]]
    assert marked(panel, "o")[:, 1].round(12).tolist() == [1, 3, 8, 6, 7, 5, 9]
    joined = np.nan_to_num(curves(panel)[0][1]).round(12).tolist()
    assert joined == [0, 1, 3, 0, 8, 0, 6, 7, 0, 5, 9]


@pytest.mark.parametrize(
    ("x", "log"), [(np.geomspace(1, 1e3, 8), True), (np.arange(1.0, 9), False)]
)
def test_growing_scatter_is_drawn_through_the_misses(x, log):
    data = samples.measurements(x, 2 * x + 0.01 * x * (-1) ** np.arange(8))
    drawn = replace(samples.picture(data, scatter=0.02 * x), fitted=2 * x)
    (panel,) = growth(subject_of(data, drawn))[0].panels
    assert panel.x.log == panel.y.log == log
    assert marked(panel, "o") == pytest.approx(np.c_[2 * x, 0.01 * x])
    assert curves(panel)[0] == pytest.approx(np.array([2 * x, 0.02 * x]))
    assert growth(subject_of(data)) is None
