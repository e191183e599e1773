"""The result of one check on a batch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regpipe.rows import pick, spread
from regpipe.types import Array, Flags, Indices, Rows

# Each check's chance of a false warning. They are low, so that all the checks together leave over
# nine in ten good fits clean.
ALPHA = 0.01
# A rejected model loses its verdict, so those tests ask for more than the others do.
REJECTION = 0.005


@dataclass(frozen=True)
class Finding:
    check: str
    applies: Flags
    found: Flags
    statistic: Array | float
    p_value: Array | float
    message: Callable[[int], str]  # for a member in which it is found
    remedy: str
    passed: str  # the message otherwise
    level: str = "warning"
    rejects: Flags | bool = False  # what was found is enough to call the model underfit
    of_shape: bool = False  # a curve of the wrong shape would fail it
    points: Flags | None = None  # (batch, n): the points at fault

    @classmethod
    def remark(
        cls,
        check: str,
        where: Flags,
        message: Callable[[int], str],
        remedy: str,
        level: str = "warning",
        statistic: Array | float = np.nan,
    ) -> "Finding":
        """One that is no test, and has a row only where it is found."""
        return cls(check, where, True, statistic, np.nan, message, remedy, "", level)

    @property
    def raised(self) -> Flags:
        return self.applies & self.found

    def rows(self, groups: Indices) -> Rows:
        raised = self.raised
        message = np.full(len(groups), self.passed, dtype=object)
        message[raised] = [self.message(member) for member in np.flatnonzero(raised).tolist()]
        columns = {
            "check": self.check,
            "level": np.array(["pass", self.level], dtype=object)[raised.astype(int)],
            "statistic": self.statistic,
            "p_value": self.p_value,
            "message": message,
            "remedy": np.array(["", self.remedy], dtype=object)[raised.astype(int)],
        }
        return pick(spread(groups, columns), self.applies)


def chance(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"
