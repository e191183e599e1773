"""Every way to factor a kernel's covariance agrees with plain dense algebra."""

import numpy as np
import pytest

from regpipe.errors import InputError
from regpipe.gp.correlated import Correlated, KernelCovariance, factorise
from regpipe.gp.gaussian import Banded, Fourier, bandwidth
from regpipe.gp.markov import Exponential, KalmanFilter
from regpipe.gp.process import Dense

KERNELS = {
    "exponential": lambda d: np.exp(-d),
    "gaussian": lambda d: np.exp(-(d**2) / 2),
    "matern32": lambda d: (1 + 3**0.5 * d) * np.exp(-(3**0.5) * d),
}
PATHS = {
    "tridiagonal": ("exponential", Exponential),
    "filter": ("matern32", lambda points, white: KalmanFilter(2, points, white)),
    "banded": ("gaussian", lambda points, white: Banded(points, white, bandwidth(points[0]))),
    "fourier": ("gaussian", Fourier),
    "full": ("matern32", lambda points, white: Dense("matern32", points, white)),
}


def kernel_matrix(kernel, first, second):
    return KERNELS[kernel](np.abs(first[:, None] - second))


@pytest.mark.parametrize("level", [1e-5, 0.1, 1e4])
@pytest.mark.parametrize("span", [0.02, 8, 150])
@pytest.mark.parametrize("path", PATHS)
def test_a_path_agrees_with_dense_algebra(path, span, level):
    kernel, make = PATHS[path]
    rng = np.random.default_rng(1)
    x = rng.uniform(0, span, 280)
    x = np.sort(np.concatenate([x, x[:10], x[:10] + 1e-11 * span]))  # ties and near ties
    white = level * rng.uniform(0.5, 2, len(x))
    matrix = kernel_matrix(kernel, x, x) + np.diag(white)
    rows = rng.normal(size=(2, len(x))) @ np.linalg.cholesky(matrix).T
    process = make(x[None], white)

    assert process.log_determinant() == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-6)
    solved = np.linalg.solve(matrix, rows.T)
    log_determinant, gram = process.likelihood_terms(rows)
    assert log_determinant == pytest.approx(process.log_determinant(), abs=1e-9)
    assert gram == pytest.approx(rows @ solved, abs=1e-6)
    whitened = process.whiten(rows)
    assert whitened @ whitened.T == pytest.approx(rows @ solved, abs=1e-6)
    assert process.colour(whitened) == pytest.approx(rows, abs=1e-6)

    at = np.concatenate([rng.uniform(-12, span + 12, 60), x[:20], x[:2], [-1e6, 1e6]])
    cross = kernel_matrix(kernel, at, x)
    mean, variance = process.krige(at[None], rows, True)
    assert mean == pytest.approx((cross @ solved).T, abs=1e-6)
    explained = np.vecdot(cross, np.linalg.solve(matrix, cross.T).T)
    assert variance == pytest.approx(1 - explained, abs=1e-7)


@pytest.mark.parametrize("kernel", ["exponential", "matern32"])
def test_without_white_noise_kriging_passes_through_the_points(kernel):
    rng = np.random.default_rng(2)
    x = np.sort(rng.uniform(0, 30, 60))
    matrix = kernel_matrix(kernel, x, x)
    rows = rng.normal(size=(1, 60)) @ np.linalg.cholesky(matrix).T
    process = factorise(kernel, x[None], np.zeros(60))
    assert process.log_determinant() == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-6)
    mean, variance = process.krige(x[None], rows, True)
    assert mean == pytest.approx(rows, abs=1e-8)
    assert variance == pytest.approx(0, abs=1e-10)


def test_a_long_series_has_the_likelihood_that_celerite_gives():
    celerite2 = pytest.importorskip("celerite2")
    rng = np.random.default_rng(4)
    x, white = np.sort(rng.uniform(0, 400, 12_290)), rng.uniform(0.05, 0.2, 12_290)
    y = np.sin(x) + 0.3 * rng.normal(size=len(x))
    peer = celerite2.GaussianProcess(celerite2.terms.RealTerm(a=1.0, c=1.0), t=x, diag=white)
    log_determinant, gram = Exponential(x[None], white).likelihood_terms(y[None])
    deviance = log_determinant + gram[0, 0] + len(x) * np.log(2 * np.pi)
    assert -deviance / 2 == pytest.approx(peer.log_likelihood(y), abs=1e-7)


def test_a_batch_acts_in_the_order_of_its_own_rows():
    rng = np.random.default_rng(3)
    x, units = rng.uniform(0, 9, (2, 30)), (2.0, 5.0)
    members, matrices = [], []
    for row, unit in zip(x, units, strict=True):
        order = np.argsort(row)
        process = factorise("matern32", row[None, order], np.full(30, 0.2))
        members.append(KernelCovariance(process, unit, order, np.full(30, 1.2)))
        matrices.append(unit**2 * (kernel_matrix("matern32", row, row) + 0.2 * np.eye(30)))
    noise, expected = Correlated(tuple(members)), np.array(matrices)
    roots = noise.colour(np.eye(30)[None])
    assert roots.mT @ roots == pytest.approx(expected)
    assert noise.whiten(roots) == pytest.approx(np.tile(np.eye(30), (2, 1, 1)))
    assert noise.log_determinant() == pytest.approx(np.linalg.slogdet(expected)[1])
    assert noise.weights**-2 == pytest.approx(expected.diagonal(axis1=1, axis2=2))
    assert noise.take(np.array([1])).whiten(x)[1] == pytest.approx(noise.whiten(x)[1])


def test_a_gaussian_kernel_that_fits_in_neither_form_is_refused():
    x = np.linspace(0, 1e4, 1_000_000)
    with pytest.raises(InputError, match="kernel: matern32"):
        factorise("gaussian", x[None], np.ones(len(x)))
