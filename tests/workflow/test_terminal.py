"""The progress bar and the closing lines."""

import io

import numpy as np
import pandas as pd
from scipy import stats

from regpipe.config.schema import Study
from regpipe.report.summary import MOST_LINES, summary_lines
from regpipe.steps.terminal import BAR_WIDTH, Bar
from tests.report import samples, study


class Screen(io.StringIO):
    def isatty(self):
        return True


def test_the_bar_is_one_line_in_a_file_and_leaves_none_on_a_terminal():
    file, screen = io.StringIO(), Screen()
    for bar in Bar(file), Bar(screen):
        for fraction, title in (0.25, "A long title"), (0.5, "Short"), (0.25, "Again"), (1, ""):
            bar.draw(fraction, title)
        bar.end()
    assert file.getvalue() == f"[{'#' * BAR_WIDTH}]\n"
    _, first, second, *_, blank, after = screen.getvalue().split("\r")
    assert first.endswith(" 25%  A long title") and first.count("#") == BAR_WIDTH / 4
    assert len(second) == len(first) and not blank.strip() and not after


def summary(tmp_path, groups, fits):
    x = np.tile(np.arange(12.0), groups)
    y = 1e-7 * (3 - 2 * x + np.random.default_rng(3).normal(size=x.size))
    frame = pd.DataFrame({"x": x, "y": y, "well": np.arange(x.size) // 12})
    frame.to_csv(tmp_path / "data.csv", index=False)
    keys = {"file": "data.csv", "x": "x", "y": "y", "noise": "even", "fits": fits}
    config = Study(datasets={"demo": keys | ({"group_by": "well"} if groups > 1 else {})})
    ((data, found),) = study.analyse(config, "demo", tmp_path)
    lines = [stats.linregress(rows.x, rows.y) for _, rows in frame.groupby("well")]
    return summary_lines([samples.section(data, found, False)]), lines


def test_of_many_failures_the_first_are_shown_with_the_values(tmp_path):
    fits = {f"f{degree}": {"model": f"ln(a*x - {degree})"} for degree in range(1, 13)}
    lines, (line,) = summary(tmp_path, 1, fits | {"line": {"model": "line"}})
    *lines, _ = lines  # the last says what ± is, once for all datasets
    assert len(lines) <= MOST_LINES and lines[-1] == "  The rest is in the report."
    assert f"b1 = ({line.slope * 1e7:.2f} ± {line.stderr * 1e7:.2f})e-7" in lines[1]
    assert "failed" in lines[2]


def test_the_median_stands_for_many_groups(tmp_path):
    lines, fitted = summary(tmp_path, 7, {"line": {"model": "line"}})
    slope, error = np.median([(one.slope, one.stderr) for one in fitted], axis=0) * 1e7
    assert "median" in lines[1] and f"b1 = ({slope:.3f} ± {error:.3f})e-7" in lines[1]
