"""The units that the file gives, and those of the parameters that follow from them."""

import math
from collections.abc import Mapping
from functools import reduce

import numpy as np

from regpipe.config.schema import FitSpec
from regpipe.data.names import without_unit
from regpipe.errors import InputError
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import COMPARISONS, Call, Name, Node, Number, fold, names, substitute
from regpipe.expressions.parse import parse
from regpipe.models.build import Definition, build_model
from regpipe.types import Measurements

Powers = dict[object, float]  # a unit, as powers of given units (str) and of unknown ones (Node)

_PURE = (0.5, 1, 2, 4, math.pi)  # any other number may hide a unit, as 8.314 does
_ALIKE = ("+", "-", "neg", "abs", "min", "max")  # their arguments and their result have one unit
_PEAKS = ("gauss", "lorentz", "voigt")  # of unit area
_ANY_UNIT = ("ln", "log10", "log2", "sign", "step")
_MOST_PARAMETERS = 50
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def of_column(data: Measurements, name: str) -> str:
    """Empty if none is given. The brackets of an expression, or of f(x), hold no unit."""
    if name in data.origins:
        return data.origins[name][1]
    label = data.labels.get(name, name)
    rest = label.removeprefix(without_unit(label))
    as_typed = label == name and (name not in data.columns or rest.startswith("("))
    if as_typed or (name == data.response and data.rows.trials is not None):
        return ""
    rest = rest.strip()
    return (rest[1:] if rest.startswith("/") else rest[1:-1]).strip()


def after(text: str, unit: str) -> str:
    """A value with its unit."""
    return f"{text} {unit.replace('1/', '/', unit.startswith('1/'))}" if unit else text


def heading(text: str, unit: str) -> str:
    return f"{text} ({unit})" if unit else text


def squared(unit: str) -> str:
    return _written({unit: 2}) if unit else ""


def of_parameters(data: Measurements, model: str, spec: FitSpec | None = None) -> dict[str, str]:
    """By dimensional analysis, for those whose unit the formula settles.

    Only the fit's `spec` says what its derived values are, so without it they have none.
    """
    given = {name: of_column(data, name) for name in (data.response, *data.rows.x)}
    found = _definition(data, model, spec) if model and any(given.values()) else None
    if found is None or len(found.parameters) > _MOST_PARAMETERS:
        return {}
    response = given.pop(data.response)
    # A parameter may have the name of a column.
    symbols: dict[str, Node] = {name: Name(f"`{name}") for name in found.parameters}
    curve = _curve(found, symbols)
    units = _settled(curve, response, given, symbols)
    # One at a time, so that a derived value that mixes units costs the others nothing.
    for name, tree in found.derived.items() if spec else ():
        units |= _settled(curve, response, given, {name: substitute(tree, symbols)})
    return units


def _definition(data: Measurements, model: str, spec: FitSpec | None) -> Definition | None:
    spec = spec or FitSpec()
    written = spec.model if isinstance(spec.model, tuple) else model
    # One formula of a joint fit may lack parameters that a derived value uses.
    for derived in (spec.derived, {}):
        try:
            # A named constant may have a unit, even if its value is 1.
            let = {
                name: text if names(parse(text)) else f"{at}.7"
                for at, (name, text) in enumerate(spec.let.items())
            }
            plain = FitSpec(model=written, method="ols", let=let, derived=derived)
            return build_model(plain, list(data.rows.x), data.rows.levels, ())
        except InputError:
            continue
    return None


def _curve(found: Definition, symbols: Mapping[str, Node]) -> Node:
    if isinstance(found.written, dict):
        terms = [Call("*", (symbols[name], term)) for name, term in found.written.items()]
        return reduce(lambda total, term: Call("+", (total, term)), terms)
    whole = reduce(lambda tree, _: substitute(tree, found.let), found.let, found.written)
    return substitute(whole, symbols)


def _settled(
    curve: Node, response: str, columns: Mapping[str, str], wanted: Mapping[str, Node]
) -> dict[str, str]:
    """A fitted exponent is given two arbitrary values, and a unit counts if both agree on it."""
    solutions = []
    for exponent in (math.sqrt(2), math.sqrt(3)):
        system = _System(columns, exponent)
        system.equate({response or Name(""): 1}, system.unit(curve))
        solutions.append(system.solve({name: system.unit(tree) for name, tree in wanted.items()}))
    return {name: unit for name, unit in solutions[0].items() if solutions[1].get(name) == unit}


class _System:
    """The linear equations that a formula sets among the powers of its units."""

    def __init__(self, columns: Mapping[str, str], exponent: float) -> None:
        self.columns, self.exponent = columns, exponent
        self.equations: list[Powers] = []
        self.exponents: dict[Node, float] = {}

    def unit(self, tree: Node) -> Powers:
        return fold(tree, self._of_node)

    def equate(self, first: Powers, *others: Powers) -> Powers:
        self.equations += [_product(first, other, -1) for other in others]
        return first

    def _of_node(self, node: Node, parts: list[Powers]) -> Powers:
        if isinstance(node, Call):
            return self._of_call(node, parts)
        if isinstance(node, Number) and abs(node.value) in _PURE:
            return {}
        return {(isinstance(node, Name) and self.columns.get(node.name)) or node: 1}

    def _of_call(self, call: Call, parts: list[Powers]) -> Powers:
        match call.function:
            case "*" | "/":
                return _product(parts[0], parts[1], 1 if call.function == "*" else -1)
            case "sqrt":
                return _product({}, parts[0], 0.5)
            case "^":
                return self._of_power(call, parts)
            case "if":
                return self.equate(*parts[1:])
            case name if name in _ALIKE:
                return self.equate(*parts)
            case name if name in _PEAKS:
                return _product({}, self.equate(*parts), -1)
            case name if name in (*COMPARISONS, "atan2"):
                self.equate(*parts)
            case name if name not in _ANY_UNIT:
                self.equate({}, *parts)
        return {}

    def _of_power(self, call: Call, parts: list[Powers]) -> Powers:
        base, power = call.arguments
        if not names(power) and math.isfinite(value := float(evaluate(power, {}))):
            return _product({}, parts[0], value)
        self.equate({}, parts[1])
        arbitrary = self.exponents.setdefault(power, self.exponent + len(self.exponents) / math.e)
        return {} if isinstance(base, Number) else _product({}, parts[0], arbitrary)

    def solve(self, wanted: Mapping[str, Powers]) -> dict[str, str]:
        """Nothing, if the equations contradict each other."""
        rows = [*self.equations, *wanted.values()]
        # The last equation is the response's, whose unit is written first.
        keys = list(dict.fromkeys(key for row in [self.equations[-1], *rows] for key in row))
        known = np.array([isinstance(key, str) for key in keys], bool)
        table = np.array([[row.get(key, 0.0) for key in keys] for row in rows])
        equations, asked = np.split(table, [len(self.equations)])
        inverse = np.linalg.pinv(equations[:, ~known], 1e-10)
        if not np.allclose(equations[:, ~known] @ inverse @ equations, equations):
            return {}
        # What is left of each wanted unit, once the equations have removed all that they can.
        left = (asked - asked[:, ~known] @ inverse @ equations).round(6)
        certain = ~left[:, ~known].any(axis=1) & (left == left.round()).all(axis=1)
        return {
            name: _written({str(key): int(p) for key, p in zip(keys, row, strict=True) if p})
            for name, row, sure in zip(wanted, left, certain, strict=True)
            if sure and row.any()
        }


def _product(first: Powers, second: Powers, power: float) -> Powers:
    return first | {key: first.get(key, 0) + power * own for key, own in second.items()}


def _written(powers: Mapping[str, int]) -> str:
    if list(powers.values()) == [1]:
        return next(iter(powers))

    def factor(unit: str, power: int) -> str:
        unit = unit[:-1] if unit in ("days", "hours", "seconds") else unit
        unit = unit if unit.isalpha() or unit in ("%", "°C", "°F", "°") else f"({unit})"
        return unit + str(abs(power)).translate(_RAISED) * (abs(power) != 1)

    above = "·".join(factor(*one) for one in powers.items() if one[1] > 0)
    below = [factor(*one) for one in powers.items() if one[1] < 0]
    under = f"({'·'.join(below)})" if len(below) > 1 else "".join(below)
    return "/".join(filter(None, [above or "1", under]))
