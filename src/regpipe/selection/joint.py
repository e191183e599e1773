"""A joint fit is selected for all its responses or for none."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from regpipe.selection.rivals import SMOOTHER_SIZE, Rivals
from regpipe.selection.verdicts import Verdicts, beaten
from regpipe.types import Flags, Texts


def reconciled(every: Mapping[str, Rivals], joint: Flags) -> dict[str, Rivals]:
    """By response, the rivals as they must stand for `decide` to treat a joint fit alike in all.

    It wins if it is sound in every response, and has no more parameters than the simplest sound
    separate fits together. `joint` is (fits, 1).
    """
    if not joint.any():
        return dict(every)
    rivals = list(every.values())
    underfit = [np.where(r.rejection == "", beaten(r, r.needed), r.rejection) for r in rivals]
    faults = _first(dict(zip(every, underfit, strict=True)))
    excess = _first({response: one.excess for response, one in every.items()})
    sound = [
        r.competes & (u == "") & (r.excess == "") for r, u in zip(rivals, underfit, strict=True)
    ]
    sizes = np.where(sound, [one.size for one in rivals], np.inf)
    # Each response counts its share of the parameters. A prior takes a little of theirs.
    total = np.where(joint, np.round(sizes.sum(axis=0), 3), np.inf)
    separate = np.where(joint, np.inf, sizes).min(axis=1).sum(axis=0)
    wins = total <= np.minimum(total.min(axis=0), separate)
    *counts, distance = np.array([one.tie_breaks for one in rivals]).swapaxes(0, 1)
    # Rivals' distances compare by their ratio within a response, whatever its units.
    ratios = distance / np.fmax.reduce(np.abs(distance), axis=1, keepdims=True)
    tie_breaks = np.array([*counts, ratios]).sum(axis=1)
    return {
        response: replace(
            one,
            size=np.where(joint, np.where(wins, -1, 2 * SMOOTHER_SIZE), one.size),
            rejection=np.where(joint & (own == ""), faults, one.rejection),
            excess=np.where(joint & (own == "") & (one.excess == ""), excess, one.excess),
            tie_breaks=np.where(joint, tie_breaks, one.tie_breaks),
        )
        for (response, one), own in zip(every.items(), underfit, strict=True)
    }


def unanimous(own: Verdicts, every: Mapping[str, Verdicts], joint: Flags) -> Verdicts:
    """In a group where the chosen fit fails for one response, it is not selected for any."""
    for response, other in every.items():
        if (lost := joint & own.selected & ~other.selected).any():
            own = own.unless(lost, replace(other, reason=_of(response, other.reason)))
    return own


def _first(reasons: Mapping[str, Texts]) -> Texts:
    found = np.array("", dtype=object)
    for response, reason in reasons.items():
        found = np.where((found == "") & (reason != ""), _of(response, reason), found)
    return found


def _of(response: str, reason: Texts) -> Texts:
    return f"It is joint, and fails for '{response}'. " + reason.astype(object)
