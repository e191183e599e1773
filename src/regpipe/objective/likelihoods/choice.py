"""The likelihood that a dataset's keys and cells call for, where the user names no method."""

from regpipe.config.schema import FitSpec
from regpipe.objective.likelihoods.base import Likelihood
from regpipe.objective.likelihoods.censored import Censored
from regpipe.objective.likelihoods.counts import Binomial, Poisson
from regpipe.objective.likelihoods.errors_in_x import with_errors_in_x
from regpipe.objective.likelihoods.replicates import Replicated
from regpipe.objective.likelihoods.stated import stated
from regpipe.types import Dataset


def for_data(data: Dataset, spec: FitSpec) -> Likelihood:
    if data.stated.noise == "poisson":
        return Poisson.of(data, spec)
    if data.stated.noise == "binomial":
        return Binomial.of(data, spec)
    if data.limits is not None:
        return Censored.of(data, spec)
    if data.samples is not None:
        return Replicated.of(data, spec)
    return with_errors_in_x(data, spec) if data.x_error else stated(data, spec)
