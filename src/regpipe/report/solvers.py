"""Solvers side by side, and what correlated errors do to a fit's uncertainties."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from regpipe.figures.view import DESCENTS, View
from regpipe.report import numbers
from regpipe.report.tables import Table, numeric, words
from regpipe.results import Picture
from regpipe.types import Array

_CLOSE_CURVE = 0.03  # root-mean-square distance from the truth, as a share of its range
_FAR_COEFFICIENT = 0.2  # as a share of the coefficient
_ILL_CONDITIONED = 100


def side_by_side(view: View, names: list[str], pictures: list[Picture]) -> Table:
    """Where the true coefficients are known, they are a last row."""
    parameters = pictures[0].parameters if pictures else ()
    fits = [view.fits[name] for name in names]
    truth = [one.true_beta for one in pictures if one.true_beta is not None][:1]
    estimates = np.transpose([*(_estimates(view, name, parameters) for name in names), *truth])
    columns = [
        words("Fit", names + ["the truth"] * len(truth), "fit"),
        words("Solver", (fit.solver for fit in fits)),
        words("Status", (fit.status for fit in fits), "badge"),
        numeric("Steps", (fit.iterations for fit in fits), numbers.count),
        numeric("Sum of squares", (fit.rss for fit in fits), partial(numbers.number, digits=6)),
        *map(numeric, parameters, estimates),
    ]
    return Table(columns, remarks=[fit.message for fit in fits])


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
    sentences = [
        opening,
        "Over this range the model’s terms have nearly the same shape (the condition number is "
        f"about {numbers.count(float(f'{condition:.2g}'))}), so very different coefficients draw "
        "almost the same curve.",
    ]
    if _furthest(estimates, exact) is not None:
        sentences.append(
            "A descent soon settles the few combinations that move the curve, and barely moves "
            "along the others. Its steps become small long before it reaches the minimum, and more "
            "points would not change that."
        )
    if true is not None and (noisy := _furthest(exact, true)) is not None:
        sentences.append(
            "Nor does the exact minimum recover the truth from these points, as the same likeness "
            f"magnifies the noise: there “{picture.parameters[noisy]}” gets "
            f"{numbers.number(exact[noisy], 3)}. That error does shrink with more points."
        )
    return " ".join(sentences)


def against_independence(view: View, name: str, picture: Picture) -> Table | None:
    if (naive := picture.independent_errors) is None:
        return None
    parameters = picture.parameters
    errors = _estimates(view, name, parameters, "std_error")
    ratios = errors / np.where(naive > 0, naive, np.nan)
    values = {"If independent": naive, "With correlation": errors, "Ratio": ratios}
    columns = [numeric(*named, partial(numbers.number, digits=2)) for named in values.items()]
    note = (
        "Standard errors. Neighbours that err together tell less than independent points, "
        "so ignoring the correlation misstates each error by this ratio."
    )
    return Table([words("Parameter", parameters), *columns], note)


def _estimates(view: View, name: str, parameters: Sequence[str], column: str = "estimate") -> Array:
    rows = view.table("coefficients", name).set_index("parameter")
    return rows[column].reindex(parameters).to_numpy()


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
