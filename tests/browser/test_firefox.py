"""The equations, and the buttons that copy and save, in Firefox, through Mozilla's own driver."""

import csv
import io
import re
import shutil
import unicodedata
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import yaml

from regpipe.config.schema import Study
from regpipe.report.render import render
from tests.report import samples, study

WIDTHS = (1440, 360)

CONFIG = """
datasets:
  assay:
    file: assay.csv
    x: dose
    y: signal
    fits:
      sigmoid: {model: "low + rise/(1 + (half/dose)^2) + 0.01*sqrt(dose)*exp(-dose/50)"}
      line & 5%: {model: line, method: ols}
  wells:
    {file: wells.csv, x: time, y: signal, group_by: well, fits: {decay: {model: A*exp(-time/tau)}}}
"""
DOSE = np.linspace(1, 20, 20)
SIGNAL = 2 + 9 / (1 + (6 / DOSE) ** 2) + np.random.default_rng(1).normal(0, 0.1, 20)

# The driver's own profile turns off updates, telemetry and the services that Firefox calls.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "dom.events.testing.asyncClipboard": True,  # reading the clipboard needs no confirming
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "print.always_print_silent": True,
    "print_printer": "Mozilla Save to PDF",
    "print.printer_Mozilla_Save_to_PDF.print_to_file": True,
}

# For each kind of fault, the text of the mathematics that has it.
MISSET = """
const box = (node) => node.getBoundingClientRect();
const middle = (node) => (box(node).top + box(node).bottom) / 2;
const centre = (node) => (box(node).left + box(node).right) / 2;
const failing = (selector, sound) => {
  const nodes = [...document.querySelectorAll(selector)];
  if (!nodes.length) return [`no ${selector} to check`];
  return nodes.filter((node) => !sound(node, ...node.children)).map((node) => node.textContent);
};
return {
  empty: failing("math", (math) => box(math).width > 2 && box(math).height > 2),
  unstacked: failing("mfrac", (_, over, under) =>
    box(over).bottom < middle(under) && Math.abs(centre(over) - centre(under)) < 2),
  unraised: failing("msup", (_, base, power) =>
    middle(power) < middle(base) - 1 && centre(power) > centre(base)),
  unlowered: failing("msub", (_, base, index) => middle(index) > middle(base) + 1),
  rootless: failing("msqrt", (root, inside) => box(inside).left > box(root).left + 4),
  overflowing: failing("math", (math) => {
    let holder = math.parentNode;
    while (getComputedStyle(holder).display === "inline") holder = holder.parentNode;
    const [a, b] = [box(math), box(holder)];
    return Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom) < 2;
  }),
};
"""


class Firefox:
    """One window. Elements are found by CSS selectors, and `folder` takes what it saves."""

    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder

    def visit(self, path, width=WIDTHS[0]):
        self.driver.set_window_rect(width=width, height=900)
        self.driver.navigate(path.as_uri())
        self.run("for (const part of document.querySelectorAll('details')) part.open = true")
        return self

    def run(self, script, *arguments):
        """The value that a script returns, or that its promise gives."""
        return self.driver.execute_script(script, arguments, sandbox=None)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def find_all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def click(self, element):
        """A real click, since a script's gives the page no right to the clipboard."""
        self.run("arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})", element)
        element.click()

    def until(self, condition):
        from marionette_driver import Wait

        return Wait(self.driver, timeout=30, interval=0.05).until(lambda _: condition())

    def copied(self, button):
        self.run("return navigator.clipboard.writeText('')")
        self.click(button)
        return self.until(lambda: self.run("return navigator.clipboard.readText()"))

    def saved(self, button, pattern, ending):
        """The file that a button makes, once it is whole."""
        self.click(button)
        return self.until(
            lambda: [one for one in self.folder.glob(pattern) if ending in one.read_bytes()[-20:]]
        )[0]


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    api = pytest.importorskip("marionette_driver.marionette", reason="no marionette-driver")
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not on the PATH")
    folder, workspace = tmp_path_factory.mktemp("saved"), tmp_path_factory.mktemp("firefox")
    places = {
        "browser.download.dir": str(folder),
        "print.printer_Mozilla_Save_to_PDF.print_to_filename": str(folder / "printed.pdf"),
    }
    driver = api.Marionette(
        app="fxdesktop",
        bin=path,
        port=0,
        headless=True,
        prefs=PREFERENCES | places,
        workspace=str(workspace),
        gecko_log=str(workspace / "gecko.log"),
    )
    try:
        driver.start_session()
        with driver.using_context("chrome"):  # so that the window can be as narrow as a phone
            driver.execute_script("document.documentElement.style.minWidth = 0")
        yield Firefox(driver, folder)
    finally:
        driver.cleanup()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    pd.DataFrame({"dose": DOSE, "signal": SIGNAL}).to_csv(folder / "assay.csv", index=False)
    study.write_wells(folder)
    config = Study.model_validate(yaml.safe_load(CONFIG))
    sections = [
        samples.section(data, found, drawn=True)
        for name in config.datasets
        for data, found in study.analyse(config, name, folder)
    ]
    provenance = samples.PROVENANCE | {"config_text": CONFIG.lstrip()}
    (folder / "report.html").write_text(render(config, sections, provenance), encoding="utf-8")
    return folder / "report.html"


def copy_button(page, text, kind):
    """That of the first table which has a cell that starts with this text."""
    return page.run(
        """const holds = (button) => [...button.closest(".table").querySelectorAll("td, th")]
             .some((cell) => cell.textContent.startsWith(arguments[0]));
           return [...document.querySelectorAll(`[data-copy=${arguments[1]}]`)].find(holds)""",
        text,
        kind,
    )


@pytest.mark.parametrize("width", WIDTHS)
def test_equations_are_set_as_mathematics(firefox, report, width):
    page = firefox.visit(report, width)
    assert {fault: where for fault, where in page.run(MISSET).items() if where} == {}
    assert page.run("return innerWidth") == width
    assert page.run("return document.documentElement.scrollWidth") <= width


def test_a_table_copies_as_csv_at_full_precision(firefox, report):
    page = firefox.visit(report)
    _, *rows = csv.reader(io.StringIO(page.copied(copy_button(page, "b1", "csv"))))
    slope, intercept = np.polyfit(DOSE, SIGNAL, 1)
    found = {row[0]: float(row[1]) for row in rows}
    assert found == pytest.approx({"b0": intercept, "b1": slope}, rel=1e-10)


def test_a_table_copies_as_latex(firefox, report):
    page = firefox.visit(report)
    text = page.copied(copy_button(page, "b1", "latex"))
    assert text.startswith(r"\begin{tabular}{lr") and text.endswith("\\end{tabular}\n")
    assert f"b1 & ${np.polyfit(DOSE, SIGNAL, 1)[0]:.3f}$ & " in text
    assert r"line \& 5\% & " in page.copied(copy_button(page, "line & 5%", "latex"))


def test_the_methods_and_the_config_copy_as_text(firefox, report):
    page = firefox.visit(report)
    methods = page.copied(page.find("#methods [data-copy-text]"))
    assert "regpipe 9.9" in methods and "least squares" in methods and "</" not in methods
    assert page.copied(page.find("[data-copy-text='#config']")).strip() == CONFIG.strip()


def test_a_figure_saves_as_svg(firefox, report):
    page = firefox.visit(report)
    figure = "figure:has([data-save=svg])"
    file = page.saved(page.find(f"{figure} [data-save=svg]"), "*.svg", b"</svg>")
    assert file.name == page.find(figure).get_attribute("data-name")
    root = ElementTree.parse(file).getroot()
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    assert {"dose", "signal"} <= set(root.itertext())
    # The file stands alone only if it holds every marker and clip path that it refers to.
    used = set(re.findall(r'(?:href="|url\()#([^")]+)', file.read_text(encoding="utf-8")))
    assert used and used <= {element.get("id") for element in root.iter()}


def test_a_chosen_group_is_drawn_and_saved_and_the_table_copies_with_its_limits(firefox, report):
    page = firefox.visit(report)
    page.until(lambda: page.find_all(".group .point"))
    page.find(".rows input").send_keys("3")
    page.until(lambda: page.find(".group h4").text.startswith("3"))
    file = page.saved(page.find(".group [data-save=svg]"), "wells-*-3.svg", b"</svg>")
    marks = [one.get("class") for one in ElementTree.parse(file).iter()]
    assert (marks.count("point"), marks.count("curve"), marks.count("band")) == (12, 1, 2)
    (row,) = csv.DictReader(io.StringIO(page.copied(page.find(".rows [data-copy=csv]"))))
    assert float(row["A 95% lower"]) < 13 < float(row["A 95% upper"])


def test_a_figure_prints_alone_and_then_returns(firefox, report):
    pypdf = pytest.importorskip("pypdf")
    page = firefox.visit(report)
    svg = "figure:has([data-save=pdf]) svg"
    labels = page.run("return arguments[0].textContent", page.find(svg))
    file = page.saved(page.find("[data-save=pdf]"), "*.pdf", b"%%EOF")
    (sheet,) = pypdf.PdfReader(file).pages
    text = unicodedata.normalize("NFKC", sheet.extract_text())  # which undoes ligatures
    assert sorted("".join(text.split())) == sorted("".join(labels.split()))
    # Only the dialog, which is skipped here, fits the paper to the figure. The shape still shows.
    assert sheet.mediabox.width > sheet.mediabox.height
    page.until(lambda: page.find("main").is_displayed())
    assert page.run("return arguments[0].textContent", page.find(svg)) == labels
