import numpy as np
import pytest

import regpipe


@pytest.mark.parametrize("seed", range(3))
def test_a_line_three_points_wide_is_found_in_a_long_spectrum(seed):
    rng = np.random.default_rng(seed)
    x, centre = rng.permutation(100_000), rng.uniform(1e4, 9e4)
    y = 8 * np.exp(-((x - centre) ** 2) / 12) + x / 4e4 + 0.5 * rng.normal(size=len(x))
    model = "A*exp(-(x - m)^2/(2*w^2)) + c + d*x"
    fit = regpipe.fit({"x": x, "y": y}, x="x", y="y", model=model, intervals="wald")
    assert fit.coefficients["estimate"][1] == pytest.approx(centre, abs=1)
