import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.config.check import dataset_from_keys
from regpipe.data.load import from_frame
from regpipe.errors import InputError
from regpipe.tables.grids import grids, layout, series


def measured(columns, **keys):
    frame = pd.DataFrame(columns)
    frame = frame if "y" in frame else frame.assign(y=np.arange(len(frame)) % 7 + 1.0)
    return from_frame(frame, dataset_from_keys({"x": "x", "y": "y"} | keys))[0]


@pytest.mark.parametrize("unit", [1, 1e-9])
@pytest.mark.parametrize(
    ("x", "log"),
    [
        (2.0 ** np.arange(6), True),
        ([0, *2.0 ** np.arange(8)], True),
        ([0, 1, 3, 10, 30, 100], True),
        ([1, 2, 5, 10, 20, 50], True),
        ([0, 1, 10, 100, 1000], True),
        ([0.0488, 0.195, 0.39, 0.78, 1.56, 3.125, 6.25, 12.5], True),
        (np.geomspace(1e-3, 10, 300), True),
        (np.linspace(1e-3, 10, 30), False),
        (np.geomspace(1e-3, 10, 30) - 1, False),
        (np.arange(5), False),
        (np.arange(25), False),
        ([0, 1, 2, 3, 4, 5, 6, 24], False),
        ([0, 5, 10, 20, 30, 40, 60, 80, 100], False),
        ([1, 2, 4, 8], False),
    ],
)
def test_dilution_series_and_decades_are_logarithmic(x, log, unit):
    assert measured({"x": unit * np.repeat(x, 3)}).log_axes == ("x",) * log


def test_a_series_is_found_among_many_rows_and_among_groups_with_stocks_of_their_own():
    doses = np.r_[0, 2.0 ** np.arange(7)]
    assert measured({"x": np.tile(doses, 20_000)}).log_axes == ("x",)
    stocks = {"x": np.outer([1, 1.1, 1.25], doses).ravel(), "g": np.repeat(list("abc"), 8)}
    assert measured(stocks, group_by="g").log_axes == ("x",)


def test_the_key_overrides_the_default():
    columns = {"x": 2.0 ** np.arange(8), "y": [-0.1, 0, 1, 2, 3, 4, 5, 6]}
    assert measured(columns, axes={"x": "linear", "y": "log"}).log_axes == ("y",)


@pytest.mark.parametrize("call", [regpipe.fit, regpipe.compare])
@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"dose": "log"}, "axes: 'dose' is neither under `x` nor under `y`"),
        ({"kind": "log"}, "axes: 'kind' holds levels"),
        ({"x": "log"}, "axes: 'x' has negative values, down to -1"),
        ({"y": "log"}, "axes: 4 of the 6 values of 'y'"),
        ({"x": "logit"}, "axes.x"),
    ],
)
def test_an_axis_that_cannot_be_is_refused(call, axes, message):
    frame = pd.DataFrame({"x": range(-1, 5), "y": range(-3, 3), "kind": list("ababab")})
    with pytest.raises(InputError, match=message):
        call(frame, x=["x", "kind"], y="y", categorical="kind", axes=axes)


def test_a_logarithmic_grid_starts_at_zero_only_in_a_group_with_a_control():
    columns = {"x": [0, 1, 10, 100, 1000, 1, 10, 100, 1000, 1e4], "g": list("aaaaabbbbb")}
    data = measured(columns, group_by="g")
    ((_, batch),) = data.batches(np.arange(2))
    assert grids(batch, 5, layout(data), data.log_axes)[""]["x"] == pytest.approx(
        batch.x["x"], rel=1e-12
    )


@pytest.mark.parametrize("x", [["s", "i"], ["i", "s"]])
@pytest.mark.parametrize("substrate", [[1, 2, 3, 4], [1, 2, 3, 4, 5, 6]])
def test_a_second_predictor_with_few_values_gives_the_levels(x, substrate):
    s, i = (part.ravel() for part in np.meshgrid(substrate, [5, 0, 2.5, 10]))
    data = measured({"s": s, "i": i}, x=x)
    found = grids(data.rows, 3, layout(data), data.log_axes)
    assert layout(data)[0] == "s"
    assert list(found) == ["i = 0", "i = 2.5", "i = 5", "i = 10"]
    held = np.array([grid["i"][0, 0] for grid in found.values()])
    assert held[series(data.rows, layout(data)[1])[0]].tolist() == i.tolist()


def test_two_continuous_predictors_have_no_curves():
    data = measured({"a": np.arange(30.0), "b": np.arange(30.0) ** 2 % 17}, x=["a", "b"])
    assert (layout(data)[0], grids(data.rows, 3, layout(data), data.log_axes)) == (None, {})
