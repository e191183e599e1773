"""A variance function: scatter that grows as a power of the response, above a floor."""

from dataclasses import dataclass

import numpy as np

from regpipe.objective.likelihoods.base import Extra
from regpipe.types import Array, Flags, Indices

_FEWEST_DOF = 1.5  # with fewer, Student's t has far longer tails than the posterior


def relative_sd(curve: Array, floor: Array, power: Array, top: Array) -> Array:
    """1 where the curve is `top`. The curve has one more axis than the others, its last."""
    floor, power, top = floor[..., None], power[..., None], top[..., None]
    return ((floor + np.abs(curve)) / (floor + top)) ** power


@dataclass(frozen=True)
class Growth:
    """The k functions that were weighed, and the one in use. Arrays are (batch, k) or (batch,)."""

    floors: Array
    powers: Array
    scales: Array  # of each function, as the residuals set it
    posterior: Array
    chosen: Indices
    top: Array
    baseline: Array  # from which the size of the curve is measured

    @property
    def floor(self) -> Array:
        return self._of_chosen(self.floors)

    @property
    def power(self) -> Array:
        return self._of_chosen(self.powers)

    def sd(self, curve: Array) -> Array:
        return relative_sd(curve - self.baseline[:, None], self.floor, self.power, self.top)

    def take(self, members: Indices) -> "Growth":
        return Growth(*(values[members] for values in vars(self).values()))

    def unless(self, where: Flags, other: "Growth") -> "Growth":
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return Growth(*(np.where(where, new.T, old.T).T for new, old in pairs))

    def lessened(self, dof: Array, curve: Array, shares: Array | None = None) -> Array:
        """Satterthwaite's degrees of freedom for a variance that rests on this function too.

        It is that of each point of the curve, (batch, m), or of q estimates that draw these
        `shares`, (batch, q, m), of theirs from the points.
        """
        sizes = curve - self.baseline[:, None]
        others = relative_sd(sizes[:, None], self.floors, self.powers, self.top[:, None])
        others = others * (self.scales / self._of_chosen(self.scales)[:, None])[:, :, None]
        ratios = (others / self.sd(curve)[:, None]) ** 2
        ratios = ratios if shares is None else ratios @ shares.mT
        # The logarithm of a variance on d degrees of freedom has a variance of 2/d. Only its upper
        # half, where the truth is larger, can make an interval miss.
        upper_half = np.vecmat(self.posterior, np.log(np.fmax(ratios, 1)) ** 2)
        least = np.minimum(dof, _FEWEST_DOF)
        left = np.maximum(dof - 2, least)  # the floor and the power take one each
        return np.maximum(1 / (1 / left + upper_half), least)

    def extras(self, scale: Array) -> dict[str, Extra]:
        factor = scale / (self.floor + self.top) ** self.power
        values = {
            "scatter_factor": factor,
            "scatter_floor": self.floor,
            "scatter_power": self.power,
            "scatter_baseline": self.baseline,
        }
        return {name: Extra("noise", value) for name, value in values.items()}

    def _of_chosen(self, values: Array) -> Array:
        return values[np.arange(len(values)), self.chosen]
