"""The fits of a response, with a formula in place of each `model: auto`."""

from collections.abc import Mapping
from dataclasses import replace

from regpipe.config.fits import AUTO
from regpipe.config.schema import FitSpec, Settings
from regpipe.errors import InputError
from regpipe.fitting.request import Request, requests_of
from regpipe.types import Measurements


def proposed_requests(
    measurements: Measurements, fits: Mapping[str, FitSpec], settings: Settings
) -> dict[str, Request]:
    specs, proposals, refused = dict(fits), {}, {}
    for name, spec in fits.items():
        if spec.model != AUTO:
            continue
        from regpipe.proposal.propose import Proposer

        try:
            specs[name], proposals[name] = Proposer(measurements, spec, settings).propose()
        except InputError as error:
            refused[name] = Request(name, measurements, specs.pop(name), settings, None, str(error))
    every = requests_of(measurements, specs, settings) | refused
    return {name: replace(every[name], proposal=proposals.get(name)) for name in fits}
