"""How much the residuals say for each variance function, and which one stands for them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from regpipe.batches import blocks
from regpipe.fitting.scatter.contrasts import Contrasts
from regpipe.fitting.scatter.limits import CutResiduals
from regpipe.objective.growth import Growth, relative_sd
from regpipe.types import Array, Indices

Residuals = Contrasts | CutResiduals
Pool = Callable[[Array], Array]  # from each member's value, that of all it is judged with


@dataclass(frozen=True)
class Grid:
    """Variance functions, with each floor as a share of the curve's top. Arrays are (k,)."""

    floor: Array
    power: Array
    prior: Array

    @classmethod
    def of(cls, floors: dict[float, float], powers: dict[float, float]) -> "Grid":
        """From the prior weight of each floor and each power."""
        floor, power = (grid.ravel() for grid in np.meshgrid(list(floors), list(powers)))
        prior = np.outer(list(powers.values()), list(floors.values())).ravel()
        return cls(floor, power, prior / prior.sum())


# The prior favours what physics gives: shot noise or a constant share, with next to no floor.
FINE = Grid.of(
    dict.fromkeys(np.geomspace(3e-4, 0.65, 8).tolist(), 1.0) | {1e-4: 5.0},
    {0.33: 1, 0.5: 4, 0.75: 2, 1.0: 10, 1.25: 1},
)
COARSE = Grid.of({0.001: 1, 0.1: 1}, {0.5: 1, 1.0: 1})
_CELLS = 30_000  # that are weighed at once
_FEWEST_FOR_TAILS = 8  # degrees of freedom


def weigh(
    parts: Sequence[Residuals], level: Array, baseline: Array, top: Array, grid: Grid, pool: Pool
) -> tuple[Array, Growth]:
    """The evidence for growth, which is over 0 if it is shown; and the function, if so.

    It is twice the log Bayes factor over even scatter, less what chance seldom exceeds.
    """
    level = level - baseline[:, None]
    floors, powers = grid.floor[:, None] * top, np.tile(grid.power[:, None], len(top))
    sds = relative_sd(level, floors, powers, top)
    volume, squares, dof, kurtosis = _terms(parts, np.concatenate([sds, [0 * level + 1]]))
    variance = pool(squares) / pool(dof)
    deviance = np.nan_to_num(pool(volume) + pool(dof) * np.log(variance), nan=np.inf, neginf=np.inf)
    gains = np.nan_to_num(deviance[-1] - deviance[:-1], nan=0, posinf=0, neginf=-1e3)
    # Koenker's correction: outliers and heavy tails make any variance test too ready.
    tails = np.take_along_axis(pool(kurtosis * dof) / pool(dof), gains.argmax(axis=0)[None], axis=0)
    dof = pool(dof)[-1]
    inflation = np.where(dof < _FEWEST_FOR_TAILS, 1, np.fmax((tails[0] - 1) / 2, 1))
    gains /= inflation
    posterior = grid.prior[:, None] * np.exp((gains - gains.max(axis=0)) / 2)
    evidence = gains.max(axis=0) + 2 * np.log(posterior.sum(axis=0))
    posterior /= posterior.sum(axis=0)
    scales = np.exp(np.nan_to_num(np.log(variance[:-1] / variance[-1]), posinf=0, neginf=0) / 2)
    chosen = _representative(np.log(sds * scales[:, :, None]), posterior, pool)
    evidence -= _by_chance(dof / inflation**2, level, top, pool)
    growth = Growth(floors.T, powers.T, scales.T, posterior.T, chosen, top, baseline)
    return np.where(dof >= 2, evidence, -np.inf), growth


def _by_chance(dof: Array, level: Array, top: Array, pool: Pool) -> Array:
    """What even scatter exceeds in about 3% of sets, as `python -m benchmarks.noise` shows.

    The more the points can tell, by their number and by the decades that they span, the warier the
    Bayes factor is by itself. The lowest point alone tells nothing, as the curve can meet it.
    """
    sizes = np.sort(np.abs(level), axis=1)
    logs = np.log(np.maximum(sizes, np.maximum(sizes[:, 1], 1e-3 * top)[:, None]))
    information = dof * pool(logs.var(axis=1)) / pool(np.ones(len(top)))
    usual = np.interp(np.log(information), np.log([3, 8, 15, 30, 60]), [3.6, 2.5, 1.6, 0.9, 0.3])
    return usual + 0.6 * (dof < 5)  # so few residuals have a longer tail


def _terms(parts: Sequence[Residuals], sds: Array) -> Array:
    terms = np.empty((4, *sds.shape[:2]))
    for part in parts:
        for some in blocks(len(sds), _CELLS // sds[0].size):
            terms[:, some, part.members] = part.terms(sds[some])
    return np.nan_to_num(terms, posinf=0, neginf=0)


def _representative(logs: Array, posterior: Array, pool: Pool) -> Indices:
    """The function nearest in shape to the posterior mean."""
    gaps = logs - np.sum(posterior[:, :, None] * logs, axis=0)
    gaps -= (pool(gaps.mean(axis=2)) / pool(np.ones(logs.shape[1])))[:, :, None]
    return pool(np.mean(gaps**2, axis=2)).argmin(axis=0)
