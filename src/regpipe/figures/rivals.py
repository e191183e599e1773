"""Figures that set the fits of one response beside each other."""

import numpy as np

from regpipe.figures import marks
from regpipe.figures.fit import truth
from regpipe.figures.scales import scale_of
from regpipe.figures.sheet import Panel, Sheet
from regpipe.figures.style import BLUE, stroke
from regpipe.figures.subject import Drawing, Subject, has_curves, mean_curve
from regpipe.results import Picture

_MOST_CURVES = 7
_MOST_REFITS = 20
_FIRST_FIT = stroke(1) | {"linewidth": 1.3}
_THIN = 0.04  # of the axis: a bundle that would read as one line


def curves(subject: Subject) -> Drawing:
    pictures = _with_one_curve(subject)
    if len(_quantiles(subject)) > 1:
        pictures = {name: one for name, one in pictures.items() if one.quantile in (None, 0.5)}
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
        marks.curve(plot, band.x, mean_curve(pictures[name]), **look)
        sheet.key(name, **look)
    truth(sheet, plot, picture)
    some = f"{len(names)} of the {len(pictures)}" if len(names) < len(pictures) else "The"
    return sheet, f"{some} fitted curves, over the points."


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
        up = scale_of("refit − fit", *departures)
    sheet = Sheet((2.3, [Panel(across, up, name, y_ticks=name == names[0]) for name in names]))
    for name, plot in zip(names, sheet.plots, strict=True):
        picture = pictures[name]
        x, origin = picture.bands[0].x, mean_curve(picture) if thin else 0.0
        kept = marks.even_sample(len(x), 151)
        if thin:
            marks.level_line(plot, 0)
        else:
            subject.backdrop(plot, picture)
        bundle = refitted[name][:_MOST_REFITS] - origin
        alone = len(bundle) == 1  # on a `fresh` file, and it shows a shift only beside the fit
        if alone and not thin:
            marks.curve(plot, x[kept], mean_curve(picture)[kept], **_FIRST_FIT)
            sheet.key("fit", **_FIRST_FIT)
        look = {"color": BLUE, "alpha": 1.0 if alone else 0.35, "linewidth": 1.5 if alone else 0.7}
        for refit in bundle:
            marks.curve(plot, x[kept], refit[kept], **look)
        sheet.key("refitted", **look if alone else look | {"alpha": 0.6, "linewidth": 0.9})
        truth(sheet, plot, picture, origin)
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


def _quantiles(subject: Subject) -> dict[float, Picture]:
    pictures = reversed(_with_one_curve(subject).values())
    return {picture.quantile: picture for picture in pictures if picture.quantile is not None}
