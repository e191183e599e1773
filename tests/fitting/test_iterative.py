import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares, lsq_linear

from regpipe.fitting.run import run
from regpipe.tables.pictures import exact_minimum
from tests.fitting.arrays import columns, dataset, errors, fit, is_ok, refit, task_for, values

SOLVERS = ["lm", "newton", "gd", "sgd"]
TERMS = ("1", "x", "x^2", "exp(x)", "exp(2*x)")
CLASSIC = {"solver": "gd", "learning_rate": 0.054, "tolerance": 0.001}


def experiment(noise=0.0, batch=1):
    x = np.linspace(0, 1, 100)
    truth = 1 + x + x**2 + np.exp(x) + np.exp(2 * x)
    return dataset(x, truth + noise * np.random.default_rng(1).normal(size=(batch, 100)))


def decay(unit=1.0, batch=1, **more):
    x = np.linspace(0, 10, 60)
    y = 5 * np.exp(-x / 2) + 1 + 0.1 * np.random.default_rng(2).normal(size=(batch, 60))
    return dataset(x * unit, y / unit, **more)


def assert_there(result, solver, expected, standard_errors):
    assert is_ok(result), (result.doubts, result.failures)
    if solver == "sgd":
        assert (np.abs(values(result) - expected) < 0.1 * standard_errors).all()
    else:
        assert_allclose(values(result), expected, rtol=1e-6)


@pytest.mark.parametrize("more", [{}, {"precondition": False}])
def test_classic_experiment_stops_short_after_180_steps(more):
    result = fit(experiment(), TERMS, **CLASSIC, **more)
    solution = result.parametric.solution
    assert solution.iterations[0] == 180
    assert_allclose(values(result), [0.769, 0.240, 0.060, 1.033, 1.270], atol=5e-4)
    assert "stopped short" in result.doubts[0]
    assert_allclose(exact_minimum(result.parametric, 0).beta, 1, rtol=1e-9)
    assert_allclose(exact_minimum(result.parametric, 0).condition, 2.1e4, rtol=0.03)
    assert_allclose(solution.path.steps, np.arange(181))
    assert not solution.path.beta[0].any()
    assert_allclose(solution.path.cost[-1], (result.residuals**2).sum() / 2)


def test_classic_experiment_with_noise_and_its_refits():
    data = experiment(0.1, batch=200)
    task = task_for(data, TERMS, **CLASSIC)
    result = run(data, task)
    steps = result.parametric.solution.iterations
    assert ((steps >= 170) & (steps <= 194)).mean() > 0.8
    assert len(result.doubts) == 200
    assert "standard errors away" in result.doubts[0]
    again = refit(data, task, np.ones((200, 5)))
    assert_allclose(again.parametric.reported, result.parametric.reported)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_linear_model_in_any_units(solver, unit):
    random = np.random.default_rng(3)
    x = random.normal(size=(300, 4)) + 0.3 * random.normal(size=(300, 1))
    y = unit * (2 + x @ [1, -2, 3, 0.5] + random.normal(size=300))
    data = dataset(columns((x + np.array([0, 50, 0, 1e4])) * [1e-6, 1, 1e6, unit]), y)
    direct, result = fit(data, "linear"), fit(data, "linear", solver=solver)
    assert_there(result, solver, values(direct), errors(direct))
    solution = result.parametric.solution
    assert solution.solver == solver
    assert not solution.path.beta[0].any()
    assert_allclose(solution.path.beta[-1], values(result))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("started", [False, True])
def test_nonlinear_model_in_any_units(solver, unit, started):
    plain = decay()
    x, y = plain.x["x"][0], plain.y[0]
    best = least_squares(
        lambda b: b[0] * np.exp(-x / b[1]) + b[2] - y, [5, 2, 1], "cs", ftol=None, xtol=1e-14
    )
    start = {"A": 1 / unit, "tau": 5 * unit, "c": 0} if started else {}
    result = fit(decay(unit), "A*exp(-x/tau) + c", solver=solver, start=start)
    assert_there(result, solver, best.x * [1 / unit, unit, 1 / unit], errors(result))
    trace = result.parametric.solution.path
    assert trace.cost[0] > 3 * trace.cost[-1]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("bounds", [{"b1": (None, 1.5)}, {"b0": (2.5, 9), "b2": (0, None)}])
def test_bounds(solver, bounds):
    x = np.linspace(-1, 2, 50)
    y = 1 + 2 * x - 0.5 * x**2 + 0.1 * np.random.default_rng(4).normal(size=50)
    result = fit(dataset(x, y), "poly(2)", solver=solver, bounds=bounds)
    limits = result.parametric.observed.parameters
    best = lsq_linear(np.vander(x, 3, True), y, (limits.lower, limits.upper), "bvls")
    assert_allclose(values(result), best.x, rtol=1e-3 if solver == "sgd" else 1e-6)
    assert "at a bound" in result.doubts[0]
    assert "short" not in result.doubts[0]


@pytest.mark.parametrize("solver", ["newton", "gd"])
def test_correlated_errors(solver):
    covariance = 0.01 * 0.6 ** np.abs(np.subtract.outer(np.arange(60), np.arange(60)))
    data = decay(covariance=covariance)
    result = fit(data, "A*exp(-x/tau) + c", "gls", solver=solver)
    assert_there(result, solver, values(fit(data, "A*exp(-x/tau) + c", "gls")), None)


@pytest.mark.parametrize("solver", SOLVERS)
def test_ill_conditioned_problem_gets_there_or_says_so(solver):
    data = experiment(0.1)
    direct = fit(data, "poly(9)")
    result = fit(data, "poly(9)", solver=solver, max_iterations=1000)
    if solver in ("lm", "newton"):
        assert_there(result, solver, values(direct), None)
    else:
        assert "limit of 1000 steps" in result.doubts[0]
        assert "standard errors away" in result.doubts[0]


@pytest.mark.parametrize("solver", SOLVERS)
def test_data_without_noise(solver):
    x = np.linspace(0, 5, 40)
    result = fit(dataset(x, 1 + 2 * x), "line", solver=solver)
    assert is_ok(result)
    assert_allclose(values(result), [1, 2], rtol=1e-9)


@pytest.mark.parametrize(
    ("solver", "rate", "limit"), [("gd", 1, None), ("gd", 0.115, 30), ("sgd", 1, None)]
)
def test_too_high_a_rate_fails(solver, rate, limit):
    result = fit(experiment(0.1), TERMS, solver=solver, learning_rate=rate, max_iterations=limit)
    assert "diverged" in result.failures[0]
    assert np.isfinite(result.parametric.solution.path.cost).all()


def test_a_fine_tolerance_arrives():
    data = experiment(0.1)
    assert is_ok(fit(data, "line", solver="gd", learning_rate=0.5, tolerance=1e-8))


@pytest.mark.parametrize("solver", ["newton", "gd", "lm"])
def test_start_in_another_basin(solver):
    x = np.linspace(0, 10, 80)
    data = dataset(x, np.sin(3 * x) + 0.05 * np.random.default_rng(5).normal(size=80))
    keys = {"solver": solver, "start": {"w": 2.25}}
    result = fit(data, "sin(w*x)", **keys)
    if solver == "lm":
        assert_allclose(values(result), 3, rtol=0.01)
    else:
        assert "local minimum" in result.doubts[0]
    assert is_ok(fit(data, "sin(w*x)", search=False, **keys))


@pytest.mark.parametrize("solver", SOLVERS)
def test_members_do_not_depend_on_their_neighbours(solver):
    data = decay(batch=5)
    together = fit(data, "A*exp(-x/tau) + c", solver=solver)
    alone = fit(data.take(np.array([3])), "A*exp(-x/tau) + c", solver=solver)
    assert is_ok(together)
    assert_allclose(together.parametric.reported[3], values(alone), rtol=1e-6)


@pytest.mark.parametrize(
    "keys",
    [
        *({"solver": solver} for solver in SOLVERS),
        *({"method": m} for m in ("odr", "lad", "huber")),
    ],
)
def test_every_parameter_may_be_fixed(keys):
    result = fit(decay(y_error=0.1, x_error=0.1), "line", fixed={"b0": 4, "b1": -1}, **keys)
    assert is_ok(result)
    assert_allclose(result.fitted, 4 - result.data.x["x"])
