"""Figures with long names, many groups and labelled points, as a browser sets their type."""

from dataclasses import replace

import pytest

from tests.browser.test_layout import CLIPPED_OR_OVERLAPPING, WIDTHS
from tests.figures import study
from tests.report import samples

LABELS_OVER_POINTS = """() => [...document.querySelectorAll("figure svg")].flatMap((svg) => {
  const points = [...svg.querySelectorAll("use")].map((use) => use.getBoundingClientRect());
  const covers = (a, b) => {
    const x = (b.left + b.right) / 2, y = (b.top + b.bottom) / 2;
    return b.width > 0 && a.left < x && x < a.right && a.top < y && y < a.bottom;
  };
  return [...svg.querySelectorAll("text")]
    .filter((text) => points.some(covers.bind(null, text.getBoundingClientRect())))
    .map((text) => `${svg.closest("figure").dataset.name}: ${text.textContent}`);
})"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    pairs = [study.drugs(8, study.LONG), study.plate(), study.blunder(), study.spectrum()]
    pairs += [study.inhibition("i", "s"), study.lake()]
    sections = []
    for index, pair in enumerate(pairs):
        data, found = (replace(one, dataset=f"assay{index}") for one in pair)
        sections.append(samples.section(data, found, drawn=True))
    path = tmp_path_factory.mktemp("figures") / "report.html"
    path.write_text(samples.page(*sections), "utf-8")
    return path


@pytest.mark.parametrize("width", WIDTHS)
def test_no_label_is_clipped_or_lies_over_another_or_over_a_point(visit, report, width):
    page = visit(report, width)
    page.eval_on_selector_all("details", "all => all.forEach((one) => (one.open = true))")
    assert page.locator("figure[data-name$='-overlay.svg'] svg").is_visible()
    assert page.evaluate(CLIPPED_OR_OVERLAPPING) == []
    assert page.evaluate(LABELS_OVER_POINTS) == []


def test_a_saved_figure_is_named_with_its_dataset(visit, report):
    figure = visit(report).locator("figure[data-name$='-overlay.svg']")
    with figure.page.expect_download() as saved:
        figure.get_by_role("button", name="SVG").click()
    assert saved.value.suggested_filename == "assay0-alive-hill-overlay.svg"
