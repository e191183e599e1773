"""Both writers play a display list alike."""

import base64
import io
import pickle
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from regpipe.figures.mpl import export
from regpipe.figures.panel import Panel
from regpipe.figures.scales import Scale
from regpipe.figures.shapes import Box, Page, plotted, written
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import dot
from regpipe.figures.svg import svg
from tests.figures import study

PURE_RED = "#ff0000"
LINK = "{http://www.w3.org/1999/xlink}href"


def elements(page, tag):
    return ElementTree.fromstring(svg(page)).findall(f".//{{*}}{tag}")


def red_middle(png):
    """Of the red pixels, in shares of the width and height from the top left."""
    red, green, _, alpha = np.asarray(Image.open(io.BytesIO(png)).convert("RGBA")).T
    found = np.argwhere((red > 200) & (green < 100) & (alpha > 100))
    return (found.mean(axis=0) + 0.5) / red.shape


@pytest.mark.parametrize("copies", [1, 400])
def test_svg_and_png_put_a_point_at_the_same_place(copies):
    panel = Panel(Scale("x", 1, 1e4, log=True), Scale("y", 0, 10))
    sheet = Sheet((2.0, [panel]))
    panel.points(np.full(copies, 10.0), np.full(copies, 8.0), "a key", **dot(PURE_RED, size=6))
    panel.legend["a key"] = dot()
    page, box = sheet.finish(), panel.box
    top = page.box.bottom + page.box.height
    expected = 72 * np.array([box.left + box.width / 4, top - box.bottom - 0.8 * box.height])
    size = 72 * np.array(page.box[2:])
    assert red_middle(export(page, "png")) * size == pytest.approx(expected, abs=0.4)
    mark = elements(page, "use" if copies == 1 else "image")[0]
    x, y, *extent = (float(mark.get(name, 0)) for name in ("x", "y", "width", "height"))
    within = red_middle(base64.b64decode(mark.get(LINK).split(",")[1])) if copies > 1 else 0
    assert (x, y) + within * np.array(extent) == pytest.approx(expected, abs=0.3)


def test_overlapping_points_of_a_bitmap_are_darker():
    xy = np.r_[[(1, 1)], [(2, 1)] * 2, [(3, 1)] * 400]
    page = Page(Box(0, 0, 4, 2), plotted(xy, alpha=0.4, **dot()))
    data = base64.b64decode(elements(page, "image")[0].get(LINK).split(",")[1])
    alpha = np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"))[..., 3] / 255
    darkest = [part.max() for part in np.array_split(alpha, 3, axis=1)]
    assert darkest == pytest.approx([0.4, 1 - 0.6**2, 1], abs=1 / 30)


def test_a_path_keeps_its_gaps_and_its_course_in_fewer_vertices():
    x = np.linspace(0, 4, 2001)
    y = 1 + 0.5 * np.sin(3 * x)
    y[500], y[[1000, 1998, 2000]] = 1.9, np.nan
    (path,) = elements(Page(Box(0, 0, 4, 2), plotted(np.c_[x, y], color=PURE_RED)), "path")
    parts = [re.findall(r"-?\d*\.?\d+", part) for part in path.get("d").split("M")[1:]]
    parts = [np.array(part, float).reshape(-1, 2).cumsum(axis=0) for part in parts]
    assert sum(map(len, parts)) < 200
    for part, rows in zip(parts, [slice(1000), slice(1001, 1998)], strict=True):
        given = 72 * (x[rows] + 1j * (2 - y[rows]))
        corners = part @ (1, 1j)
        assert np.abs(corners[[0, -1]] - given[[0, -1]]).max() < 0.08
        start, step = corners[:-1, None], np.diff(corners)[:, None]
        nearest = start + step * ((given - start) / step).real.clip(0, 1)
        assert np.abs(nearest - given).min(axis=0).max() < 0.15


def test_text_is_kept_as_typed_without_control_characters():
    page = Page(Box(0, 0, 4, 2), written(1, 1, "<b> & {0} 5%\x00\x85\ud800\n温度"))
    assert [one.text for one in elements(page, "text")] == ["<b> & {0} 5%   ", "温度"]


def test_drawing_svg_does_not_import_matplotlib():
    code = (
        "import pickle, sys, regpipe.report.notebook; from regpipe.figures.draw import draw;"
        "figures = draw(*pickle.load(sys.stdin.buffer));"
        "assert 'contour' in [one.kind for one in figures] and all(one.svg for one in figures);"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(study.blunder()), check=True)
