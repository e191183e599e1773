"""Which noise a fit gets. A named method is the textbook's; with none, the dataset decides."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from regpipe.config.methods import AUTOMATIC, METHODS
from regpipe.config.schema import DefaultFit, FitSpec
from regpipe.errors import InputError
from regpipe.fitting.fit import Fit
from regpipe.fitting.task import Task
from regpipe.objective.growth import Growth
from regpipe.objective.likelihoods.stated import bars_at, first_bars
from regpipe.types import Array, Dataset

_OF_THE_MINIMUM = ("model", "start", "bounds", "fixed", "search", "max_iterations")


def resolved(spec: FitSpec, data: Dataset) -> FitSpec:
    """A fit with no method keeps the textbook's only where that is right for these data."""
    beyond = data.limits is not None or data.samples is not None
    if isinstance(spec, DefaultFit) and (beyond or data.stated.of_curve or data.stated.has_common):
        return spec.model_copy(update={"method": AUTOMATIC})
    if isinstance(spec, DefaultFit) and spec.method == "wls" and data.y_error is None:
        return spec.model_copy(update={"method": "ols"})  # only other responses have error bars
    return spec


def refuse_limits(spec: FitSpec, data: Dataset) -> None:
    if data.limits is not None and not METHODS[spec.method].automatic:
        raise InputError(
            f"The response is only a limit on {data.naming(data.lines[data.limits != 0])}, which "
            f"{spec.method} would take for a measurement. Give a `model` and no `method`."
        )


def takes_growth(task: Task, data: Dataset) -> bool:
    """Whether the fit allows for scatter that is found to grow."""
    if data.stated.noise == "growing":
        return isinstance(task.spec, DefaultFit) or not task.method.weighs_by_readings
    said = data.y_error is not None or data.covariance is not None or data.x_error
    if data.stated.noise != "auto" or said:
        return False
    # hc3 is itself the user's answer to uneven scatter, and a smoother has no textbook numbers.
    unnamed = isinstance(task.spec, DefaultFit) and task.spec.standard_errors != "hc3"
    return unnamed or task.method.smoother or (task.method.robust and task.spec.quantile == 0.5)


def weighted_by(sd: Array, data: Dataset, task: Task) -> Dataset:
    """A robust method keeps its textbook estimate, unless the user said that the scatter grows.

    Its errors and bands allow for the growth either way.
    """
    if task.method.robust and data.stated.noise != "growing":
        return replace(data, loss_unit=sd)
    return replace(data, y_error=sd, absolute=False)


def under_growth(task: Task, growth: Growth) -> Task:
    unnamed = isinstance(task.spec, DefaultFit)
    spec = task.spec.model_copy(update={"method": AUTOMATIC}) if unnamed else task.spec
    return replace(task, spec=spec, growth=growth)


def pilots(tasks: Sequence[Task], data: Dataset) -> list[Task]:
    """The plainest fit of each curve that is asked for."""
    found: list[Task] = []
    for task in tasks:
        keys = {key: getattr(task.spec, key) for key in _OF_THE_MINIMUM}
        keys["max_iterations"] = task.max_iterations
        # A robust fit is asked for where outliers would spoil any other pilot.
        own = task.method.smoother or (task.method.robust and takes_growth(task, data))
        pilot = replace(task, spec=FitSpec(method=task.spec.method if own else AUTOMATIC, **keys))
        if all(pilot.spec != other.spec for other in found):
            found.append(pilot)
    return found


def stands_for(pilot: Task, task: Task) -> bool:
    """Whether a pilot's minimum under even scatter is the task's own."""
    unnamed = isinstance(task.spec, DefaultFit) and not task.names_solver
    plain = unnamed and (task.method.least_squares or task.method.automatic)
    same = all(getattr(pilot.spec, key) == getattr(task.spec, key) for key in _OF_THE_MINIMUM)
    return plain and same and pilot.method.automatic and not (task.model and task.model.linear)


def at_readings(data: Dataset, task: Task) -> Dataset:
    """With the error bars that a named method starts from."""
    if task.method.automatic or not data.stated.of_curve:
        return data
    stated = replace(data.stated, of_curve="", from_readings=task.method.weighs_by_readings)
    fixed = replace(data, stated=stated, loss_unit=first_bars(data))
    if not task.method.weighs_by_readings:
        return replace(fixed, y_error=first_bars(data))
    if task.method.needs and data.y_error is not None and not data.y_error.all():
        raise InputError(
            f"`y_error: {data.stated.written}` is 0 on "
            f"{data.naming(data.lines[data.y_error == 0])}, which "
            f"{task.spec.method} would weigh without limit. Remove `method`, so that the error "
            "bars follow the fitted curve."
        )
    return fixed


@np.errstate(all="ignore")
def with_bars(
    sets: Sequence[Dataset], task: Task, fit: Callable[[Sequence[Dataset], Task], Sequence[Fit]]
) -> Sequence[Dataset]:
    """For a method that needs fixed error bars, those at its own curve, from two rough fits."""
    fixed = [at_readings(data, task) for data in sets]
    if fixed[0] is sets[0] or task.method.weighs_by_readings:
        return fixed
    for _ in range(2):
        fits, fixed = fit(fixed, replace(task, refit=not task.spec.shared)), []
        for data, one in zip(sets, fits, strict=True):
            bars, first = bars_at(data, one.fitted), first_bars(data)
            assert bars is not None and first is not None
            # A free curve may dip to zero, where a bar that follows it would too.
            bars = np.where(
                one.usable[:, None], np.fmax(bars, first.min(1, keepdims=True) / 2), first
            )
            fixed.append(replace(one.data, y_error=bars))
    return fixed
