"""Learning the distance of a kernel regression from its leave-one-out error."""

import numpy as np

from regpipe.smoothers.kernel import KernelRegression, Sample
from regpipe.types import Array, Indices

PAIRS = 4_000_000  # of points in one pass; beyond it, only some of the rows are left out in turn
FEWEST_ROWS = 1000  # that are left out: they give the mean squared error to about 5%
SCAN_ROWS = 400  # enough to choose among four starting scales
# A predictor or a direction with less than this weight, in inverse standard deviations, is as
# good as unused. The penalty grows with the logarithm of a larger one: it shuts out those that
# help by chance alone, and hardly holds back the rest.
SMALL_WEIGHT = 0.3
WIDEST, NARROWEST = 100.0, 1e-3  # bandwidths, in standard deviations


def learn_transform(sample: Sample) -> Array:
    """For planes, one over each predictor's bandwidth on the diagonal. For means, a full matrix
    (MLKR), penalised for each direction that it uses as well as each predictor.
    """
    from scipy.optimize import OptimizeResult, minimize

    sample, (n, d) = _rounded(sample), sample.x.shape
    count = min(n, max(PAIRS // n, FEWEST_ROWS))
    rows = (2 * np.arange(count) + 1) * n // (2 * count)  # left out in turn, evenly spread
    # The penalty in full would outweigh a few points. The values are heuristic: the tests hold
    # them to finding signal, and to finding none in noise.
    strength, scale = min(2.5, count / 30), _best_scale(sample, rows)
    start, bounds = scale * np.eye(d).ravel(), None
    if sample.planes:
        # A few bandwidths can hardly overfit, and all the points will pay for them.
        strength = 0.6 * strength * count / n
        start, bounds = np.full(d, np.log(scale)), [(-np.log(WIDEST), -np.log(NARROWEST))] * d
    history: list[float] = []

    def unpacked(entries: Array) -> Array:
        return np.diag(np.exp(entries)) if sample.planes else entries.reshape(d, d)

    def cost(entries: Array) -> tuple[float, Array]:
        transform = unpacked(entries)
        loss, gradient = _loss(sample, transform, rows)
        penalty, slope = _penalty(transform, directions=not sample.planes)
        gradient += strength * slope
        by_entries = np.diag(gradient * transform) if sample.planes else gradient.ravel()
        return loss + strength * penalty, by_entries

    def stop(intermediate_result: OptimizeResult) -> None:
        """Once a few steps together gain less than the data can tell apart."""
        history.append(intermediate_result.fun)
        if len(history) > 4 and history[-5] - history[-1] < 0.1 + 1e-3 * count:
            raise StopIteration

    options = {"maxiter": 100}
    found = minimize(
        cost, start, jac=True, method="L-BFGS-B", bounds=bounds, callback=stop, options=options
    )
    return unpacked(found.x)


def learned_parameters(transform: Array, diagonal: bool) -> float:
    """How many numbers the transform took from the data, each counted by how far it is used."""

    def used(squares: Array) -> float:
        return float((squares / (squares + SMALL_WEIGHT**2)).sum())

    predictors = used((transform**2).sum(axis=0))
    if diagonal:
        return predictors
    rank = used(np.linalg.svd(transform, compute_uv=False) ** 2)
    return predictors * rank - rank * (rank - 1) / 2


def _rounded(sample: Sample) -> Sample:
    """The search magnifies differences in the last digits, such as other units make. So it sees
    too few digits to have any."""

    def quantised(array: Array) -> Array:
        return np.round(array * 2**14) / 2**14

    weight = np.exp(quantised(np.log(sample.weight)))
    return Sample(quantised(sample.x), quantised(sample.y), weight, sample.planes)


def _loss(sample: Sample, transform: Array, rows: Indices) -> tuple[float, Array]:
    """The negative log likelihood of the leave-one-out errors, and its gradient."""
    squares, gradient = KernelRegression(sample, transform).left_out(rows)
    squares += 1e-12 * len(rows)  # an exact fit has no logarithm
    return len(rows) / 2 * np.log(squares / len(rows)), len(rows) / (2 * squares) * gradient


def _penalty(transform: Array, directions: bool) -> tuple[float, Array]:
    """For each predictor that is used, and perhaps each direction; and its gradient."""
    inflated = SMALL_WEIGHT**2 + (transform**2).sum(axis=0)
    penalty, slope = np.log(inflated / SMALL_WEIGHT**2).sum(), 2 * transform / inflated
    if directions:
        inflated = SMALL_WEIGHT**2 * np.eye(len(transform)) + transform @ transform.T
        penalty += np.linalg.slogdet(inflated / SMALL_WEIGHT**2)[1]
        slope += 2 * np.linalg.solve(inflated, transform)
    return penalty, slope


def _best_scale(sample: Sample, rows: Indices) -> float:
    """Where to start. A kernel much too wide sees no signal, and so has no gradient to follow."""
    n, d = sample.x.shape
    some = rows[:: 1 + len(rows) // SCAN_ROWS]
    narrowest = 0.5 * n ** (1 / d)  # about one over the distance between neighbours
    scales = np.geomspace(min(1.0, 2 / d**0.5), min(max(narrowest, 1.5), 100), 4)
    losses = np.array([_loss(sample, scale * np.eye(d), some)[0] for scale in scales])
    return float(scales[np.argmin(losses + np.log(scales))])
