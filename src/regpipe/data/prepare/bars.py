"""Error bars at the readings, and as expressions of the curve."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from regpipe.data.prepare.query import Query
from regpipe.data.prepare.response import RESPONSE, solved_for, unsigned
from regpipe.data.prepare.row_filter import RowFilter
from regpipe.errors import InputError
from regpipe.expressions.nodes import Call, Name, Node, Number, names, substitute
from regpipe.expressions.typeset import plain
from regpipe.types import Array

_REMEDY = "Correct it, or leave the row out with `where`."
_MOST_NUMBERS = 2  # in a list that is as long as the table, and still taken for parts


class Bars:
    """The parts of the errors of one response. Their texts share the `auxiliary` columns."""

    def __init__(self, rows: RowFilter, query: Query, response: str) -> None:
        self.rows, self.node = rows, query.responses[response]
        column = query.column_of(response)
        self.spellings = [name for name in rows.numbers if query.same(name, column)]
        solved = None if column is None else solved_for(column, self.node)
        self.solved = {} if solved is None else dict.fromkeys(self.spellings, solved)
        self.predictors = query.numeric
        self.auxiliary: dict[str, Array] = {}
        self._aliases: dict[str, Node] = {RESPONSE.name: Name("y")}

    def at_readings(self, parts: Sequence[Node], key: str) -> Array:
        """Independent parts, added in quadrature."""
        numbers = sum(isinstance(part, Number) for part in parts)
        if numbers == len(self.rows.kept) > _MOST_NUMBERS:
            raise InputError(
                f"{key}: A list adds its parts in quadrature, for every point alike. "
                "To give each point its own bar, put the bars in a column and name it."
            )
        factors = (RESPONSE.name, *self.spellings)
        return reduce(np.hypot, (self._part(unsigned(part, factors), key) for part in parts))

    def refuse_zeros(self, bars: Array, parts: Sequence[Node]) -> None:
        node = self._of_columns(in_quadrature(parts))
        self.rows.refuse(
            bars == 0,
            lambda row: (
                f"y_error is 0{self.rows.origin_of(node, row)}, but an error bar must be "
                f"positive. {_REMEDY}"
            ),
        )

    def common(self, part: Node, key: str) -> str:
        """A share of y or x keeps its sign: an error of gain moves -1 and 1 apart."""
        self._part(unsigned(part, (RESPONSE.name, *self.spellings, *self.predictors)), key)
        return self.text(self.in_response(part))

    def in_response(self, node: Node) -> Node:
        return substitute(node, self.solved)

    def text(self, node: Node) -> str:
        """An expression of the response and of columns, in `y` and the auxiliary names."""
        for name in names(node):
            if name not in self._aliases:
                alias = f"c{len(self.auxiliary)}"
                self._aliases[name], self.auxiliary[alias] = Name(alias), self.rows.numbers[name]
        return plain(substitute(node, self._aliases))

    def _of_columns(self, node: Node) -> Node:
        return substitute(node, {RESPONSE.name: self.node})

    def _part(self, part: Node, key: str) -> Array:
        node = self._of_columns(part)
        values = self.rows.computed(node, key)
        rule = "must be positive" if key == "y_error" else "cannot be negative"
        self.rows.refuse(
            values < 0,
            lambda row: (
                f"{key} is {values[row]:g}{self.rows.origin_of(node, row)}, "
                f"but an error bar {rule}. {_REMEDY}"
            ),
        )
        return values


def in_quadrature(parts: Sequence[Node]) -> Node:
    if len(parts) == 1:
        return parts[0]
    squares = [Call("^", (part, Number(2.0))) for part in parts]
    return Call("sqrt", (reduce(lambda left, right: Call("+", (left, right)), squares),))
