"""The terms of a fitted sum, such as peaks and their background, to be drawn under the total."""

from collections.abc import Collection, Mapping
from functools import reduce

import numpy as np

from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import Call, Name, Node, Number, fold, names, substitute
from regpipe.expressions.typeset import plain
from regpipe.models.build import Definition
from regpipe.results import Summand
from regpipe.types import Array

_LONGEST_LABEL = 26  # characters of a term that is written out
_PEAK_ENDS = 0.1  # of its height: what a peak has fallen to at both ends
_MARGIN = 0.6  # of the range of y: how far beyond the points a term may go


def summands(
    definition: Definition, known: Mapping[str, float], x: Array, y: Array
) -> tuple[Summand, ...]:
    """At the places x of the one predictor, and with the parameters `known`.

    There are none where they would say nothing, or would not fit on the axis of the points y.
    """
    if isinstance(definition.written, dict):
        return ()
    let = definition.let
    variables = set(names(_in_full(definition.written, let))) - set(known)
    terms = _terms(definition.written, let, variables)
    trees = {term: _in_full(term, let) for term in terms}
    curved = [term for term in terms if not _is_polynomial(trees[term], variables)]
    if not curved or sum(not variables.isdisjoint(names(trees[term])) for term in terms) < 2:
        return ()
    at = {**dict.fromkeys(variables, x), **known}
    values = {term: evaluate(trees[term], at) + np.zeros(len(x)) for term in terms}
    if peaks := any(_is_peak(values[term]) for term in curved):
        curved = [term for term in curved if not _is_monotone(values[term])]
    rest = [term for term in terms if term not in curved]
    base = sum((values[term] for term in rest), np.zeros(len(x)))
    # One term on its background would be the total again.
    raised = bool(rest) and len(curved) > 1
    found = [
        Summand(_label(term, known, let), values[term] + raised * base, raised)
        for term in curved
        if len(curved) > 1 or not peaks
    ]
    if rest:
        whole = reduce(lambda left, right: Call("+", (left, right)), rest)
        named = isinstance(whole, Name) and whole.name in let
        label = "background" if peaks and not named else _label(whole, known, let)
        found.append(Summand(label, base, is_background=True))
    low, high = y.min() - _MARGIN * np.ptp(y), y.max() + _MARGIN * np.ptp(y)
    near = all(((low <= one.values) & (one.values <= high)).all() for one in found)
    return tuple(found) if near else ()


def _terms(tree: Node, let: Mapping[str, Node], variables: set[str]) -> list[Node]:
    """A named part or a common factor is opened only if it holds all that varies."""

    def varying(terms: list[Node]) -> list[Node]:
        return [term for term in terms if not variables.isdisjoint(names(_in_full(term, let)))]

    def opened(term: Node) -> list[Node]:
        match term:
            case Name(name) if name in let:
                return _terms(let[name], let, variables)
            case Call("*" | "/" as sign, (inner, factor)) if not varying([factor]):
                return [Call(sign, (one, factor)) for one in _terms(inner, let, variables)]
            case Call("*", (factor, inner)) if not varying([factor]):
                return [Call("*", (factor, one)) for one in _terms(inner, let, variables)]
        return [term]

    terms = _added(tree)
    if len(lone := varying(terms)) == 1 and len(varying(inner := opened(lone[0]))) > 1:
        return inner + [term for term in terms if term != lone[0]]
    return terms


def _added(tree: Node) -> list[Node]:
    terms, waiting = [], [(tree, False)]
    while waiting:
        node, negative = waiting.pop()
        match node:
            case Call("+" | "-" as sign, (left, right)):
                waiting += [(right, negative != (sign == "-")), (left, negative)]
            case _:
                terms.append(Call("neg", (node,)) if negative else node)
    return terms


def _in_full(tree: Node, let: Mapping[str, Node]) -> Node:
    while not let.keys().isdisjoint(names(tree)):
        tree = substitute(tree, let)
    return tree


def _is_polynomial(tree: Node, variables: set[str]) -> bool:
    constant, polynomial, other = range(3)

    def kind(node: Node, parts: list[int]) -> int:
        match node:
            case Name(name) if name in variables:
                return polynomial
            case Call("+" | "-" | "*" | "neg"):
                return max(parts)
            case Call("/") if parts[1] == constant:
                return parts[0]
            case Call("^", (_, Number(power))) if power >= 0 and power % 1 == 0:
                return parts[0]
        return other if any(parts) else constant

    return fold(tree, kind) != other


def _is_peak(values: Array) -> bool:
    return bool(np.abs(values[[0, -1]]).max() < _PEAK_ENDS * np.abs(values).max())


def _is_monotone(values: Array) -> bool:
    return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())


def _label(term: Node, parameters: Collection[str], let: Mapping[str, Node]) -> str:
    text = plain(term)
    own = [name for name in names(term) if name in parameters or name in let]
    return text if len(text) <= _LONGEST_LABEL or not own else f"term in {', '.join(own)}"
