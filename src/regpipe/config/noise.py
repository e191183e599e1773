"""Checks that each key which describes the errors is used, or else refused."""

from collections.abc import Iterator

from regpipe import limits
from regpipe.config.methods import METHODS
from regpipe.config.problems import Mistake
from regpipe.config.schema import DatasetSpec, DefaultFit, FitSpec, GenerateSpec

# The keys that have nothing to add to each kind of noise.
_NEEDLESS = {
    "even": ("y_error", "covariance"),
    "proportional": ("y_error", "covariance", "x_error"),
    "growing": ("y_error", "covariance", "x_error"),
    "poisson": ("y_error", "covariance", "x_error", "replicate_of"),
}


def noise_problems(dataset: DatasetSpec) -> Iterator[Mistake]:
    what, needless = f"`noise: {dataset.noise}`", _NEEDLESS.get(dataset.noise, ())
    if dataset.out_of is not None:
        what, needless = "`out_of`", _NEEDLESS["poisson"]
        if dataset.noise != "auto":
            yield Mistake(("noise",), "`out_of` makes the noise binomial. Remove `noise`.")
    own = {"y_error": dataset.has_own_y_error, "x_error": dataset.has_own_x_error}
    counted = dataset.noise == "poisson" or dataset.out_of is not None
    for key in needless:
        if getattr(dataset, key) is not None and (counted or own.get(key, True)):
            yield Mistake((key,), f"{what} describes the errors already. Remove it, or `{key}`.")
    if dataset.replicate_of is not None:
        yield from _replicate_problems(dataset)
    independent = dataset.has_own_y_error or dataset.covariance is not None
    if dataset.has_own_x_error and dataset.has_common_errors and not independent:
        message = "With errors in x and a common error, give the points' own `y_error` too."
        yield Mistake(("x_error",), message, ("y_error",))


def _replicate_problems(dataset: DatasetSpec) -> Iterator[Mistake]:
    at = ("replicate_of",)
    if dataset.covariance is not None or dataset.has_common_errors or dataset.x_error is not None:
        yield Mistake(
            at, "This does not combine with `covariance`, `x_error` or a common error. Remove one."
        )
    if dataset.replicate_of in dataset.group_by:
        yield Mistake(at, "Each group would be a single sample. Remove this, or `group_by`.")


def rival_of_limits(dataset: DatasetSpec) -> str:
    """What the dataset says that does not combine with readings such as <0.05, if anything."""
    if dataset.noise == "poisson":
        return "`noise: poisson`"
    if dataset.has_common_errors:
        return "a common error"
    keys = ("out_of", "x_error", "covariance", "replicate_of")
    return next((f"`{key}`" for key in keys if getattr(dataset, key) is not None), "")


def method_noise_problems(fit: FitSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    """Where a fit's method would ignore what the dataset says of its errors."""
    method, name, at = METHODS[fit.method], fit.method, ("method",)
    if dataset.covariance is not None and not method.with_covariance:
        yield Mistake(at, f"{name} has no meaning with a `covariance`. Use gls.")
    if dataset.has_common_errors and (not method.with_covariance or "kernel" in method.keys):
        yield Mistake(at, f"{name} cannot take an error that all points share. Remove `method`.")
    own = {"y_error": dataset.has_own_y_error, "x_error": dataset.has_own_x_error}
    if not own.get(method.needs, True) and getattr(dataset, method.needs) is not None:
        message = f"{name} needs each point's own `{method.needs}`, not only a common one."
        yield Mistake(at, f"{message} Remove `method`.")
    if dataset.replicate_of is not None and not (method.least_squares or method.automatic):
        yield Mistake(at, f"{name} takes the readings to be independent. Remove `method`.")
    # A method that is correlated by nature has its own refusal of hc3.
    uses_them = (isinstance(fit, DefaultFit) or method.errors_in_x) and not method.correlated
    if fit.standard_errors == "hc3" and dataset.correlated and uses_them:
        message = "hc3 assumes independent points, and these share errors."
        yield Mistake(("standard_errors",), message)


def drawn_noise_problems(recipe: GenerateSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    """What is wrong with the noise that `generate` is to draw."""
    if dataset.out_of is not None or "poisson" in (dataset.noise, recipe.noise):
        yield from _drawn_count_problems(recipe, dataset)
    else:
        if recipe.noise is None and not dataset.has_own_y_error:
            message = "`noise` is missing: a standard deviation such as 0.1 or 5%, or poisson."
            yield Mistake((), message, ("noise", "y_error", "out_of"))
        if recipe.limits is not None and (rival := rival_of_limits(dataset)):
            yield Mistake(("limits",), f"Limits do not combine with {rival}. Remove one.")
    if recipe.sample_noise is not None and recipe.replicates == 1:
        message = "This is the error that replicates share. Give `replicates`, as in 3."
        yield Mistake(("sample_noise",), message, ("replicates",))
    if recipe.replicates > 1 and recipe.correlation is not None:
        message = "Readings at one x would have the same noise. Remove this, or `replicates`."
        yield Mistake(("correlation",), message)
    if recipe.rows > limits.GENERATED_ROWS:
        message = f"That makes {recipe.rows:,} rows, and the limit is {limits.GENERATED_ROWS:,}."
        yield Mistake(("replicates",), message)


def _drawn_count_problems(recipe: GenerateSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    kind = "poisson" if dataset.out_of is None else "binomial"
    if recipe.noise is not None and not recipe.noise == kind == "poisson":
        cause = "`noise: poisson`" if dataset.out_of is None else "`out_of`"
        yield Mistake(("noise",), f"The dataset's {cause} sets the noise. Remove this.")
    for key in ("correlation", "outliers", "limits"):
        if getattr(recipe, key):
            yield Mistake((key,), f"This applies to Gaussian noise, not to {kind} counts.")
