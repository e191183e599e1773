"""The task of the stacked problem, and the search for its lowest minimum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regpipe.config.methods import AUTOMATIC
from regpipe.config.schema import DefaultFit
from regpipe.fitting.minimum import Minimum
from regpipe.fitting.run import minimum_of
from regpipe.fitting.search import smooth_minimum
from regpipe.fitting.task import Task
from regpipe.objective.likelihoods.joint import Joint, Stacked
from regpipe.objective.observed import Observed
from regpipe.objective.parameters import Parameters
from regpipe.solvers.solution import Solution
from regpipe.types import Array, Dataset

_LOWER, _LOWER_THAN_START = 0.01, 1.0  # in chi-squared


@dataclass(frozen=True, kw_only=True)
class JointTask(Task):
    parts: tuple[Task, ...]  # of each response on its own

    @property
    def one_scale(self) -> bool:
        """A named method is the textbook's on the stacked problem."""
        return not isinstance(self.spec, DefaultFit)

    def reported(self, k: int, fits_scales: bool) -> Task:
        """One response's task. No textbook method has several scales."""
        own = self.parts[k]
        if self.one_scale or not fits_scales:
            return own
        return replace(own, spec=own.spec.model_copy(update={"method": AUTOMATIC}))

    def places(self, k: int) -> list[int]:
        """Of one response's parameters among them all."""
        whole, own = self.model, self.parts[k].model
        assert whole is not None and own is not None
        return [whole.parameters.index(name) for name in own.parameters]

    def pose(self, data: Dataset) -> Observed:
        model = self.model
        assert model is not None and isinstance(data, Stacked)
        parts = [task.source(data.part(k), task.spec) for k, task in enumerate(self.parts)]
        likelihood = Joint.of_parts(data, parts, self.one_scale)
        self._check_enough(data, model, likelihood)
        parameters = Parameters.of(model.parameters, model.bounds | self.spec.bounds)
        return Observed(parameters, model, data.x, data.y, likelihood)


def lowest_minimum(data: Stacked, task: JointTask, known: Sequence[Solution | None]) -> Solution:
    """The weights are not known before the minimum, so the search is made twice.

    The first gives each response the same say. Its result, and each response's own minimum, which
    may be `known`, are starts from which the weights settle. The second has the best of those.
    """
    term = task.pose(data)
    first = smooth_minimum(term, task)
    if term.model.linear or (task.spec.start and not task.spec.search):
        return first
    starts = [first.beta, *_own_starts(data, task, known, first.beta)]
    found = [_settled(data, task, start) for start in starts]
    deviances = np.array([_deviance(data, task, one) for one in found])
    best = np.array([one.betas[0] for one in found])[deviances.argmin(axis=0), range(data.batch)]
    (weighted,) = _settled(data, task, best).stack.observed
    second = smooth_minimum(weighted, task)
    gain = _deviance(data, task, _settled(data, task, second.beta)) - deviances.min(axis=0)
    beaten = gain > (_LOWER_THAN_START if task.spec.start else _LOWER)
    second = second.replaced(np.arange(data.batch), Solution.at(best), beaten)
    if second.rival is None:
        return second
    return replace(second, rival=np.where(beaten[:, None], np.nan, second.rival))


def _own_starts(
    data: Stacked, task: JointTask, known: Sequence[Solution | None], beta: Array
) -> list[Array]:
    """For each response, its own minimum, with the others' for the parameters that it lacks."""
    own, filled = [], beta.copy()
    for k, (part, solution) in enumerate(zip(task.parts, known, strict=True)):
        if data.forms[k].n <= len(task.places(k)):
            continue  # it would be met exactly, and then have all the weight
        found, values = minimum_of(data.part(k), part, known=solution), np.full_like(beta, np.nan)
        transform = found.stack.observed[0].model.transform
        values[:, task.places(k)] = np.matvec(transform, found.betas[0])
        own.append(values)
        filled = np.where(np.isfinite(values), values, filled)
    return [np.where(np.isfinite(values), values, filled) for values in own]


def _settled(data: Stacked, task: JointTask, start: Array) -> Minimum:
    return minimum_of(data, replace(task, refit=True), known=Solution.at(start))


def _deviance(data: Stacked, task: JointTask, found: Minimum) -> Array:
    (term,), (beta,) = found.stack.observed, found.betas
    assert isinstance(term.likelihood, Joint)
    # A response with no points to spare can be met exactly, which says little for a minimum.
    dof = [max(form.n - len(task.places(k)), 0.5) for k, form in enumerate(data.forms)]
    return term.likelihood.deviances(data, term.values(beta), np.array(dof))
