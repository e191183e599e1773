"""The functions that numpy lacks. scipy.special is slow to import, so it waits until needed."""

import math
from typing import Any

import numpy as np

# Beyond this many sigmas the Voigt recurrence loses digits, and so many terms of a series do not.
_FAR_SIGMAS, _SERIES_TERMS = 10.0, 20


def scipy_special(name: str) -> Any:
    import scipy.special

    return getattr(scipy.special, name)


def _whole(order: Any) -> int:
    """An order is a constant, though it may come repeated for each point."""
    return int(np.ravel(order)[0])


def sinc(x: Any) -> Any:
    return np.where(x == 0, 1.0, np.sin(x) / x)


def spherical_bessel(order: Any, x: Any) -> Any:
    n = _whole(order)
    return scipy_special("spherical_jn")(n, np.abs(x)) * np.where(x < 0, (-1) ** n, 1)


def polygamma(order: Any, x: Any) -> Any:
    n = _whole(order)
    return scipy_special("polygamma")(n, x) if n else scipy_special("psi")(x)


def lambert_w(x: Any) -> Any:
    """The principal branch, which is real from -1/e up."""
    inside = np.where(x > -1 / math.e, scipy_special("lambertw")(x).real, np.nan)
    return np.where(x == -1 / math.e, -1.0, inside)


def gauss(x: Any, centre: Any, sigma: Any) -> Any:
    return np.exp(-0.5 * ((x - centre) / sigma) ** 2) / (math.sqrt(2 * math.pi) * np.abs(sigma))


def lorentz(x: Any, centre: Any, half_width: Any) -> Any:
    return np.abs(half_width) / math.pi / ((x - centre) ** 2 + half_width**2)


def voigt(x: Any, centre: Any, sigma: Any, half_width: Any) -> Any:
    return scipy_special("voigt_profile")(x - centre, np.abs(sigma), np.abs(half_width))


def voigt_derivative(by_x: Any, by_width: Any, offset: Any, sigma: Any, half_width: Any) -> Any:
    """The Voigt profile, differentiated so many times by x and by the half width.

    The profile is the real part of an analytic function of offset + i*half_width.
    """
    order = _whole(by_x + by_width)
    z, sigma = np.broadcast_arrays(offset + 1j * half_width, np.abs(sigma))
    far = np.abs(z) > _FAR_SIGMAS * sigma
    result = np.empty(z.shape, dtype=complex)
    result[far] = _voigt_series(order, z[far], sigma[far])
    result[~far] = _voigt_recurrence(order, z[~far], sigma[~far])
    return (1j ** _whole(by_width) * result).real


def _voigt_recurrence(order: int, z: Any, sigma: Any) -> Any:
    value = scipy_special("wofz")(z / (math.sqrt(2) * sigma)) / (math.sqrt(2 * math.pi) * sigma)
    source = 1j / math.pi
    for k in range(1, order + 1):
        value, source = (source - z * value) / sigma**2, -k * value
    return value


def _voigt_series(order: int, z: Any, sigma: Any) -> Any:
    weights = [
        math.prod(range(1, 2 * m, 2)) * float(math.perm(2 * m + order, order))
        for m in reversed(range(_SERIES_TERMS))
    ]
    return 1j / math.pi * np.polyval(weights, (sigma / z) ** 2) / z / (-z) ** order
