"""The rows of the inverse table: each unknown's x, and what qualifies it."""

import numpy as np

from regpipe.fitting.fit import Note, noted
from regpipe.inference.inversion import Inversion, Inverter
from regpipe.inference.prediction import Predictor
from regpipe.rows import NUMBER, join
from regpipe.types import Array, Flags, Indices, Rows, Unknowns

_CELLS = 4_000_000  # of members, unknowns and places on the curve, worked on at once
_DISAGREE = 0.001  # a p-value; a strict one, since a plate holds many samples


def inverse_rows(predictor: Predictor, unknowns: Unknowns, groups: Indices) -> Rows:
    slots, invert, parts = unknowns.slots(groups), Inverter(predictor), []
    step = max(1, _CELLS // invert.grid.size)
    for start in range(0, slots.shape[1], step):
        own = slots[:, start : start + step]
        found = invert(unknowns.take(own))
        shown = np.isfinite(found.estimate)
        shown[..., 0] = True  # an unknown with no solution still gets its row
        member, slot, root = np.nonzero(shown & (own >= 0)[..., None])
        each = Inversion._make(np.broadcast_to(a, shown.shape)[member, slot, root] for a in found)
        rows = _rows(each, unknowns.take(own[member, slot]), invert.name)
        parts.append({NUMBER: groups[member]} | rows)
    return join(parts)


def _rows(found: Inversion, unknowns: Unknowns, name: str) -> Rows:
    """Every array has a value for each row. A limit bounds x on one side only."""
    limited = unknowns.sides != 0
    side = np.where(found.solutions == 1, unknowns.sides * found.slope, np.nan)
    unbounded = np.where(np.isnan(side), np.nan, np.inf)
    messages = noted(
        [*_limit_notes(found, limited, side, name), *_notes(found, unknowns, ~limited)]
    )
    return {
        "sample": unknowns.samples,
        "n": unknowns.n,
        "y": unknowns.y,
        "estimate": np.where(limited, np.nan, found.estimate),
        "lower": np.where(~limited | (side > 0), found.lower, -unbounded),
        "upper": np.where(~limited | (side < 0), found.upper, unbounded),
        "extrapolated": found.extrapolated,
        "message": np.array([messages.get(i, "") for i in range(len(side))], dtype=object),
    }


def _limit_notes(found: Inversion, limited: Flags, side: Array, name: str) -> list[Note]:
    def bounded(i: int) -> str:
        word = "below" if side[i] < 0 else "above"
        return f"A reading is only a limit, so {name} lies {word} about {found.estimate[i]:.3g}."

    unknown = np.isnan(side)
    return [
        (limited & ~unknown, bounded),
        (limited & unknown, f"A reading is only a limit, which sets no bound on {name}."),
    ]


def _notes(found: Inversion, unknowns: Unknowns, plain: Flags) -> list[Note]:
    def unreached(i: int) -> str:
        where = {1: ", and stays below it", -1: ", and stays above it"}.get(found.off[i], "")
        return f"There is no solution: the curve never takes this value{where}."

    def several(i: int) -> str:
        return (
            f"There are several solutions: the curve takes this value {found.solutions[i]} times."
        )

    def disagree(i: int) -> str:
        return (
            f"The replicates disagree: they scatter {found.excess[i]:.2g} times as much as the "
            "noise allows, so the interval may be too narrow. Check them."
        )

    solved = plain & (found.solutions > 0)
    beyond = "This lies {} the range of the standards, so it rests on the model alone."
    endless = "The interval is open: within its noise, this may lie where the curve is flat."
    return [
        (unknowns.n == 0, "There is no reading."),
        (plain & ~solved & (unknowns.n > 0), unreached),
        (solved & (found.solutions > 1), several),
        (solved & (found.beyond < 0), beyond.format("below")),
        (solved & (found.beyond > 0), beyond.format("above")),
        (solved & found.extrapolated & (found.beyond == 0), "This lies in a gap in the standards."),
        (solved & (np.isinf(found.lower) | np.isinf(found.upper)), endless),
        (solved & ~found.central, "A quantile away from the median gives no interval."),
        (solved & (found.agreement < _DISAGREE), disagree),
    ]
