"""Which columns are drawn on a logarithmic axis."""

from collections.abc import Mapping

import numpy as np

from regpipe.errors import InputError
from regpipe.types import Array, Measurements

_SAMPLE = 2_000  # rows, which show the spacing of any number
_GROUPS_TRIED = 9
_MOST_DOSES = 50


def log_axes(measurements: Measurements, stated: Mapping[str, str]) -> tuple[str, ...]:
    """As `axes` states them, and otherwise as the rows of all the groups suggest."""
    rows, response = measurements.rows, measurements.response
    columns = {name: rows.x[name][0] for name in rows.numeric} | {response: rows.y[0]}
    found = []
    for name, values in columns.items():
        if name in stated:
            if log := stated[name] == "log":
                _check(name, values, name == response)
        elif name == response:
            log = spans_decades(values)
        else:
            log = name not in measurements.origins and _suits_log(values, measurements)
        found += [name] * log
    return tuple(found)


def spans_decades(values: Array) -> bool:
    """Whether an even axis would squeeze most of the values into its first tenth."""
    if (low := values.min()) <= 0:
        return False
    high = values.max()
    return bool(high / 200 > low and np.median(_sample(values)) < 0.08 * high)


def is_dilution_series(values: Array) -> bool:
    """Whether the positive values rise by a roughly constant factor. A few steps may not."""
    doses = np.unique(_sample(values))
    doses = doses[doses > 0]
    steps, gaps = np.diff(np.log(doses)), np.diff(doses)
    if len(steps) < 3 or steps.sum() < np.log(15):
        return False
    usual = np.median(steps)
    odd = np.count_nonzero(np.abs(np.log(steps / usual)) > np.log(1.8))
    widening = np.mean(gaps[1:] > 1.1 * gaps[:-1])  # sampling times come in even runs
    return bool(usual > np.log(1.4) and odd <= len(steps) // 4 and widening > 0.6)


def _suits_log(x: Array, measurements: Measurements) -> bool:
    if x.min() < 0 or not x.any():
        return False
    doses = np.unique(_sample(x))
    if spans_decades(x) or is_dilution_series(doses):
        return True
    if 3 < len(doses) <= _MOST_DOSES and doses[0] == 0 and spans_decades(doses[1:]):
        return True
    # Each group may have been diluted from a stock of its own.
    filled = np.flatnonzero(measurements.sizes)
    tried = filled[:: -(-len(filled) // _GROUPS_TRIED)] if len(filled) > 1 else ()
    own = [is_dilution_series(x[measurements.starts[i] :][: measurements.sizes[i]]) for i in tried]
    return 2 * sum(own) > len(own)


def _sample(values: Array) -> Array:
    """Drawn at random, since a stride could fall in step with the design."""
    if len(values) <= _SAMPLE:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=_SAMPLE)]


def _check(name: str, values: Array, is_response: bool) -> None:
    """A zero dose is set off beside the axis, and readings lost in the noise lie on its edge."""
    remedy = f"Write `{name}: linear`, or leave those rows out with `where`."
    if not is_response and values.min() < 0:
        raise InputError(
            f"axes: '{name}' has negative values, down to {values.min():g}, which a logarithmic "
            f"axis cannot show. {remedy}"
        )
    lost = np.count_nonzero(values <= 0)
    if lost == len(values) or (is_response and 2 * lost > len(values)):
        raise InputError(
            f"axes: {lost:,} of the {len(values):,} values of '{name}' are zero or negative, which "
            f"a logarithmic axis cannot show. {remedy}"
        )
