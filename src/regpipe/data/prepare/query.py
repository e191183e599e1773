"""What a dataset's keys ask of a source with given columns."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

from regpipe.config.schema import CommonError, DatasetSpec, Errors, WideSpec, parts_of, share_in
from regpipe.data.names import find, matches, replicates
from regpipe.data.prepare.response import RESPONSE
from regpipe.data.prepare.wide import WideColumns, ends
from regpipe.data.read.keyed import ROW
from regpipe.data.table import ColumnRequest, RawTable, TableReader
from regpipe.errors import InputError, suggest
from regpipe.expressions.nodes import (
    Call,
    Name,
    Node,
    Number,
    Text,
    children,
    names,
    substitute,
    walk,
)
from regpipe.expressions.parse import parse

ORDERINGS = ("<", "<=", ">", ">=")
_MOST_HINTS = 12  # columns side by side, which is plenty to tell the header by
_PERCENT_ALONE = "A percentage stands alone, as in 2.5%, or in a list of parts, as in [2.5%, 0.1]."


class ErrorParts(NamedTuple):
    """The parts of an error key, as expressions of the columns and of `RESPONSE`."""

    own: tuple[Node, ...] = ()  # independent from point to point
    common: tuple[Node, ...] = ()

    @property
    def columns(self) -> list[str]:
        used = (name for part in (*self.own, *self.common) for name in names(part))
        return [name for name in used if name != RESPONSE.name]


class Query:
    """The keys as expressions of the columns. They hold only if there are no `problems`."""

    def __init__(self, spec: DatasetSpec, columns: Sequence[str], source: str) -> None:
        self.spec, self.columns, self.source = spec, columns, source
        self.problems: list[tuple[str, str]] = []  # each with its key
        self.headings = columns  # as the source has them
        self.wide: WideColumns | None = None
        self._check_new_columns()
        if isinstance(spec.y, WideSpec) and spec.y.entries:
            self._stack(spec.y, spec.responses[0])
        else:
            self._stack_merged()
        self.numeric = [name for name in spec.predictors if name not in spec.categorical]
        for key, listed in (("x", spec.predictors), ("group_by", spec.group_by)):
            for name in listed:
                self._check(key, name)
        self.responses = {text: self._node("y", text) for text in spec.responses}
        self.y_error = self._errors("y_error", spec.y_error, RESPONSE)  # of all the responses
        given = {} if spec.x_error is None else spec.x_error
        if not isinstance(given, dict):
            given = dict.fromkeys(self.numeric or spec.predictors, given)
        self.x_error = {x: self._errors("x_error", parts, Name(x)) for x, parts in given.items()}
        self.out_of = None if spec.out_of is None else self._node("out_of", spec.out_of)
        self.sample = None if spec.replicate_of is None else self._sample(spec.replicate_of)
        for name in self.x_error:
            if name in spec.categorical:
                self.problems.append(("x_error", f"'{name}' holds levels, which have no error."))
        self.where = None if spec.where is None else self._node("where", spec.where)
        self.axes = {self._axis(name): kind for name, kind in spec.axes.items()}

    def checked(self) -> "Query":
        if self.problems:
            raise InputError("\n".join(f"{key}: {message}" for key, message in self.problems))
        return self

    def read(self, source: TableReader) -> RawTable:
        return self.wide.read(source, self.wanted) if self.wide else source.read(self.wanted)

    def for_response(self, response: str) -> "Query":
        """With this response's `y_error` alone."""
        if not isinstance(self.spec.y_error, dict):
            return self
        own = copy(self)
        own.spec = self.spec.for_response(response)
        own.y_error = self._errors("y_error", own.spec.y_error, RESPONSE)
        return own

    def values_for(self, response: str) -> tuple[str, ...]:
        """The numeric columns in which a row needs a value, to count for this response."""
        used = [*names(self.responses[response]), *names(self.out_of or Number(0))]
        used += [name for parts in (self.y_error, *self.x_error.values()) for name in parts.columns]
        return tuple(dict.fromkeys([*self.numeric, *used]))

    def column_of(self, response: str) -> str | None:
        """The column that was measured: the first in the response that is no predictor."""
        used = names(self.responses[response])
        return next((name for name in used if self._predictor(name) is None), None)

    def same(self, name: str, other: str | None) -> bool:
        """Whether two names find one column."""
        return other is not None and matches(name, self.columns) == matches(other, self.columns)

    @property
    def wanted(self) -> ColumnRequest:
        values = [name for response in self.responses for name in self.values_for(response)]
        labels = [*self.spec.categorical, *self.spec.group_by]
        if self.sample is not None and self.sample not in self.numeric:
            labels.append(self.sample)
        if self.where is not None:
            for name, quoted in _uses(self.where):
                (labels if quoted else values).append(name)
        return ColumnRequest(tuple(dict.fromkeys(values)), tuple(dict.fromkeys(labels)))

    def _check_new_columns(self) -> None:
        """Each may use the source's columns, and the new ones above it."""
        new = list(self.spec.columns)
        for index, (name, text) in enumerate(self.spec.columns.items()):
            for used in _names_in(text, euler="e" not in self.columns):
                if used in new[index + 1 :]:
                    self.problems.append(
                        ("columns", f"Put '{used}' above '{name}', which uses it.")
                    )
                elif used != ROW:
                    self._check("columns", used)

    def _stack_merged(self) -> None:
        """The columns under one merged heading are replicates of the column of that name."""
        used = (name for text in self.spec.responses for name in (text, *_names_in(text)))
        shared = {name: found for name in used if (found := replicates(name, self.columns))}
        for name, found in shared.items():
            if matches(name, self.columns):
                message = (
                    f"Numbers with no heading stand beside '{name}', as under a merged cell. "
                    f'If they are replicates, write {{replicates: "{name}..{found[-1]}"}}, '
                    f'and if not, {{replicates: "{name}"}}.'
                )
                self.problems.append(("y", message))
            elif len(shared) > 1:
                message = f"'{name}' heads several columns. List such headings under `groups`."
                self.problems.append(("y", message))
            else:
                self._stack(WideSpec(replicates=tuple(found)), name)

    def _stack(self, wide: WideSpec, response: str) -> None:
        """From here on the keys see one long column, in place of those side by side."""
        try:
            self.wide = WideColumns.of(wide, response, self.columns, self.source)
        except InputError as error:
            self.problems.append(("y", str(error)))
        self.columns = (self.wide or WideColumns(response, {})).long_columns(self.columns)

    def _check(self, key: str, name: str, hint: str = "") -> None:
        if self.wide and not matches(name, self.columns) and self.wide.holds(name, self.headings):
            message = f"'{name}' is also among the columns under `y`. Remove it from one of them."
            self.problems.append((key, message))
            return
        try:
            find(name, self.columns, self.source)
        except InputError as error:
            self.problems.append((key, f"{error}{hint}"))

    def _predictor(self, name: str) -> str | None:
        return next((x for x in self.spec.predictors if self.same(name, x)), None)

    def _axis(self, name: str) -> str:
        """The predictor or response that a name under `axes` means."""
        drawn = [*self.spec.predictors, *self.responses]
        alike = [one for one in drawn if matches(one, self.columns) and self.same(name, one)]
        found = name if name in drawn else next(iter(alike), name)
        if found not in drawn:
            message = f"'{name}' is neither under `x` nor under `y`. {suggest(name, drawn)}"
            self.problems.append(("axes", message))
        elif found in self.spec.categorical:
            message = f"'{name}' holds levels, which have no scale. Remove it from `axes`."
            self.problems.append(("axes", message))
        return found

    def _sample(self, name: str) -> str:
        if name == "x" and len(self.spec.predictors) == 1 and not matches(name, self.columns):
            return self.spec.predictors[0]
        self._check("replicate_of", name)
        return self._predictor(name) or name

    def _errors(self, key: str, errors: Errors | dict[str, Errors] | None, of: Name) -> ErrorParts:
        def node(text: str, whole: Node) -> Node:
            share = None if text in self.columns else share_in(text)
            return self._node(key, text) if share is None else Call("*", (Number(share), whole))

        parts = parts_of(errors)
        return ErrorParts(
            tuple(node(part, Call("abs", (of,))) for part in parts if isinstance(part, str)),
            tuple(node(part.common, of) for part in parts if isinstance(part, CommonError)),
        )

    def _node(self, key: str, text: str) -> Node:
        """A column if the text names one, else an expression of columns."""
        # In a file with no header, `y_error: 2` beside `y: 2` can only be the number.
        taken = key != "y" and text.isdigit() and text in (*self.spec.x, *self.spec.responses)
        if not taken and matches(text, self.columns):
            self._check(key, text)
            return Name(text)
        try:
            node = parse(text, conditions=key == "where", euler="e" not in self.columns)
        except InputError as error:
            if key != "where":  # which the config's own check reports
                why = _PERCENT_ALONE if "%" in text and key.endswith("_error") else error
                if key == "y" and len(ends(text)) == 2:
                    why = f"For a range, write {{groups: {text}}} or {{replicates: {text}}}."
                self._check(key, text, f" Nor is it an expression: {why}")
            return Name(text)
        predictors = self.spec.predictors
        if len(predictors) == 1 and "x" not in self.columns:
            node = substitute(node, {"x": Name(predictors[0])})
        if key.endswith("_error") and not matches("y", self.columns):
            node = substitute(node, {"y": RESPONSE})
        if key == "y" and not names(node):
            self._check(key, text)
        for name in names(node):
            if name not in (*predictors, RESPONSE.name):
                hint = f" If it is a label, put it in quotes: '{name}'."
                self._check(key, name, hint if name in map(_equated, walk(node)) else "")
        return node


def expected_names(spec: DatasetSpec) -> tuple[str, ...]:
    """Names that the header probably holds, by which a reader can tell it from other rows."""
    expected = dict.fromkeys(_used_names(spec))
    for name, text in reversed(spec.columns.items()):
        if name in expected:
            del expected[name]
            expected |= dict.fromkeys(used for used in _names_in(text) if used != ROW)
    return tuple(expected)


def _names_in(text: str, euler: bool = True) -> tuple[str, ...]:
    """None if it is no expression, which is reported elsewhere."""
    try:
        return names(parse(text, euler=euler))
    except InputError:
        return ()


def _used_names(spec: DatasetSpec) -> tuple[str, ...]:
    expected = [*spec.predictors, *spec.group_by]
    if isinstance(spec.y, WideSpec):
        entries = spec.y.entries[:_MOST_HINTS]
        return tuple(dict.fromkeys(expected + [end for _, one in entries for end in ends(one)]))
    for text in spec.y:
        expected.append(text)
        used = _names_in(text)
        # Text such as `log(k)` may be a heading itself, unless it is of numbered columns.
        if used and all(map(str.isdigit, used)):
            expected.pop()
        expected += used
    return tuple(dict.fromkeys(expected))


def text_comparison(node: Node) -> tuple[str, str, Text] | None:
    """The sign, the column and the text, if a column is compared with quoted text."""
    match node:
        case Call(sign, (Name(name), Text() as text) | (Text() as text, Name(name))):
            return sign, name, text
    return None


def _uses(node: Node) -> Iterator[tuple[str, bool]]:
    """Each column in a condition, and whether it is read as text. Ordered text is a date."""
    if comparison := text_comparison(node):
        sign, name, _ = comparison
        yield name, sign not in ORDERINGS
    elif isinstance(node, Name):
        yield node.name, False
    else:
        for argument in children(node):
            yield from _uses(argument)


def _equated(node: Node) -> str | None:
    """The name that stands right of `==` or `!=`, opposite another name."""
    match node:
        case Call("==" | "!=", (Name(), Name(name))):
            return name
    return None
