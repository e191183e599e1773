"""Figures that set the fits of one response beside each other."""

import numpy as np

from regpipe.figures import marks
from regpipe.figures.fit import truth
from regpipe.figures.scales import named_scale, scale_of
from regpipe.figures.sheet import Panel, Sheet
from regpipe.figures.style import BLUE, GREEN, RED, SLATE, stroke
from regpipe.figures.subject import Drawing, Subject
from regpipe.results import Picture

_MOST_CURVES = 6
_MOST_REFITS = 20
_ERRORS = (
    ("train_rmse", "training", SLATE, "o"),
    ("cv_rmse", "cross-validated", BLUE, "s"),
    ("fresh_rmse", "fresh", RED, "^"),
)


def errors(subject: Subject) -> Drawing:
    """Training, cross-validated and fresh error against the number of parameters."""
    table = subject.view.table("fits")
    columns = ["parameters", "gap_error", *(column for column, *_ in _ERRORS)]
    table = table[table["status"] != "failed"].groupby("fit", sort=False)[columns].median()
    table = table.dropna(subset="train_rmse").sort_values("parameters", kind="stable")
    shown = [entry for entry in _ERRORS if table[entry[0]].notna().any()]
    if len(table) < 2 or len(shown) < 2:
        return None
    unseen, gap = shown[-1][0], table["gap_error"].to_numpy()
    values = table[[column for column, *_ in shown]].to_numpy()
    typical = np.nanmedian(values)
    ceiling = 10 * max(table["train_rmse"].max(), np.nanmin(table[unseen]))
    bars = np.concatenate([table[unseen] - gap, table[unseen] + gap])
    held = np.concatenate([values.ravel(), bars[bars > typical / 3]])
    held = held[(held <= ceiling) & (held >= 1e-6 * typical)]
    log = bool(held.min() > 0 and held.max() > 6 * held.min())
    up = scale_of("root-mean-square error", held, log=log)
    names = [f"{name} ({count:.3g})" for name, count in table["parameters"].items()]
    sheet = Sheet((2.3, [Panel(named_scale("fit (number of parameters)", names), up)]))
    plot, places = sheet.plots[0], np.arange(len(table), dtype=float)
    for offset, (column, label, colour, marker) in enumerate(shown, start=-1):
        x, error = places + 0.07 * offset, table[column].to_numpy()
        look = marks.dot(colour, marker, 5.5) | {"linestyle": "-", "linewidth": 0.8}
        marks.curve(plot, x, error, **look)
        sheet.key(label, **look)
        if column == unseen:
            marks.segments(plot, (x, x), (error - gap, error + gap), color=colour, linewidth=1.2)
        if (off := error > up.high).any():
            beyond = marks.ring(colour, marker, 5.5) | {"clip_on": False}
            marks.points(plot, x[off], np.full(off.sum(), up.high), beyond)
            sheet.key("off the scale", **marks.ring(SLATE, marker, 5.5))
    if subject.view.selections and subject.view.leading in table.index:
        place = table.index.get_loc(subject.view.leading)
        plot.axes.axvspan(place - 0.35, place + 0.35, color=GREEN, alpha=0.13, linewidth=0)
        sheet.key("selected", **marks.swatch(GREEN, 0.2))
    caption = (
        "Error against complexity. More parameters lower the training error; only the error on "
        "unseen points shows whether they help. A bar is the standard error of the gap."
    )
    return sheet, caption + (" Medians over the groups." if subject.measurements.grouped else "")


def curves(subject: Subject) -> Drawing:
    pictures = _with_one_curve(subject)
    if len(_quantiles(subject)) > 1:
        pictures = {name: one for name, one in pictures.items() if _quantile(one) in (None, 0.5)}
    if len(pictures) < 2:
        return None
    first = [name for name in pictures if name == subject.view.leading]
    others = [name for name in pictures if name not in first]
    names = first + [others[at] for at in marks.even_sample(len(others), _MOST_CURVES - len(first))]
    picture = pictures[names[0]]
    sheet = Sheet((2.5, [Panel(*subject.curve_scales(picture))]))
    plot = sheet.plots[0]
    subject.backdrop(plot, picture)
    for index, name in enumerate(names):
        band, look = pictures[name].bands[0], stroke(index) | {"linewidth": 1.3 if index else 2.2}
        marks.curve(plot, band.x, band.estimate, **look)
        sheet.key(name, **look)
    truth(sheet, plot, picture)
    some = f"{len(names)} of the {len(pictures)}" if len(names) < len(pictures) else "The"
    return sheet, f"{some} fitted curves, over the points."


def bundles(subject: Subject) -> Drawing:
    """The leading fit refitted many times, beside the fit that moves most."""
    pictures = {name: one for name, one in subject.drawn.items() if "bundle" in one.details}
    pictures = {name: one for name, one in pictures.items() if one.bands}
    if not pictures:
        return None
    restless = max(pictures, key=lambda name: np.nan_to_num(subject.view.fits[name].curve_shift))
    names = [name for name in dict.fromkeys([subject.view.leading, restless]) if name in pictures]
    scales = subject.curve_scales(pictures[restless])
    panels = [Panel(*scales, str(name), y_ticks=not index) for index, name in enumerate(names)]
    sheet = Sheet((2.3, panels))
    for name, plot in zip(names, sheet.plots, strict=True):
        picture = pictures[str(name)]
        x = picture.bands[0].x
        kept = marks.even_sample(len(x), 70)
        subject.backdrop(plot, picture)
        for refit in picture.details["bundle"][:_MOST_REFITS]:
            marks.curve(plot, x[kept], refit[kept], color=BLUE, alpha=0.3, linewidth=0.7)
        sheet.key("refitted", color=BLUE, alpha=0.6, linewidth=0.9)
        truth(sheet, plot, picture)
    caption = "The curve refitted on fresh or resampled data. A tight bundle is a stable fit."
    return sheet, caption + (f" Of all the fits, {restless} moves most." if len(names) > 1 else "")


def fan(subject: Subject) -> Drawing:
    quantiles = _quantiles(subject)
    if len(quantiles) < 2:
        return None
    pictures = [quantiles[level] for level in sorted(quantiles)]
    across, up = subject.curve_scales(pictures[0])
    sheet = Sheet((2.6, [Panel(across, up)]))
    plot = sheet.plots[0]
    subject.backdrop(plot, pictures[0])
    bands = [picture.bands[0] for picture in pictures]
    for low, high in zip(bands[: len(bands) // 2], reversed(bands), strict=False):
        marks.shade(plot, low.x, low.estimate, np.interp(low.x, high.x, high.estimate), BLUE, 0.1)
    for index, (level, band) in enumerate(zip(sorted(quantiles), bands, strict=True)):
        look = stroke(index) | {"linewidth": 2.0 if level == 0.5 else 1.3}
        marks.curve(plot, band.x, band.estimate, **look)
        sheet.key(f"{100 * level:g}%", **look)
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


def _quantile(picture: Picture) -> float | None:
    return (
        float(np.ravel(picture.details["quantile"])[0]) if "quantile" in picture.details else None
    )


def _quantiles(subject: Subject) -> dict[float, Picture]:
    levels = [(_quantile(picture), picture) for picture in _with_one_curve(subject).values()]
    return {level: picture for level, picture in reversed(levels) if level is not None}
