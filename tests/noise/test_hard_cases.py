"""Each noise where it is least at home."""

import numpy as np
import pandas as pd
import pytest

import regpipe
from benchmarks.verdicts import stacked
from regpipe.config.check import dataset_from_keys
from regpipe.config.schema import Settings
from regpipe.data.load import from_frame
from regpipe.tables.assess import assess

T = np.arange(1, 25, 1.5)


def limited(y, limit):
    return np.where(y < limit, f"<{limit}", y.astype(str))


@pytest.mark.parametrize("noise", ["auto", "proportional"])
def test_limits_do_not_pull_a_decay_away(noise):
    y = 10 * np.exp(-T / 4) * np.random.default_rng(0).normal(1, 0.1, (60, len(T)))
    keys = {"group_by": "trial", "model": "A*exp(-x/tau)", "noise": noise}
    fit = regpipe.fit(stacked(limited(y, 0.2), x=T), x="x", y="y", **keys)
    assert set(fit.statistics["status"]) == {"ok"}
    assert fit.coefficients.query("parameter == 'tau'")["estimate"].between(3, 5).all()


def test_the_bootstrap_with_limits_agrees_with_the_likelihood():
    y = limited(100 * np.exp(-T / 4) + np.random.default_rng(1).normal(size=len(T)), 3)
    usual, resampled = (
        regpipe.fit({"x": T, "y": y}, x="x", y="y", model="A*exp(-x/tau)", intervals=kind)
        for kind in ("wald", "bootstrap")
    )
    widths = [f.coefficients.eval("upper - lower")[:2].tolist() for f in (usual, resampled)]
    assert widths[1] == pytest.approx(widths[0], rel=0.35)


def test_a_shared_parameter_has_one_error_among_limits():
    y = [[10], [30]] * np.exp(-T / 4) + 0.2 * np.random.default_rng(2).normal(size=(2, len(T)))
    keys = {"group_by": "trial", "model": "A*exp(-x/tau)", "shared": "tau"}
    table = regpipe.fit(stacked(limited(y, 0.5), x=T), x="x", y="y", **keys).coefficients
    first, second = table.query("parameter == 'tau'")["std_error"]
    assert first == pytest.approx(second)


def line(**keys):
    y = T + 0.3 * np.random.default_rng(3).normal(size=len(T))
    return regpipe.fit(pd.DataFrame({"x": T, "y": y}), x="x", y="y", **keys)


def test_relative_bars_leave_a_common_error_its_size():
    error = line(y_error=[3, {"common": 2}], errors="relative").coefficients["std_error"][0]
    assert error == pytest.approx(np.hypot(2, line(method="ols").coefficients["std_error"][0]))


def test_a_named_method_says_what_it_ignores():
    findings = line(y_error=[0.3, {"common": 2}], method="wls").findings.set_index("check")
    assert findings["level"]["noise"] == "warning"
    assert "noise" not in line(y_error=[0.3, {"common": 2}]).findings["check"].tolist()


def test_error_bars_of_no_percent_are_refused():
    with pytest.raises(regpipe.InputError, match="y_error is 0"):
        line(y_error="0%")


def test_a_count_that_the_model_rules_out_is_doubtful():
    frame = {"x": [0, 1, 2, 3, 4], "y": [1, 2, 5, 5, 9]}
    fit = regpipe.fit(frame, x="x", y="y", model="a*x", noise="poisson")
    assert fit.statistics["status"].item() == "doubtful"


def test_fresh_counts_and_trials_are_judged_by_their_own_noise():
    rng, x = np.random.default_rng(4), np.arange(40.0)
    chance, mean = 1 / (1 + np.exp(4 - x / 5)), 12 * np.exp(-x / 6)
    cases = [
        ({"out_of": "n"}, "1/(1 + exp(a - b*x))", lambda n: rng.binomial(n, chance, (100, 40))),
        ({"noise": "poisson"}, "A*exp(-x/tau)", lambda n: rng.poisson(mean, (100, 40))),
    ]
    for keys, model, draw in cases:
        given = {"x": "x", "y": "y", "group_by": "trial", "fits": {"f": {"model": model}}}
        spec = dataset_from_keys(given | keys | {"fresh": "fresh.csv"})
        first, fresh = (stacked(draw(n), x=x, n=n) for n in (40, 10))
        [data] = from_frame(first, spec, fresh=fresh)
        rows = assess(data, spec, Settings(), ["f"])[0].tables["findings"]
        levels = rows["level"][rows["check"] == "fresh_data"]
        assert len(levels) == 100 and np.mean(levels == "warning") <= 0.04
