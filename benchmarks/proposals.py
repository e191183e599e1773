"""How often `model: auto` finds the law, and how quickly, beside Operon's symbolic regression.

    OPENBLAS_NUM_THREADS=1 python -m benchmarks.proposals [REPEATS] [WORD ...]

The parts are `regpipe` and `operon` (60 points, 2 repeats of each law), `simple` (noise and lines,
100 sets of each size) and `large` (regpipe on 100,000 points, 1 repeat of every tenth law). The
sets of laws are `common`, `unnamed` and `tuned`. The default is everything but `tuned`.

For a law with p parameters on n points, a success has at most p + 1 parameters, and an r.m.s.
distance from the true curve of at most 2*sd*sqrt(p/n): twice what knowing the law would give.
Times are CPU times. Laws that fail are not named, so that nobody tunes the search on them.
"""

import re
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

import regpipe
from benchmarks.formulas import Experiment, experiment
from benchmarks.laboratory import BASE, EVEN, SIGNED, TUNED, Law
from benchmarks.unseen import COMMON, UNNAMED
from regpipe.expressions.evaluate import evaluate
from regpipe.expressions.parse import parse
from regpipe.seeds import stream

SETS = {"common": COMMON, "unnamed": UNNAMED, "tuned": TUNED}
REPEATS = {"regpipe": 2, "simple": 100, "large": 1, "operon": 2}
NOISE = (-2.3, -1.4)  # log10 of the share of the curve's range: 0.5% to 4%
LINE = Law("any line", "a + b*x", EVEN, f"a = {BASE}; b = {SIGNED}/X")
OPERON = {
    "allowed_symbols": "add,sub,mul,div,pow,square,sqrt,exp,log,sin,tanh,constant,variable",
    "objectives": ["r2", "length"],
    "max_length": 25,
    "optimizer_iterations": 5,
    "max_evaluations": 500_000,
    "model_selection_criterion": "minimum_description_length",
    "n_threads": 1,
    "random_state": 1,
}


@dataclass(frozen=True)
class Proposal:
    curve: np.ndarray
    parameters: float
    seconds: float
    lower: np.ndarray | float = np.nan
    upper: np.ndarray | float = np.nan


def by_regpipe(case: Experiment) -> Proposal:
    frame = pd.DataFrame({**case.x, "y": case.y})
    began = time.process_time()
    fit = regpipe.fit(frame, x=list(case.x), y="y", model="auto")
    parameters = fit.statistics["parameters"].item()
    seconds = time.process_time() - began
    curve, lower, upper = fit.predict(frame)[["estimate", "lower", "upper"]].to_numpy().T
    return Proposal(curve, parameters, seconds, lower, upper)


def by_operon(case: Experiment) -> Proposal:
    """Operon has data of size 1, and the true noise, which its description length needs."""
    from pyoperon.sklearn import SymbolicRegressor

    x = np.column_stack([scaled(column) for column in case.x.values()])
    mean, size = case.y.mean(), case.y.std()
    began = time.process_time()
    search = SymbolicRegressor(uncertainty=[case.sd / size], **OPERON)
    search.fit(x, (case.y - mean) / size)
    seconds = time.process_time() - began
    constants = free_constants(search.get_model_string(search.model_, 12), x)
    return Proposal(mean + size * search.predict(x).astype(float), constants, seconds)


def scaled(x: np.ndarray) -> np.ndarray:
    """Zero stays where it is, as most laws need, unless it is far from the data."""
    if np.abs(x).min() > 10 * np.ptp(x):
        x = x - x.mean()
    return x / np.sqrt(np.mean(x**2))


def free_constants(formula: str, x: np.ndarray) -> int:
    """The rank of the Jacobian: Operon writes a*(b*x), which has only one free constant."""
    constants: dict[str, float] = {}

    def named(number: re.Match) -> str:
        name = f"c{len(constants)}"
        constants[name] = float(number[0])
        return name

    tree = parse(re.sub(r"\d+\.\d+", named, formula).replace("log(", "ln("))
    known = constants | {f"X{k}": column for k, column in enumerate(x.T, 1)}
    with np.errstate(all="ignore"):
        changes = [
            evaluate(tree, known | {name: value * (1 + 1e-6)})
            - evaluate(tree, known | {name: value * (1 - 1e-6)})
            + np.zeros(len(x))
            for name, value in constants.items()
        ]
    return int(np.linalg.matrix_rank(np.nan_to_num(changes, posinf=0, neginf=0), rtol=1e-7))


def attempt(propose: Callable[[Experiment], Proposal], case: Experiment) -> Proposal | None:
    try:
        return propose(case)
    except Exception:  # a crash is a result, and the other trials still count
        print(f"{case.law.name}, {len(case.y)} points:", traceback.format_exc(), file=sys.stderr)
        return None


def outcome(case: Experiment, found: Proposal) -> dict:
    truth, p = case.curve(case.truth.values()), len(case.truth)
    ideal = case.sd * np.sqrt(p / len(truth))
    return {
        "near": np.sqrt(np.mean((found.curve - truth) ** 2)) <= 2 * ideal,
        "compact": found.parameters <= p + 1,
        "seconds": found.seconds,
        "coverage": np.mean((found.lower <= truth) & (truth <= found.upper)),
        # Any band covers if it is wide enough. This is about 1 for the band of the true law.
        "width": np.sqrt(np.mean((found.upper - found.lower) ** 2)) / (2 * 1.96 * ideal),
    }


def summary(propose: Callable[[Experiment], Proposal], cases: Sequence[Experiment]) -> list:
    rows = [outcome(case, found) for case in cases if (found := attempt(propose, case))]
    table = pd.DataFrame(rows, columns=["near", "compact", "seconds", "coverage", "width"])
    near, compact = table["near"].astype(bool), table["compact"].astype(bool)
    band = [f"{table['coverage'].mean():.1%}", f"{table['width'].median():.2f}"]
    return [
        len(cases),
        f"{(near & compact).sum() / len(cases):.1%}",
        *(kind.sum() for kind in (~near & compact, near & ~compact, ~near & ~compact)),
        len(cases) - len(rows),
        *(f"{seconds:.2f} s" for seconds in (table["seconds"].median(), table["seconds"].max())),
        *(band if table["width"].notna().any() else ["", ""]),
    ]


def report_laws(part: str, sets: Sequence[str], repeats: int) -> None:
    propose = by_operon if part == "operon" else by_regpipe
    n, every = (100_000, 10) if part == "large" else (60, 1)
    propose(experiment(LINE, 0, 60, NOISE))  # so that imports are not timed
    header(
        *(f"{propose.__name__.removeprefix('by_')}, {n:,} points", "Trials", "Successes"),
        *("Too far", "Too many parameters", "Both", "Crashes", "Median time", "Longest"),
        *("Band's coverage", "Band's width"),
    )
    for name in sets:
        laws = SETS[name][every - 1 :: every]
        cases = [experiment(law, repeat, n, NOISE) for law in laws for repeat in range(repeats)]
        row(name, *summary(propose, cases))


def pure_noise(repeat: int, n: int, offset: bool) -> Experiment:
    """With an offset, the mean is from 1 to 1,000 times the noise."""
    random = stream(1, "pure noise", str((repeat, n, offset)))
    unit, sd = 10 ** random.uniform(-9, 9, 2)
    t = np.linspace(0, 1, n) if random.random() < 0.7 else np.sort(random.random(n))
    mean = offset * sd * random.choice([-1, 1]) * 10 ** random.uniform(0, 3)
    law = Law(f"pure noise {repeat}", "c", EVEN, "")
    return Experiment(law, {"x": unit * t}, random.normal(mean, sd, n), {"c": mean}, sd)


def gets_polynomial(case: Experiment, degree: int) -> bool:
    """Judged by the curve, so that it does not matter how the formula is written."""
    found = attempt(by_regpipe, case)
    if not found or not found.parameters <= degree + 1:
        return False
    x = scaled(case.x["x"])
    exact = [
        np.allclose(
            np.polyval(np.polyfit(x, found.curve, k), x), found.curve, rtol=0, atol=1e-6 * case.sd
        )
        for k in range(degree + 1)
    ]
    return exact[-1] and not any(exact[:-1])


def report_simple(repeats: int, sizes: Sequence[int] = (10, 25, 60)) -> None:
    kinds = {
        "A constant for noise about zero": (0, lambda k, n: pure_noise(k, n, offset=False)),
        "A constant for noise about a level": (0, lambda k, n: pure_noise(k, n, offset=True)),
        "A line for a line": (1, lambda k, n: experiment(LINE, n * repeats + k, n, NOISE)),
    }
    header(f"Of {repeats} sets", *(f"{n} points" for n in sizes))
    for name, (degree, draw) in kinds.items():
        right = [[gets_polynomial(draw(k, n), degree) for k in range(repeats)] for n in sizes]
        row(name, *(f"{share:.0%}" for share in np.mean(right, axis=1)))


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main(*words: str) -> None:
    for word in words:
        if not (word.isdigit() or word in REPEATS or word in SETS):
            sys.exit(f"Unknown word '{word}'. Choose from: {', '.join([*REPEATS, *SETS])}.")
    asked = next((int(word) for word in words if word.isdigit()), 0)
    sets = [word for word in words if word in SETS] or ["common", "unnamed"]
    for part in [word for word in words if word in REPEATS] or REPEATS:
        repeats = asked or REPEATS[part]
        if part == "simple":
            report_simple(repeats)
        else:
            report_laws(part, sets, repeats)


if __name__ == "__main__":
    main(*sys.argv[1:])
