"""What a dataset's keys ask of a source with given columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from regpipe.config.schema import DatasetSpec
from regpipe.data.names import find, matches
from regpipe.data.table import ColumnRequest
from regpipe.errors import InputError, suggest
from regpipe.expressions.nodes import Call, Name, Node, Text, names, substitute
from regpipe.expressions.parse import parse

ORDERINGS = ("<", "<=", ">", ">=")


class KeyProblem(NamedTuple):
    key: str
    message: str


@dataclass(frozen=True)
class Query:
    spec: DatasetSpec
    responses: Mapping[str, Node]
    y_error: Node | None
    x_error: Mapping[str, Node]
    where: Node | None

    def values_for(self, response: str) -> tuple[str, ...]:
        """The numeric columns in which a row needs a value, to count for this response."""
        nodes = [self.responses[response], self.y_error, *self.x_error.values()]
        used = (name for node in nodes if node is not None for name in names(node))
        return tuple(dict.fromkeys([*_numeric(self.spec), *used]))

    @property
    def wanted(self) -> ColumnRequest:
        values = [name for response in self.responses for name in self.values_for(response)]
        labels = [*self.spec.categorical, *self.spec.group_by]
        if self.where is not None:
            for name, quoted in _uses(self.where):
                (labels if quoted else values).append(name)
        return ColumnRequest(tuple(dict.fromkeys(values)), tuple(dict.fromkeys(labels)))


def make_query(spec: DatasetSpec, columns: Sequence[str], source: str) -> Query:
    query, problems = draft_query(spec, columns, source)
    refuse_any(problems)
    return query


def refuse_any(problems: Sequence[KeyProblem]) -> None:
    if problems:
        raise InputError("\n".join(f"{key}: {message}" for key, message in problems))


def draft_query(
    spec: DatasetSpec, columns: Sequence[str], source: str
) -> tuple[Query, list[KeyProblem]]:
    """The query, which holds only if there are no problems, and each problem by its key."""
    reader = _KeyReader(spec, columns, source)
    if not spec.predictors:
        reader.problems.append(KeyProblem("x", "Name the predictor column."))
    for key, listed in (("x", spec.predictors), ("group_by", spec.group_by)):
        for name in listed:
            reader.check(key, name)
    for name in spec.categorical:
        reader.check_predictor("categorical", name, spec.predictors)
    query = Query(
        spec,
        responses={text: reader.node("y", text) for text in spec.responses},
        y_error=None if spec.y_error is None else reader.node("y_error", spec.y_error),
        x_error=reader.x_errors(),
        where=None if spec.where is None else reader.node("where", spec.where),
    )
    return query, reader.problems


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


def text_comparison(node: Node) -> tuple[Name, Text] | None:
    """The two sides of a comparison of a column with quoted text, in that order."""
    if isinstance(node, Call) and len(node.arguments) == 2:
        for column, text in (node.arguments, node.arguments[::-1]):
            if isinstance(column, Name) and isinstance(text, Text):
                return column, text
    return None


def _numeric(spec: DatasetSpec) -> list[str]:
    return [name for name in spec.predictors if name not in spec.categorical]


def _uses(node: Node) -> Iterator[tuple[str, bool]]:
    """Each column in a condition, and whether it is read as text. Ordered text is a date."""
    if isinstance(node, Call) and (sides := text_comparison(node)):
        yield sides[0].name, node.function not in ORDERINGS
    elif isinstance(node, Name):
        yield node.name, False
    elif isinstance(node, Call):
        for argument in node.arguments:
            yield from _uses(argument)


def _equated(node: Node) -> Iterator[str]:
    """The names that stand right of `==` or `!=`, opposite another name."""
    match node:
        case Call("==" | "!=", (Name(), Name(name))):
            yield name
        case Call(_, arguments):
            for argument in arguments:
                yield from _equated(argument)


class _KeyReader:
    def __init__(self, spec: DatasetSpec, columns: Sequence[str], source: str) -> None:
        self.spec, self.columns, self.source = spec, columns, source
        self.problems: list[KeyProblem] = []

    def check(self, key: str, name: str, hint: str = "") -> None:
        try:
            find(name, self.columns, self.source)
        except InputError as error:
            self.problems.append(KeyProblem(key, f"{error}{hint}"))

    def check_predictor(self, key: str, name: str, among: Sequence[str]) -> None:
        if name not in among:
            message = f"'{name}' is not a predictor that takes `{key}`. {suggest(name, among)}"
            self.problems.append(KeyProblem(key, message.strip()))

    def node(self, key: str, text: str) -> Node:
        """A column if the text names one, else an expression of columns."""
        # In a file with no header, `y_error: 2` beside `y: 2` can only be the number.
        taken = key != "y" and text.isdigit() and text in (*self.spec.x, *self.spec.y)
        if not taken and matches(text, self.columns):
            self.check(key, text)
            return Name(text)
        try:
            node = parse(text, conditions=key == "where")
        except InputError as error:
            self._unparsed(key, text, error)
            return Name(text)
        predictors = self.spec.predictors
        if len(predictors) == 1 and "x" not in self.columns:
            node = substitute(node, {"x": Name(predictors[0])})
        if key == "y" and not names(node):
            self.check(key, text)
        for name in names(node):
            if name not in predictors:
                hint = f" If it is a label, put it in quotes: '{name}'."
                self.check(key, name, hint if key == "where" and name in _equated(node) else "")
        return node

    def x_errors(self) -> dict[str, Node]:
        given = self.spec.x_error
        if given is None:
            return {}
        numeric = _numeric(self.spec)
        if isinstance(given, str):
            if len(numeric) != 1:
                message = "Give the error of each predictor by name, as in {time: 0.1}."
                self.problems.append(KeyProblem("x_error", message))
                return {}
            given = {numeric[0]: given}
        for name in given:
            self.check_predictor("x_error", name, numeric)
        return {name: self.node("x_error", text) for name, text in given.items()}

    def _unparsed(self, key: str, text: str, error: InputError) -> None:
        if key == "where":
            self.problems.append(KeyProblem(key, str(error)))
            return
        try:
            find(text, self.columns, self.source)
        except InputError as absent:
            self.problems.append(KeyProblem(key, f"{absent} Nor is it an expression: {error}"))
