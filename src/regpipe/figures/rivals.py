"""Figures that set the fits of one response beside each other."""

import re
from typing import Any

import numpy as np

from regpipe.figures.fit import truth
from regpipe.figures.panel import Panel, even_sample
from regpipe.figures.scales import Scale, named_scale, scale_of
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import (
    BLUE,
    GREEN,
    RED,
    SLATE,
    dot,
    ring,
    stroke,
    swatch,
)
from regpipe.figures.subject import Drawing, Subject, has_curves, mean_curve
from regpipe.results import Picture
from regpipe.types import Array, Columns, Flags

_MOST_CURVES = 8
_MOST_REFITS = 20
_FIRST_FIT = stroke(1) | {"linewidth": 1.3}
_THIN = 0.04  # of the axis: a bundle that would read as one line
_ERRORS = {
    "train_rmse": ("training", SLATE, "o"),
    "cv_rmse": ("cross-validated", BLUE, "s"),
    "fresh_rmse": ("fresh", RED, "^"),
}


def errors(subject: Subject) -> Drawing:
    """A ladder of polynomials runs across the page; other fits, with longer names, run down it."""
    if len(subject.view.fits) < 3:  # two fits are as soon compared in the table
        return None
    names, table = _median_errors(subject)
    shown = [column for column in _ERRORS if not np.isnan(table[column]).all()]
    if len(names) < 3 or len(shown) < 2:
        return None
    rungs = np.array([bool(re.fullmatch(r"poly\d+", name)) for name in names])
    ladder = rungs.sum() > max(2, len(names) / 2)
    size = _error_scale(subject.in_units("root-mean-square error"), table, shown)
    fits = _fit_scale(names, table["parameters"], rungs, ladder)

    def turned(place: Any, error: Any) -> tuple[Any, Any]:
        return (place, error) if ladder else (error, place)

    sheet = Sheet((max(2.3, 0.3 * len(names) * (not ladder)), [Panel(*turned(fits, size))]))
    panel, step = sheet.panels[0], min(0.14, 0.025 * len(names))
    for offset, column in enumerate(shown, start=-1):
        label, colour, marker = _ERRORS[column]
        places, error = np.arange(len(names)) + step * offset, table[column]
        panel.curve(*turned(places, error), key=label, **dot(colour, marker, 5.5))
        if ladder:
            panel.curve(places[rungs], error[rungs], color=colour, linewidth=0.8)
        if column == shown[-1]:
            ends = error - table["gap_error"], error + table["gap_error"]
            panel.segments(*turned((places, places), ends), color=colour, linewidth=1.2)
        if (off := (error > size.high) | (error < size.low)).any():
            edge = np.clip(error[off], size.low, size.high)
            panel.points(*turned(places[off], edge), clip_on=False, **ring(colour, marker, 5.5))
            panel.key("off the scale", **ring(SLATE, marker, 5.5))
    if subject.view.selections and subject.view.leading in names:
        place = names.index(subject.view.leading)
        span = turned((place - 2.5 * step, place + 2.5 * step), (size.low, size.high))
        panel.rectangle(*span, GREEN, 0.13)
        panel.key("selected", **swatch(GREEN, 0.2))
    caption = (
        "Error against complexity. More parameters lower the training error; only the error on "
        "unseen points shows whether they help. A bar is ± one standard error of the gap."
    )
    caption += " These errors are unweighted; the verdicts are not." * subject.view.weighted
    if subject.measurements.grouped:
        unsound = len(subject.view.table("fits")) - len(subject.view.summarised)
        without = f", less {unsound:,} doubtful, failed or unsuited fits" * bool(unsound)
        caption += f" Medians over the groups{without}."
    return sheet, caption


def _median_errors(subject: Subject) -> tuple[list[str], Columns]:
    """The fits that have errors, the simplest first, and their medians over the groups."""
    rows, columns = subject.view.summarised, ["parameters", "gap_error", *_ERRORS]
    if subject.measurements.grouped:
        rows = rows.groupby("fit", sort=False, as_index=False)[columns].median()
    table = {column: rows[column].to_numpy(float, na_value=np.nan) for column in columns}
    order = np.argsort(table["parameters"], kind="stable")
    order = order[~np.isnan(table["train_rmse"][order])]
    return list(rows["fit"].to_numpy()[order]), {name: one[order] for name, one in table.items()}


def _error_scale(label: str, table: Columns, shown: list[str]) -> Scale:
    """An axis that neither a wild prediction nor an exact fit's rounding can stretch."""
    values, unseen = np.concatenate([table[column] for column in shown]), table[shown[-1]]
    typical = np.nanmedian(values)
    bars = np.concatenate([unseen - table["gap_error"], unseen + table["gap_error"]])
    kept = np.concatenate([values, bars[bars > typical / 3]])
    kept = kept[
        (kept <= 10 * max(table["train_rmse"].max(), np.nanmin(unseen))) & (kept >= 1e-6 * typical)
    ]
    return scale_of(label, kept, log=bool(kept.max() > 3 * kept.min() > 0))


def _fit_scale(fits: list[str], parameters: Array, rungs: Flags, ladder: bool) -> Scale:
    if ladder:
        names = [name[4:] if rung else name for name, rung in zip(fits, rungs, strict=True)]
        return named_scale("degree of the polynomial" + ", or other fit" * (not rungs.all()), names)
    names = [f"{name} ({count:.3g})" for name, count in zip(fits, parameters, strict=True)]
    return named_scale("fit (parameters)", names, downward=True)


def curves(subject: Subject) -> Drawing:
    pictures = _with_one_curve(subject)
    if len(_quantiles(subject)) > 1:
        pictures = {name: one for name, one in pictures.items() if one.quantile in (None, 0.5)}
    if len(pictures) < 2:
        return None
    first = [name for name in pictures if name == subject.view.leading]
    others = [name for name in pictures if name not in first]
    names = first + [others[at] for at in even_sample(len(others), _MOST_CURVES - len(first))]
    picture = pictures[names[0]]
    panel = Panel(*subject.curve_scales(picture))
    sheet = Sheet((2.5, [panel]))
    subject.backdrop(panel, picture)
    for index, name in enumerate(names):
        band, look = pictures[name].bands[0], stroke(index) | {"linewidth": 1.3 if index else 2.2}
        panel.curve(band.x, mean_curve(pictures[name]), name, **look)
    truth(panel, picture)
    some = f"{len(names)} of the {len(pictures)}" if len(names) < len(pictures) else "The"
    return sheet, f"{some} fitted curves, over the points."


def alternatives(subject: Subject, picture: Picture) -> Drawing:
    """A proposed formula beside those that fit as well, carried on past the points."""
    if picture.alternatives is None or picture.reach is None:
        return None
    x, curves = picture.reach, np.array(list(picture.alternatives.values()))
    margin = 0.6 * np.ptp(picture.y)
    shown = np.clip(curves[np.isfinite(curves)], picture.y.min() - margin, picture.y.max() + margin)
    up = subject.y_scale(picture.y)
    if up.log:
        shown = np.clip(shown, up.low / 10, up.high * 10)
    panel = Panel(subject.x_scale(subject.along, x), subject.y_scale(np.r_[picture.y, shown]))
    sheet = Sheet((2.5, [panel]))
    subject.backdrop(panel, picture)
    for index, curve in enumerate(curves):
        look = stroke(index) | {"linewidth": 1.3 if index else 2.2}
        panel.curve(x, curve, f"rival {index}" if index else "proposed", **look)
    models = list(picture.alternatives)[1:]
    rivals = "; ".join(f"{index}, {model}" for index, model in enumerate(models, start=1))
    return sheet, (
        "Formulas that these data cannot tell apart. A measurement where they part ways would. "
        f"The rivals are: {rivals}."
    )


def refits(subject: Subject) -> Drawing:
    """The leading fit refitted many times, beside the fit that moves most."""
    pictures = {name: one for name, one in subject.drawn.items() if _moves(one)}
    if not pictures:
        return None
    refitted = {name: one.refits for name, one in pictures.items() if one.refits is not None}
    shifts = {name: np.nan_to_num(subject.view.fits[name].curve_shift) for name in pictures}
    first = subject.view.leading if subject.view.leading in pictures else next(iter(pictures))
    least_stable = max(shifts, key=shifts.__getitem__)
    names = [first, least_stable] if shifts[least_stable] > 1.1 * shifts[first] else [first]
    across, up = subject.curve_scales(pictures[first])
    departures = [refitted[name] - mean_curve(pictures[name]) for name in names]
    thin = 2 * np.abs(departures[-1]).max(axis=0).mean() < _THIN * (up.high - up.low)
    if thin:
        up = scale_of(subject.in_units("refit − fit"), *departures)
    sheet = Sheet((2.3, [Panel(across, up, name) for name in names]))
    for name, panel in zip(names, sheet.panels, strict=True):
        picture = pictures[name]
        x, origin = picture.bands[0].x, mean_curve(picture) if thin else 0.0
        kept = even_sample(len(x), 151)
        if thin:
            panel.level_line(0)
        else:
            subject.backdrop(panel, picture)
        bundle = refitted[name][:_MOST_REFITS] - origin
        alone = len(bundle) == 1  # on a `fresh` file, and it shows a shift only beside the fit
        if alone and not thin:
            panel.curve(x[kept], mean_curve(picture)[kept], "fit", **_FIRST_FIT)
        alpha, width = (1.0, 1.5) if alone else (0.35, 0.7)
        for refit in bundle:
            panel.curve(x[kept], refit[kept], color=BLUE, alpha=alpha, linewidth=width)
        panel.key("refitted", color=BLUE, alpha=max(alpha, 0.6), linewidth=max(width, 0.9))
        truth(panel, picture, origin)
    words = ["The curve refitted on fresh or resampled data. A tight bundle is a stable fit."]
    words += ["The fitted curve is subtracted, or the bundle would be too thin to see."] * int(thin)
    words += [f"Of all the fits, {least_stable} moves most."] * (len(names) > 1)
    level = pictures[least_stable].bands[0].level
    return sheet, " ".join(words + [f"The curves are those of {level}."] * bool(level))


def _moves(picture: Picture) -> bool:
    """Whether there are refits to draw, which differ from the fit by more than rounding."""
    if picture.refits is None or not has_curves(picture):
        return False
    departure = np.abs(picture.refits - mean_curve(picture))
    return bool((departure > 1e-12 * np.abs(picture.y).max()).any())


def fan(subject: Subject) -> Drawing:
    quantiles = _quantiles(subject)
    if len(quantiles) < 2:
        return None
    pictures = [quantiles[level] for level in sorted(quantiles)]
    across, up = subject.curve_scales(pictures[0])
    panel = Panel(across, up)
    sheet = Sheet((2.6, [panel]))
    subject.backdrop(panel, pictures[0])
    bands = [picture.bands[0] for picture in pictures]
    for low, high in zip(bands[: len(bands) // 2], reversed(bands), strict=False):
        panel.shade(low.x, low.estimate, np.interp(low.x, high.x, high.estimate), BLUE, 0.1)
    for index, (level, band) in enumerate(zip(sorted(quantiles), bands, strict=True)):
        look = stroke(index) | {"linewidth": 2.0 if level == 0.5 else 1.3}
        panel.curve(band.x, band.estimate, f"{100 * level:g}%", **look)
    return sheet, "The fitted quantiles. About that share of the points lies under each curve."


def _with_one_curve(subject: Subject) -> dict[str, Picture]:
    """The fits that are one curve each, all through the points of the same group."""
    group = next((picture.group for picture in subject.drawn.values()), "")
    return {
        name: picture
        for name in subject.drawn
        for picture in subject.pictures[name]
        if picture.group == group and len(picture.bands) == 1
    }


def _quantiles(subject: Subject) -> dict[float, Picture]:
    pictures = reversed(_with_one_curve(subject).values())
    return {picture.quantile: picture for picture in pictures if picture.quantile is not None}
