"""The table of groups, the plate map and the chosen group, on real fits."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from regpipe.config.schema import Study
from regpipe.report import render
from tests.browser.test_layout import CLIPPED_OR_OVERLAPPING
from tests.report import samples, study

DOSES = np.r_[0, 0.01 * 3.0 ** np.arange(9)].repeat(2)
LONG = "a knock-out strain that was grown overnight in minimal medium, flask "
SPOILT, DEAD, SHORT = "plate2, D05", "plate1, B03", "plate3, H12"
DATASETS = {
    "plates": {
        "file": "plates.csv",
        "x": "dose",
        "y": "signal",
        "noise": "even",
        "group_by": ["plate", "well"],
        "fits": {"hill": {"model": "hill", "intervals": "wald"}, "line": {"model": "line"}},
    },
    "flasks": {
        "file": "flasks.csv",
        "x": "time",
        "y": "signal",
        "y_error": 0.1,
        "group_by": "flask",
        "labels": {"signal": "Fluorescence of the reporter, less that of the medium (a.u.)"},
        "fits": {"decay": {"model": "A*exp(-time/tau)", "shared": "tau"}},
    },
}


def write_plates(folder):
    rng, wells = np.random.default_rng(0), []
    for plate, row, column in np.ndindex(3, 8, 12):
        keys = {"plate": f"plate{plate + 1}", "well": f"{'ABCDEFGH'[row]}{column + 1:02}"}
        label, noise = ", ".join(keys.values()), rng.normal(0, 2, len(DOSES))
        signal = 5 + (label != DEAD) * 95 / (1 + DOSES / (0.3 * 1.25**column)) + noise
        signal[7] += 40 * (label == SPOILT)
        frame = pd.DataFrame({**keys, "dose": DOSES, "signal": signal})
        wells.append(frame.head(3) if label == SHORT else frame)
    pd.concat(wells).to_csv(folder / "plates.csv", index=False)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    write_plates(folder)
    study.write_wells(folder, 4)
    flasks = pd.read_csv(folder / "wells.csv")
    flasks.assign(flask=LONG + flasks["well"].astype(str)).to_csv(
        folder / "flasks.csv", index=False
    )
    config = Study(datasets=DATASETS)
    found = [next(study.analyse(config, name, folder)) for name in DATASETS]
    sections = [samples.section(*one) for one in found]
    for name, room in (("report", render._MOST_BYTES), ("cut", 20_000)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(render, "_MOST_BYTES", room)
            patch.setattr(render, "_LEAST_FOR_GROUPS", 0)
            page = render.render(config, sections, samples.PROVENANCE)
        (folder / f"{name}.html").write_text(page, "utf-8")
    return folder, found[0][1].tables


@pytest.fixture(params=[1440, 360])
def page(request, visit, made):
    page = visit(made[0] / "report.html", request.param)
    page.locator("#d2 .group .point").first.wait_for()
    return page


def listed(page, chapter="d1"):
    return page.locator(f"#{chapter}-rows tbody td:first-child").all_inner_texts()


def matching(page):
    return int(page.locator("#d1-rows output").inner_text().split()[-1])


def choose(page, label):
    page.fill("#d1-rows input", label)
    page.locator("#d1-rows tbody tr").first.get_by_role("button").click()
    page.locator("#d1 .group .point").first.wait_for()
    return page.locator("#d1 .group")


def test_a_row_shows_its_groups_values_intervals_and_findings(page, made):
    group = choose(page, "D05 plate2")
    assert listed(page) == [SPOILT]
    names = ("coefficients", "findings", "fits")
    own = {name: made[1][name].query("group == @SPOILT and fit == 'hill'") for name in names}
    [ec50] = own["coefficients"].query("parameter == 'ec50'").itertuples()
    cells = group.locator("tr:has-text('ec50') td.num").all_inner_texts()
    expected = ec50.estimate, ec50.std_error, ec50.lower, ec50.upper
    assert list(map(float, cells)) == pytest.approx(expected, abs=ec50.std_error / 20)
    assert "95% lower" in group.inner_text()
    [outlier] = own["findings"].query("check == 'outlier'").itertuples()
    assert outlier.message in group.inner_text()
    row = page.locator("#d1-rows tbody tr").inner_text()
    assert "outlier" in row
    assert own["fits"]["reason"].item() in row
    box = group.locator("figure").bounding_box()
    assert -1 <= box["y"] <= 901 - box["height"]


def reading(figure, marks, axis, ticks):
    """The values at which marks stand, by the first and last of these tick labels."""
    centres = (
        "(all) => all.map((one) => one.getBBox()).map((b) => [b.x + b.width/2, b.y + b.height/2])"
    )
    places = [figure.get_by_text(text, exact=True).evaluate_all(centres)[0][axis] for text in ticks]
    found = np.array(figure.locator(marks).evaluate_all(centres))[:, axis]
    return (found - places[0]) / (places[1] - places[0])


def test_the_picture_has_the_groups_own_points_curve_band_and_residuals(page, made):
    figure = choose(page, SPOILT).locator("figure")
    rows = pd.read_csv(made[0] / "plates.csv").query("plate == 'plate2' and well == 'D05'")
    signal = 50 + 50 * reading(figure, ".point", 1, ("50", "100"))
    assert signal == pytest.approx(rows["signal"].to_numpy(), abs=1)
    decades = 2 * reading(figure, ".point", 0, ("0.1", "10")) - 1
    assert decades[2:] == pytest.approx(np.log10(DOSES[2:]), abs=0.02)
    assert decades[0] < -2.2  # the control is set off

    estimates = made[1]["coefficients"].query("group == @SPOILT and fit == 'hill'")
    bottom, top, ec50, slope = estimates["estimate"][:4]
    curve = bottom + (top - bottom) / (1 + (DOSES / ec50) ** -slope)
    misses = rows["signal"].to_numpy() - curve
    heights = figure.locator(".residual").evaluate_all("all => all.map((c) => c.cy.baseVal.value)")
    assert np.corrcoef(misses, heights)[0, 1] < -0.99
    on_curve = figure.locator(".point").evaluate_all(
        """(points, heights) => points.map(({ cx, ownerSVGElement: svg }, at) => {
          const [low, high] = [points[19].cy.baseVal.value, points[7].cy.baseVal.value];
          const place = new DOMPoint(cx.baseVal.value - 0.2, low + heights[at] * (high - low));
          return [".band + .band", ".curve"].map((part, line) =>
            svg.querySelector(part)[line ? "isPointInStroke" : "isPointInFill"](place));
        })""",
        list((curve - rows["signal"].iloc[19]) / np.ptp(rows["signal"].iloc[[7, 19]])),
    )
    assert np.all(on_curve[4:])
    assert figure.locator(".flag").count() == 2  # in the fit and in the residuals


def test_a_failed_group_says_why_and_shows_its_points_alone(page):
    assert listed(page)[0] == SHORT
    group = page.locator("#d1 .group")
    assert "more parameters (4) than there are points (3)" in group.inner_text()
    group.locator("svg .point").first.wait_for()
    assert group.locator("svg .point").count() == 3
    assert group.locator("svg .curve, svg .band, svg .residual").count() == 0


def test_every_count_leads_to_as_many_rows(page, made):
    counts = page.locator("#d1-conclusion .counts").inner_text()
    total, *parts = map(int, re.findall(r"\d+", counts))
    fits = made[1]["fits"].query("fit == 'hill'")
    assert total == sum(parts) == 288
    assert parts[0] == (fits["selected"] & (fits["status"] == "ok")).sum()
    assert parts[-2:] == [(fits["status"] == word).sum() for word in ("doubtful", "failed")]
    followed = page.eval_on_selector_all(
        "a[href='#d1-rows']",
        """(links) => links.map((link) => {
          link.click();
          const box = document.querySelector("#d1-rows output");
          const top = box.getBoundingClientRect().top;
          return [link.textContent, box.value.split(" ").at(-1), top > 0 && top < innerHeight];
        })""",
    )
    assert len(followed) > 10
    for text, rows, in_view in followed:
        said = "1" if text.startswith("In group") else re.search(r"\d+", text)[0]
        assert (said, in_view) == (rows, True), text


def test_the_search_takes_words_in_any_order(page, made):
    for words in ("plate2 D05", "d05  PLATE2", "outlier D05 plate2"):
        page.fill("#d1-rows input", words)
        assert listed(page) == [SPOILT]
    page.fill("#d1-rows input", "outlier")
    warned = made[1]["findings"].query("fit == 'hill' and check == 'outlier' and level != 'pass'")
    assert sorted(listed(page)) == sorted(warned["group"])
    page.fill("#d1-rows input", "plate2 nothing")
    assert page.locator("#d1-rows output").inner_text() == "No group matches"


def test_the_table_turns_sorts_and_copies_with_its_limits(page, made):
    table = page.locator("#d1-rows")
    for _ in range(2):
        table.get_by_role("button", name=re.compile("^ec50")).click()
    rows = made[1]["coefficients"].query("fit == 'hill' and parameter == 'ec50'")
    table.get_by_text("Next").click()
    assert listed(page) == rows.nlargest(50, "estimate")["group"].tolist()[25:]
    table.locator("[data-copy=csv]").click()
    table.get_by_text("Copied").wait_for()
    text = page.evaluate("navigator.clipboard.readText()")
    copy = pd.read_csv(io.StringIO(text), index_col="Group")
    assert len(copy) == 288
    assert "span (derived) 95% upper" in copy
    headings = ["ec50", "ec50 std. error", "ec50 95% lower", "ec50 95% upper"]
    expected = rows[["estimate", "std_error", "lower", "upper"]]
    assert np.allclose(copy.loc[rows["group"], headings], expected, rtol=1e-6, equal_nan=True)


def test_after_back_the_controls_match_the_table(page, made):
    page.select_option("#d1-rows [name=sheet]", label="Fit: line")
    page.fill("#d1-rows input", "plate3 A0")

    def is_as_left():
        page.locator("#d1-rows th:has-text('b1')").wait_for()
        assert page.input_value("#d1-rows input") == "plate3 A0"
        assert page.input_value("#d1-rows [name=sheet]") == "1"
        assert matching(page) == 9

    page.locator("#d1-conclusion a:has-text('1 failed')").click()
    assert (listed(page), page.input_value("#d1-rows input")) == ([SHORT], "")
    page.go_back()
    is_as_left()
    page.goto("about:blank")
    page.go_back()
    is_as_left()


def test_wells_are_mapped_by_status_or_by_a_parameter(page):
    assert page.locator("#d1 .plates h5").all_inner_texts() == ["plate1", "plate2", "plate3"]
    wells = page.locator("#d1 .plates [data-row]")
    looks = "a => a.map((w) => [w.textContent, w.getBBox().x, w.getBBox().y, w.style.fill])"
    by_label = {tip.split(" · ")[0]: rest for tip, *rest in wells.evaluate_all(looks)}
    assert len(by_label) == 288
    first, last = by_label["plate3, A01"], by_label[SHORT]
    assert (last[0] - first[0]) / (last[1] - first[1]) == pytest.approx(11 / 7)
    assert first[2] == by_label["plate1, A12"][2] != last[2]

    page.select_option("#d1 [name=colour]", "ec50")
    shades = wells.evaluate_all("all => all.map((w) => [w.textContent, getComputedStyle(w).fill])")
    green = {tip[:11]: float(re.findall(r"[\d.]+", fill)[1]) for tip, fill in shades}
    assert np.all(np.diff([green[f"plate1, A{column:02}"] for column in (1, 5, 9, 12)]) > 0)
    wells.filter(has_text=SPOILT).click()
    assert page.locator("#d1 .group h4").inner_text().startswith(SPOILT)
    assert page.locator("#d2 .plate-map").is_hidden()


def test_a_few_groups_with_long_labels_and_a_shared_parameter(page):
    assert sorted(listed(page, "d2")) == [f"{LONG}{number}" for number in range(4)]
    page.locator("#d2-rows tbody button").first.focus()
    page.keyboard.press("ArrowDown")
    group = page.locator("#d2 .group")
    assert group.locator("h4").inner_text().startswith(listed(page, "d2")[1])
    assert group.locator("td:first-child").all_inner_texts() == ["A (a.u.)", "tau (shared)"]
    assert "tau" not in page.locator("#d2-rows thead").inner_text()
    choose(page, SPOILT)
    assert page.evaluate(CLIPPED_OR_OVERLAPPING) == []
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    with page.expect_download() as event:
        group.locator("[data-save=svg]").click()
    assert event.value.suggested_filename.startswith("flasks-signal-decay-a_knock-out")


def test_each_of_ten_thousand_groups_has_its_picture_within_ten_megabytes(visit, tmp_path):
    rng, x = np.random.default_rng(1), np.tile(np.arange(60.0), 10_000)
    group = np.arange(len(x)) // 60
    y = group + 0.3 * x + rng.normal(size=len(x))
    pd.DataFrame({"g": group, "x": x, "y": y}).to_parquet(tmp_path / "many.parquet")
    keys = {"file": "many.parquet", "x": "x", "y": "y", "group_by": "g", "noise": "even"}
    config = Study(datasets={"many": keys | {"fits": {"line": {"model": "line"}}}})
    section = samples.section(*next(study.analyse(config, "many", tmp_path)))
    path = tmp_path / "report.html"
    assert path.write_bytes(render.render(config, [section], samples.PROVENANCE).encode()) < 10e6
    page = visit(path)
    figure = choose(page, "9876").locator("figure")
    figure.get_by_text("9890").wait_for()
    heights = 9880 + 10 * reading(figure, ".point", 1, ("9880", "9890"))
    assert heights == pytest.approx(y[group == 9876], abs=0.2)


def test_a_picture_resolves_values_far_from_zero_and_an_exact_fit_has_few_digits(visit, tmp_path):
    x = np.arange(21.0)
    rising = pd.DataFrame({"g": "clock", "x": 1.7e9 + x, "y": 4.29e14 + 2 * x})
    flat = pd.DataFrame({"g": "flat", "x": x, "y": 5.0})
    pd.concat([rising, flat]).to_parquet(tmp_path / "far.parquet")
    keys = {"file": "far.parquet", "x": "x", "y": "y", "group_by": "g"}
    config = Study(datasets={"far": keys | {"fits": {"line": {"model": "line"}}}})
    section = samples.section(*next(study.analyse(config, "far", tmp_path)))
    path = tmp_path / "report.html"
    path.write_text(render.render(config, [section], samples.PROVENANCE), "utf-8")
    page = visit(path)
    assert choose(page, "flat").locator("td.num").first.inner_text() == "5.000"
    figure = choose(page, "clock").locator("figure")
    figure.get_by_text("x − 1700000000", exact=True).wait_for()
    figure.get_by_text("y − 429000000000000", exact=True).wait_for()
    assert 30 + 10 * reading(figure, ".point", 1, ("30", "40")) == pytest.approx(2 * x, abs=0.5)


def printed(page):
    return " ".join(one.extract_text() for one in PdfReader(io.BytesIO(page.pdf())).pages)


def test_a_print_lists_every_group_or_says_how_many_it_leaves_out(visit, made):
    page = visit(made[0] / "report.html")
    page.locator("#d1-rows tbody tr").first.wait_for()
    text = printed(page)
    assert len(set(re.findall(r"plate\d,\s+[A-H]\d\d", text.replace("\n", " ")))) == 288
    assert "leaves out" not in text
    assert len(listed(page)) == 25
    page.fill("#d1-rows input", "plate1")
    assert "lists 96 of the groups and leaves out 192" in printed(page)


def test_a_table_cut_to_the_size_limit_keeps_the_worst_groups_and_says_so(visit, made):
    page = visit(made[0] / "cut.html")
    choose(page, SPOILT)
    page.fill("#d1-rows input", "")
    assert matching(page) == 100
    assert "only the 100 worst of 288 groups" in page.locator("#d1-rows .foot").inner_text()
    assert page.locator("a[href='#d1-rows'][data-fit=line]").count() == 0
    assert "leaves out 263" in page.locator("#d1-rows .left-out").text_content()
