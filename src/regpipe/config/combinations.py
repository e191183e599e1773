"""Checks that a dataset's keys have a meaning together. None of them needs the data."""

import re
import zoneinfo
from collections.abc import Iterator

from regpipe import limits
from regpipe.config.fits import AUTO, complete
from regpipe.config.joint import joint_problems, y_error_problems
from regpipe.config.methods import METHODS
from regpipe.config.noise import drawn_noise_problems, method_noise_problems, noise_problems
from regpipe.config.problems import Mistake
from regpipe.config.schema import DatasetSpec, FitSpec, GenerateSpec, WideSpec, share_in
from regpipe.errors import InputError, listing, suggest
from regpipe.expressions.parse import parse

# Mere words, as "power law", are meant as a name, and are looked up when the model is built.
WORDS = re.compile(r"[A-Za-z]\w{2,}([ –-]\w{3,})*", re.ASCII)
_POLYNOMIAL = re.compile(r"poly\s*\((.*)\)")
_FILE_KEYS = ("sheet", "table", "date_format", "timezone", "missing", "columns")
_DESCENT = ("gd", "sgd")
_SOLVERS_OF_KEY = {
    "learning_rate": _DESCENT,
    "tolerance": _DESCENT,
    "precondition": _DESCENT,
    "batch_size": ("sgd",),
    "max_iterations": ("auto", "lm", "newton", *_DESCENT),
}


def source_problems(dataset: DatasetSpec) -> Iterator[Mistake]:
    """What is wrong with where a config's dataset comes from."""
    if dataset.file is None and dataset.generate is None:
        yield Mistake((), "Give `file`, or `generate` to simulate data.", ("file", "generate"))
    if dataset.file is not None and dataset.generate is not None:
        yield Mistake(("generate",), "Give `file` or `generate`, not both.")


def dataset_problems(dataset: DatasetSpec) -> Iterator[Mistake]:
    yield from _column_problems(dataset)
    yield from _predictor_problems(dataset)
    if dataset.generate is not None:
        recipe = dataset.generate
        for problem in (*_generate_problems(recipe), *drawn_noise_problems(recipe, dataset)):
            yield problem.under("generate")
        for key in (*_FILE_KEYS, "fresh", "group_by", "categorical"):
            if getattr(dataset, key) and dataset.file is None:
                yield Mistake((key,), "This applies to a `file`, not to generated data.")
    if dataset.where is not None:
        yield from _unparsed(("where",), dataset.where, conditions=True)
    yield from _reading_problems(dataset)
    if dataset.reference and not dataset.may_have_groups:
        message = "There are no groups to compare. Add `group_by`, or remove `reference`."
        yield Mistake(("reference",), message, ("group_by", "file", "y"))
    yield from noise_problems(dataset)
    yield from y_error_problems(dataset)
    for name, fit in dataset.fits.items():
        if not name.strip():
            yield Mistake(("fits", name), "A fit needs a name.")
        yield from (problem.under("fits", name) for problem in _fit_problems(fit, dataset))


def _reading_problems(dataset: DatasetSpec) -> Iterator[Mistake]:
    for name, text in dataset.columns.items():
        if not name.strip():
            yield Mistake(("columns", name), "A column needs a name.")
        yield from _unparsed(("columns", name), text)
    if (zone := dataset.timezone) is not None:
        try:
            zoneinfo.ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            hint = suggest(zone, sorted(zoneinfo.available_timezones()))
            yield Mistake(("timezone",), f"'{zone}' is no zone such as Europe/Berlin. {hint}")


def _column_problems(dataset: DatasetSpec) -> Iterator[Mistake]:
    for key, role in (("x", "predictor"), ("y", "response")):
        if dataset.generate is None and not getattr(dataset, key):
            yield Mistake((), f"`{key}` is missing: name the {role} column.", (key, "generate"))
    if isinstance(dataset.y, WideSpec):
        yield from (problem.under("y") for problem in _wide_problems(dataset.y, dataset))
    listed = {key: getattr(dataset, key) for key in ("x", "y", "group_by", "categorical")}
    listed["y"] = () if isinstance(dataset.y, WideSpec) else dataset.y
    for key, columns in listed.items():
        if len(set(columns)) < len(columns):
            yield Mistake((key,), f"'{max(columns, key=columns.count)}' is listed twice.")
    for key in ("y", "group_by"):
        for name in listed[key]:
            if name in dataset.predictors:
                yield Mistake((key,), f"'{name}' is also a predictor. Remove it from one of them.")


def _wide_problems(wide: WideSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    if dataset.generate is not None:
        yield Mistake((), "Columns side by side apply to a `file`, not to generated data.")
    if bool(wide.replicates) == bool(wide.groups):
        message = (
            "List columns under either `replicates` or `groups`. For groups with replicates, "
            "write {groups: {control: [c1, c2], drug: [d1, d2]}}."
        )
        yield Mistake((), message, ("replicates", "groups"))
    for name, columns in wide.groups.items() if isinstance(wide.groups, dict) else ():
        if not (name.strip() and columns):
            yield Mistake(("groups", name), "A group needs a name and at least one column.")


def _predictor_problems(dataset: DatasetSpec) -> Iterator[Mistake]:
    predictors = dataset.predictors
    if not predictors:
        return
    by_name = dataset.x_error if isinstance(dataset.x_error, dict) else {}
    for key, listed in (("categorical", dataset.categorical), ("x_error", by_name)):
        for name in listed:
            if name not in predictors:
                yield Mistake((key,), _no_predictor(key, name, predictors))
    if (
        dataset.x_error is not None
        and not by_name
        and len(predictors) - len(dataset.categorical) > 1
    ):
        yield Mistake(("x_error",), f"Say whose error this is, as in {{{predictors[0]}: 0.1}}.")
    if not _several(dataset):
        return
    if dataset.max_degree is not None:
        yield Mistake(("max_degree",), _needs_one("The polynomial ladder", "list terms in a fit"))
    if isinstance(dataset.predict, tuple):
        yield Mistake(("predict",), _needs_one("A list of values", "name a file of points"))
    if dataset.invert:
        yield Mistake(("invert",), _needs_one("Finding x from y", "remove `invert`"))


def _no_predictor(key: str, name: str, predictors: tuple[str, ...]) -> str:
    if (key, name) == ("x_error", "common"):
        return "`common` takes one error and stands alone. List parts as in [0.1, {common: 2%}]."
    return f"'{name}' is not under `x`. {suggest(name, predictors)}"


def _generate_problems(generate: GenerateSpec) -> Iterator[Mistake]:
    if not generate.ranges:
        yield Mistake(("ranges",), "Give each predictor's range, as in {x: [0, 10]}.", ("ranges",))
    for name, (low, high) in generate.ranges.items():
        if low >= high:
            yield Mistake(("ranges", name), _reversed(low, high))
    yield from _unparsed(("truth",), generate.truth)
    for key in ("noise", "sample_noise"):
        if (text := getattr(generate, key)) is not None and share_in(text) is None:
            yield from _unparsed((key,), text)
    floor, ceiling = generate.limits or (None, None)
    if floor is not None and ceiling is not None and floor >= ceiling:
        yield Mistake(("limits",), _reversed(floor, ceiling))


def _fit_problems(given: FitSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    yield from _model_problems(given, dataset)
    yield from _parameter_problems(given)
    if given.method and given.method not in METHODS:
        hint = suggest(given.method, METHODS)
        if given.method in ("direct", "lm", "newton", *_DESCENT):
            hint = f"Write `solver: {given.method}`."
        yield Mistake(("method",), f"Unknown method '{given.method}'. {hint}")
        return
    fit = given if given.method else complete(given, dataset)
    stray = [key for key in _keys_given(given) if key not in ("method", *METHODS[fit.method].keys)]
    for key in stray:
        takers = listing((name for name, method in METHODS.items() if key in method.keys), 12)
        why = ", which has no parameters" if METHODS[fit.method].smoother else ""
        message = f"`{key}` does not apply to the method {fit.method}{why}, only to {takers}."
        yield Mistake((key,), message, ("method",))
    yield from _method_problems(fit, dataset)
    for key, message in (*_clashes(fit), *_sharing_clashes(fit, dataset)):
        if key not in stray:
            yield Mistake((key,), message, ("solver", "group_by"))


def _keys_given(fit: FitSpec) -> list[str]:
    """The keys that ask for something: `solver: auto` and an empty key do not."""
    return [key for key in sorted(fit.model_fields_set) if getattr(fit, key) not in (None, "auto")]


def _model_problems(fit: FitSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    for key in ("let", "derived"):
        for name, text in getattr(fit, key).items():
            yield from _unparsed((key, name), text)
    if fit.model == AUTO:
        yield from _proposal_problems(fit, dataset)
    elif fit.model == ():
        yield Mistake(("model",), "List at least one term, as in [1, x].")
    if isinstance(fit.model, tuple):
        for term in fit.model:
            if term not in dataset.predictors:
                yield from _unparsed(("model",), term)
    elif isinstance(fit.model, dict):
        yield from joint_problems(fit, dataset)
        yield from (
            Mistake(("model", response), problem.message)
            for response, model in fit.model.items()
            for problem in _formula_problems(model.strip(), dataset)
        )
    elif fit.model is not None:
        yield from _formula_problems(fit.model.strip(), dataset)


def _proposal_problems(fit: FitSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    remedy = "Run it once, and put the formula that it proposes under `model`."
    for key in ("start", "bounds", "fixed", "shared", "prior", "derived", "let"):
        if getattr(fit, key):
            yield Mistake((key,), f"The parameters of `model: auto` are not known yet. {remedy}")
    if not fit.search:
        yield Mistake(("search",), "`model: auto` is a search. Remove `search`.")
    if dataset.categorical:
        message = "`model: auto` takes no categorical predictor. Use `group_by`."
        yield Mistake(("model",), message)


def _formula_problems(model: str, dataset: DatasetSpec) -> Iterator[Mistake]:
    polynomial = _POLYNOMIAL.fullmatch(model)
    if polynomial:
        degree = polynomial[1].strip()
        if not (re.fullmatch("[0-9]{1,9}", degree) and int(degree) <= limits.DEGREE):
            yield Mistake(("model",), f"The degree must be a whole number up to {limits.DEGREE}.")
    if polynomial or model == "line":
        if _several(dataset):
            yield Mistake(("model",), _needs_one(f"`{model}`", "use `linear` or a list of terms"))
    elif not WORDS.fullmatch(model):
        yield from _unparsed(("model",), model)


def _parameter_problems(fit: FitSpec) -> Iterator[Mistake]:
    for name, (low, high) in fit.bounds.items():
        if low is not None and high is not None and low >= high:
            yield Mistake(("bounds", name), _reversed(low, high))
            continue
        for key in ("start", "fixed"):
            value = getattr(fit, key).get(name)
            if value is None:
                continue
            if (low is not None and value < low) or (high is not None and value > high):
                yield Mistake((key, name), f"{value:g} lies outside the bounds of '{name}'.")
    for key in ("shared", "prior"):
        for name in getattr(fit, key):
            if name in fit.fixed:
                yield Mistake((key,), f"'{name}' is also fixed. Remove it from one of them.")


def _method_problems(fit: FitSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    method, at = METHODS[fit.method], ("method",)
    if method.needs and getattr(dataset, method.needs) is None:
        yield Mistake(at, f"{fit.method} needs `{method.needs}` in the dataset.", (method.needs,))
    if "quantile" in method.keys and "quantile" not in fit.model_fields_set:
        yield Mistake(at, "Say which quantile, as in `quantile: 0.9`.", ("quantile",))
    yield from method_noise_problems(fit, dataset)
    if method.smoother and dataset.categorical:
        yield Mistake(at, f"{fit.method} takes no categorical predictor. Use `group_by`.")
    elif method.one_predictor and _several(dataset):
        yield Mistake(at, _needs_one(fit.method, "use local or metric"))


def _clashes(fit: FitSpec) -> Iterator[tuple[str, str]]:
    """Each key that the method or solver rules out, and why."""
    for key, solvers in _SOLVERS_OF_KEY.items():
        if getattr(fit, key) is not None and fit.solver not in solvers:
            yield key, f"`{key}` does not apply to `solver: {fit.solver}`, only {listing(solvers)}."
    method, name = METHODS[fit.method], fit.method
    if method.kinked and fit.solver != "auto":
        yield "solver", f"The loss of {name} has no gradient at its minimum. Remove `solver`."
    elif method.robust and fit.solver == "direct":
        yield "solver", f"The equations of {name} are not linear. Remove `solver`."
    if fit.intervals == "profile" and method.robust:
        yield "intervals", f"{name} has no likelihood to profile. Use bootstrap."
    if fit.intervals == "bootstrap" and method.bayesian:
        yield "intervals", f"The intervals of {name} are its posterior's, not a resampling's."
    if fit.standard_errors == "hc3":
        yield from _sandwich_clashes(fit)


def _sandwich_clashes(fit: FitSpec) -> Iterator[tuple[str, str]]:
    method, name, key = METHODS[fit.method], fit.method, "standard_errors"
    if method.correlated:
        yield key, f"hc3 assumes independent points, and those of {name} are not."
    if method.kinked:
        yield key, f"hc3 weighs residuals by their size, and to {name} only their side counts."
    if method.bayesian:
        yield key, f"The errors of {name} are its posterior's, which has the likelihood's scatter."
    if fit.intervals == "profile":
        yield (
            "intervals",
            "A profile assumes even scatter, and hc3 does not. Use wald or bootstrap.",
        )


def _sharing_clashes(fit: FitSpec, dataset: DatasetSpec) -> Iterator[tuple[str, str]]:
    if fit.shared and not dataset.may_have_groups:
        yield "shared", "Sharing needs groups: give the dataset `group_by`, or a glob of files."


def _unparsed(keys: tuple[str, ...], text: str, conditions: bool = False) -> Iterator[Mistake]:
    try:
        parse(text, conditions=conditions)
    except InputError as error:
        yield Mistake(keys, str(error))


def _several(dataset: DatasetSpec) -> bool:
    return len(dataset.predictors) > 1 or bool(dataset.categorical)


def _needs_one(what: str, remedy: str) -> str:
    return f"{what} needs exactly one predictor, which holds numbers: {remedy}."


def _reversed(low: float, high: float) -> str:
    return f"The low end, {low:g}, must come first and lie below the high end, {high:g}."
