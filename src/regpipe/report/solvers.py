"""Solvers side by side, and what correlated errors do to a fit's uncertainties."""

from functools import partial

import numpy as np

from regpipe.figures.view import DESCENTS, View
from regpipe.report import numbers
from regpipe.report.tables import Cell, HtmlRow, HtmlTable, badge, numeric, table
from regpipe.results import Picture
from regpipe.types import Array

_CLOSE_CURVE = 0.03  # root-mean-square distance from the truth, as a share of its range
_FAR_COEFFICIENT = 0.2  # as a share of the coefficient
_ILL_CONDITIONED = 100
_two_digits, _six_digits = (partial(numbers.number, digits=digits) for digits in (2, 6))


def side_by_side(
    view: View, names: list[str], pictures: list[Picture], links: dict[str, str]
) -> HtmlTable | None:
    parameters = pictures[0].parameters if pictures else ()
    rows = []
    for name in names:
        fit, estimates = view.fits[name], _estimates(view, name, parameters)
        cells = [Cell(name, link=links[name]), Cell(fit.solver), badge(fit.status)]
        cells += [numeric(fit.iterations, numbers.count), numeric(fit.rss, _six_digits)]
        rows.append(HtmlRow([*cells, *map(numeric, estimates)], fit.message))
    true = next((one.true_beta for one in pictures if one.true_beta is not None), None)
    if true is not None:
        rows.append(HtmlRow([Cell("the truth"), *[Cell()] * 4, *map(numeric, true)]))
    return table(["Fit", "Solver", "Status", "Steps", "Sum of squares", *parameters], rows)


def descent_in_words(view: View, name: str, picture: Picture) -> str:
    """Why a descent's curve can be right while its coefficients are not; empty if they are."""
    if view.fits[name].solver not in DESCENTS or picture.minimum is None:
        return ""
    estimates = _estimates(view, name, picture.parameters)
    exact, true = picture.minimum.beta, picture.true_beta
    worst = _furthest(estimates, exact if true is None else true)
    condition = picture.minimum.condition
    if worst is None or not condition > _ILL_CONDITIONED:
        return ""
    aim = f"the minimum has {numbers.number(exact[worst], 3)}"
    if true is not None:
        aim = f"the truth has {numbers.number(true[worst], 3)}"
    miss = f"“{picture.parameters[worst]}” gets {numbers.number(estimates[worst], 3)} where {aim}"
    distance = _distance_from_truth(picture)
    opening = f"The coefficients of “{name}” are off: {miss}."
    if distance < _CLOSE_CURVE:
        opening = (
            f"The curve of “{name}” matches the truth, to {numbers.number(100 * distance, 2)}% of "
            f"its range, yet its coefficients do not: {miss}."
        )
    words = [
        opening,
        "Over this range the model’s terms have nearly the same shape (the condition number is "
        f"about {numbers.count(float(f'{condition:.2g}'))}), so very different coefficients draw "
        "almost the same curve.",
    ]
    if _furthest(estimates, exact) is not None:
        words.append(
            "A descent soon settles the few combinations that move the curve, and barely moves "
            "along the others. Its steps become small long before it reaches the minimum, and more "
            "points would not change that."
        )
    if true is not None and (noisy := _furthest(exact, true)) is not None:
        words.append(
            "Nor does the exact minimum recover the truth from these points, as the same likeness "
            f"magnifies the noise: there “{picture.parameters[noisy]}” gets "
            f"{numbers.number(exact[noisy], 3)}. That error does shrink with more points."
        )
    return " ".join(words)


def against_independence(view: View, name: str, picture: Picture) -> HtmlTable | None:
    if picture.independent_errors is None:
        return None
    errors = view.table("coefficients", name).set_index("parameter")["std_error"]
    rows = []
    for parameter, naive in zip(picture.parameters, picture.independent_errors, strict=False):
        error = errors.get(parameter, np.nan)
        values = (naive, error, error / naive if naive > 0 else np.nan)
        rows.append(HtmlRow([Cell(parameter), *(numeric(value, _two_digits) for value in values)]))
    note = (
        "Standard errors. Neighbours that err together tell less than independent points, "
        "so ignoring the correlation misstates each error by this ratio."
    )
    return table(["Parameter", "If independent", "With correlation", "Ratio"], rows, note)


def _estimates(view: View, name: str, parameters: tuple[str, ...]) -> Array:
    rows = view.table("coefficients", name).set_index("parameter")
    return rows["estimate"].reindex(parameters).to_numpy()


def _furthest(values: Array, targets: Array) -> int | None:
    """Which value is furthest from its target, if any is far."""
    with np.errstate(all="ignore"):
        misses = np.nan_to_num(np.abs(values - targets) / np.abs(targets), posinf=0)
    return int(misses.argmax()) if misses.max() > _FAR_COEFFICIENT else None


def _distance_from_truth(picture: Picture) -> float:
    truth = picture.truth
    if truth is None or not np.ptp(truth):
        return np.inf
    return float(np.sqrt(np.mean(((picture.bands[0].estimate - truth) / np.ptp(truth)) ** 2)))
