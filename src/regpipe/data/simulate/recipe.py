"""A recipe for data, with its expressions parsed and checked against the dataset's keys."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from regpipe.config.schema import DatasetSpec, share_in
from regpipe.data.prepare.bars import in_quadrature
from regpipe.data.prepare.counts import is_count
from regpipe.data.prepare.query import Query
from regpipe.data.prepare.response import RESPONSE, solved_for, unsigned
from regpipe.errors import InputError, listing, suggest
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.nodes import ZERO, Call, Name, Node, Number, names, substitute
from regpipe.expressions.parse import parse
from regpipe.types import Array, Columns, Flags

SAMPLE = "sample"  # the column that numbers the samples, if each is read several times
MOST_COUNTS = 1e15  # floats hold every whole number only up to 9e15


class Recipe:
    """It holds only if its `query` has no problems."""

    def __init__(self, spec: DatasetSpec) -> None:
        assert spec.generate is not None
        self.spec, self.keys = spec, spec.generate
        self.binomial = spec.out_of is not None
        self.poisson = "poisson" in (spec.noise, self.keys.noise)
        self.spacing = self.keys.spacing or ("even" if len(self.keys.ranges) == 1 else "random")
        columns = (*self.keys.ranges, "y", *[SAMPLE] * (self.keys.replicates > 1))
        self.query = Query(spec, columns, "The generated table")
        if set(spec.predictors) != set(self.keys.ranges):
            message = "Generated data use every predictor under `ranges`. Leave `x` out."
            self.query.problems.append(("x", message))
        faults = [*self._name_faults(), *self._response_faults()]
        self.query.problems[:0] = [("generate", fault) for fault in faults]

    @cached_property
    def truth(self) -> Node:
        return self._expression(self.keys.truth)

    @cached_property
    def noise(self) -> Node:
        """The standard deviation of Gaussian noise, in the predictors and the true y."""
        if self.poisson or self.binomial:
            return ZERO
        if self.keys.noise is not None:
            return self._deviation(self.keys.noise)
        stated = in_quadrature(self.query.y_error.own or [ZERO])
        return unsigned(substitute(stated, {RESPONSE.name: Name("y")}), ["y"])

    @cached_property
    def sample_noise(self) -> Node:
        return self._deviation(self.keys.sample_noise or "0")

    @cached_property
    def response(self) -> Node:
        """The first, of which errors are stated if there is only one."""
        return next(iter(self.query.responses.values()))

    def with_response(self, columns: Columns) -> Columns:
        """The columns over which the parts of an error key can be evaluated."""
        return {**columns, RESPONSE.name: values_of(self.response, columns)}

    def check_values(self, x: Columns) -> None:
        keys, truth = self.keys, values_of(self.truth, x)
        self._demand(np.isfinite(truth), x, f"The truth, {keys.truth}, has no finite value")
        for key in ("noise", "sample_noise"):
            size = values_of(getattr(self, key), {**x, "y": truth})
            what = f"The {key}, {getattr(keys, key) or 'taken from `y_error`'},"
            self._demand(np.isfinite(size) & (size >= 0), x, f"{what} is negative or not finite")
        if self.poisson:
            fault = f"The truth, {keys.truth}, is a mean count, but is negative or too large"
            self._demand((truth >= 0) & (truth <= MOST_COUNTS), x, fault)
        if self.query.out_of is not None:
            fault = f"The truth, {keys.truth}, is a probability, but lies outside 0 to 1"
            self._demand((truth >= 0) & (truth <= 1), x, fault)
            trials = values_of(self.query.out_of, x)
            fault = f"`out_of`, {self.spec.out_of}, is not a whole number of trials"
            self._demand(is_count(trials) & (trials <= MOST_COUNTS), x, fault)

    @staticmethod
    def _demand(valid: Flags, x: Columns, fault: str) -> None:
        if not valid.all():
            row = np.argmin(valid)
            at = listing(f"{name} = {column[row]:g}" for name, column in x.items())
            raise InputError(f"generate: {fault} at {at}. Change it or the `ranges`.")

    def _expression(self, text: str) -> Node:
        """A lone predictor may be called x, whatever its name."""
        ranges = self.keys.ranges
        node = parse(text, euler="e" not in ranges)
        return substitute(node, {"x": Name(*ranges)}) if len(ranges) == 1 else node

    def _deviation(self, text: str) -> Node:
        share = share_in(text)
        node = self._expression(text) if share is None else Call("*", (Number(share), Name("y")))
        return unsigned(node, ["y"])

    def _name_faults(self) -> Iterator[str]:
        ranges = self.keys.ranges
        if "y" in ranges:
            yield "`y` is the response. Give the predictor another name."
        if SAMPLE in ranges and self.keys.replicates > 1:
            yield f"`{SAMPLE}` numbers the replicated samples. Give the predictor another name."
        if any(high - low == np.inf for low, high in ranges.values()):
            yield "A range is too wide for a float. Give it in larger units."
        for key in ("truth", "sample_noise", *["noise"] * (self.keys.noise is not None)):
            known = [*ranges, *["y"] * (key != "truth")]
            with suppress(InputError):  # the config's own check reports what does not parse
                for name in names(getattr(self, key)):
                    if name not in known:
                        yield f"The {key} uses '{name}', which has no range. {suggest(name, known)}"

    def _response_faults(self) -> Iterator[str]:
        query = self.query
        plain = list(query.responses.values()) == [Name("y")]
        if query.out_of is not None:
            if not plain:
                yield "With `out_of`, y is the number of successes. Leave `y` out."
            if not set(names(query.out_of)) <= set(self.keys.ranges):
                yield "`out_of` must be a number or an expression of the predictors."
        elif self.keys.noise is None and not self.poisson and not plain:
            yield "`y_error` is the error of an expression, so give the `noise` of y itself."
        single = len(query.responses) == 1 and "y" in names(self.response)
        if query.y_error.common and not (single and solved_for("y", self.response)):
            yield "A common error can be drawn for only one response, from which y can be found."


def values_of(node: Node, columns: Columns) -> Array:
    """An expression's values in the shape of the columns, even if it uses none of them."""
    shape = np.broadcast_shapes(*(column.shape for column in columns.values()))
    result = np.asarray(evaluate(node, columns), dtype=np.float64)
    return result if result.shape == shape else np.broadcast_to(result, shape).copy()
