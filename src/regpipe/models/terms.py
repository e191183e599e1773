"""The basis terms of the named models and of lists, with categorical levels expanded."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce

from regpipe import limits
from regpipe.errors import InputError, suggest
from regpipe.expressions.nodes import ONE, Call, Name, Node, Number, names
from regpipe.expressions.typeset import plain
from regpipe.models.definitions import Let

Levels = Mapping[str, tuple[str, ...]]
Terms = dict[str, Node]  # by the name of the parameter that multiplies each


def degree_of(model: object) -> int | None:
    """The degree of `constant`, `line` or `poly(k)`; None for any other model."""
    text = str(model).strip()
    found = re.fullmatch(r"poly\s*\(\s*(\d{1,9})\s*\)", text)
    return int(found[1]) if found else {"constant": 0, "line": 1}.get(text)


def polynomial_terms(degree: int, predictors: Sequence[str], levels: Levels) -> Terms:
    if degree > limits.DEGREE:
        raise InputError(
            f"poly({degree}) is past the limit of degree {limits.DEGREE}. "
            "For a flexible curve use `method: spline`."
        )
    if degree and (len(predictors) > 1 or levels):
        raise InputError(
            "`line` and `poly(k)` take one numeric predictor. Use `linear` or a list of terms."
        )
    x = Name(predictors[0])
    powers: list[Node] = [ONE, x, *(Call("^", (x, Number(float(k)))) for k in range(2, degree + 1))]
    return {f"b{k}": powers[k] for k in range(degree + 1)}


def linear_terms(predictors: Sequence[str], levels: Levels) -> Terms:
    if "intercept" in predictors:
        raise InputError("`linear` supplies the intercept. Take 'intercept' out of `x`.")
    return _expand({"intercept": ONE} | {name: Name(name) for name in predictors}, levels)


def listed_terms(texts: Sequence[str], let: Let, levels: Levels) -> Terms:
    predictors = let.predictors
    terms: Terms = {}
    for text in texts:
        term = Name(text) if text in predictors else let.expand(let.read(text))
        for name in names(term):
            if name not in predictors:
                raise InputError(
                    f"The term '{text}' uses '{name}', which is not under `x`. "
                    f"{suggest(name, predictors)} A model with its own parameters is written as "
                    "one expression, not a list."
                )
        if term in terms.values():
            raise InputError(f"The term '{text}' is listed twice in `model`. Remove one.")
        terms[text.strip()] = term
    return _expand(terms, levels)


def _expand(terms: Terms, levels: Levels) -> Terms:
    """One term for each level, or combination of levels, of the categorical factors."""
    if not levels:
        return terms
    spanned = {frozenset(_factors(term)) for term in terms.values()}
    expanded: Terms = {}
    for name, term in terms.items():
        if not set(names(term)) & set(levels):
            expanded[name] = term
            continue
        factors = _factors(term)
        choices = [_choices(factor, factors, spanned, levels) for factor in factors]
        if len(expanded) + math.prod(map(len, choices)) > limits.PARAMETERS:
            raise InputError(
                f"The levels in '{name}' need more than the limit of {limits.PARAMETERS:,} "
                "parameters. Use `group_by` instead of `categorical`."
            )
        for combination in itertools.product(*choices):
            labels, parts = zip(*combination, strict=True)
            expanded["*".join(labels)] = reduce(lambda a, b: Call("*", (a, b)), parts)
        if len(factors) == 1:
            spanned.add(frozenset())  # all the levels of one factor add up to a constant
    return expanded


def _choices(
    factor: Node, factors: list[Node], spanned: set[frozenset[Node]], levels: Levels
) -> list[tuple[str, Node]]:
    if not (isinstance(factor, Name) and factor.name in levels):
        refuse_levels_as_numbers(factor, levels)
        return [(factor.name if isinstance(factor, Name) else plain(factor), factor)]
    # Where the model has this term without the factor, that term stands for the baseline.
    first = int(frozenset(factors) - {factor} in spanned)
    return [
        (f"{factor.name}[{level}]", Call("==", (factor, Number(float(code)))))
        for code, level in list(enumerate(levels[factor.name]))[first:]
    ]


def refuse_levels_as_numbers(tree: Node, levels: Levels) -> None:
    for name in names(tree):
        if name in levels:
            raise InputError(
                f"'{name}' is categorical, so it cannot be used as a number in '{plain(tree)}'. "
                f"List it as a term or a factor of one ([1, {name}, {name}*x]), or use `group_by`."
            )


def _factors(term: Node) -> list[Node]:
    if isinstance(term, Call) and term.function == "*":
        return [factor for argument in term.arguments for factor in _factors(argument)]
    return [] if term == ONE else [term]
