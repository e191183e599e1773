"""The lowest minimum of a smooth term, by the surest route, whichever solver the user named."""

import numpy as np

from regpipe.errors import InputError
from regpipe.expressions.typeset import plain
from regpipe.fitting.task import Task
from regpipe.models.linear import Linear
from regpipe.objective.observed import Observed
from regpipe.objective.terms import Objective
from regpipe.solvers.breaks import with_best_breaks
from regpipe.solvers.local import descend
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Dataset


def smooth_minimum(
    observed: Observed, task: Task, start: Array | None = None, added: Objective | None = None
) -> Solution:
    """A linear problem needs no `start`, and with one there is no search. `added` is a prior's."""
    spec, objective = task.spec, observed + added
    if start is not None and not objective.linear:
        found = descend(objective, start, rough=task.refit)
        return with_best_breaks(observed, objective, found, everywhere=False)
    if observed.model.linear:
        zero = np.zeros((len(observed.y), len(observed.parameters)))
        if objective.linear:
            return descend(objective, zero)
        pilot = descend(observed.approximation() + added, zero)
        return descend(objective, pilot.beta, task.max_iterations)
    from regpipe.solvers.search import Search

    names = observed.parameters.names
    hint = {name: prior.mean for name, prior in spec.prior.items() if name in names}
    trace = spec.solver == "lm" and len(observed.y) == 1
    search = Search(observed, task.seed, added, hint, task.max_iterations, trace)
    found = search.minimum({k: v for k, v in spec.start.items() if k in names}, spec.search)
    if task.max_iterations:
        return found
    return with_best_breaks(observed, objective, found, everywhere=spec.search)


def refuse_infinite_terms(data: Dataset, observed: Observed, solution: Solution) -> None:
    """Where a linear model has no minimum, names the term and the line."""
    model = observed.model
    if not (isinstance(model, Linear) and (solution.stop == Stop.NOT_FINITE).any()):
        return
    columns = model.augmented(data.x, data.y).swapaxes(0, 1)
    for term, values in zip((*model.terms, model.offset), columns, strict=True):
        if not np.isfinite(values).all():
            raise InputError(
                f"The term '{plain(term)}' has no finite value on "
                f"{data.naming(data.lines[~np.isfinite(values)])}. Leave that out with `where`, or "
                "change the `model`."
            )
