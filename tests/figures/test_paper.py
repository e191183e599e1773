"""What is drawn of real fits: places, curves and texts."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from regpipe.figures.draw import draw
from regpipe.figures.fit import fit
from regpipe.figures.groups import across_groups
from regpipe.figures.overlay import overlay, thumbnail
from regpipe.figures.parameters import contour, lags
from regpipe.figures.shapes import Line, Text
from tests.figures import study
from tests.figures.shapes import bands, curves, marked, of_kind
from tests.figures.test_draw import texts
from tests.report import samples


def drawn(pair):
    subject = study.subject_of(*pair)
    ((name, picture),) = subject.drawn.items()
    return fit(subject, name, picture)[0]


def estimates(pair, column="estimate"):
    return pair[1].tables["coefficients"].set_index("parameter")[column]


def by_kind(pair, **keys):
    return {figure.kind: figure for figure in draw(*pair, **keys)}


def test_a_zero_control_is_set_off_with_its_fitted_value():
    pair = study.blunder()
    main, below, _ = drawn(pair).panels
    for panel in (main, below):
        x = panel.x.fraction(marked(panel, "o")[:18, 0])[:9]
        assert 0 < x[0] < x[1] - 0.1
        assert np.diff(x[1:]) == pytest.approx(x[2] - x[1])
        assert panel.x.ticks(panel.width, upright=False).texts[0] == "0"
    x, y = curves(main)[0]
    assert x[0] < marked(main, "o")[0, 0] < x[1] < x[3] == pytest.approx(0.01)
    assert y[:2] == pytest.approx(estimates(pair)["top"])
    assert np.isnan(y[2])
    band = bands(main)[0]
    limits = [estimates(pair, end)["top"] for end in ("lower", "upper")]
    assert [band.min(), band.max()] == pytest.approx(limits, rel=0.01)


def test_a_log_axis_drops_no_reading_at_or_below_zero():
    data = replace(samples.measurements(range(6), [100, 10, 1, 0.1, 0, -0.2]), log_axes=("y",))
    (panel, *_) = drawn((data, samples.conclusion(data, {"line": {}}))).panels
    assert marked(panel, "v") == pytest.approx(np.c_[[4, 5], [panel.y.low] * 2], 1e-12)
    assert "zero or less, off the axis" in panel.legend


def test_eight_groups_are_overlaid_once_and_told_apart():
    pair = study.drugs(8, study.LONG)
    main = overlay(study.subject_of(*pair), "hill")[0].panels[0]
    looks = [main.legend[group] for group in pair[0].groups]
    assert len({one["color"] for one in looks}) == len({one["marker"] for one in looks}) == 8
    for look, line, y in zip(
        looks, of_kind(main, Line), pair[0].rows.y.reshape(8, -1), strict=True
    ):
        assert line.colour == look["color"]
        assert marked(main, look["marker"])[:18, 1] == pytest.approx(y, 1e-12)
    figures = by_kind(pair)
    assert not {"data", "fit", "worst"} & set(figures)
    for kind in ("overlay", "groups"):
        assert all(group in " ".join(texts(figures[kind])) for group in pair[0].groups)


def test_a_group_with_no_fit_keeps_its_points_and_bands_state_their_level():
    frame = study.dose_frame(["a", "b", "c"]).iloc[:38]
    pair = study.dose_response(frame, group_by="drug", confidence=0.9)
    main = overlay(study.subject_of(*pair), "hill")[0].panels[0]
    assert list(main.legend)[:4] == ["a", "b", "c (no fit)", "90% confidence"]
    assert marked(main, "^")[:, 1] == pytest.approx(frame["alive"][36:].tolist(), 1e-12)


@pytest.mark.parametrize("order", ["si", "is"])
def test_each_level_of_a_second_predictor_has_its_curve(order):
    pair = study.inhibition(*order)
    main, p = drawn(pair).panels[0], estimates(pair)
    lines = zip([0, 2.5, 5, 10], of_kind(main, Line), curves(main), strict=True)
    for level, line, (s, v) in lines:
        assert v == pytest.approx(p.Vmax * s / (p.Km * (1 + level / p.Ki) + s))
        assert main.legend[f"Inhibitor (nM) = {level}"]["color"] == line.colour


def test_peaks_stand_on_their_background():
    pair = study.spectrum()
    main, p = drawn(pair).panels[0], estimates(pair)
    (_, first), (_, second), (x, background) = curves(main)[-3:]
    assert background == pytest.approx(p.B * np.exp(-(x - 180) / p.L))
    for line, height, centre in ((first, p.A1, p.m1), (second, p.A2, p.m2)):
        assert line == pytest.approx(background + height * np.exp(-(((x - centre) / p.s) ** 2) / 2))
    assert {"term in A1, m1, s", "term in A2, m2, s", "background"} <= set(main.legend)


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ({"model": "a*exp(-x) + b*exp(-x/5)"}, ["a*exp(-x)", "b*exp(-x/5)"]),
        ({"model": "biexponential"}, ["A1*exp(-x/tau1)", "A2*exp(-x/tau2)", "c"]),
        (
            {"model": "N*(fast + slow)", "let": {"fast": "f*exp(-x)", "slow": "exp(-x/5)"}},
            ["N*fast", "N*slow"],
        ),
        ({"model": "a*exp(-x/2) + c"}, []),
        ({"model": "a + b*x + c*x^2"}, []),
        ({"model": "a*exp(-x/2) - b*exp(-x/2.01)"}, []),
    ],
)
def test_terms_are_drawn_only_where_they_say_something(keys, labels):
    x = np.linspace(0, 12, 40)
    frame = pd.DataFrame({"x": x, "y": 6 * np.exp(-x) + 4 * np.exp(-x / 5) + study.noise(0.02, 40)})
    (picture,) = study.analysed(frame, x="x", y="y", fits={"f": keys})[1].pictures["f"]
    assert [term.label for term in picture.summands] == labels


def test_the_band_of_a_constant_trend_is_the_interval_of_its_mean():
    pair = study.lake("constant")
    band = bands(drawn(pair).panels[0])[-1]
    limits = [estimates(pair, end).iloc[0] for end in ("lower", "upper")]
    assert [band.min(), band.max()] == pytest.approx(limits, abs=1e-6)


def test_the_kernel_has_fallen_to_one_over_e_at_the_reported_length():
    pair = study.lake("constant")
    subject = study.subject_of(*pair)
    (panel,) = lags(subject, "gp", subject.drawn["gp"])[0].panels
    _, kernel, mark = curves(panel)
    assert mark[0, 0] == pytest.approx(estimates(pair)["gp_length"], 1e-12)
    assert np.interp(mark[0, 0], *kernel) == pytest.approx(1 / np.e, abs=0.005)
    assert panel.x.label == "distance in Year"


def test_an_outlier_is_as_far_in_the_text_as_in_the_figure():
    pair = study.blunder()
    message = pair[1].tables["findings"].set_index("check")["message"]["outlier"]
    said = float(re.search(r"lies ([\d.]+) standard deviations", message)[1])
    assert said == pytest.approx(marked(drawn(pair).panels[1], "o")[:, 1].max(), abs=0.005)


def test_an_outlier_among_very_many_points_is_drawn():
    y = study.noise(1, 20_002)
    y[777] = 30
    frame = pd.DataFrame({"x": np.arange(len(y)), "y": y})
    (picture,) = study.analysed(frame, x="x", y="y", fits={"f": {}})[1].pictures["f"]
    assert picture.y.max() == 30


def extent(label):
    """Of its glyphs, in points."""
    box = TextPath((0, 0), label.text, size=label.size).get_extents()
    return box.transformed(Affine2D().translate(72 * label.x - box.width / 2, 72 * label.y))


def test_labels_cover_no_point_and_no_curve():
    data = samples.noisy_line(150)
    picture = samples.picture(data, flagged=np.arange(150) % 35 == 3)
    panel = drawn((data, samples.conclusion(data, {"line": {}}, drawn=picture))).panels[0]
    boxes = list(map(extent, of_kind(panel, Text)))
    marks = np.r_[panel.places(picture.x["x"], picture.y), of_kind(panel, Line)[0].xy]
    assert len(boxes) == 5
    for box in boxes:
        assert box.padded(2).count_contains(72 * marks) == 0
        assert box.count_overlaps(boxes) == 1


def test_the_parameters_of_a_plate_name_its_wells():
    sheet, _ = across_groups(study.subject_of(*study.plate()), "hill")
    ticks = sheet.panels[-1].x.ticks(sheet.panels[-1].width, upright=False)
    assert len(ticks.texts) >= 16
    assert ticks.texts == [study.WELLS[place] for place in ticks.places]
    (ec50,) = (panel for panel in sheet.panels if panel.y.label == "ec50")
    assert study.WELLS[29] in [label.text for label in of_kind(ec50, Text)]


@pytest.mark.parametrize("pair", [study.blunder, study.plate, lambda: study.drugs(8, study.LONG)])
def test_a_thumbnail_is_small_and_has_labelled_axes_but_no_legend(pair):
    small = by_kind(pair())["thumbnail"]
    width, height = (float(size) / 72 for size in re.findall(r'([\d.]+)pt"', small.svg))
    assert (width, height) == pytest.approx((2.3, 1.5), abs=0.1)
    assert len(small.svg) < 25_000
    words = {text for text in texts(small) if re.search("[a-z]", text)}
    assert words == {"Concentration (µM)", "Viability (%)"}


def test_the_thumbnail_of_many_groups_has_an_even_sample_of_the_sound_ones():
    frame = study.dose_frame(study.WELLS[:61]).iloc[:-16]
    pair = study.dose_response(frame, group_by="drug")
    subject = study.subject_of(*pair)
    sheet, caption = thumbnail(subject, "hill")
    assert "an even sample of 30 of the 61 groups, leaving out" in caption
    table = subject.view.sound(pair[1].tables["coefficients"])
    p = table.pivot(index="group", columns="parameter", values="estimate")
    shown = []
    for x, y in curves(sheet.panels[0]):
        dose = np.r_[0, x[3:]][:, None]  # the control is a level stretch and a gap
        top, bottom, ec50, slope = p[["top", "bottom", "ec50", "slope"]].to_numpy().T
        fitted = bottom + (top - bottom) / (1 + (dose / ec50) ** np.abs(slope))
        miss = np.abs(fitted - np.r_[y[0], y[3:]][:, None]).max(axis=0)
        assert miss.min() < 0.3
        shown.append(study.WELLS.index(p.index[miss.argmin()]))
    assert len(set(shown)) == 30
    assert np.diff([0, *sorted(shown), 59]).max() <= 4


def test_a_gaussian_region_is_the_ellipse_of_its_confidence():
    x, y = np.linspace(-4, 4, 81), np.linspace(-8, 8, 61)
    picture = study.subject_of(*study.blunder()).drawn["hill"]
    level = 1 - np.exp(-(x**2 + (y[:, None] / 2) ** 2) / 2)
    region = replace(picture.region, x=x, y=y, level=level)
    (panel,) = contour(replace(picture, region=region))[0].panels
    reach = 2 * np.sqrt(-2 * np.log([0.01, 0.05, 0.32]))
    assert [band.max() for band in bands(panel)] == pytest.approx(reach, rel=1e-3)


def test_fits_that_lost_are_drawn_only_if_the_user_named_them():
    data, lost = samples.noisy_line(), {"verdict": "underfit"}
    fits = {"poly0": lost, "poly1": {"selected": True}, "poly2": {}, "smooth": lost, "mine": lost}
    figures = draw(data, samples.conclusion(data, fits), named=["mine"])
    assert [figure.fit for figure in figures if figure.kind == "fit"] == ["poly1", "mine"]


def test_a_rejected_fit_has_a_thumbnail_too():
    data = samples.noisy_line()
    found = samples.conclusion(data, {"poly0": {"verdict": "underfit"}})
    assert by_kind((data, found), named=())["thumbnail"].fit == "poly0"
