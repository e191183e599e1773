"""The check that a response agrees with the others of a joint fit."""

import numpy as np

from regpipe.diagnostics.finding import REJECTION, Finding, chance
from regpipe.diagnostics.residuals import Residuals
from regpipe.distributions import chi2_tail, f_tail

_HELD = 0.01  # of a direction's information: the least that must come from the other responses


def joint(residuals: Residuals) -> Finding | None:
    """The score test: would parameters of its own fit this response better?"""
    fit, curve = residuals.fit, residuals.fit.parametric
    if fit.part is None or curve is None or not curve.beta.size:
        return None
    errors, jacobian = map(np.nan_to_num, curve.observed.whitened(curve.beta))
    basis = np.nan_to_num(residuals.basis)
    # Along the response's own directions, residuals keep the variance that the others hold.
    taken = np.nan_to_num(basis @ jacobian.mT @ curve.covariance.root / fit.scale[:, None, None])
    own = basis @ basis.mT
    variances, axes = np.linalg.eigh(np.nan_to_num(own - taken @ taken.mT, posinf=0, neginf=0))
    pulls, held = np.matvec(basis, errors), variances > _HELD
    gain = np.sum(np.vecmat(pulls, axes) ** 2 / variances, axis=1, where=held)
    count, dof = held.sum(axis=1), fit.data.n - np.rint(np.einsum("bpp->b", own))
    p_value = (
        chi2_tail(gain, count)
        if fit.likelihood.known_scale
        else f_tail(gain, count, np.vecdot(errors, errors) - np.vecdot(pulls, pulls), dof)
    )
    # Where a response is met but for the solver's tolerance, there is no scatter to judge by.
    real = residuals.squares > 1e6 * residuals.floor
    return Finding(
        "joint",
        applies=residuals.informative & (count > 0) & np.isfinite(p_value) & real,
        found=p_value < REJECTION / 2,
        statistic=gain / count,
        p_value=p_value,
        message=lambda i: (
            "This response disagrees with the others: values of its own for the parameters fit it "
            f"better than chance allows ({chance(p_value[i])})."
        ),
        remedy="In `model`, give a parameter that differs another name in each formula.",
        passed="Parameters of its own would fit this response no better than chance allows.",
        rejects=True,
    )
