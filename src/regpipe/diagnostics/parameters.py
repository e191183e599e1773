"""Checks on the parameters rather than the residuals."""

import numpy as np

from regpipe.diagnostics.finding import ALPHA, Finding, chance
from regpipe.diagnostics.residuals import Residuals
from regpipe.errors import listing
from regpipe.expressions.nodes import Name
from regpipe.fitting.branch import equivalents
from regpipe.fitting.status import assignments
from regpipe.models.linear import Linear, Polynomial
from regpipe.qr import invert, norms, r_factor
from regpipe.types import Array

# Variance inflation that calls for a warning. Functions of one predictor always overlap a good
# deal, and that harms only when it leaves a parameter indistinguishable from zero.
OF_PREDICTORS = 10
OF_TERMS = 1e4


def collinearity(residuals: Residuals) -> Finding | None:
    curve = residuals.fit.parametric
    if curve is None or curve.reported.shape[1] < 2:
        return None
    if isinstance(model := curve.model, Polynomial):
        return None  # the curve that it draws is the result, not its coefficients one by one
    names = np.array(model.parameters, dtype=object)
    terms = model.terms if isinstance(model, Linear) else ()
    factor = residuals.factor
    inflation = _inflation(factor, model.intercept)
    weak = curve.errors > np.abs(curve.reported) / 2
    tangled = (inflation > OF_TERMS) & weak
    plain = [j for j, term in enumerate(terms) if isinstance(term, Name)]
    if len(plain) > 1:
        constant = [] if model.intercept is None else [model.intercept]
        own = _inflation(r_factor(factor[:, :, constant + plain].mT), 0 if constant else None)
        tangled[:, plain] |= own[:, -len(plain) :] > (OF_PREDICTORS if constant else OF_TERMS)
    statistic = inflation.max(axis=1)

    def message(i: int) -> str:
        wider = f"up to {np.sqrt(statistic[i]):,.0f} times as large"
        wider = wider if statistic[i] < 1e24 else "infinite"
        return (
            f"The effects of {listing(names[tangled[i]])} can hardly be told apart from those of "
            f"the other terms, which makes their errors {wider}. "
            "The curve itself may still be good."
        )

    return Finding(
        "collinearity",
        applies=~np.isnan(statistic),
        found=tangled.any(axis=1),
        statistic=statistic,
        p_value=np.nan,
        message=message,
        remedy="Drop one from `x` or the `model`, set one under `fixed`, or measure a wider range.",
        passed="No parameter is lost in its overlap with the others.",
    )


def _inflation(factor: Array, constant: int | None) -> Array:
    """Each column's variance inflation, from R; about the mean if there is a constant."""
    columns = factor
    if constant is not None:
        ones = factor[:, :, constant, None]
        columns = factor - ones * (ones.mT @ factor) / (ones.mT @ ones)
    errors = invert(factor).std(np.eye(factor.shape[1])[None])
    return np.where(np.isinf(errors), np.inf, errors * norms(columns)) ** 2


def better_than_start(residuals: Residuals) -> Finding | None:
    curve = residuals.fit.parametric
    if curve is None or (abandoned := curve.solution.from_start) is None:
        return None
    moved, names = np.isfinite(abandoned).all(axis=1), curve.model.parameters
    return Finding.remark(
        "start",
        where=moved,
        message=lambda i: (
            f"The `start` led to {assignments(names, abandoned[i], curve.model.linear)}, but the "
            "search found a clearly lower minimum, which is the one reported."
        ),
        remedy="To stay with the start, set `search: false` or add `bounds`.",
        level="note",
    )


def equivalent(residuals: Residuals) -> Finding | None:
    curve = residuals.fit.parametric
    if curve is None or (found := equivalents(residuals.fit)) is None:
        return None
    (other, telling), names = found, np.array(curve.model.parameters)
    # Where a parameter is undetermined any value gives the same curve, and the status says so.
    exists = np.isfinite(other).all(axis=1) & ~np.isinf(curve.errors).any(axis=1)

    def message(i: int) -> str:
        values = _distinct(other[i, telling[i]].tolist())
        start = ", ".join(map(": ".join, zip(names[telling[i]], values, strict=True)))
        return (
            "Other values give exactly the same curve, so these data cannot tell which are right. "
            f"To have those reported, set `start: {{{start}}}`."
        )

    return Finding.remark(
        "equivalent",
        where=exists,
        message=message,
        remedy="Choose from what else you know. One such `start` picks the branch in every group.",
        level="note",
    )


def _distinct(values: list[float]) -> list[str]:
    """With enough digits to keep their order."""
    for digits in range(4, 18):
        texts = [f"{value:#.{digits}g}".rstrip(".") for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def prior(residuals: Residuals) -> Finding | None:
    """Does the fit without the priors contradict one of them?"""
    curve = residuals.fit.parametric
    if curve is None or curve.prior is None or not curve.prior.given.any():
        return None
    agreement = np.nan_to_num(curve.prior.agreement, nan=1)
    p_value = np.minimum(agreement.min(axis=1) * curve.prior.given.sum(), 1)
    return Finding(
        "prior",
        applies=p_value < ALPHA,
        found=p_value < ALPHA,
        statistic=np.nan,
        p_value=p_value,
        message=lambda i: (
            f"The data contradict the prior of {curve.model.parameters[agreement[i].argmin()]} "
            f"({chance(p_value[i])}), so the fit is a compromise that suits neither."
        ),
        remedy="Check the `prior` and its units, or widen its `sd`.",
        passed="",
    )


def sharing(residuals: Residuals) -> Finding | None:
    fit = residuals.fit
    if fit.sharing is None:
        return None
    shared, p_value = listing(fit.task.spec.shared), np.full(fit.data.batch, fit.sharing.p_value)
    evidence = chance(fit.sharing.p_value)
    return Finding(
        "sharing",
        applies=np.isfinite(p_value),
        found=p_value < ALPHA,
        statistic=fit.sharing.statistic,
        p_value=p_value,
        message=lambda i: (
            f"The groups do not share {shared}: separate values fit them better than chance "
            f"allows ({chance(p_value[i])})."
        ),
        remedy="Take the parameter that differs out of `shared`.",
        passed=(
            f"Separate values of {shared} fit somewhat better ({evidence}): the groups may differ."
            if fit.sharing.p_value < 0.05
            else f"Separate values of {shared} fit no better than chance allows ({evidence}), "
            "which does not show that they are equal."
        ),
        rejects=True,
    )
