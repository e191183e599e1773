"""From the keys of a fit to its model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from regpipe.config.methods import METHODS
from regpipe.config.schema import FitSpec
from regpipe.errors import InputError, listing, suggest
from regpipe.expressions.differentiate import linear_parts
from regpipe.expressions.nodes import ONE, ZERO, Call, Name, Node, Number, names, substitute
from regpipe.models import terms
from regpipe.models.base import Model
from regpipe.models.definitions import Let
from regpipe.models.expansion import expanded, named_tree, refuse_unknown_name
from regpipe.models.formula import Formula
from regpipe.models.linear import Linear, Polynomial


@dataclass(frozen=True)
class Definition:
    model: Model  # of the free parameters
    parameters: tuple[str, ...]  # the fixed ones too
    written: Node | terms.Terms  # the expression or the basis terms, as the user gave them
    derived: dict[str, Node]
    let: dict[str, Node] = field(default_factory=dict)  # the named parts in a `written` expression


def build_model(
    spec: FitSpec, predictors: Sequence[str], levels: terms.Levels, columns: Sequence[str]
) -> Definition:
    refuse_unknown_name(spec, predictors)
    named, spec = named_tree(spec, predictors, levels), expanded(spec, predictors)
    let = Let(spec, predictors)
    written = named or _basis(spec.model, let, levels) or let.read(str(spec.model))
    # A named model stays in `x` if one of its parameters has the predictor's name.
    variables = ("x",) if named and "x" in names(named) else tuple(predictors)
    if isinstance(written, dict):
        parameters, parts_used = tuple(written), {}
    else:
        tree, parts_used = let.expand(written), let.used_by(written)
        _check_expression(tree, spec, variables, levels, () if named else columns)
        _check_varies(tree, spec, variables)
        parameters = tuple(name for name in names(tree) if name not in variables)
    check_names(spec, parameters)
    fixed: dict[str, Node] = {name: Number(value) for name, value in spec.fixed.items()}
    free = tuple(name for name in parameters if name not in fixed)
    if isinstance(written, dict):
        offset = _total([Call("*", (value, written[name])) for name, value in fixed.items()])
        model: Model = _linear(free, tuple(written[name] for name in free), offset)
    else:
        tree = substitute(tree, fixed)
        model = model_of(tree, free) if variables == tuple(predictors) else Formula(tree, free)
    _check_solvable(spec, model)
    derived = {name: substitute(tree, fixed) for name, tree in let.derived(parameters).items()}
    return Definition(model, parameters, written, derived, parts_used)


def read_formula(
    spec: FitSpec, predictors: Sequence[str], columns: Sequence[str]
) -> tuple[Node | terms.Terms, Node, tuple[str, ...]]:
    """One formula of several, which may be a constant: as written, in full, and its parameters."""
    let = Let(spec, predictors)
    named = named_tree(spec, predictors, {})
    if basis := _basis(str(spec.model), let, {}):
        return basis, _total([Call("*", (Name(n), t)) for n, t in basis.items()]), tuple(basis)
    if named and "x" in names(named) and "x" not in predictors:
        raise InputError(
            f"`{spec.model}` has a parameter '{predictors[0]}'. Write the formula out."
        )
    written = named or let.read(str(spec.model))
    tree = let.expand(written)
    _check_expression(tree, spec, predictors, {}, () if named else columns)
    return written, tree, tuple(name for name in names(tree) if name not in predictors)


def model_of(tree: Node, free: tuple[str, ...]) -> Model:
    parts = linear_parts(tree, free)
    return _linear(free, parts[1], parts[0]) if parts else Formula(tree, free)


def _total(parts: Sequence[Node]) -> Node:
    """The sum as a balanced tree, which stays shallow however many parts there are."""
    if len(parts) < 2:
        return parts[0] if parts else ZERO
    half = (len(parts) + 1) // 2
    return Call("+", (_total(parts[:half]), _total(parts[half:])))


def _basis(model: object, let: Let, levels: terms.Levels) -> terms.Terms | None:
    predictors = let.predictors
    if isinstance(model, tuple):
        if not model:
            raise InputError("`model` is an empty list. List its terms, as in [1, x, x^2].")
        return terms.listed_terms(model, let, levels)
    if model == "linear":
        return terms.linear_terms(predictors, levels)
    degree = terms.degree_of(model)
    return None if degree is None else terms.polynomial_terms(degree, predictors, levels)


def _check_expression(
    tree: Node,
    spec: FitSpec,
    predictors: Sequence[str],
    levels: terms.Levels,
    columns: Sequence[str],
) -> None:
    terms.refuse_levels_as_numbers(tree, levels)
    for name in names(tree):
        if name in columns and name not in predictors:
            raise InputError(
                f"'{name}' in the model '{spec.model}' is ambiguous: it is a column of the data "
                "but is not under `x`. Add it to `x`, or give the parameter another name."
            )


def _check_varies(tree: Node, spec: FitSpec, predictors: Sequence[str]) -> None:
    # Correlated errors predict from the neighbours, so a mean that is a bare number has a use.
    known_mean = "kernel" in METHODS[spec.method].keys and not names(tree)
    if not known_mean and not set(names(tree)) & set(predictors):
        remedy = f"Write it in terms of {listing(predictors)}, or use `model: constant`."
        raise InputError(f"The model '{spec.model}' uses no predictor. {remedy}")


def check_names(spec: FitSpec, parameters: tuple[str, ...]) -> None:
    used = {
        key: list(getattr(spec, key)) for key in ("start", "bounds", "fixed", "shared", "prior")
    }
    for key, given in used.items():
        for name in given:
            if name not in parameters:
                raise InputError(
                    f"`{key}` names '{name}', which is not a parameter of the model. "
                    + suggest(name, parameters)
                )
            if key in ("shared", "prior") and name in spec.fixed:
                raise InputError(f"'{name}' is under both `fixed` and `{key}`. Remove one.")


def _check_solvable(spec: FitSpec, model: Model) -> None:
    if spec.solver == "direct" and (spec.bounds or not model.linear):
        raise InputError(
            "`solver: direct` needs a model that is linear in its parameters, with no bounds. "
            "Remove `solver`."
        )


def _linear(parameters: tuple[str, ...], columns: tuple[Node, ...], offset: Node) -> Linear:
    variables = {name for column in columns for name in names(column)}
    powers = tuple(_power(column) for column in columns)
    if len(variables) == 1 and set(powers) == set(range(len(columns))):
        return Polynomial(parameters, columns, offset, predictor=variables.pop(), powers=powers)
    return Linear(parameters, columns, offset)


def _power(term: Node) -> int:
    """k if the term is a name to the power k, and negative if it is anything else."""
    match term:
        case Name():
            return 1
        case Call("^", (Name(), Number(value))) if value.is_integer():
            return int(value)
        case Call("*", (left, right)) if min(_power(left), _power(right)) >= 0:
            return _power(left) + _power(right)
    return 0 if term == ONE else -1
