"""What is to be said of a formula that regpipe chose itself."""

import numpy as np

from regpipe.diagnostics.finding import Finding
from regpipe.errors import listing
from regpipe.fitting.fit import Fit
from regpipe.fitting.proposed import Alternative, Proposal
from regpipe.types import Array, Dataset, Flags

_SHOWN = 3


def close_rivals(proposal: Proposal) -> list[Alternative]:
    return [one for one in proposal.others if one.close][:_SHOWN]


def reach(data: Dataset) -> Array:
    """Along the one predictor, and half as far again to each side; but not across zero."""
    [x] = data.x.values()
    low, high = x.min(), x.max()
    if low > 0 and high > 30 * low:
        return np.geomspace(low / 3, high * 3, 201)
    start, end = low - (high - low) / 2, high + (high - low) / 2
    return np.linspace(max(start, low / 2) if low >= 0 else start, end, 201)


def proposed(fit: Fit, proposal: Proposal, rejected: Flags) -> Finding:
    rivals, model = close_rivals(proposal), str(fit.task.spec.model)
    opening = f"This is the best of {proposal.tried:,} formulas that were fitted"
    if rejected.mean() > 0.5:
        message = f"{opening}, and it is not adequate: no formula was found for these data."
    elif rivals:
        names = listing(f"`{one.model}`" for one in rivals)
        message = f"{opening}. The data cannot tell it from {names}.{_parting(fit, rivals)}"
    else:
        message = f"{opening}{'' if proposal.own is None else ', and no other comes close'}."
    return Finding.remark(
        "formula",
        where=fit.usable,
        statistic=float(proposal.tried),
        message=lambda i: message,
        remedy="Use a smoother, or give a `model` of your own."
        if rejected.mean() > 0.5
        else f"To adopt it, write `model: {_in_yaml(model)}` in place of `model: auto`.",
        level="note",
    )


def _parting(fit: Fit, rivals: list[Alternative]) -> str:
    """Where a new point would best tell them apart."""
    if len(fit.data.x) > 1:
        return ""
    [(name, x)], along = fit.data.x.items(), reach(fit.data)
    at = {name: along[None]}
    gaps = np.abs([one.curve.values(at)[0] - fit.trend.values(at)[0] for one in rivals])
    gap, inside = np.nan_to_num(gaps, posinf=0).max(axis=0), (along >= x.min()) & (along <= x.max())
    among, beyond = ((gap * where).argmax() for where in (inside, ~inside))
    return (
        f" Among the points they differ by up to {gap[among]:.2g}, at {name} = {along[among]:.4g}; "
        f"beyond them by {gap[beyond]:.2g}, at {name} = {along[beyond]:.4g}."
    )


def _in_yaml(model: str) -> str:
    """Quoted, it also stands inside braces."""
    return model if model.isidentifier() else "'" + model.replace("'", "''") + "'"
