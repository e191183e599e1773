"""From `model: auto` to a formula: the search, its noise, and the checks on what it finds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec, Settings
from regpipe.diagnostics.checks import Checks
from regpipe.errors import InputError
from regpipe.fitting.fit import Fit
from regpipe.fitting.proposed import Proposal
from regpipe.fitting.request import Refused, fit_groups, requests_of
from regpipe.fitting.run import run
from regpipe.inference.intervals import Inference
from regpipe.models.build import build_model
from regpipe.models.expansion import expanded
from regpipe.proposal import points, validation
from regpipe.proposal.alternatives import LENIENCY, alternatives
from regpipe.proposal.candidate import Candidate
from regpipe.proposal.search import Search
from regpipe.proposal.shapes import LAWS
from regpipe.types import Dataset, Flags, Measurements

_CHECKED = 6  # of the best formulas, until one is sound
_VALIDATED = 16  # rivals among which each fold chooses
_STRICT = 6.0  # times the usual charge
_BEYOND = 3.5  # standard deviations, by which a curve may not pass a limit
_SEEDS = 30  # formulas that are carried over to another noise
# The search leaves a formula next to its minimum, unless that lies at infinity.
_PLAINLY = {"intervals": None, "solver": "auto", "max_iterations": 40}


@dataclass(frozen=True)
class Proposer:
    measurements: Measurements
    spec: FitSpec
    settings: Settings

    def propose(self) -> tuple[FitSpec, Proposal]:
        """For data with no groups."""
        rows = self.measurements.rows
        data = self.thinned(rows)
        search, first = self.searched(data)
        best, fit = self._first_sound(search, data, first)
        own, *rivals = alternatives(search, best, self.measurements.columns)
        others = [one for one in search.ranked(LENIENCY) if one is not best][:_VALIDATED]
        held_out = partial(validation.held_out, search, [best, *others])
        whole = search.n == rows.n  # among more points, the choice hardly flatters the fit
        proposal = Proposal(len(search.pool), own, rivals, held_out if whole else None)
        return self._named(best, fit) or self.written(search, best), proposal

    def thinned(self, data: Dataset) -> Dataset:
        shared = data.covariance is not None or data.samples is not None or data.stated.has_common
        correlated = shared or METHODS[self.spec.method].correlated
        return points.without_blunders(points.thinned(data, correlated))

    def searched(self, data: Dataset) -> tuple[Search, Fit]:
        """The best formula shows the noise, and the search goes on under that."""
        search = Search(points.first_points(data))
        search.begin()
        search.improve(1)
        if again := self._under_own_noise(search, self._fit(search, search.ranked()[0], data)):
            search = again
            search.begin()
        for last in (False, True):
            search.improve()
            if not last:
                search.widen()
            search.finish()
            fit = self._fit(search, search.ranked()[0], data)
            if last or not (again := self._under_own_noise(search, fit)):
                break
            search = again
        return search, fit

    def with_model(self, model: object, start: Mapping[str, float] | None = None) -> FitSpec:
        keys = {"model": model, "start": start or {}, "search": not start}
        return self.spec.model_copy(update=keys)

    def written(self, search: Search, one: Candidate) -> FitSpec:
        text, values = one.written(search.points.axes, self.measurements.columns)
        return self.with_model(text, values if one.z else None)

    def _under_own_noise(self, search: Search, fit: Fit) -> Search | None:
        """None if the search has that noise already."""
        if not fit.usable[0] or points.alike(search.points, working := points.working_points(fit)):
            return None
        again = Search(working)
        again.fit([Candidate(((),)), *search.ranked(LENIENCY)[:_SEEDS]])
        return again

    def _first_sound(self, search: Search, data: Dataset, first: Fit) -> tuple[Candidate, Fit]:
        """If none of the best is, the best that the data determine and that does not swing."""
        ranked = search.ranked()
        for one in ranked[:_CHECKED]:
            if _is_sound(fit := first if one is ranked[0] else self._fit(search, one, data)):
                return one, fit
        for one in (one for one in ranked if not one.vague):
            if not swings(fit := self._fit(search, one, data))[0] and fit.usable[0]:
                return one, fit
        return ranked[0], first

    def _named(self, best: Candidate, fit: Fit) -> FitSpec | None:
        """The named model of this form, if its bounds allow the same curve."""
        if len(fit.data.x) > 1 or best.label not in LAWS:
            return None
        spec = fit.task.spec.model_copy(
            update={"model": LAWS[best.label], "start": {}, "search": True, "max_iterations": 200}
        )
        spec = expanded(spec, fit.data.x)
        model = build_model(spec, tuple(fit.data.x), {}, ()).model
        named = run(fit.data, replace(fit.task, spec=spec, model=model))
        gap = np.sum(fit.noise.whiten(named.fitted - fit.fitted) ** 2)
        same = gap <= 0.1 * fit.scale[0] ** 2 + 1e6 * fit.likelihood.rounding(fit.data.y)
        return self.with_model(LAWS[best.label]) if same and _is_sound(named) else None

    def _fit(self, search: Search, one: Candidate, data: Dataset) -> Fit:
        """As the user would get it, with the noise found anew."""
        alone = replace(self.measurements, rows=data, groups=("",), sizes=(data.n,))
        # Where the scatter grows, a rich formula follows it, and only a plain one shows it.
        specs = [self.written(search, c) for c in (one, *search.ranked(_STRICT)[:2])]
        fits = {str(k): spec.model_copy(update=_PLAINLY) for k, spec in enumerate(specs)}
        request = requests_of(alone, fits, self.settings)["0"]
        [found] = fit_groups(request, np.zeros(1, int))
        if isinstance(found, Refused):
            raise InputError(found.message)
        return found[0][1]


def swings(fit: Fit) -> Flags:
    swing = Checks(fit).swing
    return np.zeros(fit.data.batch, bool) if swing is None else swing.raised


def _is_sound(fit: Fit) -> bool:
    if fit.failures or fit.doubts or swings(fit)[0]:
        return False
    if (limits := fit.data.limits) is not None:
        misses = fit.noise.whiten(fit.misses)[limits != 0] / fit.scale[0]
        if (np.abs(misses) > _BEYOND).any():
            return False
    return not Inference([fit], {}).intervals[0].unbounded.any()
