"""A response's values, with what the keys and the columns say of their errors."""

from dataclasses import dataclass, field, replace

import numpy as np

from regpipe.config.schema import parts_of
from regpipe.data.prepare import counts
from regpipe.data.prepare.bars import Bars, in_quadrature
from regpipe.data.prepare.limits import response_limits
from regpipe.data.prepare.query import Query
from regpipe.data.prepare.recognise import recognise
from regpipe.data.prepare.response import RESPONSE
from regpipe.data.prepare.row_filter import RowFilter
from regpipe.expressions.nodes import Name, Node, names, substitute
from regpipe.expressions.parse import parse
from regpipe.types import Array, Columns, StatedNoise

_ROOTS = ("sqrt(y)", "sqrt(abs(y))", "y^0.5", "y^(1/2)", "abs(y)^0.5")
_POISSON = StatedNoise("poisson", "sqrt(y)")
_ERROR_KEYS = ("y_error", "x_error", "covariance", "replicate_of", "out_of")


@dataclass(frozen=True)
class Readings:
    """The fields of a `Dataset`, with a value for every row of the table, kept or not."""

    y: Array
    stated: StatedNoise
    y_error: Array | None = None
    x_error: Columns = field(default_factory=dict)
    auxiliary: Columns = field(default_factory=dict)
    trials: Array | None = None
    limits: Array | None = None


class NoiseReader:
    """With `like`, it infers from the columns only what was inferred for the fitted data."""

    def __init__(
        self, rows: RowFilter, query: Query, response: str, like: StatedNoise | None
    ) -> None:
        self.rows, self.query, self.response, self.like = rows, query, response, like
        self.spec, self.node = query.spec, query.responses[response]
        self.bars = Bars(rows, query, response)
        self.limits = response_limits(rows, query, response)
        self.notes: list[str] = []

    def read(self) -> Readings:
        if self.query.out_of is not None:
            return self._proportions(self.node, self.query.out_of)
        if ratio := self._ratio():
            self.notes.append(
                f"{self.response} is a ratio of whole numbers, so it was taken as successes out "
                "of trials, with binomial errors. If it is not, set `noise: even`."
            )
            return self._proportions(*ratio)
        if self.spec.noise == "poisson" or self._drawn_as_counts():
            remedy = (
                "Give the raw counts, or state their errors with `y_error` in place of `noise`."
            )
            return _poisson(counts.checked_counts(self.rows, self.node, "the response", remedy))
        return self._measured(self.rows.computed(self.node, f"the response {self.response}"))

    def _unstated(self) -> bool:
        given = any(getattr(self.spec, key) is not None for key in _ERROR_KEYS)
        return self.spec.noise == "auto" and not given and self.limits is None

    def _drawn_as_counts(self) -> bool:
        recipe = self.spec.generate
        drawn = recipe is not None and recipe.noise == "poisson"
        return drawn and isinstance(self.node, Name) and self._unstated()

    def _ratio(self) -> tuple[Node, Node] | None:
        ratio = counts.written_ratio(self.query, self.response)
        if ratio is None or self.spec.generate is not None or not self._unstated():
            return None
        if self.like is not None:
            return ratio if self.like.noise == "binomial" else None
        return ratio if counts.holds_proportions(self.rows, *ratio) else None

    def _proportions(self, successes: Node, out_of: Node) -> Readings:
        share, trials = counts.shares(self.rows, successes, out_of)
        stated = StatedNoise("binomial", "sqrt(y*(1 - y)/c0)")
        error = counts.share_error(share, trials)
        return Readings(share, stated, error, auxiliary={"c0": trials}, trials=trials)

    def _measured(self, y: Array) -> Readings:
        bars, spec = self.bars, self.spec
        y_error, of_curve = self._independent(y)
        written = ", ".join(part for part in parts_of(spec.y_error) if isinstance(part, str))
        if of_curve is not None and self._are_counts(y, of_curve):
            self.notes.append(
                f"{self.response} holds whole numbers whose error is their square root, so they "
                "were taken as Poisson counts."
            )
            return Readings(np.rint(y), replace(_POISSON, written=written), y_error)
        in_x = self.query.x_error.items()
        stated = StatedNoise(
            "given" if spec.has_own_y_error or spec.covariance is not None else spec.noise,
            "" if of_curve is None else bars.text(of_curve),
            tuple(bars.common(part, "y_error") for part in self.query.y_error.common),
            tuple((x, bars.common(part, "x_error")) for x, parts in in_x for part in parts.common),
            written=written,
        )
        x_error = {x: bars.at_readings(parts.own, "x_error") for x, parts in in_x if parts.own}
        return Readings(y, stated, y_error, x_error, bars.auxiliary, limits=self.limits)

    def _independent(self, y: Array) -> tuple[Array | None, Node | None]:
        """The bars at the readings, and their expression if it uses the response."""
        if self.spec.noise == "proportional":
            return np.abs(y), _in_y("abs(y)")
        parts = self.query.y_error.own
        if not parts:
            return None, None
        y_error = self.bars.at_readings(parts, "y_error")
        whole = in_quadrature([self._recognised(self.bars.in_response(p), y) for p in parts])
        if RESPONSE.name in names(whole) and y_error[self.rows.kept].any():
            return y_error, whole
        if self.spec.covariance is None:
            self.bars.refuse_zeros(y_error, parts)
        return y_error, None

    def _recognised(self, part: Node, y: Array) -> Node:
        """The expression that a column of bars was worked out from, or else the part itself."""
        if not isinstance(part, Name) or part == RESPONSE or (self.like and not self.like.of_curve):
            return part
        rows = self.rows.kept_rows() if self.limits is None else self.rows.kept & (self.limits == 0)
        rule = recognise(y[rows], self.rows.numbers[part.name][rows])
        if rule is None:
            return part
        self.notes.append(
            f"Column '{part.name}' is just {rule} {self.response}, so the error bars follow the "
            "fitted curve, not the readings. To use them as they stand, name `method: wls`."
        )
        return rule.node

    def _are_counts(self, y: Array, of_curve: Node) -> bool:
        spec = self.spec
        alone = not spec.correlated and spec.x_error is None and self.limits is None
        if not alone or of_curve not in map(_in_y, _ROOTS):
            return False
        expected = self.like is None or self.like.noise == "poisson"
        return expected and counts.all_counts(y[self.rows.kept_rows()])


def _poisson(y: Array) -> Readings:
    return Readings(y, _POISSON, np.sqrt(np.abs(y)))


def _in_y(text: str) -> Node:
    return substitute(parse(text), {"y": RESPONSE})
