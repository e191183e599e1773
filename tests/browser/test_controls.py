"""What the buttons do, on a made-up report whose names are as awkward as can be."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest

from regpipe.report.inputs import Section
from tests.report import samples
from tests.report.samples import AWKWARD

FORMULA = "=1+1"
GROUP = "</script><!--<i>007"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    data = samples.noisy_line(name=AWKWARD, predictor=AWKWARD, response="long" * 40)
    found = samples.conclusion(data, {AWKWARD: {"selected": True}, FORMULA: {"r2": 0.123456789}})
    odd = samples.noisy_line(name="odd", groups=(GROUP, "NA"))
    sections = [
        samples.section(data, found, drawn=True),
        samples.section(odd, samples.conclusion(odd, {"f": {"selected": True}})),
        Section("lost", AWKWARD * 5, ()),
    ]
    for figure in sections[0].responses[0].figures:
        for name, contents in figure.files.items():
            (folder / name).write_bytes(contents)
    (folder / "report.html").write_text(samples.page(*sections, title=AWKWARD), encoding="utf-8")
    return folder / "report.html"


def copied(page, table, kind):
    table.locator(f"[data-copy={kind}]").click()
    table.locator(f"[data-copy={kind}]:text('Copied')").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def test_names_show_as_typed_even_on_a_phone(visit, report):
    page = visit(report, 360)
    assert page.title() == AWKWARD
    for place in ("h1", ".conclusion h3", "#d1 h4", "#d1 td a"):
        assert page.locator(place).first.inner_text() == AWKWARD
    assert AWKWARD in page.locator("#d1 svg text").all_text_contents()
    assert page.locator("#d2 .rows td").first.inner_text() == GROUP
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_table_copies_as_csv_at_full_precision_and_with_no_formula(visit, report):
    page = visit(report)
    rows = list(
        csv.DictReader(io.StringIO(copied(page, page.locator("#d1 .comparison .table"), "csv")))
    )
    assert [(row["Fit"], row["R²"]) for row in rows] == [
        (AWKWARD, "0.97"),
        ("'=1+1", "0.123456789"),
    ]


def test_a_table_copies_as_escaped_latex(visit, report):
    page = visit(report)
    text = copied(page, page.locator("#d1 .comparison .table"), "latex")
    assert r'\$x\_1\$ \& \{\{y\}\} "50\%" \textbackslash{}' in text
    text = copied(page, page.locator("#d1 .card .table").first, "latex")
    assert text.startswith(r"\begin{tabular}{lrrrr}")
    assert r"b & $-2.00$ & $0.31$ & $-2.62$ & $-1.38$ \\" in text


def test_a_figure_saves_as_svg(visit, report):
    page = visit(report)
    with page.expect_download() as event:
        page.locator("[data-save=svg]").first.click()
    assert (report.parent / event.value.suggested_filename).exists()
    assert AWKWARD in ElementTree.parse(event.value.path()).getroot().itertext()


def test_a_figure_prints_alone_on_one_page_and_then_returns(visit, report):
    page = visit(report)
    page.evaluate("window.print = () => {}")
    page.locator("[data-save=pdf]").first.click()
    pdf = page.pdf(prefer_css_page_size=True)
    (box,) = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ", pdf)
    assert float(box) == pytest.approx(5.8 * 72, abs=1)
    assert page.locator("figure").first.locator("svg").is_visible()


def test_print_opens_what_is_folded_and_hides_the_buttons(visit, report):
    page = visit(report, 700)
    folded = page.locator("#d1-fit2 table")
    assert not folded.evaluate("table => table.checkVisibility()")
    page.emulate_media(media="print")
    assert folded.evaluate("table => table.checkVisibility()")
    assert page.locator(".tools:visible").count() == 0
