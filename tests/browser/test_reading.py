"""What a reader finds where, in the report of a real study, at a desk and on a phone."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from regpipe.config.fits import fits_of
from regpipe.config.schema import Study
from regpipe.data.load import load
from regpipe.report.render import render
from regpipe.report.summary import summary_lines
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude
from tests.report import samples

LONG = "a treatment with a very long label of 10 µM overnight_and_then_washed_twice_in_buffer"
CONFIG = """
confidence: 0.9
datasets:
  standards:
    file: standards.csv
    x: conc
    y: signal
    y_error: 0.5
    predict: [5, 20]
    invert: {file: unknowns.csv, by: sample}
    fits:
      flat: {model: constant}
      line: {model: a + b*conc, derived: {blank: -a/b}}
  bent:
    file: decays.csv
    x: t
    y: y
    y_error: 0.05
    predict: [3]
    fits: {line: {model: line}}
  decays:
    file: decays.csv
    x: t
    y: y
    y_error: 0.05
    group_by: treatment
    reference: control
    fits:
      common:
        model: bottom + (top - bottom)*exp(-t/tau)
        shared: [top, bottom]
        derived: {span: top - bottom}
        intervals: profile
"""
CONC = np.linspace(1, 10, 12)
SIGNAL = 1 + 2 * CONC + np.random.default_rng(1).normal(0, 0.5, 12)


def write_data(folder):
    standards = pd.DataFrame({"conc (mM)": CONC, "signal (mV)": SIGNAL})
    standards.to_csv(folder / "standards.csv", index=False)
    unknowns = pd.DataFrame({"sample": list("ABCDEF"), "signal": [9, 11, 13, 15, 17, 90]})
    unknowns.to_csv(folder / "unknowns.csv", index=False)
    t, tau = np.tile(np.linspace(0, 12, 15), 3), np.repeat([2, 3, 4], 15)
    y = 1 + 4 * np.exp(-t / tau) + np.random.default_rng(2).normal(0, 0.05, 45)
    labels = np.repeat(["control", "drug", LONG], 15)
    decays = pd.DataFrame({"treatment": labels, "t (s)": t, "y (V)": y})
    decays.to_csv(folder / "decays.csv", index=False)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, sections = tmp_path_factory.mktemp("reading"), []
    write_data(folder)
    study = Study.model_validate(yaml.safe_load(CONFIG))
    for name, spec in study.datasets.items():
        [data] = load(name, spec, folder, study.seed)
        found = conclude(data, spec, assess(data, spec, study, list(fits_of(spec))), 0.9)
        sections.append(samples.section(data, found, drawn=True))
    (folder / "report.html").write_text(render(study, sections, samples.PROVENANCE), "utf-8")
    return folder / "report.html", sections


@pytest.fixture(params=[1440, 360])
def page(request, visit, made):
    return visit(made[0], request.param)


def seen(page, selector):
    return " ".join(page.locator(selector).first.inner_text().split())


def test_a_conclusion_has_its_picture_chi_squared_units_and_answers(page):
    (slope, offset), unscaled = np.polyfit(CONC, SIGNAL, 1, cov="unscaled")
    chi2 = np.sum(((SIGNAL - offset - slope * CONC) / 0.5) ** 2)
    text = seen(page, "#d1-conclusion")
    assert f"χ² = {chi2:#.3g} on 10 degrees of freedom" in text
    assert f"{slope:.3f} ± {0.5 * unscaled[0, 0] ** 0.5:.3f} mV/mM" in text
    assert f"A: {(9 - offset) / slope:.2f} mM (90%: " in text
    assert "and 2 more; 1 of the 6 flagged" in text
    assert f"at conc = 5 mM: {offset + 5 * slope:.2f} mV (90%: " in text
    assert "± one standard error" in seen(page, "#conclusions")
    assert page.locator(".conclusion .thumbnail svg:visible").count() == 3


def test_a_rejected_dataset_shows_marked_values_and_no_answers(page):
    text = seen(page, "#d2-conclusion .rejected")
    assert text.startswith("not adequate") and re.search(r"= −0\.\d+ ± 0\.\d+ V/s", text)
    assert "Predict" not in seen(page, "#d2-conclusion") + seen(page, "#d2")
    assert "only in tables/predictions.csv" in seen(page, "#d2")


def test_what_the_groups_share_is_said_once(page):
    text = seen(page, "#d3-conclusion")
    assert text.count("span") == 1 and text.index("span") < text.index("control:")
    assert "on 40 degrees of freedom, summed over 3 groups" in text
    assert re.search(r"tau is 1\.\d+ times the control’s \(90%: 1\.", text)


def test_a_chapter_opens_with_the_selected_fit_and_folds_the_rest(page):
    text = seen(page, "#d1")
    order = ("line selected", "90% lower", "Calibration", "The fits compared", "The other fits")
    places = [text.index(part) for part in order]
    assert places == sorted(places)
    assert f"r = {np.corrcoef(CONC, SIGNAL)[0, 1]:.4f}" in text
    assert page.locator("#d1 figure:visible").count() == 1
    page.locator("#d1 .comparison").get_by_role("link", name="flat").click()
    rival = seen(page, "#d1-fit1")
    assert "only in tables/predictions.csv and tables/inverse.csv" in rival
    assert "Estimate" in rival and "Calibration" not in rival


def test_every_interval_has_its_level_and_copies_keep_their_tags(page):
    headings = page.locator("th").all_text_contents()
    limits = [text for text in headings if re.search("lower|upper", text, re.I)]
    assert len(limits) > 10 and all("90%" in text for text in limits)
    page.evaluate("() => { navigator.clipboard.writeText = async (text) => (window.got = text) }")
    for table, kind, tag in (
        ("#d1", "csv", "blank (derived),"),
        ("#d3", "latex", "top (shared) &"),
    ):
        page.locator(f"{table} .card [data-copy={kind}]").first.click()
        assert tag in page.evaluate("got")
    page.get_by_text("Copy the config").click()
    assert page.evaluate("got") == samples.PROVENANCE["config_text"]
    page.get_by_text("Copy the text").click()
    assert len(page.evaluate("got").split("\n\n")) == 4


def test_a_wide_table_keeps_a_narrow_first_column_in_view(page):
    page.get_by_text("Unfold everything").click()
    tables = page.eval_on_selector_all(
        ".scroll",
        """(all) => all.filter((one) => one.scrollWidth > one.clientWidth).map((one) => {
          one.scrollLeft = one.scrollWidth;
          const frame = one.getBoundingClientRect();
          const cell = one.querySelector("tbody tr > *").getBoundingClientRect();
          return [cell.left - frame.left, cell.width / frame.width];
        })""",
    )
    assert len(tables) > 3 or page.viewport_size["width"] > 360
    assert all(abs(shift) < 1 and share < 0.45 for shift, share in tables)
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_the_contents_are_always_at_hand(page):
    page.locator("#d2 .comparison").scroll_into_view_if_needed()
    back = page.locator(".back")
    if back.is_visible():
        assert 0 < back.bounding_box()["y"] < 900
        back.click()
    assert 0 <= page.locator("nav").bounding_box()["y"] < 100


def test_print_shows_the_folds_within_folds(page):
    page.emulate_media(media="print")
    assert page.eval_on_selector_all("table, svg", "all => all.every((e) => e.checkVisibility())")
    assert not page.locator(".back").is_visible()


def test_the_terminal_says_what_its_numbers_are(made):
    text = "\n".join(summary_lines(made[1], 0.9))
    assert re.search(r"b = \S+ ± \S+ mV/mM", text) and "± is one standard error." in text
    assert "(90%: " in text and text.count("span") == 1
