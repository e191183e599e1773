import numpy as np

from regpipe.expressions.parse import parse
from regpipe.models.formula import Formula


def test_values_and_derivatives_follow_the_algebra():
    model = Formula(parse("A*exp(-k*x) + c + k*x^3"), ("c", "k", "A"))
    x, beta = np.linspace(-1, 2, 7)[None], np.array([[1.0, 0.5, 3.0], [-2.0, 1.5, 0.25]])
    c, k, A = beta.T[:, :, None]
    decay, weights = np.exp(-k * x), np.arange(14.0).reshape(2, 7)

    values, jacobian = model.linearise({"x": x}, beta)
    np.testing.assert_allclose(values, A * decay + c + k * x**3)
    np.testing.assert_array_equal(model.values({"x": x}, beta), values)
    expected = np.stack([np.ones((2, 7)), x**3 - A * x * decay, decay], axis=1)
    np.testing.assert_allclose(jacobian, expected)
    np.testing.assert_allclose(model.slope({"x": x}, beta, "x"), 3 * k * x**2 - A * k * decay)

    second = np.zeros((2, 3, 3))
    second[:, 1, 1] = (weights * A * x**2 * decay).sum(axis=1)
    second[:, 1, 2] = second[:, 2, 1] = (weights * -x * decay).sum(axis=1)
    np.testing.assert_allclose(model.curvature({"x": x}, beta, weights), second)


def test_parameters_with_one_derivative_each_get_their_own_copy():
    x = np.arange(3.0)[None]
    _, jacobian = Formula(parse("(a + b)*x^2"), ("a", "b")).linearise({"x": x}, np.ones((1, 2)))
    jacobian[:, 0] *= 2
    np.testing.assert_array_equal(jacobian, [[[0, 2, 8], [0, 1, 4]]])
