"""Made-up results of known content, so that the report is tested apart from the analysis."""

from dataclasses import replace

import numpy as np
import pandas as pd

from regpipe.config.schema import Study
from regpipe.figures.draw import draw
from regpipe.report.inputs import ResponseSection, Section, summarise
from regpipe.report.render import render
from regpipe.results import FLAGS, KEYS, TABLES, TEXTS, Band, Conclusion, Picture
from regpipe.types import Dataset, Measurements

AWKWARD = '<b>$x_1$ & {{y}} "50%" \\ ../温度</b>'
LINE = "<mrow><mi>a</mi><mo>+</mo><mi>b</mi><mi>x</mi></mrow>"
PROVENANCE = {
    "config_text": "title: <study>\n",
    "digests": {"data.csv": "ab" * 32},
    "versions": {"regpipe": "9.9"},
}


def measurements(x, y, name="demo", predictor="x", response="y", groups=("",)):
    lines = np.arange(2, len(x) + 2)[None]
    rows = Dataset({predictor: np.asarray(x, float)[None]}, np.asarray(y, float)[None], lines)
    sizes = (len(x) // len(groups),) * len(groups)
    return Measurements(name, response, rows, groups, sizes, dropped=3, reading=("Made up.",))


def noisy_line(n=30, **names):
    x = np.linspace(0, 10, n)
    return measurements(x, 1 + 2 * x + np.random.default_rng(1).normal(size=n), **names)


def picture(data, group="", **fields):
    """A straight line through the first points, fitted by numpy."""
    ((name, x),) = data.rows.x.items()
    count = min(data.sizes[0], 20_000)
    x, y = x[0, :count], data.rows.y[0, :count]
    line = np.polynomial.Polynomial.fit(x, y, 1)
    grid, misses = np.linspace(x.min(), x.max(), 100), y - line(x)
    scale, curve = misses.std() or 1.0, line(grid)
    band = Band("", grid, curve, *(curve + k * scale for k in (-0.5, 0.5, -2, 2)))
    lines = data.rows.lines[0, :count]
    return Picture(
        group,
        0.0,
        ("a", "b"),
        {name: x},
        y,
        None,
        {},
        lines,
        line(x),
        misses / scale,
        (band,),
        **fields,
    )


def completed(table, name):
    """With every column of the table of that name, each of the type that the analysis gives it."""
    table = table.reset_index(drop=True)
    table = table.reindex(columns=list(dict.fromkeys([*table, *KEYS, *TABLES[name]])))
    for column in (*KEYS, *TABLES[name]):
        if column in TEXTS:
            table[column] = table[column].astype(object).fillna("").astype("str")
        else:
            table[column] = (
                table[column].eq(True) if column in FLAGS else table[column].astype(float)
            )
    return table


def conclusion(data, fits, findings=(), drawn=None, **others):
    """`fits` gives, by name, the cells of `fits.csv` that differ from a sound line's."""
    groups, random = list(data.groups), np.random.default_rng(2)
    sound = {"model": "line", "method": "ols", "solver": "direct", "status": "ok", "n": 30}
    sound |= {"parameters": 2, "r2": 0.97, "train_rmse": 1.0, "cv_rmse": 1.1, "selected": False}
    sound |= {"verdict": "adequate", "reason": "Nothing richer does better."}
    jitter = random.normal(0, 0.02, len(groups)) * data.grouped
    tables = {
        "fits": pd.concat(
            pd.DataFrame({"group": groups, "fit": name, **(sound | cells)})
            for name, cells in fits.items()
        ),
        "coefficients": pd.concat(
            pd.DataFrame({"group": groups, "fit": name, "parameter": parameter}).assign(
                estimate=value + jitter,
                std_error=error,
                lower=value + jitter - 2 * error,
                upper=value + jitter + 2 * error,
                kind="fitted",
                interval="wald",
            )
            for name in fits
            for parameter, value, error in (("a", 1.23456789, 0.0456), ("b", -2.0, 0.31))
        ),
        "findings": pd.DataFrame([{"group": groups[0], **one} for one in findings]),
    } | {name: pd.DataFrame(rows) for name, rows in others.items()}
    tables = {name: completed(tables.get(name, pd.DataFrame()), name) for name in TABLES}
    pictures = {
        name: ()
        if isinstance(cells.get("status"), str) and cells["status"] == "failed"
        else tuple(replace(drawn or picture(data), group=group) for group in groups[:3])
        for name, cells in fits.items()
    }
    equations = dict.fromkeys(fits, LINE)
    return Conclusion(data.dataset, data.response, tables, equations, pictures, "Ten folds.")


def section(data, found, drawn=False):
    figures = draw(data, found) if drawn else ()
    return Section(data.dataset, "", (ResponseSection(found, figures, summarise(data)),))


def page(*sections, title="A study"):
    datasets = {
        one.dataset: {
            "file": "data.csv",
            "x": "x",
            "y": "y",
            "fits": {
                name: {"model": "line"}
                for response in one.responses
                for name in list(response.conclusion.equations)[:1]
            },
        }
        for one in sections
    }
    return render(Study(title=title, seed=77, datasets=datasets), sections, PROVENANCE)


def many_groups(count, fits=8):
    """Groups g0, g1, ..., of which g7 failed and g8 and g9 are doubtful in every fit."""
    data = noisy_line(4 * count, name="wells", groups=tuple(f"g{at}" for at in range(count)))
    status = np.full(count, "ok", dtype=object)
    status[7:10] = "failed", "doubtful", "doubtful"
    cells = {"status": status, "message": np.where(status == "ok", "", "It stopped short.")}
    chosen = np.where(status == "failed", -1, np.arange(count) % 4 == 0)
    return data, conclusion(data, {f"f{k}": cells | {"selected": chosen == k} for k in range(fits)})
