"""The sentences of the methods that follow from the fits. The rest are in methods.html."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import count, takewhile

from regpipe.config.fits import AUTO, fits_of
from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec, DefaultFit, FitSpec
from regpipe.errors import listing
from regpipe.figures.view import STEPWISE, View
from regpipe.models.expansion import expanded, named_model
from regpipe.models.terms import degree_of
from regpipe.report import across, choice, noise, numbers, units
from regpipe.report.inputs import ResponseSection
from regpipe.types import Dataset, Measurements

_SOLVERS = {
    "direct": "QR decomposition",
    "lm": "the Levenberg–Marquardt method",
    "newton": "Newton’s method",
    "gd": "gradient descent",
    "sgd": "stochastic gradient descent",
}
_LOW_DEGREES = {0: "a constant", 1: "a straight line"}
_KERNELS = {"exponential": "exponential", "gaussian": "Gaussian", "matern32": "Matérn 3/2"}
_LIKELIHOODS = {"reml": "restricted maximum likelihood", "ml": "maximum likelihood"}
_INTERVALS = {"wald": "Wald", "profile": "profile-likelihood"}
_EVERY = 10_000  # a methods paragraph leaves nothing out of a list


def fitted_by(view: View, name: str, data: Dataset) -> str:
    """The method and any unusual solver of a fit, to follow "fitted by"."""
    solver = view.fits[name].solver
    return _title(view, name, data) + (f", with {_SOLVERS[solver]}" if solver in STEPWISE else "")


def _title(view: View, name: str, data: Dataset) -> str:
    """Each group has a noise of its own, and so may have a method of its own."""
    ways = noise.methods(view.table("fits", name), data)
    return " or ".join(sorted(ways, key=len))


def selection_counts(view: View) -> str:
    return listing(f"{name} in {groups:,}" for name, groups in view.selections.items())


def fit_methods(spec: DatasetSpec, section: ResponseSection, view: View) -> str:
    fits = {name: fit for name, fit in fits_of(spec).items() if name in view.fits}
    sentences = [
        *noise.sentences(spec.for_response(section.summary.response), view),
        *_fit_sentences(fits, view, section.summary.rows),
        section.conclusion.validation * (len(fits) > 1),
        *_choice_sentences(fits, view, section.summary, spec.select),
        noise.assumed(view, section.summary.rows),
        _interval_sentence(view),
        *across.methods(view),
    ]
    return " ".join(filter(None, sentences))


def spoken(name: str) -> str:
    """A column in a sentence, where a bare number would read as a quantity."""
    return f"column {name}" if name.isdecimal() else name


def _fit_sentences(fits: Mapping[str, FitSpec], view: View, data: Dataset) -> Iterator[str]:
    by_method: dict[str, list[FitSpec]] = {}
    for name, fit in fits.items():
        by_method.setdefault(_title(view, name, data) + _remarks(fit), []).append(fit)
    by_opening: dict[str, list[str]] = {}
    for method, members in by_method.items():
        smoother = METHODS[members[0].method].smoother
        opening = "" if smoother else _models_were_fitted(members, data.x)
        by_opening.setdefault(opening, []).append(f"by {method}{_variants(members)}")
    for opening, methods in by_opening.items():
        how = listing(methods, _EVERY)
        if opening:
            yield f"{opening[0].upper()}{opening[1:]} {how}."
        else:
            yield f"The data were smoothed {how}, with the smoothness chosen from the data."
    if any(fit.model == AUTO for fit in fits.values()):
        yield (
            "The proposed formula came from a search of named models, and of sums and products of "
            "simple shapes."
        )
    if any(_searched(fit, view.fits[name].solver) for name, fit in fits.items()):
        yield "For nonlinear models, the global minimum was sought from many starting points."


def _searched(fit: FitSpec, solver: str) -> bool:
    # With errors in x even a linear model needs this solver, so it tells nothing of the model.
    nonlinear = solver == "lm" and METHODS[fit.method].needs != "x_error"
    return fit.search and nonlinear and _is_formula(fit.model)


def _is_formula(model: object) -> bool:
    if isinstance(model, dict):
        return any(map(_is_formula, model.values()))
    return isinstance(model, str) and model != "linear" and degree_of(model) is None


def _remarks(fit: FitSpec) -> str:
    method, remarks = METHODS[fit.method], []
    if "kernel" in method.keys:
        nugget = " and a nugget" if fit.nugget else ""
        remarks.append(f"{_KERNELS[fit.kernel]} kernel{nugget}, {_LIKELIHOODS[fit.likelihood]}")
    if fit.prior:
        remarks.append(f"prior {priors(fit)}")
    elif method.bayesian:
        remarks.append("weak conjugate prior")
    if fit.joint:
        own = "a scale of its own for each response that has no known errors"
        remarks.append(own if isinstance(fit, DefaultFit) else "the responses stacked as one")
    if fit.standard_errors == "hc3":
        remarks.append("HC3 standard errors")
    return f" ({'; '.join(remarks)})" if remarks else ""


def priors(fit: FitSpec) -> str:
    return ", ".join(f"{name} ~ N({one.mean:g}, {one.sd:g}²)" for name, one in fit.prior.items())


def _variants(fits: list[FitSpec]) -> str:
    """The quantiles or the solvers of fits that share a method."""
    if "quantile" in METHODS[fits[0].method].keys:
        levels = dict.fromkeys(numbers.percent(fit.quantile) for fit in fits)
        return f" (at {listing(levels, _EVERY)})"
    solvers = listing(dict.fromkeys(_SOLVERS[fit.solver] for fit in fits if fit.solver != "auto"))
    also = "also " if any(fit.solver == "auto" for fit in fits) else ""
    return f" ({also}solved by {solvers})" if solvers else ""


def _models_were_fitted(fits: list[FitSpec], predictors: Collection[str]) -> str:
    """The start of a sentence, in which three or more successive degrees are named as a range."""
    models = list(dict.fromkeys(_model(fit, predictors) for fit in fits))
    formulas = {_model(fit, predictors): _formula(fit.model, predictors) for fit in fits}
    for at, model in enumerate(models):
        formula = formulas[model]
        if formula in map(formulas.get, models[:at]):
            models[at] = "the same model" + (model.removeprefix(formula) or " unconstrained")
    verb = "were" if len(models) > 1 else "was"
    ladder = list(takewhile(models.__contains__, map(_polynomial, count())))
    if len(ladder) >= 3:
        others = [model for model in models if model not in ladder]
        models = [f"polynomials of degree 0 to {len(ladder) - 1}", *others]
    return f"{listing(models, _EVERY)} {verb} fitted"


def _model(fit: FitSpec, predictors: Collection[str]) -> str:
    terms = [f"{name} fixed at {value:g}" for name, value in fit.fixed.items()]
    for names, how in (
        (expanded(fit, predictors).bounds, "bounded"),
        (fit.shared, "shared by all groups"),
    ):
        terms += [f"{listing(names, _EVERY)} {how}"] * bool(names)
    terms += [f"{name} = {text}" for name, text in fit.let.items()]
    return _formula(fit.model, predictors) + (f" ({'; '.join(terms)})" if terms else "")


def _formula(model: object, predictors: Collection[str]) -> str:
    named = named_model(model, predictors)
    return f"the {model} model {named.formula}" if named else _model_name(model)


def _model_name(model: object) -> str:
    if isinstance(model, dict):
        return f"the joint model {listing((f'{y} = {f}' for y, f in model.items()), _EVERY)}"
    if model == AUTO:
        return "an automatically proposed formula"
    if _is_formula(model):
        return f"the model {model}"
    if isinstance(model, tuple):
        return f"a linear model with the terms {', '.join(model)}"
    degree = degree_of(model)
    return "a model linear in every predictor" if degree is None else _polynomial(degree)


def _polynomial(degree: int) -> str:
    return _LOW_DEGREES.get(degree, f"a polynomial of degree {degree}")


def _interval_sentence(view: View) -> str:
    kinds = [kind for kind in view.table("coefficients", view.leading)["interval"].unique() if kind]
    words = listing(_INTERVALS.get(kind, kind) for kind in kinds)
    return f"Parameters were given {words} intervals." if kinds else ""


def _choice_sentences(
    fits: Mapping[str, FitSpec], view: View, summary: Measurements, select: str
) -> Iterator[str]:
    named, winner = partial(_candidates, _descriptions(fits, view, summary.rows)), ""
    leading = fits.get(str(view.leading))
    if view.leading and leading:
        model = _model(leading, summary.rows.x) if leading.model else "a smooth curve"
        if leading.model == AUTO:
            found = _formula(view.fits[view.leading].model, summary.rows.x)
            model = f"the proposed formula, which was {found}"
            if len(fits) == 1 or not view.selections:
                yield f"The search proposed {found}."
        winner = f"{model}, fitted by {fitted_by(view, view.leading, summary.rows)}"
    each = len(summary.groups) > 1 and select == "each" and not (leading and leading.shared)
    yield from choice.sentences(view, named, winner, each)


def _descriptions(fits: Mapping[str, FitSpec], view: View, data: Dataset) -> dict[str, str]:
    """The fewest words that tell each candidate from the others."""

    def ways(name: str, fit: FitSpec) -> list[str]:
        title = _title(view, name, data)
        model = "the proposed formula" if fit.model == AUTO else _model_name(fit.model)
        if named_model(fit.model, data.x):
            model = f"the {fit.model} model"
        if not fit.model:
            return [title]
        variant = " with shared parameters" if fit.shared else " fitted to each group"
        return [model, f"{model} by {title}", model + variant * view.grouped]

    every = {name: ways(name, fit) for name, fit in fits.items()}
    counts = Counter(way for own in every.values() for way in set(own))
    return {
        name: next((way for way in own if counts[way] == 1), f"the fit “{name}”")
        for name, own in every.items()
    }


def _candidates(descriptions: Mapping[str, str], names: list[str]) -> str:
    """With the higher polynomials in one phrase."""
    said, opening = [descriptions.get(name, name) for name in names], "a polynomial of degree "
    degrees = [one.removeprefix(opening) for one in said if one.removeprefix(opening).isdecimal()]
    if len(degrees) > 1:
        said = [one for one in said if not one.removeprefix(opening).isdecimal()]
        said.append(f"polynomials of degree {listing(degrees, _EVERY)}")
    if len(said) > 1 and said == [f"the fit “{name}”" for name in names]:
        return f"the fits {listing((f'“{name}”' for name in names), _EVERY)}"
    return listing(said, _EVERY)


def ranges(summary: Measurements) -> str:
    rows = summary.rows
    return listing(
        f"{spoken(x)} from {units.after(_ends(*rows.x[x][0]), units.of_column(summary, x))}"
        + (f" since {summary.origins[x][0]}" if x in summary.origins else "")
        for x in rows.numeric
        if rows.n
    )


def _ends(low: float, high: float) -> str:
    """Four digits, and as many more as the two ends have in common."""
    shared = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    digits = min(16, 4 + max(0, int(shared)))
    return " to ".join(numbers.trimmed(end, digits)(end) for end in (low, high))
