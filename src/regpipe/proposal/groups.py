"""One formula for all groups: the clearest put some forward, and a sample chooses among those."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.diagnostics.residuals import Residuals
from regpipe.errors import InputError
from regpipe.fitting.fit import Fit
from regpipe.fitting.proposed import Proposal
from regpipe.fitting.request import Refused, fit_groups, requests_of
from regpipe.proposal.candidate import Candidate
from regpipe.proposal.propose import Proposer, swings
from regpipe.proposal.search import PER_PARAMETER
from regpipe.proposal.shapes import LAWS
from regpipe.types import Array, Indices, Measurements

_SEARCHED, _JUDGED, _FINALISTS = 2, 16, 6
_SHARE = 0.65  # of a parameter's charge, since it must pay for itself in the typical group
_UNSOUND = 4.0
_CLEAREST = 20.0  # no one group counts for more against a formula
_STEPS = 80  # of a solver; a formula that needs more has no minimum to speak of


def propose_for_groups(proposer: Proposer) -> tuple[FitSpec, Proposal]:
    judged, searched = _sample(proposer.measurements)
    votes, written, tried = Counter[object](), dict[object, tuple[Candidate, object]](), 0
    for _, data in (next(proposer.measurements.batches(group[None])) for group in searched):
        search, _ = proposer.searched(proposer.thinned(data))
        ranked, richer = search.ranked(), search.ranked(0.3)
        laws, tried = [one for one in richer if one.label in LAWS], max(tried, len(ranked))
        for place, one in [*enumerate(ranked[:3]), *enumerate(laws[:3]), (1, richer[0])]:
            votes[one.structure] += 6 // (1 + place)
            written[one.structure] = one, proposer.written(search, one).model
    models, costs = list[object](), list[float]()
    for one, text in (written[structure] for structure, _ in votes.most_common(_FINALISTS)):
        named = [LAWS[one.label]] if one.label in LAWS and len(data.x) == 1 else []
        # A named model has bounds, so its bare form may still do better.
        models, costs = [*models, *named, text], [*costs, *[one.cost - 1] * len(named), one.cost]
    scores = _scores(proposer, [proposer.with_model(model) for model in models], judged)
    scores += np.array(costs) * max(len(judged) ** -0.5, 0.5)
    return proposer.with_model(models[scores.argmin()]), Proposal(tried)


def _scores(proposer: Proposer, specs: Sequence[FitSpec], groups: Indices) -> Array:
    """How far each falls behind the best, on average. They share one noise."""
    plainly = {"intervals": None, "solver": "auto", "max_iterations": _STEPS}
    fits = {str(k): spec.model_copy(update=plainly) for k, spec in enumerate(specs)}
    requests = requests_of(proposer.measurements, fits, proposer.settings)
    scores = np.full((len(specs), len(proposer.measurements.groups)), np.inf)
    for row, request in zip(scores, requests.values(), strict=True):
        for found in fit_groups(request, groups):
            for members, fit in () if isinstance(found, Refused) else found:
                row[members] = _score(fit)
    gaps = np.nan_to_num(scores - scores.min(axis=0), nan=0)[:, groups]
    return np.minimum(gaps, _CLEAREST).mean(axis=1)


def _score(fit: Fit) -> Array:
    residuals, curve, n = Residuals(fit), fit.parametric, fit.data.n
    assert curve is not None
    squares = np.maximum(residuals.deviance, 1e6 * residuals.floor)
    charge = _SHARE * PER_PARAMETER * fit.complexity * np.sqrt(n / residuals.dof)
    unsound = np.isin(np.arange(fit.data.batch), list(fit.doubts)) | swings(fit)
    unsound |= (curve.errors > np.abs(curve.reported)).sum(axis=1) > 1
    score = n * np.log(squares) + charge + _UNSOUND * unsound
    return np.where(fit.usable & (residuals.dof > 0.5), score, np.inf)


def _sample(measurements: Measurements) -> tuple[Indices, Indices]:
    """Those that judge, and those among them that are searched."""
    sizes = np.asarray(measurements.sizes)
    ample = np.flatnonzero(sizes >= max(4, np.median(sizes[sizes > 0])))
    # By label, so that the order of the file does not matter.
    ample = np.array(sorted(ample, key=measurements.groups.__getitem__))
    judged = np.unique(ample[np.linspace(0, len(ample) - 1, _JUDGED).astype(int)])
    clarity = np.zeros(len(sizes))
    for groups, data in measurements.batches(judged):
        along = np.take_along_axis(data.y, data.order, axis=1)
        varies = np.any([np.ptp(x, axis=1) > 0 for x in data.x.values()], axis=0)
        ratio = np.nan_to_num(along.std(axis=1) / np.diff(along).std(axis=1), posinf=1e9)
        clarity[groups] = np.where(varies, 1 + ratio, 0)
    order = judged[np.argsort(-clarity[judged])]
    if not (order := order[clarity[order] > 0]).size:
        raise InputError("In each group `x` has one value only. Use `model: constant`.")
    return judged, np.unique(order[np.linspace(0, len(order) // 2, _SEARCHED).astype(int)])
