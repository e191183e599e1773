"""One fit: its curve and residuals, and what its R² means."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from regpipe.figures.labels import name_points
from regpipe.figures.panel import Panel, even_sample
from regpipe.figures.scales import Scale, scale_of
from regpipe.figures.shapes import VECTOR_POINTS
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import (
    BLUE,
    GUIDE,
    INK,
    ORANGE,
    RED,
    SLATE,
    TRUTH,
    dot,
    ring,
    stroke,
    swatch,
)
from regpipe.figures.subject import (
    ALL_POINTS,
    Drawing,
    Subject,
    error_bars,
    has_curves,
    mean_curve,
    scatter,
)
from regpipe.figures.view import of_counts
from regpipe.results import Picture
from regpipe.types import Array, Dataset

_MOST_SQUARES = 100
_MOST_NAMED = 5  # flagged points that are labelled with their line
_MOST_SUMMANDS = 7  # that get a colour and a key each


def fit(subject: Subject, name: str, picture: Picture) -> Drawing:
    x, across, up = placing(subject, picture)
    main = Panel(across, up)
    spread = scale_of("residual (σ)", picture.residuals, [-2.5, 2.5])
    count, has_residuals = len(picture.residuals), bool(np.isfinite(picture.residuals).any())
    expected = scale_of("if Gaussian", _normal_scores([0, count - 1], count))
    below, normal = Panel(across, spread, share=2.2), Panel(expected, spread)
    sheet = Sheet((2.3, [main]), (1.15, [below, normal])) if has_residuals else Sheet((2.3, [main]))
    points_and_curves(subject, main, picture)
    mark_outliers(main, x, picture.y, picture)
    _name_outliers(main, x, picture, subject.measurements.rows)
    if has_residuals:
        below.level_line(0)
        scatter(below, x, picture.residuals, subject.series(picture.x), picture.limits)
        mark_outliers(below, x, picture.residuals, picture)
        _normal_plot(normal, picture)
    return sheet, _caption(subject, name, picture, has_residuals)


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
    # A curve that leaves the points a little is shown whole. A wild one runs off the panel.
    curves = np.concatenate([band.estimate for band in picture.bands])
    curves = curves if np.abs(up.fraction(curves) - 0.5).max() < 1 else curves[:0]
    limits = np.concatenate([limits, curves, *(one.values for one in picture.summands)])
    return replace(up, low=limits.min(initial=up.low), high=limits.max(initial=up.high))


def points_and_curves(
    subject: Subject, panel: Panel, picture: Picture, brief: bool = False
) -> None:
    """If `brief`, with no more than each curve and its confidence band."""
    series = subject.series(picture.x)
    x = picture.x[subject.along] if has_curves(picture) else picture.fitted
    x_error = picture.x_error.get(subject.along) if has_curves(picture) else None
    error_bars(panel, x, picture.y, x_error, picture.y_error, picture.limits)
    scatter(panel, x, picture.y, series, picture.limits, picture.samples)
    if not has_curves(picture):
        ends = [panel.y.low, panel.y.high]
        panel.curve(ends, ends, "observed = fitted", color=BLUE)
        return
    colours = {one.name: one.colour for one in series if one.name}
    alone = len(picture.bands) == 1
    bands = picture.trends if brief and picture.trends else picture.bands
    key_colour = SLATE if colours else BLUE
    panel.key("fit", color=key_colour)
    for band in (band for band in bands if band.level in colours or not colours):
        colour = colours.get(band.level, BLUE)
        panel.curve(band.x, band.estimate, color=colour, linewidth=1.1 if picture.trends else 1.6)
        if panel.shade(band.x, band.lower, band.upper, colour, 0.22):
            panel.key(band_name(picture), **swatch(key_colour, 0.3))
        limits = band.prediction_lower, band.prediction_upper
        if alone and not brief and panel.shade(band.x, *limits, colour, 0.09):
            panel.key(band_name(picture, "prediction"), **swatch(key_colour, 0.1))
    if brief:
        return
    for band in picture.trends:
        colour, key_colour = colours.get(band.level, RED), SLATE if colours else RED
        panel.curve(band.x, band.estimate, color=colour, linestyle="--")
        panel.key("trend", color=key_colour, linestyle="--")
        if panel.shade(band.x, band.lower, band.upper, colour, 0.14):
            panel.key(f"{band_name(picture)} of the trend", **swatch(key_colour, 0.2))
    if alone:
        _summands(panel, picture)
        truth(panel, picture)


def band_name(picture: Picture, kind: str = "") -> str:
    kind = kind or ("credible" if picture.credible else "confidence")
    return f"{100 * picture.confidence:g}% {kind}"


def _summands(panel: Panel, picture: Picture) -> None:
    few = len(picture.summands) <= _MOST_SUMMANDS
    for index, term in enumerate(picture.summands, start=1):
        label, look = (term.label, stroke(index)) if few else ("terms of the sum", stroke(1))
        if term.is_background:
            label, look = term.label, {"color": INK, "linestyle": (1, 1.5)}
        panel.curve(picture.bands[0].x, term.values, label, linewidth=1.2, zorder=3.5, **look)


def truth(panel: Panel, picture: Picture, origin: Array | float = 0.0) -> None:
    if picture.truth is not None:
        panel.curve(picture.bands[0].x, picture.truth - origin, "truth", zorder=5, **TRUTH)


def mark_outliers(panel: Panel, x: Array, y: Array, picture: Picture) -> None:
    weights = np.ones(len(y)) if picture.robust_weights is None else picture.robust_weights
    flagged = np.flatnonzero([] if picture.flagged is None else picture.flagged)
    for label, some, look in (
        ("weight under ½", np.flatnonzero(weights < 0.5), ring(ORANGE, "s", 6.5)),
        ("outlying or influential", flagged, ring(RED, size=11)),
    ):
        if some.size:
            some = some[even_sample(len(some), VECTOR_POINTS)]
            panel.points(x[some], y[some], label, clip_on=False, **look)


def _name_outliers(panel: Panel, x: Array, picture: Picture, rows: Dataset) -> None:
    flagged = np.flatnonzero([] if picture.flagged is None else picture.flagged)
    if len(flagged) <= _MOST_NAMED:
        names = [rows.naming(picture.lines[[i]].astype(int)) for i in flagged]
        name_points(panel, x[flagged], picture.y[flagged], names, RED)


def _normal_plot(panel: Panel, picture: Picture) -> None:
    residuals = np.sort(picture.residuals)
    count = len(residuals)
    # The tails are what the plot is for; the middle can be thinned.
    tail = np.arange(min(count, 20))
    kept = np.unique(np.concatenate([tail, count - 1 - tail, even_sample(count, 60)]))
    ends = [panel.x.low, panel.x.high]
    panel.curve(ends, ends, **GUIDE)
    panel.points(_normal_scores(kept, count), residuals[kept], **dot(size=2.8))


def _normal_scores(ranks: ArrayLike, count: int) -> Array:
    """What the residuals of these ranks would be if they were Gaussian."""
    return ndtri(np.add(ranks, 0.5) / count)


def _caption(subject: Subject, name: str, picture: Picture, has_residuals: bool) -> str:
    words = [
        "The points and the fit." if has_curves(picture) else "Observed against fitted values."
    ]
    if picture.summands:
        raised = ", each on top of the dotted line" * any(one.raised for one in picture.summands)
        words.append(f"The broken lines are terms of the sum{raised}.")
    if picture.trends:
        words.append("The trend is the model alone; the fit adds the correlated errors.")
    if subject.measurements.grouped:
        words.insert(0, f"Group {picture.group}.")
    elif len(picture.y) < subject.measurements.rows.n:
        words.append(f"An even sample of {len(picture.y):,} points is drawn.")
    if has_residuals:
        words.append("Below, the residuals in standard deviations, which should show no pattern.")
        words += _residuals_in_words(subject, name, picture)
    return " ".join(words)


def _residuals_in_words(subject: Subject, name: str, picture: Picture) -> list[str]:
    if of_counts(subject.view.fits[name]):
        exact = subject.measurements.rows.absolute
        kind = "randomised quantile" if exact else "scaled deviance"
        return [
            f"They are {kind} residuals.",
            "Sorted (right), they follow the line if the noise is as assumed.",
        ]
    words = ["Sorted (right), they follow the line if they are Gaussian."]
    if picture.limits is not None and picture.limits.any():
        words.append("A limit has a randomised quantile residual, drawn at random from beyond it.")
    return words


def squares(subject: Subject, name: str) -> Drawing:
    picture, r2 = subject.drawn[name], subject.view.fits[name].r2
    if not np.isfinite(r2):
        return None
    x, across, _ = placing(subject, picture)
    y, up = picture.y, scale_of(subject.response, picture.y)
    across = across if has_curves(picture) else scale_of(across.label, x)
    left = Panel(across, up, "About the mean")
    right = Panel(across, up, f"About {name}")
    sheet = Sheet((2.3, [left, right]))
    kept = np.argsort(x, kind="stable")[even_sample(len(x), _MOST_SQUARES)]
    _squares(left, x[kept], y[kept], np.full(len(kept), y.mean()), ORANGE)
    limits = np.zeros(len(y)) if picture.limits is None else picture.limits
    met = limits * (y - picture.fitted) < 0  # a limit is missed only from its wrong side
    _squares(right, x[kept], y[kept], np.where(met, y, picture.fitted)[kept], BLUE)
    for panel in (left, right):
        scatter(panel, x[kept], y[kept], [ALL_POINTS], limits[kept])
    left.level_line(y.mean(), color=RED, linewidth=1.6, zorder=4)
    # With correlated errors, R² is that of the mean model.
    lines = [(band.x, mean_curve(picture, at)) for at, band in enumerate(picture.bands)]
    for line in lines if has_curves(picture) else [(x[kept], x[kept])]:
        right.curve(*line, color=BLUE)
    share = f"{100 * (1 - r2):.3g}%" if r2 < 1 - 1e-6 else "next to none"
    caption = (
        f"What R² means. Each square stands on one point’s miss. The squares about the fit have "
        f"{share} of the area of those about the mean; R² is the share that is gone."
    )
    if r2 <= 0:
        caption = "What R² means. The squares about the fit are no smaller than the others."
    if subject.view.fits[name].noise not in ("", "even"):
        caption += " R² weighs all points alike, and the fit does not."
    return sheet, caption + (f" {len(kept)} points are drawn." if len(kept) < len(x) else "")


def _squares(panel: Panel, x: Array, y: Array, centre: Array, colour: str) -> None:
    # On the sheet, where a square is square whatever the scale of x.
    near, tip = panel.places(x, y).T
    base = panel.places(x, panel.y.confine(centre))[:, 1]
    far = near + np.where(panel.x.fraction(x) < 0.5, 1, -1) * np.abs(tip - base)
    corners = np.stack([[near, tip], [far, tip], [far, base], [near, base]]).transpose(2, 0, 1)
    alpha = float(np.clip(2 / len(x), 0.03, 0.2))
    panel.fill(list(corners), colour, alpha, edge=0.4, edge_alpha=0.4, stacked=True)
