"""Checks of the keys that are given by response."""

from collections.abc import Collection, Iterator

from regpipe.config.fits import AUTO
from regpipe.config.methods import AUTOMATIC
from regpipe.config.problems import Mistake
from regpipe.config.schema import DatasetSpec, FitSpec
from regpipe.errors import listing, suggest

_METHODS = ("", AUTOMATIC, "ols", "wls")
_SEPARATELY = "Remove it, or fit the responses separately."


def y_error_problems(dataset: DatasetSpec) -> Iterator[Mistake]:
    if isinstance(dataset.y_error, dict):
        yield from _unknown_responses("y_error", dataset.y_error, dataset)
        if dataset.generate is not None:
            yield Mistake(("y_error",), "Generated data take one `y_error` for all responses.")


def joint_problems(fit: FitSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    """Of a fit with a formula for each response."""
    assert isinstance(fit.model, dict)
    at, responses = ("model",), dataset.responses
    if len(responses) < 2:
        message = (
            "A formula for each response makes a joint fit, which needs several under `y`, as in "
            f"`y: [{', '.join(fit.model) if len(fit.model) > 1 else 'a, b'}]`. For one response, "
            "give the formula alone."
        )
        yield Mistake(at, message, ("y",))
        return
    yield from _unknown_responses("model", fit.model, dataset)
    if lacking := [repr(name) for name in responses if name not in fit.model]:
        message = f"The joint model has no formula for {listing(lacking)}."
        yield Mistake(at, f"{message} Give one for each response under `y`.", at)
    for response, model in fit.model.items():
        if model.strip() in (AUTO, "linear"):
            message = f"`{model}` has no parameters to share by name. Write out a formula."
            yield Mistake(("model", response), message)
    yield from _unsupported(fit, dataset)


def _unknown_responses(key: str, given: Collection[str], dataset: DatasetSpec) -> Iterator[Mistake]:
    for name in given:
        if name not in dataset.responses:
            message = f"'{name}' is not a response under `y`. {suggest(name, dataset.responses)}"
            yield Mistake((key,), message, ("y",))


def _unsupported(fit: FitSpec, dataset: DatasetSpec) -> Iterator[Mistake]:
    weighs = "A joint fit weighs each response by its variance, which"
    if fit.method not in _METHODS:
        yield Mistake(("method",), f"{weighs} {fit.method} does not do. {_SEPARATELY}")
    if fit.standard_errors == "hc3":
        yield Mistake(("standard_errors",), f"{weighs} hc3 leaves open. {_SEPARATELY}")
    if fit.shared:
        message = "A joint fit is made for each group alone, so the groups can share nothing."
        yield Mistake(("shared",), f"{message} {_SEPARATELY}")
    if fit.solver != "auto":
        message = "A joint fit finds its weights along with its minimum. Remove `solver`."
        yield Mistake(("solver",), message)
    if dataset.categorical:
        yield Mistake(("model",), "A joint fit takes no categorical predictor. Use `group_by`.")
    if dataset.correlated or dataset.x_error is not None:
        keys = ("covariance", "replicate_of", "x_error")
        key = next((f"`{k}`" for k in keys if getattr(dataset, k) is not None), "a common error")
        message = f"A joint fit takes all its points as independent, and with {key} they are not."
        yield Mistake(("model",), f"{message} {_SEPARATELY}")
