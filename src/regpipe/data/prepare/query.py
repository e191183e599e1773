"""What a dataset's keys ask of a source with given columns."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import find, matches
from regpipe.data.table import ColumnRequest
from regpipe.errors import InputError
from regpipe.expressions.nodes import Call, Name, Node, Text, children, names, substitute, walk
from regpipe.expressions.parse import parse

ORDERINGS = ("<", "<=", ">", ">=")


class Query:
    """The keys as expressions of the columns. They hold only if there are no `problems`."""

    def __init__(self, spec: DatasetSpec, columns: Sequence[str], source: str) -> None:
        self.spec, self.columns, self.source = spec, columns, source
        self.problems: list[tuple[str, str]] = []  # each with its key
        self.numeric = [name for name in spec.predictors if name not in spec.categorical]
        for key, listed in (("x", spec.predictors), ("group_by", spec.group_by)):
            for name in listed:
                self._check(key, name)
        self.responses = {text: self._node("y", text) for text in spec.responses}
        self.y_error = None if spec.y_error is None else self._node("y_error", spec.y_error)
        given = spec.x_error
        if isinstance(given, str):
            given = dict.fromkeys(self.numeric or spec.predictors, given)
        self.x_error = {name: self._node("x_error", text) for name, text in (given or {}).items()}
        for name in self.x_error:
            if name in spec.categorical:
                self.problems.append(("x_error", f"'{name}' holds levels, which have no error."))
        self.where = None if spec.where is None else self._node("where", spec.where)

    def checked(self) -> "Query":
        if self.problems:
            raise InputError("\n".join(f"{key}: {message}" for key, message in self.problems))
        return self

    def values_for(self, response: str) -> tuple[str, ...]:
        """The numeric columns in which a row needs a value, to count for this response."""
        nodes = [self.responses[response], self.y_error, *self.x_error.values()]
        used = (name for node in nodes if node is not None for name in names(node))
        return tuple(dict.fromkeys([*self.numeric, *used]))

    @property
    def wanted(self) -> ColumnRequest:
        values = [name for response in self.responses for name in self.values_for(response)]
        labels = [*self.spec.categorical, *self.spec.group_by]
        if self.where is not None:
            for name, quoted in _uses(self.where):
                (labels if quoted else values).append(name)
        return ColumnRequest(tuple(dict.fromkeys(values)), tuple(dict.fromkeys(labels)))

    def _check(self, key: str, name: str, hint: str = "") -> None:
        try:
            find(name, self.columns, self.source)
        except InputError as error:
            self.problems.append((key, f"{error}{hint}"))

    def _node(self, key: str, text: str) -> Node:
        """A column if the text names one, else an expression of columns."""
        # In a file with no header, `y_error: 2` beside `y: 2` can only be the number.
        taken = key != "y" and text.isdigit() and text in (*self.spec.x, *self.spec.y)
        if not taken and matches(text, self.columns):
            self._check(key, text)
            return Name(text)
        try:
            node = parse(text, conditions=key == "where")
        except InputError as error:
            if key != "where":  # which the config's own check reports
                self._check(key, text, f" Nor is it an expression: {error}")
            return Name(text)
        predictors = self.spec.predictors
        if len(predictors) == 1 and "x" not in self.columns:
            node = substitute(node, {"x": Name(predictors[0])})
        if key == "y" and not names(node):
            self._check(key, text)
        for name in names(node):
            if name not in predictors:
                hint = f" If it is a label, put it in quotes: '{name}'."
                self._check(key, name, hint if name in map(_equated, walk(node)) else "")
        return node


def expected_names(spec: DatasetSpec) -> tuple[str, ...]:
    """Names that the header probably holds, by which a reader can tell it from other rows."""
    expected = [*spec.predictors, *spec.group_by]
    for text in spec.y:
        expected.append(text)
        with suppress(InputError):
            used = names(parse(text))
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
