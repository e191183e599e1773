"""A real study's report, at desktop and phone widths."""

import pytest

from regpipe.report.render import render
from tests.report import samples, study

WIDTHS = (1440, 360)

CLIPPED_OR_OVERLAPPING = """() => [...document.querySelectorAll("figure svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect(), slack = frame.width / 150;
  const texts = [...svg.querySelectorAll("text")].map(
    (text) => [text.textContent, text.getBoundingClientRect()]);
  const outside = (a) => Math.max(
    frame.left - a.left, a.right - frame.right, frame.top - a.top, a.bottom - frame.bottom) > slack;
  const touch = (a, b) => Math.min(
    a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > slack;
  return texts
    .filter(([, a], at) => outside(a) || texts.slice(at + 1).some(([, b]) => touch(a, b)))
    .map(([text]) => `${svg.closest("figure").dataset.name}: ${text}`);
})"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    config, sections = study.run(folder)
    (folder / "report.html").write_text(render(config, sections, samples.PROVENANCE), "utf-8")
    return folder / "report.html", [f for one in sections for f in one.responses[0].figures]


def test_every_kind_of_figure_is_drawn_and_shown(visit, made):
    report, figures = made
    assert [figure.caption for figure in figures if not figure.svg] == []
    assert {figure.kind for figure in figures} == {
        *("data", "errors", "curves", "refits", "quantiles", "solvers", "fit", "steps", "r2"),
        *("contour", "correlation", "posterior", "kernel", "directions", "groups"),
        *("scatter", "overlay", "thumbnail"),
    }
    page = visit(report)
    assert page.locator("figure:not(.group figure) svg").count() == len(figures)
    ids = page.eval_on_selector_all("[id]", "all => all.map((one) => one.id)")
    assert len(ids) == len(set(ids))
    assert "matches the truth" in page.locator("#d2").inner_text()


@pytest.mark.parametrize("width", WIDTHS)
def test_nothing_scrolls_sideways_and_no_label_is_clipped_or_crowded(visit, made, width):
    page = visit(made[0], width)
    page.get_by_text("Unfold everything").click()
    assert page.locator("details:not([open])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(CLIPPED_OR_OVERLAPPING) == []


@pytest.mark.parametrize("width", WIDTHS)
def test_every_link_brings_its_target_into_view(visit, made, width):
    page = visit(made[0], width)
    arrived = page.eval_on_selector_all(
        "a",
        """(links) => links.map((link) => {
          link.click();
          const target = document.getElementById(link.getAttribute("href").slice(1));
          const top = target.getBoundingClientRect().top;
          return top > -1 && top < innerHeight && target.open !== false;
        })""",
    )
    assert len(arrived) > 30
    assert all(arrived)


def test_every_button_copies_saves_or_prints(visit, made):
    page = visit(made[0])
    sizes = page.eval_on_selector_all(
        ".tools button",
        """async (buttons) => {
          let made;
          navigator.clipboard.writeText = async (text) => (made = text);
          HTMLAnchorElement.prototype.click = () => {};
          URL.createObjectURL = (blob) => ((made = blob.text()), "blob:");
          window.print = () => {
            made = document.getElementById("single-figure").innerHTML;
            dispatchEvent(new Event("afterprint"));
          };
          const sizes = [];
          for (const button of buttons) {
            made = "";
            button.click();
            sizes.push((await made).length);
          }
          return sizes;
        }""",
    )
    assert len(sizes) > 100
    assert min(sizes) > 10
