"""Dimensional analysis: the size that each parameter must have for the formula to make sense."""

import numpy as np

from regpipe.expressions.nodes import ONE, Call, Name, Node, Number
from regpipe.solvers.search.structure import Structure, is_function, is_sum, terms
from regpipe.types import Array


def natural_sizes(
    structure: Structure, unknown: frozenset[str], response: Node
) -> dict[str, tuple[Node, bool]]:
    """For each unknown parameter, a product of powers of known parts, and whether it is forced.

    The terms of a sum are of one size, a function takes and gives numbers near one, and the whole
    is like the response. These are linear equations in the logarithms of the sizes.
    """
    nodes = [*structure.contents, response]
    basis = dict(zip(nodes, np.eye(len(nodes)), strict=True))
    open_nodes = [n for n, inside in structure.contents.items() if not inside.isdisjoint(unknown)]
    sizes, equations = dict(basis), []
    for node in open_nodes:
        if isinstance(node, Call):
            sizes[node] = _size(node, sizes)
            if is_function(node) and node.function not in ("sqrt", "abs", "sign", "ln"):
                equations.append(sizes[node.arguments[0]])
    for node in set(structure.sums) & set(open_nodes):
        equations.extend(sizes[term] - sizes[node] for _, term in terms(node))
    equations.append(sizes[structure.formula.tree] - basis[response])

    system = np.unique(equations, axis=0)
    free = np.isin(np.arange(len(nodes)), [basis[node].argmax() for node in open_nodes])
    inverse = np.linalg.pinv(system * free)
    powers, resolution = -inverse @ (system * ~free), np.diag(inverse @ (system * free))
    found: dict[str, tuple[Node, bool]] = dict.fromkeys(sorted(unknown), (ONE, False))
    return found | {
        node.name: (_product(nodes, powers[i]), bool(resolution[i] > 0.999))
        for i, node in enumerate(nodes)
        if isinstance(node, Name) and node.name in unknown
    }


def _size(call: Call, sizes: dict[Node, Array]) -> Array:
    first, last = sizes[call.arguments[0]], sizes[call.arguments[-1]]
    if is_sum(call) or call.function in ("neg", "abs"):
        return first
    if call.function in ("*", "/"):
        return first + last if call.function == "*" else first - last
    if call.function == "sqrt":
        return first / 2
    if call.function != "^":
        return 0 * first
    (sign, exponent), *others = terms(call.arguments[1])
    if isinstance(exponent, Number) and not others:
        return first * sign * exponent.value
    return sizes[call]  # under any other exponent, the size of the power is one more unknown


def _product(nodes: list[Node], powers: Array) -> Node:
    product: Node = ONE
    for node, power in zip(nodes, powers.round(9), strict=True):
        if power:
            factor = Call("^", (Call("abs", (node,)), Number(float(power))))
            product = Call("*", (product, factor))
    return product
