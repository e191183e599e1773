"""The lowest minimum of a fit with shared parameters, with no starts given."""

from dataclasses import dataclass, replace

import numpy as np

from regpipe.expressions.differentiate import linear_parts
from regpipe.expressions.nodes import Node, Number, substitute
from regpipe.methods.parametric import minimum
from regpipe.methods.task import Task
from regpipe.models.formula import Formula
from regpipe.models.linear import Linear
from regpipe.objective.noise import Independent
from regpipe.solvers.batches import squares
from regpipe.solvers.problem import Problem, Solution, Stop
from regpipe.solvers.shared import fit_own, solve_shared, within
from regpipe.types import Array, Dataset, Flags, Indices

_SAMPLE = 40  # groups, on which the guesses at the shared parameters are compared
_GUESSES = 6  # from single groups
_FOLLOWED = 2  # guesses that are followed to their minimum
_POOLED_ROWS = 2_000
_SUSPECT = 9.0  # times what sharing adds to a group's cost by chance
_CLEARLY = 1 - 1e-7


@dataclass(frozen=True)
class Groups:
    """A batch of groups of one size."""

    data: Dataset
    problem: Problem
    alone: Array  # (batch, p): each group's own fit; NaN where it has none

    def take(self, members: Indices) -> "Groups":
        return Groups(self.data.take(members), self.problem.take(members), self.alone[members])


def fit_alone(data: Dataset, problem: Problem, task: Task) -> Groups:
    p = len(problem.model.parameters)
    alone = np.full((data.batch, p), np.nan)
    members = np.arange(data.batch)
    if isinstance(problem.model, Linear):
        members = np.flatnonzero(np.isfinite(squares(problem, np.ones_like(alone))))
    if data.n >= p and members.size:
        solution = minimum(data.take(members), problem.take(members), task)
        found = solution.stop != Stop.NOT_FINITE
        alone[members[found]] = solution.beta[found]
    return Groups(data, problem, alone)


def shared_starts(batches: list[Groups], shared: Flags, task: Task) -> list[Array]:
    """Every group's parameters at the best guess of the shared ones."""
    first = batches[0].problem
    if isinstance(first.model, Linear):
        zero = np.clip(0.0, first.lower, first.upper)
        return [np.tile(zero, (groups.data.batch, 1)) for groups in batches]
    sample = _sample(batches)
    guesses = np.clip(_guesses(batches, sample, task), first.lower, first.upper)
    tried = [[_from_guess(groups, shared, guess) for groups in sample] for guess in guesses]
    ranking = sorted(range(len(guesses)), key=lambda k: _standing(sample, tried[k]))
    ends = []
    for k in ranking[:_FOLLOWED] if task.spec.search else [0]:
        ends.append(_followed(sample, shared, tried[k], task))
    best = np.concatenate(min(ends, key=lambda betas: _standing(sample, betas)))
    guess = _middle(best)
    return [_from_guess(groups, shared, guess) for groups in batches]


def _sample(batches: list[Groups]) -> list[Groups]:
    counts = np.array([groups.data.batch for groups in batches])
    chosen = np.unique(np.linspace(0, counts.sum() - 1, _SAMPLE).round().astype(np.intp))
    sample = []
    for groups, first in zip(batches, counts.cumsum() - counts, strict=True):
        members = chosen[(chosen >= first) & (chosen < first + groups.data.batch)] - first
        if members.size:
            sample.append(groups.take(members))
    return sample


def _middle(betas: Array) -> Array:
    return np.quantile(betas, 0.5, axis=0, method="lower")


def _guesses(batches: list[Groups], sample: list[Groups], task: Task) -> Array:
    """The user's start first; then the typical group, the pooled points, and single groups."""
    alone = np.concatenate([groups.alone for groups in batches])
    alone = alone[np.isfinite(alone).all(axis=1)]
    guesses = [_middle(alone)] if len(alone) else []
    if task.spec.search or not guesses:
        guesses += [_pooled(sample, task), *alone[:: max(1, len(alone) // _GUESSES)][:_GUESSES]]
    if task.spec.start:
        names = batches[0].problem.model.parameters
        given = zip(names, guesses[0], strict=True)
        guesses.insert(0, np.array([task.spec.start.get(name, value) for name, value in given]))
    return np.array(guesses)


def _pooled(sample: list[Groups], task: Task) -> Array:
    """One curve through the points of all these groups."""

    def joined(arrays: list[np.ndarray]) -> np.ndarray:
        flat = np.concatenate([array.ravel() for array in arrays])
        return flat[None, np.linspace(0, len(flat) - 1, min(len(flat), _POOLED_ROWS)).astype(int)]

    sets = [groups.data for groups in sample]
    x = {name: joined([data.x[name] for data in sets]) for name in sets[0].x}
    data = Dataset(x, joined([data.y for data in sets]), joined([data.lines for data in sets]))
    problem = replace(sample[0].problem, x=data.x, y=data.y, noise=Independent())
    return minimum(data, problem, task).beta[0]


def _from_guess(groups: Groups, shared: Flags, guess: Array) -> Array:
    """Each group's own parameters start from the guess and from its fit alone; the better stays."""
    problem = groups.problem
    beta = fit_own(problem, shared, guess[shared], np.tile(guess, (groups.data.batch, 1))).beta
    members = np.flatnonzero(np.isfinite(groups.alone).all(axis=1))
    if members.size:
        other = fit_own(problem.take(members), shared, guess[shared], groups.alone[members])
        _keep_lower(problem, beta, members, other.beta)
    return beta


def _keep_lower(problem: Problem, beta: Array, members: Indices, other: Array) -> bool:
    some = problem.take(members)
    lower = squares(some, other) < _CLEARLY * squares(some, beta[members])
    beta[members[lower]] = other[lower]
    return bool(lower.any())


def _standing(batches: list[Groups], betas: list[Array]) -> tuple[int, float]:
    """The groups that have no cost, and the total cost of the others."""
    costs = np.concatenate([squares(g.problem, b) for g, b in zip(batches, betas, strict=True)])
    return int(np.isinf(costs).sum()), float(costs[np.isfinite(costs)].sum())


def _followed(batches: list[Groups], shared: Flags, starts: list[Array], task: Task) -> list[Array]:
    ends = [start.copy() for start in starts]
    usable = usable_groups(batches, starts)
    solutions = shared_minimum(
        [batches[k].take(members) for k, members in usable.items()],
        shared,
        [starts[k][members] for k, members in usable.items()],
        task,
    )
    for (k, members), solution in zip(usable.items(), solutions, strict=True):
        ends[k][members] = solution.beta
    for end in ends if solutions else ():
        end[:, shared] = solutions[0].beta[0, shared]
    return ends


def usable_groups(batches: list[Groups], starts: list[Array]) -> dict[int, Indices]:
    """By batch, the groups on which the model has values and derivatives."""
    usable = {}
    for k, (groups, start) in enumerate(zip(batches, starts, strict=True)):
        residuals, jacobian = groups.problem.linearise(start)
        sizes = np.vecdot(residuals, residuals) + np.vecdot(jacobian, jacobian).sum(axis=1)
        if np.isfinite(sizes).any():
            usable[k] = np.flatnonzero(np.isfinite(sizes))
    return usable


def shared_minimum(
    batches: list[Groups], shared: Flags, starts: list[Array], task: Task
) -> list[Solution]:
    """The minimum from these starts, and again if a search then finds some group a better one."""
    if not batches:
        return []
    problems, limit = [groups.problem for groups in batches], task.spec.max_iterations
    solutions = solve_shared(problems, shared, starts, limit)
    if task.spec.search and not shared.all():
        betas = [solution.beta for solution in solutions]
        improved = [_search_own(g, shared, b, task) for g, b in zip(batches, betas, strict=True)]
        if any(improved):
            return solve_shared(problems, shared, betas, limit)
    return solutions


def _search_own(groups: Groups, shared: Flags, beta: Array, task: Task) -> bool:
    """Searches anew for the own parameters of groups that sharing has left looking wrong."""
    problem, model = groups.problem, groups.problem.model
    if not isinstance(model, Formula):
        return False
    names = np.array(model.parameters)
    values = zip(names[shared].tolist(), beta[0, shared].tolist(), strict=True)
    common: dict[str, Node] = {name: Number(value) for name, value in values}
    held = Formula(substitute(model.tree, common), tuple(names[~shared].tolist()))
    alone = squares(problem, groups.alone)
    chance = alone * shared.sum() / max(groups.data.n - len(shared), 1)
    fine = np.isfinite(alone) & (squares(problem, beta) <= alone + _SUSPECT * chance)
    members = np.flatnonzero(~fine)
    if not members.size or linear_parts(held.tree, held.parameters):
        return False
    own = replace(within(problem.take(members), ~shared), model=held)
    start = {name: value for name, value in task.spec.start.items() if name in held.parameters}
    task = replace(task, spec=task.spec.model_copy(update={"start": start}))
    other = beta[members]
    other[:, ~shared] = minimum(groups.data.take(members), own, task).beta
    return _keep_lower(problem, beta, members, other)
