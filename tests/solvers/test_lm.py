import numpy as np
import pytest
from scipy.optimize import least_squares

from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.solution import Stop
from tests.solvers.problems import formula_problem, scatter

X = np.linspace(0, 10, 50)
DECAY = "A*exp(-x/tau) + c"
Y = 5 * np.exp(-X / 2) + 1 + scatter(0.1, 50)
START = np.array([[3.0, 1.0, 0.0]])


def by_scipy(y, bounds=(-np.inf, np.inf)):
    def residuals(b):
        return b[0] * np.exp(-X / b[1]) + b[2] - y

    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
    return least_squares(residuals, [3, 1.2, 0.5], "cs", bounds, **tight).x


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e-12, 1e12), (1e12, 1e-12)])
def test_the_minimum_is_scipys_in_any_units(x_unit, y_unit):
    units = np.array([y_unit, x_unit, y_unit])
    solution = levenberg_marquardt(formula_problem(DECAY, X * x_unit, Y * y_unit), START * units)
    assert solution.stop == Stop.CONVERGED
    np.testing.assert_allclose(solution.beta[0] / units, by_scipy(Y), rtol=1e-8)


def test_members_of_a_batch_end_where_they_would_alone():
    y = 5 * np.exp(-X / np.linspace(1, 4, 700)[:, None]) + 1 + scatter(0.1, 700, 50)
    problem, start = formula_problem(DECAY, X, y), np.repeat(START, 700, axis=0)
    start[3, 1] = -1e-9  # overflows
    solution = levenberg_marquardt(problem, start)
    assert np.flatnonzero(solution.stop).tolist() == [3]
    assert solution.stop[3] == Stop.NOT_FINITE
    for member in (0, 350, 699):
        alone = levenberg_marquardt(problem.take(np.array([member])), START)
        np.testing.assert_allclose(solution.beta[member], alone.beta[0], rtol=1e-10)
        np.testing.assert_allclose(solution.beta[member], by_scipy(y[member]), rtol=1e-7)


def test_a_rough_fit_is_shorter_and_within_a_thousandth_of_an_error():
    problem = formula_problem(DECAY, X, Y)
    exact, rough = (levenberg_marquardt(problem, START, rough=rough) for rough in (False, True))
    assert rough.iterations < exact.iterations
    assert np.linalg.norm(problem.residuals(rough.beta) - problem.residuals(exact.beta)) < 1e-4


def test_bounds_hold():
    problem = formula_problem(DECAY, X, Y, tau=(0, 1.5), c=(0.2, np.inf))
    solution = levenberg_marquardt(problem, START)
    assert solution.stop == Stop.CONVERGED
    assert solution.beta[0, 1] == 1.5
    expected = by_scipy(Y, (problem.parameters.lower, problem.parameters.upper))
    np.testing.assert_allclose(solution.beta[0], expected, rtol=1e-7)


@pytest.mark.parametrize("text", ["A*exp(b - k*x)", "1e6 + A*exp(b - k*x) - 1e6"])
def test_exact_data_and_a_redundant_parameter_converge(text):
    solution = levenberg_marquardt(
        formula_problem(text, X, 3 * np.exp(-X)), np.array([[1, 1, 0.3]])
    )
    A, b, k = solution.beta[0]
    assert solution.stop == Stop.CONVERGED
    np.testing.assert_allclose([A * np.exp(b), k], [3, 1], rtol=1e-9)


def test_a_jacobian_too_ill_conditioned_to_square_converges():
    solution = levenberg_marquardt(formula_problem("a + b*x", X + 1e9, Y), np.zeros((1, 2)))
    assert solution.stop == Stop.CONVERGED
    assert solution.beta[0, 1] == pytest.approx(np.polyfit(X, Y, 1)[0], rel=1e-6)


def test_large_residuals_converge_where_gauss_newton_does_not():
    problem = formula_problem("exp(b*x)", [1.0, 2, 3], [2.0, 4, -8])
    solution = levenberg_marquardt(problem, np.ones((1, 1)))
    residuals, jacobian = problem.linearise(solution.beta)
    assert solution.stop == Stop.CONVERGED
    assert abs(jacobian[0, 0] @ residuals[0]) < 1e-8


def test_stopping_short_is_said_and_traced():
    problem = formula_problem(DECAY, X, Y)
    solution = levenberg_marquardt(problem, START, max_iterations=2, trace=True)
    assert (solution.stop, solution.iterations) == (Stop.ITERATION_LIMIT, 2)
    np.testing.assert_array_equal(solution.path.beta[[0, -1]], [START[0], solution.beta[0]])
    costs = (problem.residuals(solution.path.beta) ** 2).sum(axis=1) / 2
    np.testing.assert_allclose(solution.path.cost, costs)


def test_a_minimum_at_infinity_is_not_convergence():
    problem = formula_problem("1/(1 + exp(-k*x))", [-2.0, -1, 1, 2], [-0.1, -0.1, 1.1, 1.1])
    assert levenberg_marquardt(problem, np.ones((1, 1))).stop != Stop.CONVERGED
