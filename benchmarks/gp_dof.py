"""What the correction of Satterthwaite's degrees of freedom does to the 95% intervals of `gp`.

    python -m benchmarks.gp_dof

A line is fitted to errors with an exponential correlation, of variance 1, plus white noise of 0.3.
Each cell gives the coverage of its slope, and the median half-width in standard errors.
"""

import numpy as np
from scipy import stats

import regpipe
from benchmarks.verdicts import stacked
from regpipe.gp.uncertainty import corrected_dof

CASES = [(n, length) for n in (30, 100, 300) for length in (0.2, 0.5, 2)]  # x runs from 0 to 10


def critical(dof):
    return stats.t.ppf(0.975, dof)


def uncorrected(critical_values):
    """Satterthwaite's own critical values, from the corrected ones. They come out a little too
    high where the corrected degrees of freedom were capped at n - p.
    """
    dof = np.geomspace(1e4, 1, 4000)
    return np.interp(critical_values, critical(corrected_dof(dof)), critical(dof))


def cells(rng, trials, n, length):
    x = np.linspace(0, 10, n)
    covariance = np.exp(-np.abs(x[:, None] - x) / length)
    drift = rng.multivariate_normal(np.zeros(n), covariance, trials, method="cholesky")
    frame = stacked(1 + 2 * x + drift + 0.3 * rng.normal(size=(trials, n)), x=x)
    fit = regpipe.fit(frame, x="x", y="y", group_by="trial", method="gp", kernel="exponential")
    slope = fit.coefficients.query("parameter == 'b1'")
    miss = (slope["estimate"] - 2).abs() / slope["std_error"]
    used = (slope["upper"] - slope["estimate"]) / slope["std_error"]
    for width in (used, uncorrected(used), critical(n - 2)):
        yield f"{np.mean(miss <= width):.1%}; {np.median(width):.2f}"


def main(trials=2000):
    print("| Points | Length | Corrected | Satterthwaite's | n − p |")
    print("| --- " * 5 + "|")
    for n, length in CASES:
        row = cells(np.random.default_rng(2027), trials, n, length)
        print(f"| {n} | {length} | " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main()
