"""What Satterthwaite's degrees of freedom do to the 95% intervals of `gp`.

    python -m benchmarks.gp_dof

A line is fitted to errors with an exponential correlation, of variance 1, plus white noise of 0.3.
Each cell gives the coverage of its slope, and the median half-width in standard errors.
"""

import numpy as np
from scipy import stats

import regpipe
from benchmarks.verdicts import stacked

CASES = [(n, length) for n in (30, 100, 300) for length in (0.2, 0.5, 2)]  # x runs from 0 to 10


def critical(dof):
    return stats.t.ppf(0.975, dof)


def cells(rng, trials, n, length):
    x = np.linspace(0, 10, n)
    covariance = np.exp(-np.abs(x[:, None] - x) / length)
    drift = rng.multivariate_normal(np.zeros(n), covariance, trials, method="cholesky")
    frame = stacked(1 + 2 * x + drift + 0.3 * rng.normal(size=(trials, n)), x=x)
    fit = regpipe.fit(frame, x="x", y="y", group_by="trial", method="gp", kernel="exponential")
    slope = fit.coefficients.query("parameter == 'b1'")
    miss = (slope["estimate"] - 2).abs() / slope["std_error"]
    used = (slope["upper"] - slope["estimate"]) / slope["std_error"]
    for width in (used, critical(n - 2)):
        yield f"{np.mean(miss <= width):.1%}; {np.median(width):.2f}"


def main(trials=2000):
    print("| Points | Length | Satterthwaite's | n − p |")
    print("| --- " * 4 + "|")
    for n, length in CASES:
        row = cells(np.random.default_rng(2027), trials, n, length)
        print(f"| {n} | {length} | " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main()
