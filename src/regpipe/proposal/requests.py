"""The fits of a response, with a formula in place of each `model: auto`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from regpipe import limits
from regpipe.config.fits import AUTO
from regpipe.config.schema import FitSpec, Settings
from regpipe.errors import InputError
from regpipe.fitting.proposed import Proposal
from regpipe.fitting.request import Request, requests_of
from regpipe.fitting.task import refuse_extreme_sizes
from regpipe.types import Measurements


def proposed_requests(
    measurements: Measurements, fits: Mapping[str, FitSpec], settings: Settings
) -> dict[str, Request]:
    specs, proposals, refused = dict(fits), {}, {}
    for name, spec in fits.items():
        if spec.model != AUTO:
            continue
        try:
            specs[name], proposals[name] = _proposed(measurements, spec, settings)
        except InputError as error:
            refused[name] = Request(name, measurements, specs.pop(name), settings, None, str(error))
    every = requests_of(measurements, specs, settings) | refused
    return {name: replace(every[name], proposal=proposals.get(name)) for name in fits}


def joint_requests(
    responses: Sequence[Measurements], fits: Mapping[str, FitSpec], settings: Settings
) -> dict[str, dict[str, Request]]:
    """By response, all its fits, if a joint one ties the responses together. Otherwise nothing."""
    if not (joint := [name for name, spec in fits.items() if spec.joint]) or not responses:
        return {}
    from regpipe.fitting.joint.groups import linked

    every = {one.response: proposed_requests(one, fits, settings) for one in responses}
    for name in joint:
        for request in linked([own[name] for own in every.values()], fits[name]):
            every[request.measurements.response][name] = request
    return every


def _proposed(
    measurements: Measurements, spec: FitSpec, settings: Settings
) -> tuple[FitSpec, Proposal]:
    from regpipe.proposal.groups import propose_for_groups
    from regpipe.proposal.propose import Proposer

    rows = measurements.rows
    if len(rows.x) > limits.PROPOSED_PREDICTORS:
        raise InputError(
            f"`model: auto` takes at most {limits.PROPOSED_PREDICTORS} predictors, but `x` names "
            f"{len(rows.x)}. Name fewer, or use `model: linear`."
        )
    if max(measurements.sizes) < 4 or not any(np.ptp(x) > 0 for x in rows.x.values()):
        raise InputError(
            "`model: auto` needs at least 4 points, at more than one value of `x`. Add data, or "
            "name a `model`."
        )
    refuse_extreme_sizes(rows)
    proposer = Proposer(measurements, spec, settings)
    return propose_for_groups(proposer) if len(measurements.groups) > 1 else proposer.propose()
