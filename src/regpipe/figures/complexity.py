"""Training, cross-validated and fresh error against the number of parameters."""

from typing import Any

import numpy as np
import pandas as pd

from regpipe.figures import marks
from regpipe.figures.scales import Scale, named_scale, scale_of
from regpipe.figures.sheet import Panel, Sheet
from regpipe.figures.style import BLUE, GREEN, RED, SLATE, fitted_text
from regpipe.figures.subject import Drawing, Subject

_ERRORS = {
    "train_rmse": ("training", SLATE, "o"),
    "cv_rmse": ("cross-validated", BLUE, "s"),
    "fresh_rmse": ("fresh", RED, "^"),
}


def errors(subject: Subject) -> Drawing:
    """A ladder of polynomials runs across the page; other fits, with longer names, run down it."""
    table = subject.view.succeeded.groupby("fit", sort=False)
    table = table[["parameters", "gap_error", *_ERRORS]].median().dropna(subset="train_rmse")
    table = table.sort_values("parameters", kind="stable")
    shown = [column for column in _ERRORS if table[column].notna().any()]
    if len(table) < 2 or len(shown) < 2:
        return None
    rungs = np.asarray(table.index.str.fullmatch(r"poly\d+"))
    ladder = rungs.sum() > max(2, len(table) / 2)
    size, fits = _error_scale(table, shown), _fit_scale(table["parameters"], rungs, ladder)

    def turned(place: Any, error: Any) -> tuple[Any, Any]:
        return (place, error) if ladder else (error, place)

    sheet = Sheet((max(2.3, 0.3 * len(table) * (not ladder)), [Panel(*turned(fits, size))]))
    plot, step = sheet.plots[0], min(0.14, 0.025 * len(table))
    for offset, column in enumerate(shown, start=-1):
        label, colour, marker = _ERRORS[column]
        places, error = np.arange(len(table)) + step * offset, table[column].to_numpy()
        marks.curve(plot, *turned(places, error), **marks.dot(colour, marker, 5.5))
        sheet.key(label, **marks.dot(colour, marker, 5.5))
        if ladder:
            marks.curve(plot, places[rungs], error[rungs], color=colour, linewidth=0.8)
        if column == shown[-1]:
            ends = error - table["gap_error"], error + table["gap_error"]
            marks.segments(plot, *turned((places, places), ends), color=colour, linewidth=1.2)
        if (off := (error > size.high) | (error < size.low)).any():
            edge = np.clip(error[off], size.low, size.high)
            look = marks.ring(colour, marker, 5.5) | {"clip_on": False}
            marks.points(plot, *turned(places[off], edge), look)
            sheet.key("off the scale", **marks.ring(SLATE, marker, 5.5))
    if subject.view.selections and subject.view.leading in table.index:
        place = table.index.get_loc(subject.view.leading)
        span = plot.axes.axvspan if ladder else plot.axes.axhspan
        span(place - 2.5 * step, place + 2.5 * step, color=GREEN, alpha=0.13, linewidth=0)
        sheet.key("selected", **marks.swatch(GREEN, 0.2))
    caption = (
        "Error against complexity. More parameters lower the training error; only the error on "
        "unseen points shows whether they help. A bar is the standard error of the gap."
    )
    return sheet, caption + (" Medians over the groups." if subject.measurements.grouped else "")


def _error_scale(table: pd.DataFrame, shown: list[str]) -> Scale:
    """An axis that neither a wild prediction nor an exact fit's rounding can stretch."""
    values, unseen = table[shown].to_numpy().ravel(), table[shown[-1]]
    typical = np.nanmedian(values)
    bars = np.concatenate([unseen - table["gap_error"], unseen + table["gap_error"]])
    kept = np.concatenate([values, bars[bars > typical / 3]])
    kept = kept[
        (kept <= 10 * max(table["train_rmse"].max(), unseen.min())) & (kept >= 1e-6 * typical)
    ]
    return scale_of("root-mean-square error", kept, log=bool(kept.max() > 3 * kept.min() > 0))


def _fit_scale(parameters: pd.Series, rungs: np.ndarray, ladder: bool) -> Scale:
    if ladder:
        names = [
            name[4:] if rung else name for name, rung in zip(parameters.index, rungs, strict=True)
        ]
        return named_scale("degree of the polynomial" + ", or other fit" * (not rungs.all()), names)
    names = [f"{fitted_text(name, 1.5)} ({count:.3g})" for name, count in parameters.items()]
    return named_scale("fit (parameters)", names, downward=True)
