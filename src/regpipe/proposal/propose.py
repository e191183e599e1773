"""From `model: auto` to a formula: the search, its noise, and the checks on what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regpipe import limits
from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec, Settings
from regpipe.diagnostics.checks import Checks
from regpipe.errors import InputError
from regpipe.fitting.fit import Fit
from regpipe.fitting.proposed import Alternative, Proposal
from regpipe.fitting.request import Refused, fit_groups, requests_of
from regpipe.fitting.run import run
from regpipe.fitting.task import refuse_extreme_sizes
from regpipe.inference.intervals import Inference
from regpipe.models.build import build_model
from regpipe.proposal import points, validation
from regpipe.proposal.candidate import Candidate
from regpipe.proposal.search import PER_PARAMETER, Search
from regpipe.proposal.shapes import LAWS
from regpipe.types import Array, Dataset, Indices, Measurements

_CHECKED = 5  # of the best formulas, until one is sound
_AVERAGED, _VALIDATED = 7, 16
_LENIENCY = 0.5  # for a band, a term that is only hinted at must count
_CLOSE = 7.0  # in the score
_SEARCHED_GROUPS, _JUDGED_GROUPS, _FINALISTS = 3, 16, 7
_CLEAREST = 20.0  # no one group counts for more against a formula


@dataclass(frozen=True)
class Proposer:
    measurements: Measurements
    spec: FitSpec
    settings: Settings

    def propose(self) -> tuple[FitSpec, Proposal]:
        rows, sizes = self.measurements.rows, np.asarray(self.measurements.sizes)
        if len(rows.x) > limits.PROPOSED_PREDICTORS:
            raise InputError(
                f"`model: auto` takes at most {limits.PROPOSED_PREDICTORS} predictors, but `x` "
                f"names {len(rows.x)}. Name fewer, or use `model: linear`."
            )
        if sizes.max() < 4 or not any(np.ptp(x) > 0 for x in rows.x.values()):
            raise InputError(
                "`model: auto` needs at least 4 points, at more than one value of `x`. Add data, "
                "or name a `model`."
            )
        refuse_extreme_sizes(rows)
        return self._for_groups() if len(sizes) > 1 else self._alone(rows)

    def _alone(self, rows: Dataset) -> tuple[FitSpec, Proposal]:
        data = self._thinned(rows)
        search, ranked, fit = self._searched(data)
        best, fit = self._first_sound(search, data, fit)
        spec = self._named(best, fit) or fit.task.spec
        others = [one for one in search.ranked(_LENIENCY) if one is not best]
        own, *alternatives = self._alternatives(search, [best, *others], fit)
        held_out = partial(validation.held_out, search, [best, *others[:_VALIDATED]])
        whole = search.n == rows.n  # among more points, the choice hardly flatters the fit
        proposal = Proposal(len(ranked), own, alternatives, held_out if whole else None)
        return self._spec(spec.model, spec.start), proposal

    def _thinned(self, data: Dataset) -> Dataset:
        shared = data.covariance is not None or data.samples is not None or data.stated.has_common
        correlated = shared or METHODS[self.spec.method].correlated
        return points.without_blunders(points.thinned(data, correlated))

    def _searched(self, data: Dataset) -> tuple[Search, list[Candidate], Fit]:
        """The best formula shows the noise, and the search goes on under that."""
        search = Search(points.first_points(data))
        search.begin()
        for early in (True, False, False):
            search.improve(*[1] * early)
            if not early:
                search.finish()
            fit = self._fit(search, search.ranked()[0], data)
            working = points.working_points(fit) if fit.usable[0] else search.points
            if points.alike(search.points, working):
                if not early:
                    break
                continue
            seeds, search = search.ranked(_LENIENCY)[:30], Search(working)
            search.fit(seeds)
            if early:
                search.begin()
        else:
            search.finish()
            fit = self._fit(search, search.ranked()[0], data)
        return search, search.ranked(), fit

    def _first_sound(self, search: Search, data: Dataset, first: Fit) -> tuple[Candidate, Fit]:
        ranked = search.ranked()
        for one in ranked[:_CHECKED]:
            fit = first if one is ranked[0] else self._fit(search, one, data)
            if _is_sound(fit):
                return one, fit
        steady = (one for one in ranked if not one.vague)
        for one in [*steady][:_CHECKED]:
            if not _swings(fit := self._fit(search, one, data)):
                return one, fit
        return ranked[0], first

    def _named(self, best: Candidate, fit: Fit) -> FitSpec | None:
        """The named model of this form, if it allows the same curve."""
        if len(fit.data.x) > 1 or best.label not in LAWS:
            return None
        try:
            named = _refitted(fit, self._spec(LAWS[best.label], {}))
        except InputError:
            return None
        gap = fit.noise.whiten(named.fitted - fit.fitted)
        same = np.sum(gap**2) <= 0.1 * fit.scale[0] ** 2 + 1e6 * fit.likelihood.rounding(fit.data.y)
        return named.task.spec if same and _is_sound(named) else None

    def _alternatives(
        self, search: Search, candidates: Sequence[Candidate], fit: Fit
    ) -> list[Alternative]:
        """The proposal's own first. A second way to write one curve is no alternative."""
        found, least = list[Alternative](), min(search.score(c, _LENIENCY) for c in candidates)
        curves, first = list[Array](), candidates[0]
        for one in candidates[: 2 * _AVERAGED]:
            weight = float(np.exp((least - search.score(one, _LENIENCY)) / 2))
            if one is not first and (weight < 0.02 or len(found) > _AVERAGED):
                break
            spec = self._written(search, one)
            other = fit if one is first else _refitted(fit, spec)
            gaps = [np.sum(fit.noise.whiten(other.fitted - curve) ** 2) for curve in curves]
            if one is first or (
                min(gaps) > 1e-3 * fit.scale[0] ** 2 and other.usable[0] and not _swings(other)
            ):
                close = search.score(one) < search.score(first) + _CLOSE and not one.vague
                curve = other.trend if np.isfinite(other.trend.std(fit.data.x)).all() else None
                if curve or one is first:
                    found.append(
                        Alternative(str(spec.model), spec.start, other.trend, weight, close)
                    )
                    curves.append(other.fitted)
        total = sum(one.weight for one in found) + 1e-300
        return [replace(one, weight=one.weight / total) for one in found]

    def _for_groups(self) -> tuple[FitSpec, Proposal]:
        """The clearest groups put formulas forward, and a sample of all chooses among those."""
        judged, searched = _sample_of_groups(self.measurements)
        finalists: dict[object, tuple[float, FitSpec, Candidate]] = {}
        tried = 0
        for group in searched:
            [(_, data)] = self.measurements.batches(group[None])
            search, ranked, _ = self._searched(self._thinned(data))
            tried, richer = max(tried, len(ranked)), search.ranked(0.3)
            laws = [one for one in richer if one.label in LAWS]
            for place, one in [*enumerate(ranked[:3]), *enumerate(laws[:2]), (1, richer[0])]:
                spec = self._spec(self._written(search, one).model, {})
                votes = finalists.get(one.structure, (0.0,))[0] + 1 / (1 + place)
                finalists[one.structure] = votes, spec, one
        best = sorted(finalists.values(), key=lambda entry: -entry[0])[:_FINALISTS]
        specs = [spec for _, spec, _ in best]
        costs = [one.cost for *_, one in best]
        for _, _, one in best:
            if len(self.measurements.rows.x) == 1 and one.label in LAWS:
                specs, costs = [self._spec(LAWS[one.label], {}), *specs], [one.cost - 1, *costs]
        scores = self._pooled_scores(specs, judged) + np.array(costs) * max(
            len(judged) ** -0.5, 0.5
        )
        return specs[int(scores.argmin())], Proposal(tried)

    def _pooled_scores(self, specs: Sequence[FitSpec], groups: Indices) -> np.ndarray:
        fits = {str(k): spec for k, spec in enumerate(specs)}
        scores = np.full((len(specs), len(self.measurements.groups)), np.inf)
        requests = requests_of(self.measurements, fits, self.settings)
        for row, request in zip(scores, requests.values(), strict=True):
            for found in fit_groups(request, groups):
                for members, fit in () if isinstance(found, Refused) else found:
                    checks, dof = Checks(fit), np.maximum(fit.data.n - fit.complexity, 0.5)
                    squares = np.maximum(checks.residuals.deviance, 1e6 * checks.residuals.floor)
                    charge = 0.7 * PER_PARAMETER * fit.complexity * np.sqrt(fit.data.n / dof)
                    unsound = np.isin(np.arange(len(members)), list(fit.doubts)) | _swings(fit)
                    score = fit.data.n * np.log(squares) + charge + 4 * unsound
                    row[members] = np.where(fit.usable & (dof > 0.5), score, np.inf)
        gaps = np.nan_to_num(scores - scores.min(axis=0), nan=0)[:, groups]
        return np.minimum(gaps, _CLEAREST).mean(axis=1)

    def _spec(self, model: object, start: Mapping[str, float]) -> FitSpec:
        return self.spec.model_copy(update={"model": model, "start": start, "search": not start})

    def _written(self, search: Search, one: Candidate) -> FitSpec:
        text, values = one.written(search.points.axes, self.measurements.columns)
        return self._spec(text, values if one.z else {})

    def _fit(self, search: Search, one: Candidate, data: Dataset) -> Fit:
        """As the user would get it, with the noise found anew."""
        alone = replace(self.measurements, rows=data, groups=("",), sizes=(data.n,))
        spec = self._written(search, one).model_copy(update=_PLAINLY)
        [request] = requests_of(alone, {"": spec}, self.settings).values()
        [found] = fit_groups(request, np.zeros(1, int))
        if isinstance(found, Refused):
            raise InputError(found.message)
        return found[0][1]


_PLAINLY = {"intervals": None, "solver": "auto", "max_iterations": None}


def _refitted(fit: Fit, spec: FitSpec) -> Fit:
    """Another formula under the same noise."""
    spec = fit.task.spec.model_copy(
        update={key: getattr(spec, key) for key in ("model", "start", "search")}
    )
    model = build_model(spec, tuple(fit.data.x), {}, ()).model
    return run(fit.data, replace(fit.task, spec=spec, model=model))


def _swings(fit: Fit) -> np.ndarray:
    swing = Checks(fit).swing
    return np.zeros(fit.data.batch, bool) if swing is None else swing.raised


def _is_sound(fit: Fit) -> bool:
    if fit.failures or fit.doubts or _swings(fit)[0]:
        return False
    return not Inference([fit], {}).intervals[0].unbounded.any()


def _sample_of_groups(measurements: Measurements) -> tuple[Indices, Indices]:
    """Those that judge, and those among them that are searched."""
    sizes = np.asarray(measurements.sizes)
    ample = np.flatnonzero(sizes >= max(4, np.median(sizes[sizes > 0])))
    # By label, so that the order of the file does not matter.
    ample = np.array(sorted(ample, key=measurements.groups.__getitem__))
    judged = np.unique(ample[np.linspace(0, len(ample) - 1, _JUDGED_GROUPS).astype(int)])
    clarity = np.zeros(len(sizes))
    for groups, data in measurements.batches(judged):
        along = np.take_along_axis(data.y, data.order, axis=1)
        varies = np.any([np.ptp(x, axis=1) > 0 for x in data.x.values()], axis=0)
        ratio = np.nan_to_num(along.std(axis=1) / np.diff(along).std(axis=1), posinf=1e9)
        clarity[groups] = np.where(varies, 1 + ratio, 0)
    order = judged[np.argsort(-clarity[judged])]
    if not (order := order[clarity[order] > 0]).size:
        raise InputError("In each group `x` has one value only. Use `model: constant`.")
    return judged, np.unique(order[np.linspace(0, len(order) // 2, _SEARCHED_GROUPS).astype(int)])
