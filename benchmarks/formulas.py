"""How often a fit with no start reaches the minimum: `python -m benchmarks.formulas [REPEATS]`.

The mark is the sum of squares that scipy reaches from the true values. Each formula's experiments
are also fitted with ten seeds, which must give one answer or a fit that is not `ok`.
"""

import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit, least_squares

import regpipe
from benchmarks.laboratory import HELD_OUT, TUNED, Law
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.parse import parse
from regpipe.seeds import stream


@dataclass(frozen=True)
class Experiment:
    law: Law
    x: dict[str, np.ndarray]
    y: np.ndarray
    truth: dict[str, float]

    def curve(self, beta: Iterable[float]) -> np.ndarray:
        return evaluate(parse(self.law.model), self.x | dict(zip(self.truth, beta, strict=True)))

    def mark(self) -> float:
        """The sum of squares of a fit from the truth, made in units where all is near 1."""
        truth, size = np.array(list(self.truth.values())), np.ptp(self.y)
        with np.errstate(all="ignore"):
            best = least_squares(
                lambda ratio: (self.y - self.curve(ratio * truth)) / size,
                np.ones(len(truth)),
                x_scale="jac",
                ftol=1e-12,
                xtol=1e-12,
            )
        return 2 * best.cost * size**2


def experiment(law: Law, repeat: int) -> Experiment:
    random = stream(1, law.name, str(repeat))
    n = int(random.integers(40, 200))
    t = np.linspace(0, 1, n) if random.random() < 0.7 else np.sort(random.random(n))
    known = {"t": t, "X": 10 ** random.uniform(-9, 9), "Y": 10 ** random.uniform(-9, 9)}

    def follow(recipes: str) -> dict:
        drawn: dict = {}
        for name, recipe in (part.split(" = ") for part in recipes.split("; ")):
            chance = {"u": random.random(), "s": random.choice([-1.0, 1.0])}
            drawn[name] = evaluate(parse(recipe), known | drawn | chance)
        return drawn

    x, truth = follow(law.predictors), follow(law.truth)
    curve = evaluate(parse(law.model), x | truth)
    noise = np.ptp(curve) * 10 ** random.uniform(-3, -1.2)
    return Experiment(law, x, curve + noise * random.normal(size=n), truth)


def by_regpipe(case: Experiment) -> tuple[float, bool]:
    """The sum of squares, and whether the fit claims to be sound."""
    frame = pd.DataFrame({**case.x, "y": case.y})
    # The mark is for even scatter, which a fit with no method need not assume.
    result = regpipe.fit(frame, x=list(case.x), y="y", model=case.law.model, method="ols")
    row = result.statistics.iloc[0]
    return row["rss"], row["status"] == "ok"


def by_curve_fit(case: Experiment) -> tuple[float, bool]:
    with warnings.catch_warnings(action="ignore"):
        try:
            beta, covariance = curve_fit(
                lambda _, *beta: case.curve(beta), None, case.y, np.ones(len(case.truth))
            )
        except RuntimeError:
            return np.inf, False
        return np.sum((case.y - case.curve(beta)) ** 2), bool(np.isfinite(covariance).all())


def outcomes(
    laws: Iterable[Law], repeats: int, fit: Callable[[Experiment], tuple[float, bool]]
) -> pd.DataFrame:
    rows = []
    for law in laws:
        for repeat in range(repeats):
            case = experiment(law, repeat)
            squares, sound = fit(case)
            reached = squares <= case.mark() * (1 + 1e-6)
            rows.append({"law": law.name, "reached": reached, "silent": sound and not reached})
    return pd.DataFrame(rows)


def by_seed(law: Law, repeats: int, seeds: int = 10) -> pd.DataFrame:
    """For each experiment: whether any seed is in doubt, and whether the others disagree.

    Answers agree if every parameter does, to a hundredth of its standard error.
    """
    cases = [experiment(law, repeat) for repeat in range(repeats)]
    frame = pd.concat(pd.DataFrame({**c.x, "y": c.y, "repeat": k}) for k, c in enumerate(cases))
    keys = {"x": list(cases[0].x), "y": "y", "model": law.model, "group_by": "repeat"}
    tables = []
    for seed in range(seeds):
        result = regpipe.fit(frame, seed=seed, intervals="wald", **keys)
        tables.append(result.coefficients.merge(result.statistics[["group", "status"]]))
    sound = pd.concat(tables).query("status == 'ok'").groupby(["group", "parameter"])
    spread = (sound["estimate"].max() - sound["estimate"].min()) / sound["std_error"].min()
    groups = result.statistics["group"]
    sound_seeds = sound.size().groupby("group").min().reindex(groups, fill_value=0)
    differs = (spread > 0.01).groupby("group").any().reindex(groups, fill_value=False)
    return pd.DataFrame({"law": law.name, "doubted": sound_seeds < seeds, "differs": differs})


def report_seeds(repeats: int) -> None:
    table = pd.concat(by_seed(law, repeats) for law in (*TUNED, *HELD_OUT))
    print(
        f"Ten seeds, {len(table)} experiments: `ok` fits differ in {table.differs.sum()}, "
        f"and some seed is in doubt in {table.doubted.sum()}"
    )
    for law, count in table.law[table.differs].value_counts().items():
        print(f"    differ in {count}: {law}")


def main(repeats: int = 12) -> None:
    for title, laws in (("Tuned on", TUNED), ("Held out", HELD_OUT)):
        print(f"{title}: {len(laws)} formulas, {len(laws) * repeats} fits")
        for name, fit in (("regpipe", by_regpipe), ("curve_fit", by_curve_fit)):
            table = outcomes(laws, repeats, fit)
            print(
                f"  {name:10} reached the minimum in {table.reached.mean():.1%}, "
                f"missed it without a word in {table.silent.mean():.1%}"
            )
            if fit is by_regpipe:
                for law, count in table.law[~table.reached].value_counts().items():
                    print(f"    missed {count}: {law}")
    report_seeds(max(repeats // 4, 1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
