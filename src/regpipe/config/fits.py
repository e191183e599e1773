"""The fits that a dataset asks for, with every default filled in."""

from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec, DefaultFit, FitSpec

AUTO = "auto"  # the model for which regpipe proposes a formula
DEFAULT_DEGREE = 5


def fits_of(dataset: DatasetSpec) -> dict[str, FitSpec]:
    """Each fit by name, with its `method` set, and its `model` unless it is a smoother."""
    fits = _default_fits(dataset) if uses_default_fits(dataset) else dict(dataset.fits)
    if dataset.max_degree is not None:
        fits = _ladder(dataset.max_degree) | fits
    return {name: complete(fit, dataset) for name, fit in fits.items()}


def uses_default_fits(dataset: DatasetSpec) -> bool:
    return not dataset.fits and dataset.max_degree is None


def complete(fit: FitSpec, dataset: DatasetSpec) -> FitSpec:
    if not fit.method or METHODS[fit.method].automatic:
        fit = DefaultFit.model_construct(fit.model_fields_set, **vars(fit) | {"method": ""})
    method = fit.method or _default_method(dataset)
    model = fit.model
    if model is None and not METHODS[method].smoother:
        model = "line" if _one_number(dataset) else "linear"
    return fit.model_copy(update={"method": method, "model": model})


def _default_method(dataset: DatasetSpec) -> str:
    if dataset.has_own_x_error:
        return "odr"
    if dataset.covariance is not None:
        return "gls"
    return "wls" if dataset.has_own_y_error else "ols"


def _default_fits(dataset: DatasetSpec) -> dict[str, FitSpec]:
    formula = {} if dataset.categorical else {"formula": FitSpec(model=AUTO)}
    if not _one_number(dataset):
        return {"constant": FitSpec(model="constant"), "linear": FitSpec(model="linear")} | formula
    recipe = dataset.generate
    limited = recipe is not None and recipe.limits is not None
    if dataset.x_error is not None or dataset.correlated or limited:  # a smoother ignores those
        return _ladder(3) | formula
    degree = DEFAULT_DEGREE if dataset.out_of is None else 3  # more would not stay within 0 to 1
    return _ladder(degree) | formula | {"smooth": FitSpec(method="spline")}


def _ladder(degree: int) -> dict[str, FitSpec]:
    return {f"poly{k}": FitSpec(model=f"poly({k})") for k in range(degree + 1)}


def _one_number(dataset: DatasetSpec) -> bool:
    return len(dataset.predictors) == 1 and not dataset.categorical
