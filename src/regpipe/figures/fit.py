"""One fit: its curve and residuals, and what its R² means."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from matplotlib.collections import PolyCollection

from regpipe.figures import marks
from regpipe.figures.scales import Scale, scale_of
from regpipe.figures.sheet import Panel, Plot, Sheet
from regpipe.figures.style import BLUE, GREEN, ORANGE, RED, SLATE, text_width
from regpipe.figures.subject import Drawing, Subject, error_bars, has_curves, mean_curve, scatter
from regpipe.results import Picture
from regpipe.types import Array

_MOST_SQUARES = 100
_MOST_NAMED = 5  # flagged points that are labelled with their line


def fit(subject: Subject, picture: Picture) -> Drawing:
    x, across, up = placing(subject, picture)
    has_residuals = bool(np.isfinite(picture.residuals).any())
    rows = [(2.3, [Panel(across, up)])]
    if has_residuals:
        spread = scale_of("residual (σ)", picture.residuals, [-2.5, 2.5])
        count = len(picture.residuals)
        expected = scale_of("if Gaussian", _normal_scores([0, count - 1], count))
        lower = [Panel(across, spread, share=2.2), Panel(expected, spread, y_ticks=False)]
        rows.append((1.15, lower))
    sheet = Sheet(*rows)
    main, *others = sheet.plots
    points_and_curves(subject, sheet, main, picture)
    _mark_outliers(sheet, main, x, picture.y, picture, subject.measurements.rows.numbered)
    if has_residuals:
        marks.level_line(others[0], 0)
        scatter(sheet, others[0], x, picture.residuals, subject.series(picture.x))
        _mark_outliers(sheet, others[0], x, picture.residuals, picture)
        _normal_plot(others[1], picture)
    return sheet, _caption(subject, picture, has_residuals)


def placing(subject: Subject, picture: Picture) -> tuple[Array, Scale, Scale]:
    """Where the points go: along the one numeric predictor, or else at their fitted values."""
    if has_curves(picture):
        across, up = subject.curve_scales(picture)
        return picture.x[subject.along], across, _with_room_for_bands(up, picture)
    up = subject.y_scale(picture.y, picture.y_error)
    return picture.fitted, replace(up, label=f"fitted {up.label}"), up


def _with_room_for_bands(up: Scale, picture: Picture) -> Scale:
    if up.log:
        return up
    room = 0.12 * (up.high - up.low)
    limits = np.array([(band.prediction_lower, band.prediction_upper) for band in picture.bands])
    limits = np.clip(limits[np.isfinite(limits)], up.low - room, up.high + room)
    return replace(up, low=limits.min(initial=up.low), high=limits.max(initial=up.high))


def points_and_curves(subject: Subject, sheet: Sheet, plot: Plot, picture: Picture) -> None:
    series = subject.series(picture.x)
    x = picture.x[subject.along] if has_curves(picture) else picture.fitted
    x_error = picture.x_error.get(subject.along) if has_curves(picture) else None
    error_bars(plot, x, picture.y, x_error, picture.y_error)
    scatter(sheet, plot, x, picture.y, series)
    if not has_curves(picture):
        ends = [plot.y.low, plot.y.high]
        marks.curve(plot, ends, ends, color=BLUE)
        sheet.key("observed = fitted", color=BLUE)
        return
    colours = {one.name: one.colour for one in series if one.name}
    alone = len(picture.bands) == 1
    key_colour = SLATE if colours else BLUE
    sheet.key("fit", color=key_colour)
    for band in picture.bands:
        colour = colours.get(band.level, BLUE)
        marks.curve(plot, band.x, band.estimate, color=colour)
        if marks.shade(plot, band.x, band.lower, band.upper, colour, 0.22):
            kind = "credible" if picture.credible else "confidence"
            sheet.key(kind, **marks.swatch(key_colour, 0.3))
        limits = band.prediction_lower, band.prediction_upper
        if alone and marks.shade(plot, band.x, *limits, colour, 0.09):
            sheet.key("prediction", **marks.swatch(key_colour, 0.1))
    if picture.trend is not None:
        marks.curve(plot, picture.bands[0].x, picture.trend, color=GREEN, linestyle=":")
        sheet.key("mean model", color=GREEN, linestyle=":")
    truth(sheet, plot, picture)


def truth(sheet: Sheet, plot: Plot, picture: Picture, origin: Array | float = 0.0) -> None:
    if picture.truth is not None:
        values = picture.truth - origin
        marks.curve(plot, picture.bands[0].x, values, zorder=5, **marks.TRUTH)
        sheet.key("truth", **marks.TRUTH)


def _mark_outliers(
    sheet: Sheet, plot: Plot, x: Array, y: Array, picture: Picture, numbered: str = ""
) -> None:
    """With `numbered`, such as "line", a few flagged points are named too."""
    weights = np.ones(len(y)) if picture.robust_weights is None else picture.robust_weights
    flagged = np.flatnonzero([] if picture.flagged is None else picture.flagged)
    for label, rows, look in (
        ("weight under ½", np.flatnonzero(weights < 0.5), marks.ring(ORANGE, "s", 6.5)),
        ("outlying or influential", flagged, marks.ring(RED, size=11)),
    ):
        if rows.size:
            rows = rows[marks.even_sample(len(rows), marks.VECTOR_POINTS)]
            marks.points(plot, x[rows], y[rows], look | {"clip_on": False})
            sheet.key(label, **look)
    if numbered and len(flagged) <= _MOST_NAMED:
        names = np.array([f"{numbered} {line:.0f}" for line in picture.lines[flagged]])
        _name_lines(plot, x[flagged], y[flagged], names)


def _name_lines(plot: Plot, x: Array, y: Array, lines: Array) -> None:
    """Writes each point's line in its file beside it, on a side that is clear of the others."""
    inside = (plot.x.low <= x) & (x <= plot.x.high)
    x, y, lines = x[inside], y[inside], lines[inside]
    lefts = plot.width * plot.x.fraction(x)
    ups = plot.height * plot.y.fraction(y)
    for point, left, up, line in zip(zip(x, y, strict=True), lefts, ups, lines, strict=True):
        width = text_width(line) + 0.1
        neighbours = lefts[np.abs(ups - up) < 0.17] - left
        clear = [
            side
            for side in (1, -1)
            if 0 < left + side * width < plot.width
            and not ((side * neighbours > 0) & (side * neighbours < 2 * width)).any()
        ]
        if not clear or np.count_nonzero(neighbours == 0) > 1:
            continue
        plot.axes.annotate(
            line,
            point,
            (8 * clear[0], 0),
            textcoords="offset points",
            ha="left" if clear[0] > 0 else "right",
            va="center",
            color=RED,
            fontsize=10,
            zorder=6,
        )


def _normal_plot(plot: Plot, picture: Picture) -> None:
    residuals = np.sort(picture.residuals)
    count = len(residuals)
    # The tails are what the plot is for; the middle can be thinned.
    tail = np.arange(min(count, 20))
    kept = np.unique(np.concatenate([tail, count - 1 - tail, marks.even_sample(count, 60)]))
    ends = [plot.x.low, plot.x.high]
    marks.curve(plot, ends, ends, **marks.GUIDE)
    marks.points(plot, _normal_scores(kept, count), residuals[kept], marks.dot(size=2.8))


def _normal_scores(ranks: Iterable[int], count: int) -> Array:
    """What the residuals of these ranks would be if they were Gaussian."""
    return np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in ranks])


def _caption(subject: Subject, picture: Picture, has_residuals: bool) -> str:
    words = [
        "The points and the fit." if has_curves(picture) else "Observed against fitted values."
    ]
    if subject.measurements.grouped:
        words.insert(0, f"Group {picture.group}.")
    elif len(picture.y) < subject.measurements.rows.n:
        words.append(f"An even sample of {len(picture.y):,} points is drawn.")
    if has_residuals:
        words.append("Below, the residuals in standard deviations, which should show no pattern.")
        words.append("Sorted (right), they follow the line if they are Gaussian.")
    return " ".join(words)


def squares(subject: Subject, name: str) -> Drawing:
    picture, r2 = subject.drawn[name], subject.view.fits[name].r2
    if not np.isfinite(r2):
        return None
    x, across, _ = placing(subject, picture)
    y, up = picture.y, scale_of(subject.response, picture.y)
    across = across if has_curves(picture) else scale_of(across.label, x)
    panels = [
        Panel(across, up, "About the mean"),
        Panel(across, up, f"About {name}", y_ticks=False),
    ]
    sheet = Sheet((2.3, panels))
    kept = np.argsort(x, kind="stable")[marks.even_sample(len(x), _MOST_SQUARES)]
    left, right = sheet.plots
    _squares(left, x[kept], y[kept], np.full(len(kept), y.mean()), ORANGE)
    _squares(right, x[kept], y[kept], picture.fitted[kept], BLUE)
    marks.level_line(left, y.mean(), color=RED, linewidth=1.6, zorder=4)
    # With correlated errors, R² is that of the mean model.
    lines = [(band.x, mean_curve(picture, at)) for at, band in enumerate(picture.bands)]
    for line in lines if has_curves(picture) else [(x[kept], x[kept])]:
        marks.curve(right, *line, color=BLUE)
    share = f"{100 * (1 - r2):.3g}%" if r2 < 1 - 1e-6 else "next to none"
    caption = (
        f"What R² means. Each square stands on one point’s miss. The squares about the fit have "
        f"{share} of the area of those about the mean; R² is the share that is gone."
    )
    if r2 <= 0:
        caption = "What R² means. The squares about the fit are no smaller than the others."
    return sheet, caption + (f" {len(kept)} points are drawn." if len(kept) < len(x) else "")


def _squares(plot: Plot, x: Array, y: Array, centre: Array, colour: str) -> None:
    # In fractions of the panel, where a square is square whatever the scale of x.
    near, tip = plot.x.fraction(x), plot.y.fraction(y)
    base = plot.y.fraction(plot.y.confine(centre))
    far = near + np.where(near < 0.5, 1, -1) * np.abs(tip - base) * plot.height / plot.width
    corners = np.stack([[near, tip], [far, tip], [far, base], [near, base]]).transpose(2, 0, 1)
    shapes = PolyCollection(
        list(corners),
        transform=plot.axes.transAxes,
        facecolor=(colour, float(np.clip(2 / len(x), 0.03, 0.2))),
        edgecolor=(colour, 0.4),
        linewidth=0.4,
    )
    plot.axes.add_collection(shapes, autolim=False)
    marks.cloud(plot, x, y)
