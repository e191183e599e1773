"""What the names of parameters say about their order."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import product

_HIGH = re.compile(r"top|max(imum)?|high|upper|(?<![a-z])hi(?![a-z])")
_LOW = re.compile(r"bot(tom)?|min(imum)?|(?<!s)low(er)?|(?<![a-z])lo(?![a-z])")
_RATE = r"^(l|ln|log|log10)?_?k_?"
_FAST = re.compile(rf"fast|rise|abs|{_RATE}(a|01)(?![a-z])")
_SLOW = re.compile(rf"slow|decay|elim|{_RATE}(e|el|10)(?![a-z])")


def pace(names: Iterable[str]) -> int:
    """1 if these are the parameters of a fast process, such as absorption, and -1 if of a slow."""
    words = [name.lower() for name in names]
    return any(map(_FAST.search, words)) - any(map(_SLOW.search, words))


def phase_order(one: Collection[str], other: Collection[str]) -> int:
    """As `pace`, of one term against another: in a sum of decays, alpha is faster than beta."""
    return ("alpha" in one and "beta" in other) - ("beta" in one and "alpha" in other)


def ordered_pairs(names: Sequence[str]) -> list[tuple[int, int]]:
    """The places of each low parameter and its high one. Of several, those named alike pair up."""
    lows, highs = (
        [
            (j, word.sub("", name.lower()))
            for j, name in enumerate(names)
            if word.search(name.lower())
        ]
        for word in (_LOW, _HIGH)
    )
    pairs = [(i, j, a == b) for (i, a), (j, b) in product(lows, highs) if i != j]
    return [(i, j) for i, j, alike in pairs if alike or len(pairs) == 1]
