"""The verdict on each fit, with its grounds, and the choice of the simplest adequate one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from regpipe.diagnostics.finding import chance
from regpipe.selection.rivals import Rivals
from regpipe.types import Array, Flags, Indices, Texts

# Why a fit is chosen over others that are as simple: for each of `Rivals.tie_breaks`, then none.
_TIE_BREAKS = (
    "its status is ok",
    "it has the fewest warnings",
    "its method suits what is known of the noise best",
    "it lies closest to the points",
    "it is listed first",
)


@dataclass(frozen=True)
class Verdicts:
    """Arrays are (fits, groups)."""

    verdict: Texts
    reason: Texts
    selected: Flags

    def unless(self, where: Flags, other: "Verdicts") -> "Verdicts":
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return Verdicts(*(np.where(where, new, old) for new, old in pairs))

    @classmethod
    def against(cls, verdict: str, reason: Texts | str) -> "Verdicts":
        return cls(np.array(verdict, dtype=object), np.asarray(reason, dtype=object), False)


def decide(rivals: Rivals) -> Verdicts:
    """For each column on its own."""
    underfit = np.where(rivals.rejection == "", beaten(rivals, rivals.needed), rivals.rejection)
    sound = rivals.competes & (underfit == "") & (rivals.excess == "")
    adequate = sound & (rivals.size <= np.where(sound, rivals.size, np.inf).min(axis=0) + 1e-9)
    selected, tie_break = _best(rivals.tie_breaks, adequate)
    winner = selected.argmax(axis=0)
    chosen, tie = rivals.names[winner], np.array(_TIE_BREAKS, dtype=object)[tie_break]
    rivalled = rivals.competes.sum(axis=0) > 1
    alone = np.where(rivalled, "It is the simplest adequate fit.", "No check rejects it.")
    cases = [
        (~rivals.present, "", ""),
        (rivals.excess != "", "overfit", rivals.excess),
        (underfit != "", "underfit", underfit),
        (~rivals.competes, "adequate", "A quantile away from the median does not compete."),
        (selected & (adequate.sum(axis=0) == 1), "adequate", alone),
        (selected, "adequate", "Of the equally simple adequate fits, " + tie + "."),
        (adequate, "adequate", "It is as simple as '" + chosen + "', chosen as " + tie + "."),
    ]
    conditions, verdicts, reasons = zip(*cases, strict=True)
    reason = _select(conditions, reasons, _no_better(rivals, winner, sound & ~adequate))
    return Verdicts(_select(conditions, verdicts, "overfit"), reason, selected)


def beaten(rivals: Rivals, needed: Array) -> Texts:
    """Names the simplest rival whose score is over `needed`, where there is one."""
    wins = rivals.scores > needed
    rival = np.where(wins, rivals.size[:, None], np.inf).argmin(axis=0)
    fits, groups = np.nonzero(wins.any(axis=0))
    pairs = rival[fits, groups], fits, groups
    verb = np.where(rivals.by_deviance[pairs], "fits", "predicts held-out points").astype(object)
    reason = np.full(rival.shape, "", dtype=object)
    better = "' " + verb + " clearly better" + _evidence(rivals, rivals.scores[pairs])
    reason[fits, groups] = "'" + rivals.names[pairs[0]] + better
    return reason


def _no_better(rivals: Rivals, winner: Indices, richer: Flags) -> Texts:
    fits, groups = np.nonzero(richer)
    pairs, name = (fits, winner[groups], groups), rivals.names[winner[groups]]
    verb = np.where(rivals.by_deviance[pairs], "fit", "predict held-out points").astype(object)
    reason = np.full(richer.shape, "", dtype=object)
    reason[fits, groups] = np.where(
        np.isnan(rivals.scores[pairs]),
        "The simpler '" + name + "' is adequate. The two were not tested against each other.",
        ("It does not " + verb + " clearly better than the simpler '" + name + "'")
        + _evidence(rivals, rivals.scores[pairs]),
    )
    return reason


def _evidence(rivals: Rivals, scores: Array) -> Texts:
    """The ends of sentences. There may be a million, but of few different p-values."""
    distinct, which = np.unique(np.clip(scores, -4, 4).round(3), return_inverse=True)
    where = " in a typical group" * rivals.pooled
    return np.array([f" ({chance(p)}{where})." for p in ndtr(-distinct)], dtype=object)[which]


def _best(tie_breaks: Array, adequate: Flags) -> tuple[Flags, Indices]:
    """The one that is chosen, and the tie-break that left it alone."""
    left, undecided = adequate.copy(), np.zeros(adequate.shape[1], np.intp)
    for key in tie_breaks:
        key = np.where(left, np.nan_to_num(key, nan=np.finfo(float).max), np.inf)
        best = key.min(axis=0)
        left &= key <= best + 1e-4 * np.abs(best)
        undecided += left.sum(axis=0) > 1
    return left & (np.cumsum(left, axis=0) == 1), undecided


def _select(conditions: Sequence[Flags], choices: Sequence[object], default: object) -> Texts:
    as_objects = [np.asarray(choice, dtype=object) for choice in (*choices, default)]
    return np.select(conditions, as_objects[:-1], as_objects[-1])
