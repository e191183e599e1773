"""Whatever the groups look like, each fit ends in a status, and every figure is drawn."""

import numpy as np
import pandas as pd
import pytest

from regpipe.config.check import dataset_from_keys
from regpipe.config.schema import Settings
from regpipe.data.load import from_frame
from regpipe.figures.draw import draw
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude

DECAY = "A*exp(-x/tau) + c"
FITS = {
    "line": {"derived": {"root": "-b0/b1"}},
    "cubic": {"model": "poly(3)", "standard_errors": "hc3"},
    "decay": {"model": DECAY, "bounds": {"tau": [0, None]}},
    "power": {"model": "a*x^b", "method": "percentage"},
    "bayes": {"method": "bayes"},
    "lad": {"model": DECAY, "method": "lad"},
    "top": {"method": "quantile", "quantile": 0.8},
    "huber": {"method": "huber"},
    "gp": {"method": "gp"},
    "spline": {"method": "spline"},
    "local": {"method": "local"},
    "newton": {"solver": "newton"},
}


def awkward(rng, label):
    n = rng.choice([1, 2, 3, 5, 12, 12, 12, 30])
    spacings = [np.arange(n), np.geomspace(1e-3, 9, n), rng.normal(size=n), rng.integers(1, 4, n)]
    x = rng.choice([*spacings, np.full(n, 2)]).astype(float)
    noise = rng.choice([0, 0.1, 0.1, 3]) * rng.standard_t(3, n)
    y = rng.choice([0 * x, 1 + x, 5 * np.exp(-x / 2) + 1]) + noise
    return pd.DataFrame({"well": label, "x": x, "y": rng.choice([y, y.round()])})


@pytest.mark.parametrize("seed", range(4))
def test_no_fit_breaks_down(seed):
    rng = np.random.default_rng(seed)
    frame = pd.concat([awkward(rng, label) for label in range(10 if seed % 2 == 0 else 1)])
    keys, fits = {"predict": [0, 2], "invert": [2], "fresh": "given"}, dict(FITS)
    if seed % 2 == 0:
        keys["group_by"], fits["shared"] = (
            "well",
            {"model": DECAY, "shared": "tau", "method": "ols"},
        )
    if seed % 4 > 1:
        keys["y_error"] = 0.2
    if seed % 4 == 3:
        keys["x_error"] = 0.05  # which makes odr the default
    spec = dataset_from_keys({"x": "x", "y": "y", "fits": fits} | keys)
    [measured] = from_frame(frame, spec, fresh=frame.sample(frac=0.7, random_state=0))
    conclusion = conclude(measured, spec, assess(measured, spec, Settings(), list(fits)))
    table = conclusion.tables["fits"]
    assert len(table) == len(fits) * frame["well"].nunique()
    assert table[table["message"].str.contains("broke down")]["fit"].tolist() == []
    assert (table["message"] != "").equals(table["status"] != "ok")
    assert [figure.caption for figure in draw(measured, conclusion) if not figure.files] == []
