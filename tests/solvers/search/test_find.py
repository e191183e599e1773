import numpy as np
import pytest

from regpipe.objective.noise import Dense, Independent
from regpipe.solvers.local.lm import levenberg_marquardt
from regpipe.solvers.search import Search
from regpipe.solvers.solution import Stop
from tests.solvers.problems import formula_problem, scatter

X = np.linspace(0, 10, 101)
PEAK = "A*exp(-(x - m)^2/(2*w^2)) + c"
WAVE = "A*sin(w*x + phi)"


def bump(centre, width=0.3, x=X):
    return np.exp(-((x - centre) ** 2) / (2 * width**2))


def found(problem, search=True, **start):
    return Search(problem, seed=1).minimum(start, search)


def assert_as_from(truth, problem, solution):
    expected = levenberg_marquardt(problem, np.atleast_2d(np.array(truth, dtype=float)))
    assert (solution.stop == Stop.CONVERGED).all()
    np.testing.assert_allclose(solution.beta, expected.beta, rtol=1e-7)


def simulated(text, truth, x=X, size=0.02):
    curve = -formula_problem(text, x, 0 * x).residuals(np.array([truth], dtype=float))
    return formula_problem(text, x, curve + scatter(size, len(x)))


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        (PEAK, [-2, 4, 0.5, 1]),
        (WAVE, [2, 5, -2.5]),
        ("A*cos(2*pi*x/P + phi)^2", [2, 1.7, 1.0]),
        ("A*sin(w*(x - x0))", [2, 3, 0.8]),
        ("A/(w*sqrt(2*pi))*exp(-((x - m)/w)^2/2)", [3, 0.7, 6]),
        ("a*exp(-x/t1) + b*exp(-x/t2)", [5, 0.4, 2, 3]),
        ("A*(f*exp(-x/t1) + (1 - f)*exp(-x/t2))", [5, 0.7, 0.4, 3]),
        ("a*exp(-((x - m1)/w1)^2) + b*exp(-((x - m2)/w2)^2)", [1, 4, 1.2, 3, 5.5, 0.6]),
        ("c + A/(1 + exp(a - b*x))", [1, 3, 6, 1.5]),
        ("F*(P + x + K - sqrt((P + x + K)^2 - 4*P*x))/(2*P) + c", [3, 4, 0.5, 1]),
    ],
)
def test_the_natural_branch_is_returned_with_no_rival(text, truth):
    problem = simulated(text, truth)
    for seed in (1, 2, 3):
        solution = Search(problem, seed).minimum({})
        assert_as_from(truth, problem, solution)
        assert np.isnan(solution.rival).all()


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-12, 1e12), (1e12, 1e-12)])
def test_units_and_a_far_origin_do_not_matter(x_unit, y_unit):
    y = (2 * bump(7) + 1 + scatter(0.05, 101)) * y_unit
    problem = formula_problem(PEAK, (X + 1e5) * x_unit, y)
    truth = [2 * y_unit, (1e5 + 7) * x_unit, 0.3 * x_unit, y_unit]
    assert_as_from(truth, problem, found(problem))


def test_exact_data_are_fitted_exactly():
    solution = found(formula_problem(PEAK, X, 2 * bump(7) + 1))
    assert solution.stop == Stop.CONVERGED
    assert np.isnan(solution.rival).all()
    np.testing.assert_allclose(solution.beta[0], [2, 7, 0.3, 1], rtol=1e-12)


def test_a_start_is_kept_with_its_labels_and_its_alias():
    problem = simulated("a*exp(-x/t1) + b*exp(-x/t2)", [2, 3, 5, 0.4])
    for start in ({"a": 1, "t1": 4, "b": 4, "t2": 0.5}, {"t1": 4}, {"t2": 0.5, "t1": 4}):
        solution = found(problem, **start)
        assert_as_from([2, 3, 5, 0.4], problem, solution)
        assert np.isnan([solution.from_start, solution.rival]).all()
    problem = simulated(WAVE, [2, 5 + 20 * np.pi, 1])
    assert_as_from([2, 5 + 20 * np.pi, 1], problem, found(problem, w=67.8))


def test_a_beaten_start_is_reported_unless_the_search_is_off():
    problem = formula_problem(PEAK, X, bump(2) + 3 * bump(7) + scatter(0.05, 101))
    solution, local = found(problem, m=2.1, w=0.3), found(problem, search=False, m=2.1, w=0.3)
    assert_as_from([3, 7, 0.3, 0], problem, solution)
    assert_as_from([1, 2, 0.3, 0], problem, local)
    np.testing.assert_array_equal(solution.from_start, local.beta)


def test_a_start_with_no_finite_value_is_replaced():
    problem = simulated("A*ln(x - x0)", [2, -1])
    assert found(problem, search=False, A=1, x0=5).stop == Stop.NOT_FINITE
    solution = found(problem, A=1, x0=5)
    assert_as_from([2, -1], problem, solution)
    assert np.isnan(solution.from_start).all()


def test_a_formula_with_no_finite_value_says_so():
    assert found(formula_problem("A*sqrt(-1 - (k*x)^2)", X, X)).stop == Stop.NOT_FINITE


def test_an_equally_good_minimum_is_a_rival():
    solution = found(formula_problem(PEAK, X, bump(2) + bump(8) + scatter(0.01, 101)))
    assert sorted([solution.beta[0, 1], solution.rival[0, 1]]) == pytest.approx([2, 8], abs=0.05)


@pytest.mark.parametrize(
    ("bounds", "truth"),
    [
        ({"m": (0, 4)}, [2, 2, 0.3, 0]),
        ({"A": (0, np.inf), "w": (0, 1)}, [2, 2, 0.3, 0]),
        ({"A": (-2, 1), "c": (0.1, np.inf)}, [-2, 7, 0.3, 0.1]),
    ],
)
def test_the_minimum_is_the_lowest_within_the_bounds(bounds, truth):
    y = 2 * bump(2) - 3 * bump(7) + scatter(0.05, 101)
    problem = formula_problem(PEAK, X, y, **bounds)
    assert_as_from(truth, problem, found(problem))


def test_the_noise_decides_the_minimum():
    y, errors = bump(2) + 3 * bump(7) + scatter(0.05, 101), np.where(X < 5, 0.05, 5)
    covariance = np.outer(errors, errors) * np.exp(-np.abs(X - X[:, None]) / 0.1)
    for noise in (Independent(1 / errors[None]), Dense.of(covariance, None)):
        problem = formula_problem(PEAK, X, y, noise)
        assert_as_from([1, 2, 0.3, 0], problem, found(problem))


def test_many_unsorted_rows_hide_neither_a_narrow_peak_nor_a_fast_wave():
    x = np.random.default_rng(1).uniform(0, 10, 40_000)
    for text, truth in ((PEAK, [1, 6.1, 0.004, 1]), (WAVE, [1, 900, 1])):
        problem = simulated(text, truth, x, size=0.1)
        assert_as_from(truth, problem, found(problem))


def test_uneven_points_show_a_wave_shorter_than_their_spacing():
    x = np.random.default_rng(3).uniform(0, 100, 40)
    problem = simulated(WAVE, [2, 4.1, 1], x, size=0.2)
    assert_as_from([2, 4.1, 1], problem, found(problem))


@pytest.mark.parametrize("decimals", [2, 4])
def test_an_even_grid_written_with_few_digits_gives_the_lowest_alias(decimals):
    problem = simulated(WAVE, [2, 7, 1], np.linspace(0, 10, 60).round(decimals), size=0.3)
    for seed in range(5):
        solution = Search(problem, seed).minimum({})
        assert_as_from([2, 7, 1], problem, solution)
        assert np.isnan(solution.rival).all()


def test_unlike_members_of_a_batch_each_reach_their_own_minimum():
    random = np.random.default_rng(2)
    x_unit, y_unit = 10 ** random.uniform(-6, 6, (2, 150, 1))
    height = random.choice([-1, 1], (150, 1)) * random.uniform(0.5, 3, (150, 1))
    centre, width = random.uniform(1, 9, (150, 1)), random.uniform(0.15, 1, (150, 1))
    y = y_unit * (height * bump(centre, width) + 1 + scatter(0.05, 150, 101))
    problem = formula_problem(PEAK, X * x_unit, y)
    truth = np.hstack([height * y_unit, centre * x_unit, width * x_unit, y_unit])
    assert_as_from(truth, problem, found(problem))


def test_members_that_hold_only_noise_end_as_they_would_alone():
    y = bump(4) * (np.arange(40) % 10 != 5)[:, None] + scatter(0.05, 40, 101)
    problem = formula_problem(PEAK, X, y)
    together = found(problem)
    for member in (4, 5, 25):
        alone = found(problem.take(np.array([member])))
        np.testing.assert_allclose(together.beta[member], alone.beta[0], rtol=1e-6)
