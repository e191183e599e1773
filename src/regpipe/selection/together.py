"""One choice for all the groups, and the groups that it does not suit."""

from collections import Counter

import numpy as np

from regpipe.distributions import f_tail
from regpipe.selection.evidence import FOLLOWS_NOISE
from regpipe.selection.rivals import Assessed, Rivals
from regpipe.selection.verdicts import Verdicts, beaten
from regpipe.types import Array, Flags, Texts

_ODD_SHARE = 0.2  # of the groups at either extreme, which have no say
_CLEAREST = 4.0  # no group's score counts for more
# Of the score that one group would need, the share that a typical one needs however many there are.
# Without it, any trifle would be significant in enough groups.
_LEAST_SHARE = 0.4
_FLAT = 0.001  # the p-value above which a curve is no better than a constant


def pooled(rivals: Rivals) -> Rivals:
    """As one typical group."""
    both = rivals.competes[:, None] & rivals.competes
    rejected = rivals.rejection != ""
    scores = np.where(rejected & ~rejected[:, None], _CLEAREST, rivals.scores)
    tested = (both & ~np.isnan(scores)).sum(axis=2, keepdims=True) > both.sum(2, keepdims=True) / 5
    scores = _typical(np.clip(np.nan_to_num(scores), -_CLEAREST, _CLEAREST), both)
    share = _LEAST_SHARE + (1 - _LEAST_SHARE) / np.sqrt(both.sum(axis=2, keepdims=True))
    *counts, distance = rivals.tie_breaks
    closer = (distance[:, None] < distance - 1e-4 * np.abs(distance)).sum(axis=0)
    tie_breaks = [_typical(key, rivals.present).round() for key in counts]
    competes = _most(rivals.competes, rivals.present.any(axis=0))
    return Rivals(
        rivals.names,
        rivals.present.any(axis=1, keepdims=True),
        competes,
        _typical(rivals.size, rivals.present),
        _usual_reason(rivals.rejection, rivals.present),
        _usual_reason(rivals.excess, rivals.present),
        np.array([*tie_breaks, _typical(closer, rivals.present)]),
        np.where(tested & competes & competes[:, None], scores, np.nan),
        _typical(rivals.needed, both) * share,
        _most(rivals.by_deviance, both),
        pooled=True,
    )


def _most(flags: Flags, among: Flags) -> Flags:
    return 2 * (flags & among).sum(axis=-1, keepdims=True) > among.sum(axis=-1, keepdims=True)


def _typical(values: Array, among: Flags) -> Array:
    """The trimmed mean along the last axis."""
    count, rank = among.sum(axis=-1, keepdims=True), np.arange(among.shape[-1])
    cut = np.floor(_ODD_SHARE * count)
    kept, ordered = (rank >= cut) & (rank < count - cut), np.sort(np.where(among, values, np.inf))
    return np.sum(ordered, axis=-1, where=kept, keepdims=True) / (count - 2 * cut)


def _usual_reason(reasons: Texts, present: Flags) -> Texts:
    """Of each fit that has one in most groups."""
    usual = np.full((len(reasons), 1), "", dtype=object)
    for fit in np.flatnonzero(_most(reasons != "", present)):
        own = reasons[fit, present[fit] & (reasons[fit] != "")]
        [(reason, count)] = Counter(own.tolist()).most_common(1)
        usual[fit] = f"{reason[:-1]}, in {count:,} of {present[fit].sum():,} groups."
    return usual


def in_each_group(joint: Verdicts, rivals: Rivals, assessed: Assessed) -> tuple[Verdicts, Flags]:
    """The joint verdicts, but for the groups in which the chosen fit fails; and where that is."""
    found, odd = joint, np.zeros(rivals.present.shape, bool)
    # Among many groups, a rival wins in a few by chance.
    underfit = beaten(rivals, np.maximum(rivals.needed, _CLEAREST - 0.5))
    flat = "The curve is no better than a constant here, unlike in most groups."
    for verdict, reason in (
        ("overfit", np.where(rivals.excess == FOLLOWS_NOISE, "", rivals.excess)),
        ("underfit", np.where(rivals.rejection == "", underfit, rivals.rejection)),
        ("overfit", np.where(_unresponsive(rivals, assessed), flat, "")),
    ):
        fails = joint.selected & rivals.present & (reason != "")
        found, odd = found.unless(fails, Verdicts.against(verdict, reason)), odd | fails
    return found.unless(~rivals.present, Verdicts.against("", "")), odd


def _unresponsive(rivals: Rivals, assessed: Assessed) -> Flags:
    """Such as a dead well. If no simpler fit was offered, a slope of zero is a result."""
    r2, terms = assessed.column("r2"), assessed.complexity - 1
    flat = f_tail(r2, terms, 1 - r2, assessed.n - terms - 1) > _FLAT
    simplest = np.where(rivals.competes, rivals.size, np.inf).min(axis=0)
    stands_out = (r2 < _typical(r2, rivals.present) - 0.4) & _most(~flat, rivals.present)
    return flat & stands_out & (rivals.size > simplest + 0.5)
