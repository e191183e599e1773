import numpy as np
import pandas as pd
import pytest

import regpipe

X = np.linspace(1, 5, 20)
FRAME = pd.DataFrame({"t": X, "rate": np.exp(0.5 * X + 0.05 * np.cos(9 * X))})


def test_each_response_is_analysed_in_turn():
    table = regpipe.fit(FRAME, x="t", y=["rate", "ln(rate)"]).coefficients
    assert table["response"].tolist() == ["rate", "rate", "ln(rate)", "ln(rate)"]
    assert table["estimate"].iloc[[3, 2]].tolist() == pytest.approx(
        np.polyfit(X, np.log(FRAME["rate"]), 1)
    )


def test_flags_are_booleans_and_the_frame_is_left_alone():
    before = FRAME.copy()
    assert regpipe.compare(FRAME, x="t", y="rate")["selected"].dtype == bool
    assert regpipe.fit(FRAME, x="t", y="rate", predict=[2, 9]).predict()[
        "extrapolated"
    ].tolist() == [False, True]
    pd.testing.assert_frame_equal(FRAME, before)


def test_confidence_sets_the_width():
    wide, narrow = (
        regpipe.fit(FRAME, x="t", y="rate", y_error=1, confidence=c).coefficients
        for c in (0.95, 0.6826894921)
    )
    assert (narrow["upper"] - narrow["estimate"]).tolist() == pytest.approx(
        narrow["std_error"].tolist()
    )
    assert (wide["upper"] > narrow["upper"]).all()


def test_a_fit_prints_its_table_and_status():
    text = repr(regpipe.fit(FRAME, x="t", y="rate", model="a*exp(b*t)", bounds={"b": [0, 0.3]}))
    assert "std_error" in text
    assert "status: doubtful" in text


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"max_degree": 2}, "regpipe.compare"),
        ({"file": "a.csv"}, "DataFrame"),
        ({"modle": "line"}, "'model'"),
    ],
)
def test_keys_that_do_not_belong_are_refused(keys, words):
    with pytest.raises(regpipe.InputError, match=words):
        regpipe.fit(FRAME, x="t", y="rate", **keys)
