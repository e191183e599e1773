"""Which noise the fits took, in words. It is decided from the data, so the results say it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from regpipe.config.methods import METHODS
from regpipe.config.schema import CommonError, DatasetSpec, ErrorPart, parts_of
from regpipe.errors import listing
from regpipe.figures.view import GROWTH, View
from regpipe.report import numbers, units
from regpipe.types import Dataset, Measurements

_FAMILIES = {"poisson": "Poisson", "binomial": "binomial"}
_NOISES = {
    "given": "errors as given",
    "proportional": "scatter in proportion to the response",
    "growing": "scatter that grows with the response",
    "poisson": "Poisson counts",
    "binomial": "binomial proportions",
}
_WEIGHTS = {
    "proportional": "scatter fitted as a share of the curve",
    "growing": "scatter fitted as a power of the curve",
}
_SPREADS = {
    "y_scatter": "",
    "scatter_share": "",
    "sample_scatter": " between samples",
    "reading_scatter": " between readings",
}
WORDED = (*GROWTH, *_SPREADS, "dispersion")  # the rows of `coefficients` that `in_brief` gives


def method(fit: Any, data: Dataset) -> str:
    """Of a row of `fits`, to follow "fitted by"."""
    known, noise = METHODS[fit.method], fit.noise or data.stated.noise
    if not known.automatic:
        return known.title + f" with {_WEIGHTS['growing']}" * (fit.noise == "growing")
    if family := _FAMILIES.get(noise):
        return f"{family} maximum likelihood" if data.absolute else f"quasi-{family} likelihood"
    from_curve = "error bars taken from the fitted curve" * bool(data.stated.of_curve)
    parts = [
        "a random error for each sample" * (data.samples is not None),
        _WEIGHTS.get(noise, from_curve),
        "errors common to all points" * data.stated.has_common,
    ]
    return _estimator(noise, data) + f" with {listing(filter(None, parts))}" * any(parts)


def _estimator(noise: str, data: Dataset) -> str:
    if data.limits is not None:
        return "censored (Tobit) maximum likelihood"
    if data.samples is not None:
        return "restricted maximum likelihood (REML)"
    if data.x_error:
        return "orthogonal distance regression"
    if data.covariance is not None or data.stated.has_common:
        return "generalised least squares"
    return "weighted least squares" if noise in _WEIGHTS else "least squares"


def methods(fits: pd.DataFrame, data: Dataset) -> Counter[str]:
    """How many of these rows were fitted in each way. Failures count only if all failed."""
    return _tally(fits, method, data) or _tally(fits, method, data, failed=True)


def taken(fits: pd.DataFrame, data: Dataset) -> str:
    """A few words for these rows, one for each group; none if the scatter is plain and even."""
    counts = _tally(fits, _noise, data)
    if len(counts) < 2:
        return next(iter(counts), "")
    plainest, *others = sorted(counts, key=len)
    if plainest and len(others) == 1 and others[0].endswith(f" and {plainest}"):
        added, groups = others[0].removesuffix(f" and {plainest}"), counts[others[0]]
        return f"{plainest}, and in {numbers.counted(groups, 'group')} also {added}"
    return ", and ".join(
        f"{words or 'even scatter'} in {numbers.counted(count, 'group')}"
        for words, count in counts.most_common()
    )


class _Kind(NamedTuple):
    method: str
    noise: str
    status: str


def _tally(
    fits: pd.DataFrame, words: Callable[[Any, Dataset], str], data: Dataset, failed: bool = False
) -> Counter[str]:
    counts: Counter[str] = Counter()
    kinds = Counter(map(_Kind, *(fits[name].tolist() for name in _Kind._fields)))
    for kind, count in kinds.items():
        if (kind.status == "failed") == failed:
            counts[words(kind, data)] += count
    return counts


def _noise(fit: Any, data: Dataset) -> str:
    known, words = METHODS[fit.method], _NOISES.get(fit.noise, "")
    if not known.automatic:
        at_readings = known.needs and known.weighs_by_readings and data.stated.of_curve
        return "error bars at the readings" if at_readings else words
    if fit.noise in _FAMILIES:
        return "quasi-" * (not data.absolute) + words
    if fit.noise == "given" and data.stated.of_curve:
        words = "error bars that follow the curve"
    parts = [
        words,
        "an error common to all points" * data.stated.has_common,
        "an error shared by the readings of a sample" * (data.samples is not None),
        "some readings that are only limits" * (data.limits is not None),
    ]
    return listing(filter(None, parts))


def _sizes(noise: str, coefficients: pd.DataFrame, unit: str) -> str:
    """The noise's fitted values, among the rows of one fit to one group."""
    rows = coefficients[coefficients["kind"] == "noise"].dropna(subset="estimate")
    values = dict(zip(rows["parameter"], rows["estimate"], strict=True))
    if "dispersion" in values:
        return f"dispersion {_short(values['dispersion'])}"
    if GROWTH[0] in values:  # any other size is then that at the top of the curve
        return (
            f"standard deviation {_growth(values)}{f', in {unit}' * bool(unit)}"
            + " between readings" * ("sample_scatter" in values)
        )
    factor, unit = (
        (100, "% of the curve") if noise == "proportional" else (1, units.after("", unit))
    )
    parts = [_short(factor * values[k]) + unit + of for k, of in _SPREADS.items() if k in values]
    return f"standard deviation {listing(parts)}" if parts else ""


def _growth(values: Mapping[str, float]) -> str:
    factor, floor, power, baseline = (_short(values[name]) for name in GROWTH)
    size = "|curve|" if baseline == "0" else "|curve − baseline|"
    size = size if floor == "0" else f"({floor} + {size})"
    return f"{factor} × {size}" + f"^{power}" * (power != "1")


def _short(value: float) -> str:
    return numbers.trimmed(value, 2)(value)


def units_of(noise: str, data: Measurements) -> dict[str, str]:
    """Of the rows of `coefficients` that belong to the noise."""
    unit, along = units.of_column(data, data.response), data.rows.numeric
    sizes = ["scatter_floor", "scatter_baseline"]
    if noise != "proportional":
        sizes += ["y_scatter", "sample_scatter", "reading_scatter"]
    if noise in ("even", "given"):
        sizes += ["gp_amplitude", "gp_noise"]
    length = units.of_column(data, along[0]) if len(along) == 1 else ""
    return dict.fromkeys(sizes, unit) | {"gp_length": length}


def assumed(view: View, data: Dataset) -> str:
    """For the methods: the noise of the leading fit, even if it is the plainest."""
    if view.leading is None:
        return ""
    fits, known = view.foremost, METHODS[view.fits[view.leading].method]
    words = taken(fits, data)
    if fits["noise"].isin(["", "even"]).all():
        kind = "correlated" if known.correlated else "independent" * (data.samples is None)
        kind += " Gaussian" * (not known.robust)
        even = f"{kind.strip()} scatter of even size, estimated from the data".strip()
        words = ", with ".join(filter(None, [even, words]))
    elif words.startswith("error") and not known.robust:
        words = f"Gaussian, with {words}"
    which = "selected" if view.selections else "nearest"
    return f"The noise model{f' of the {which} fit' * (len(view.fits) > 1)} was {words}." * bool(
        words
    )


def in_brief(fits: pd.DataFrame, view: View, data: Measurements) -> str:
    """As `taken`, and for a single row with the fitted values."""
    words = [taken(fits, data.rows)]
    if len(fits) == 1:
        rows = view.table("coefficients", fits["fit"].iloc[0])
        words.append(_sizes(fits["noise"].iloc[0], rows, units.of_column(data, data.response)))
    return "; ".join(filter(None, words))


def sentences(spec: DatasetSpec, view: View) -> Iterator[str]:
    """For the methods: the errors that the keys state, and the scatter that was fitted."""
    in_y, in_x = parts_of(spec.y_error), spec.x_error_parts
    sources = [f"errors of the response ({_parts(in_y)})"] * bool(in_y)
    sources += ["given covariances"] * (spec.covariance is not None)
    if sources:
        scale = "relative, with the scatter setting the scale"
        scale = "known" if spec.errors == "absolute" else scale
        yield f"Weighted fits took the {' plus the '.join(sources)} as {scale}."
    if in_x:
        own = any(isinstance(part, str) for part in in_x)
        only = ", which only orthogonal distance regression allows for" * own
        yield f"The predictors had errors too ({_parts(in_x)}){only}."
    if spec.out_of is not None:
        yield f"The response was taken as a proportion, out of {spec.out_of}."
    if spec.replicate_of is not None:
        yield f"Rows with the same {spec.replicate_of} were readings of one sample."
    growing = view.table("fits").query("noise == 'growing'")
    if len(growing):
        cause = (
            "The scatter was found to grow"
            if spec.noise == "auto"
            else "The scatter was taken to grow"
        )
        count, groups = growing["group"].nunique(), view.table("fits")["group"].nunique()
        yield (
            f"{cause} with the response{f' in {count:,} of {groups:,} groups' * (groups > 1)}. Its "
            "standard deviation was fitted as factor × (floor + |curve − baseline|)^power, with "
            "one shape for all candidates, and the intervals allow for their uncertainty."
        )


def _parts(parts: tuple[ErrorPart, ...]) -> str:
    return listing(
        (f"{p.common} common to all points" if isinstance(p, CommonError) else p for p in parts),
        len(parts),
    )
