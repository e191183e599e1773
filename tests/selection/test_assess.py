from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regpipe.config.check import dataset_from_keys
from regpipe.config.fits import fits_of
from regpipe.config.schema import DatasetSpec, Settings
from regpipe.data.load import from_frame, load
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude


def analyse(measurements, spec, shards=1):
    parts = [
        assess(measurements, spec, Settings(), list(fits_of(spec)), k, shards)
        for k in range(shards)
    ]
    return conclude(measurements, spec, [part for shard in reversed(parts) for part in shard])


def of_frame(frame, shards=1, **keys):
    spec = dataset_from_keys({"x": "x", "y": "y"} | keys)
    return analyse(from_frame(frame, spec)[0], spec, shards)


def wells(count):
    rng = np.random.default_rng(6)
    well = np.repeat(np.arange(count), rng.integers(8, 12, count))
    x = rng.uniform(1, 5, len(well))
    return pd.DataFrame({"well": well, "x": x, "y": 5 + x + 0.2 * rng.normal(size=len(x))})


def test_shards_change_nothing():
    one, three = (
        of_frame(wells(2500), k, group_by="well", max_degree=1, predict=[2]) for k in (1, 3)
    )
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, three.tables[name], check_exact=True)
    assert [p.group for p in one.pictures["poly1"]] == [p.group for p in three.pictures["poly1"]]
    assert len(one.tables["fits"]) == 5000


def test_a_bad_group_stops_no_other():
    frame = wells(20)
    frame.loc[frame["well"].eq(3).idxmax(), "y"] = 0
    frame = pd.concat([frame, pd.DataFrame({"well": [20, 21], "x": 1.0, "y": [1.0, np.nan]})])
    fits = of_frame(frame, group_by="well", fits={"p": {"method": "percentage"}}).tables["fits"]
    failed = fits[fits["status"] == "failed"].set_index("group")["message"]
    assert failed.index.tolist() == ["3", "20", "21"]
    assert "response is 0" in failed["3"]
    assert len(fits) == 22


def test_fresh_draws_show_the_noise_and_the_cost_of_parameters():
    generate = {"truth": "1 + 2*x", "ranges": {"x": [0, 1]}, "n": 400, "noise": 0.5}
    spec = DatasetSpec(generate=generate, max_degree=8)
    conclusion = analyse(load("d", spec, Path(), 1)[0], spec)
    fits = conclusion.tables["fits"].set_index("fit")
    assert fits["fresh_rmse"]["poly1"] == pytest.approx(0.5, rel=0.02)
    assert fits["fresh_rmse"]["poly8"] > fits["fresh_rmse"]["poly1"]
    # Two independent fits of p parameters differ by sigma * sqrt(2p / n).
    assert fits["curve_shift"]["poly8"] == pytest.approx(0.5 * np.sqrt(18 / 400), rel=0.35)
    picture = conclusion.pictures["poly1"][0]
    assert picture.truth == pytest.approx(1 + 2 * picture.bands[0].x)


def test_models_that_the_data_cannot_tell_apart_are_named():
    x = np.linspace(10, 11, 30)
    frame = {"x": x, "y": x + 0.1 * np.random.default_rng(7).normal(size=30)}
    fits = {"line": {"model": "line"}, "power": {"model": "a*x^b"}}
    tables = of_frame(frame, fits=fits).tables
    assert tables["fits"]["verdict"].tolist() == ["adequate", "adequate"]
    assert tables["fits"]["selected"].sum() == 1
    assert tables["findings"]["message"].str.contains("cannot tell").sum() == 1


def test_fresh_data_that_disagree_get_a_warning():
    frame = wells(2)
    spec = dataset_from_keys(
        {"x": "x", "y": "y", "group_by": "well", "fresh": "f", "max_degree": 1}
    )
    fresh = frame.assign(y=frame["y"] + 3 * frame["well"])
    findings = analyse(from_frame(frame, spec, fresh=fresh)[0], spec).tables["findings"]
    levels = findings.query("check == 'fresh_data' and fit == 'poly1'")["level"]
    assert levels.tolist() == ["pass", "warning"]
