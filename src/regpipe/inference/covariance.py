"""Leverage, and covariances that do not assume even scatter."""

from dataclasses import replace

import numpy as np

from regpipe.qr import Covariance, r_factor
from regpipe.types import Array


def leverage(inverse: Covariance, jacobian: Array) -> Array:
    """How much each point decides its own fitted value; `inverse` is of this Jacobian's R."""
    basis = inverse.root.mT @ jacobian
    return np.einsum("bpn,bpn->bn", basis, basis)


def sandwich(inverse: Covariance, residuals: Array, jacobian: Array) -> Covariance:
    """HC3: each point's variance is its own squared leave-one-out residual."""
    basis = inverse.root.mT @ jacobian
    slack = 1 - np.einsum("bpn,bpn->bn", basis, basis)
    basis *= (residuals / np.where(slack > 1e-10, slack, np.nan))[:, None, :]
    meat = r_factor(basis)
    return replace(inverse, root=inverse.root @ meat.mT)
