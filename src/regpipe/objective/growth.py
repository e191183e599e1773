"""A variance function: scatter that grows as a power of the response, above a floor."""

from dataclasses import dataclass, replace

import numpy as np

from regpipe.objective.likelihoods.base import Extra, Scatter
from regpipe.types import Array, Indices


@dataclass(frozen=True)
class Growth:
    """The standard deviation is in proportion to (floor + |curve|)^power. Arrays are (batch,)."""

    floor: Array
    power: Array
    top: Array  # the size of the curve at which `sd` is 1
    dof: Array  # that stand for how uncertain this function is

    def sd(self, curve: Array) -> Array:
        floor, power, top = self.floor[:, None], self.power[:, None], self.top[:, None]
        return ((floor + np.abs(curve)) / (floor + top)) ** power

    def take(self, members: Indices) -> "Growth":
        return Growth(*(values[members] for values in vars(self).values()))

    def lessened(self, dof: Array) -> Array:
        """Degrees of freedom, (batch,) or (batch, p), that allow for that uncertainty too."""
        return (1 / (1 / dof.T + 1 / self.dof)).T

    def widened(self, scatter: Scatter) -> Scatter:
        return replace(scatter, dof=self.lessened(scatter.dof))

    def extras(self, scale: Array) -> dict[str, Extra]:
        factor = scale / (self.floor + self.top) ** self.power
        values = {
            "scatter_factor": factor,
            "scatter_floor": self.floor,
            "scatter_power": self.power,
        }
        return {name: Extra("noise", value) for name, value in values.items()}
