"""The lowest least-squares minimum of a stack with shared parameters, with no starts given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regpipe.expressions.differentiate import linear_parts
from regpipe.expressions.nodes import Node, Number, substitute
from regpipe.fitting.branch import stated_start
from regpipe.fitting.search import smooth_minimum
from regpipe.fitting.task import Task
from regpipe.models.formula import Formula
from regpipe.objective.likelihoods.gaussian import Gaussian
from regpipe.objective.observed import Observed
from regpipe.objective.stack import Stack
from regpipe.objective.terms import Objective
from regpipe.solvers.search import Curves, exchanged
from regpipe.solvers.shared import fit_own, solve_stack
from regpipe.solvers.solution import Solution, Stop
from regpipe.types import Array, Indices

_SAMPLE = 40  # groups, on which the guesses at the shared parameters are compared
_GUESSES = 6  # from single groups
_FOLLOWED = 2  # guesses that are followed to their minimum
_STRAINED = 3.0  # times the cost of separate fits; each group may then have a minimum to offer
_POOLED_ROWS = 2_000
_SUSPECT = 9.0  # times what sharing adds to a group's cost by chance

Members = dict[int, Indices]  # by batch


@dataclass(frozen=True)
class Groups:
    stack: Stack
    alone: Sequence[Array]  # for each batch, each group's own fit; NaN where it has none

    def take(self, members: Members) -> "Groups":
        return Groups(self.stack.take(members), [self.alone[k][m] for k, m in members.items()])

    def usable(self, starts: Sequence[Array]) -> Members:
        """Those on which the model has values and derivatives."""
        usable = {}
        for k, (term, start) in enumerate(zip(self.stack.observed, starts, strict=True)):
            residuals, jacobian = term.linearise(start)
            sizes = np.vecdot(residuals, residuals) + np.vecdot(jacobian, jacobian).sum(axis=1)
            if np.isfinite(sizes).any():
                usable[k] = np.flatnonzero(np.isfinite(sizes))
        return usable

    def from_guess(self, guess: Array) -> list[Array]:
        pairs = zip(self.stack.objectives, self.alone, strict=True)
        return [_from_guess(objective, alone, guess) for objective, alone in pairs]

    def merit(self, betas: Sequence[Array]) -> tuple[int, float]:
        """The groups that have no cost, and the total cost of the others."""
        pairs = zip(self.stack.objectives, betas, strict=True)
        costs = np.concatenate([objective.squares(beta) for objective, beta in pairs])
        return int(np.isinf(costs).sum()), float(costs[np.isfinite(costs)].sum())


def shared_starts(groups: Groups, task: Task) -> list[Array]:
    """Every group's parameters at the best guess of the shared ones."""
    first = groups.stack.observed[0]
    if first.model.linear:
        return [first.parameters.clip(np.zeros_like(alone)) for alone in groups.alone]
    sample = groups.take(_spread_out([len(alone) for alone in groups.alone]))
    tried = [
        sample.from_guess(guess) for guess in first.parameters.clip(_guesses(groups, sample, task))
    ]
    hopeful = sorted(tried, key=sample.merit) if task.spec.search else tried[:1]
    ends = [_followed(sample, starts, task) for starts in hopeful[:_FOLLOWED]]
    if min(map(sample.merit, ends))[1] > _STRAINED * sample.merit(sample.alone)[1]:
        ends += [_followed(sample, starts, task) for starts in hopeful[_FOLLOWED : 2 * _FOLLOWED]]
    best = min(ends, key=sample.merit)
    return groups.from_guess(_middle(np.concatenate(best)))


def _spread_out(counts: list[int]) -> Members:
    chosen = np.unique(np.linspace(0, sum(counts) - 1, _SAMPLE).round().astype(np.intp))
    ends = np.cumsum(counts)
    batch = np.searchsorted(ends, chosen, side="right")
    return {k: chosen[batch == k] - ends[k] + counts[k] for k in np.unique(batch).tolist()}


def _middle(betas: Array) -> Array:
    return np.quantile(betas, 0.5, axis=0, method="lower")


def _guesses(groups: Groups, sample: Groups, task: Task) -> Array:
    """The user's start and priors; then the typical group, the pooled points, and single groups."""
    spec, alone = task.spec, np.concatenate(groups.alone)
    alone = alone[np.isfinite(alone).all(axis=1)]
    guesses = [_middle(alone)] if len(alone) else []
    if spec.search or not guesses:
        single = alone[:: max(1, len(alone) // _GUESSES)][:_GUESSES]
        guesses += [_pooled(sample.stack, task), *single]
    means = {name: prior.mean for name, prior in spec.prior.items() if groups.stack.priors}
    names, typical = groups.stack.observed[0].parameters.names, guesses[0]
    for given in filter(None, (means, spec.start)):
        guesses.insert(0, np.array([given.get(*pair) for pair in zip(names, typical, strict=True)]))
    return np.array(guesses)


def _pooled(stack: Stack, task: Task) -> Array:
    """One curve through the points of all these groups."""
    rows = np.linspace(0, stack.n - 1, min(stack.n, _POOLED_ROWS)).astype(int)
    terms, first = stack.observed, stack.observed[0]
    x = {name: stack.pooled([term.x[name] for term in terms])[:, rows] for name in first.x}
    y = stack.pooled([term.y for term in terms])[:, rows]
    return smooth_minimum(Observed(first.parameters, first.model, x, y, Gaussian()), task).beta[0]


def _from_guess(objective: Objective, alone: Array, guess: Array) -> Array:
    """Each group's own parameters start from the guess and from its fit alone; the better stays."""
    solution = fit_own(objective, np.tile(guess, (len(alone), 1)))
    if (members := np.flatnonzero(np.isfinite(alone).all(axis=1))).size:
        some = objective.take(members)
        start = np.where(objective.parameters.shared, guess, alone[members])
        solution = solution.or_lower(some, members, fit_own(some, start))
    return solution.beta


def _followed(groups: Groups, starts: list[Array], task: Task) -> list[Array]:
    ends, shared = [start.copy() for start in starts], groups.stack.shared
    if usable := groups.usable(starts):
        found = shared_minimum(groups.take(usable), [starts[k][m] for k, m in usable.items()], task)
        for (k, members), solution in zip(usable.items(), found, strict=True):
            ends[k][members] = solution.beta
        for end in ends:
            end[:, shared] = found[0].beta[0, shared]
    return ends


def shared_minimum(groups: Groups, starts: list[Array], task: Task) -> list[Solution]:
    """The minimum from these starts, and again if a search then finds some group a better one."""
    solutions = solve_stack(groups.stack, starts, task.max_iterations)
    if not task.spec.search or groups.stack.shared.all():
        return solutions
    better = [_search_own(groups, k, solution, task) for k, solution in enumerate(solutions)]
    if all(new is old for new, old in zip(better, solutions, strict=True)):
        return solutions
    return solve_stack(groups.stack, [solution.beta for solution in better], task.max_iterations)


def _search_own(groups: Groups, batch: int, solution: Solution, task: Task) -> Solution:
    """Searches anew for the own parameters of groups that sharing has left looking wrong."""
    term, shared = groups.stack.observed[batch], groups.stack.shared
    if not isinstance(term.model, Formula):
        return solution
    own, common = term.parameters.only(~shared), term.parameters.only(shared)
    values = zip(common.names, solution.beta[0, shared].tolist(), strict=True)
    numbers: dict[str, Node] = {name: Number(value) for name, value in values}
    held = Formula(substitute(term.model.tree, numbers), own.names)
    alone = term.squares(groups.alone[batch])
    chance = alone * len(common) / max(term.n - len(shared), 1)
    fine = np.isfinite(alone) & (term.squares(solution.beta) <= alone + _SUSPECT * chance)
    members = np.flatnonzero(~fine | (solution.stop != Stop.CONVERGED))
    if not members.size or linear_parts(held.tree, held.parameters):
        return solution
    some, other = term.take(members), solution.beta[members]
    other[:, ~shared] = smooth_minimum(
        Observed(own, held, some.x, some.y, some.likelihood), task
    ).beta
    # A group may not leave the others' branch, though the shared values might suit it better there.
    start = stated_start(task, term.parameters.names)
    other[exchanged(Curves.of(some, other), start)] = np.nan
    return solution.or_lower(
        groups.stack.objectives[batch].take(members), members, Solution.at(other)
    )
