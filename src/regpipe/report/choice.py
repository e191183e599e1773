"""For the methods: the rule that chose a model, told from the grounds of its rivals' verdicts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from regpipe.figures.view import View
from regpipe.selection.evidence import FOLLOWS_NOISE, REJECTED_BY
from regpipe.selection.rivals import HELD_OUT_ALPHA, PENALTY

_GAIN = f"the deviance by the required {PENALTY} per added parameter"
_HELD_OUT = f"on held-out error (p < {HELD_OUT_ALPHA})"
# Words of a verdict's `reason`, and what a paper would say of the candidate.
_GROUNDS = {
    REJECTED_BY["lack_of_fit"][:-1]: "failed a lack-of-fit test",
    REJECTED_BY["error_bars"][:-1]: "failed the χ² test against the stated noise",
    REJECTED_BY["autocorrelation"][:-1]: "left correlated residuals (Durbin–Watson test)",
    REJECTED_BY["sharing"][:-1]: "failed a test of the shared parameters against separate fits",
    REJECTED_BY["joint"][:-1]: "failed a test of the parameters that the responses share",
    FOLLOWS_NOISE[:-1]: "predicted held-out points far worse than fitted ones",
    "It swings between": "swung between the points",
    "more parameters than these data": "had more parameters than the data determine",
    "a parameter for every point": "had a parameter for every point",
    "no better than a constant": "did no better than a constant",
    "' fits clearly better": f"lost to a rival that lowered {_GAIN}",
    "' predicts held-out points clearly": f"lost to a rival {_HELD_OUT}",
    "does not fit clearly better": f"did not lower {_GAIN}",
    "does not predict held-out": f"did not beat the selected fit {_HELD_OUT}",
    "were not tested against each other": "had more parameters than the selected fit",
    "does not compete": "described other quantiles than the median, and did not compete",
}
_TIE_BREAKS = {
    "its status is ok": "was free of doubts about its minimum",
    "it has the fewest warnings": "drew fewer warnings from the checks",
    "its method suits": "made more use of what is known of the noise",
    "it lies closest": "lay closer to the points",
    "it is listed first": "was listed first",
}
_GROUNDS |= {
    f"chosen as {words}": f"proved adequate and as simple, but the selected fit {why}"
    for words, why in _TIE_BREAKS.items()
}
_FAILED = "could not be fitted"


def grounds(view: View) -> dict[str, list[str]]:
    """The fits that lost, by what is said of them. Of groups, by what is said most often."""
    rows, ground_of = view.table("fits"), cache(_ground)
    said: dict[str, Counter[str]] = defaultdict(Counter)
    columns = (rows[name].tolist() for name in ("fit", "selected", "status", "reason"))
    for name, selected, status, reason in zip(*columns, strict=True):
        if not selected:
            said[name][_FAILED if status == "failed" else ground_of(reason)] += 1
    found: dict[str, list[str]] = {}
    for name in view.fits:
        if name in said and (ground := said[name].most_common(1)[0][0]):
            found.setdefault(ground, []).append(name)
    return found


def _ground(reason: str) -> str:
    return next((said for words, said in _GROUNDS.items() if words in reason), "")


def sentences(
    view: View, named: Callable[[list[str]], str], winner: str, each: bool
) -> Iterator[str]:
    """`named` words a list of fits, and `winner` the leading one. `each` group chose its own."""
    groups, lost = view.table("fits")["group"].nunique(), grounds(view)
    if view.accepted and not view.selections:
        yield "Quantiles away from the median do not compete, so no model was selected."
        return
    if len(view.fits) == 1:
        yield _of_one_candidate(view, next(iter(lost), ""), groups)
        yield from _sharing(view)
        return
    if not view.selections:
        yield "No candidate was adequate, so none was selected."
    elif each:
        chosen = "; ".join(f"{named([name])} in {n:,}" for name, n in view.selections.items())
        yield f"The simplest adequate candidate was selected for each group separately: {chosen}."
    else:
        pooled = " for all groups together, from a trimmed mean of their evidence" * (groups > 1)
        yield f"The simplest adequate candidate was selected{pooled}: {winner}."
        if unsuited := groups - sum(view.selections.values()):
            yield f"It failed or was rejected in {unsuited:,} of {groups:,} groups."
    yield from _sharing(view)
    clauses = [
        f"{named(rivals)} {ground}"
        for ground, fits in lost.items()
        if (rivals := [name for name in fits if each or name not in view.selections])
    ]
    if text := "; ".join(clauses):
        yield f"Where not selected, as a rule, {text}." if each else f"{text[0].upper()}{text[1:]}."
    if _GAIN in text and view.succeeded["chi2_p"].isna().any():
        yield "Where the scatter was estimated, that penalty was applied as the matching F test."


def _sharing(view: View) -> Iterator[str]:
    """This test, and no penalty, is what sets a shared fit against the same model unshared."""
    found = view.table("findings", view.leading or "")
    passed = found["check"].to_numpy()[found["level"].to_numpy() == "pass"].tolist()
    for check, among in (("sharing", "group"), ("joint", "response")):
        if view.selections and check in passed:
            yield f"Its shared parameters passed a test against separate values for each {among}."


def _of_one_candidate(view: View, ground: str, groups: int) -> str:
    opening, passed = "It was the only candidate", sum(view.selections.values())
    if not passed:
        return f"{opening}, and it {ground or 'was rejected'}, so no model was selected."
    if passed < groups:
        return f"{opening}, and was adequate in {passed:,} of {groups:,} groups."
    if view.table("fits")["reason"].str.contains("shape was not tested").all():
        return f"{opening}, and the points were too few to test its shape."
    return f"{opening}, and no check of its residuals rejected it."
