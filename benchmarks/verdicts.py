"""How often the true degree is chosen, and each fault is warned of, by simulation.

    python -m benchmarks.verdicts

Each trial is a group of one table, so that thousands of them take seconds.
"""

import numpy as np
import pandas as pd

import regpipe

N = 40
X = np.linspace(0, 10, N)


def stacked(y, **columns):
    """One table with a group for each row of y."""
    columns = {name: np.broadcast_to(values, y.shape).ravel() for name, values in columns.items()}
    return pd.DataFrame(
        {"trial": np.repeat(np.arange(len(y)), y.shape[1]), "y": y.ravel()} | columns
    )


def polynomial_trials(rng, trials, top):
    """Degrees 0 to 4, with the top term `top` standard errors from zero, at random x."""
    degrees = np.arange(trials) % 5
    x = np.sort(rng.uniform(0, 10, (trials, N)))
    orthonormal = np.linalg.qr((x[:, :, None] / 5 - 1) ** np.arange(5)).Q
    weights = rng.normal(0, 10, (trials, 5)) * (np.arange(5) < degrees[:, None])
    weights[np.arange(trials), degrees] = top * rng.choice([-1, 1], trials)
    return degrees, stacked(np.matvec(orthonormal, weights) + rng.normal(size=x.shape), x=x)


def true_degree_rate(rng, trials, top):
    """The share of trials in which regpipe, AIC and BIC each choose the true degree."""
    degrees, frame = polynomial_trials(rng, trials, top)
    fits = regpipe.compare(frame, x="x", y="y", group_by="trial", max_degree=6, select="each")
    column = {name: fits[name].to_numpy().reshape(trials, 7) for name in ("selected", "aic", "bic")}
    return {
        "regpipe": column["selected"][np.arange(trials), degrees].mean(),
        "AIC": np.mean(column["aic"].argmin(axis=1) == degrees),
        "BIC": np.mean(column["bic"].argmin(axis=1) == degrees),
    }


def nothing_selected_rate(rng, trials):
    """Only a line is offered, for a parabola that sags by five times the noise."""
    frame = stacked(X + 0.2 * (X - 5) ** 2 + rng.normal(size=(trials, N)), x=X)
    fits = regpipe.compare(
        frame, x="x", y="y", group_by="trial", select="each", fits={"line": {"model": "line"}}
    )
    return 1 - fits["selected"].mean()


def clean_cases(rng, trials):
    """Correct fits to clean data, in designs that the audit lacks: the table and the keys."""
    x = rng.uniform(0, 10, (trials, N))
    a, b, c, noise = rng.normal(size=(4, trials, N))
    return {
        "cubic at random x": (stacked(x**3 / 20 + noise, x=x), {"model": "poly(3)"}),
        "three predictors": (stacked(a - b + c + noise, a=a, b=b, c=c), {"x": ["a", "b", "c"]}),
    }


def faulty_cases(rng, trials):
    """A plain case of each fault: the table, the keys and the check that should warn."""
    n = 100
    x = np.linspace(0, 10, n)
    line, noise = 1 + 2 * x, rng.normal(size=(trials, n))
    drift = noise.copy()
    for i in range(1, n):
        drift[:, i] += 0.7 * drift[:, i - 1]
    far, last = np.append(x[:-1], 40), np.arange(n) == n - 1
    twin = x + 0.2 * rng.normal(size=(trials, n))
    tails = rng.standard_t(2, (trials, 200))
    return {
        "curvature": (stacked(line + 0.1 * (x - 5) ** 2 + noise, x=x), {}, "lack_of_fit"),
        "error bars halved": (stacked(line + noise, x=x), {"y_error": 0.5}, "error_bars"),
        "error bars doubled": (stacked(line + noise, x=x), {"y_error": 2}, "error_bars"),
        "scatter growing sixfold": (
            stacked(line + noise * (1 + x / 2), x=x),
            {"method": "ols"},
            "uneven_scatter",
        ),
        "neighbours correlated by 0.7": (stacked(line + drift, x=x), {}, "autocorrelation"),
        "Student's t noise, 2 degrees": (stacked(tails, x=np.arange(200.0)), {}, "heavy_tails"),
        "a point 7 deviations off": (stacked(line + noise + 7 * (x == x[30]), x=x), {}, "outlier"),
        "a far point off the line": (stacked(2 * far + noise - 10 * last, x=far), {}, "influence"),
        "twin predictors": (
            stacked(line + twin + noise, x=x, twin=twin),
            {"x": ["x", "twin"]},
            "collinearity",
        ),
    }


def warning_rate(frame, keys, check=None):
    findings = regpipe.fit(frame, **{"x": "x", "y": "y", "group_by": "trial"} | keys).findings
    warned = findings[
        (findings["level"] == "warning") & (findings["check"] == (check or findings["check"]))
    ]
    return warned["group"].nunique() / frame["trial"].nunique()


def main(trials=2000):
    rng = np.random.default_rng(2027)
    for name, top in (("clear", 12), ("four standard errors", 4)):
        rates = true_degree_rate(rng, 2 * trials, top)
        print(f"true degree, top term {name}:", *(f"{k} {v:.1%}" for k, v in rates.items()))
    print(f"nothing selected for curved data: {nothing_selected_rate(rng, trials):.1%}")
    for name, case in clean_cases(rng, trials).items():
        print(f"any warning, clean {name}: {warning_rate(*case):.1%}")
    for name, case in faulty_cases(rng, trials).items():
        print(f"{case[2]} warns of {name}: {warning_rate(*case):.1%}")


if __name__ == "__main__":
    main()
