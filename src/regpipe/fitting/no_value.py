"""Where a formula has no value: on which rows, and in which part."""

import numpy as np

from regpipe.expressions.evaluate import failing_part
from regpipe.expressions.typeset import plain
from regpipe.models.formula import Formula
from regpipe.models.joint import PART
from regpipe.objective.observed import Observed
from regpipe.types import Array, Dataset

_TRIALS, _CELLS = 400, 400_000


def where_undefined(data: Dataset, term: Observed, member: int, start: Array | None) -> str:
    """A sentence on the rows that fail at this start, or else at the parameters that fail least."""
    model, x = term.model, data.take(np.array([member])).x
    if not isinstance(model, Formula):
        return ""
    shape = max(min(_TRIALS, _CELLS // data.n), 8), len(model.parameters)
    random = np.random.default_rng(0)
    trials = 10 ** random.normal(0, np.linspace(0, 8, shape[0])[:, None], shape)
    trials[1:] *= random.choice([1, 1, -1], shape)[1:]
    trials = term.parameters.clip(
        trials if start is None else np.where(np.isnan(start), trials, start)
    )
    failed = ~np.isfinite(model.values(x, trials))
    best = failed.sum(axis=1).argmin()
    if not (rows := np.flatnonzero(failed[best])).size:
        return ""
    point = {name: column[0, rows[0]] for name, column in x.items()}
    part = failing_part(model.tree, point | dict(zip(model.parameters, trials[best], strict=True)))
    at = ", ".join(f"{name} = {value:g}" for name, value in point.items() if name != PART)
    lines = data.naming(data.lines[member, rows])
    return f"It fails on {lines}: at {at}, its part '{plain(part)}' has no value. "
