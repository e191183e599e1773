import numpy as np
import pytest

from regpipe.figures.scales import Scale, log_scale, scale_of
from regpipe.figures.style import text_width, wrapped


def test_ticks_tell_the_truth_in_any_units():
    random = np.random.default_rng(0)
    for _ in range(300):
        span = 10 ** random.uniform(-30, 30)
        low = span * random.normal() * 10 ** random.uniform(-1, 9)
        scale = scale_of("t", [low, low + span])
        ticks = scale.ticks(4.5, upright=False)
        shift = float(ticks.label[1:].replace("−", "-").replace(" ", "") or 0)
        read = [float(text.replace("−", "-")) - shift for text in ticks.texts]
        assert len(read) >= 2
        assert read == pytest.approx(ticks.places, rel=0, abs=1e-5 * span)


@pytest.mark.parametrize(
    ("low", "high", "whole", "texts"),
    [
        (0, 1, False, "0.0 0.2 0.4 0.6 0.8 1.0"),
        (-0.1, 2.1, True, "0 1 2"),
        (-7, 9, False, "−5 0 5"),
    ],
)
def test_ticks_are_round_numbers(low, high, whole, texts):
    assert Scale("", low, high, whole=whole).ticks(4.5, upright=False).texts == texts.split()


def test_ticks_never_touch_on_a_narrow_panel():
    scale = scale_of("age", [118, 1582])
    for length in np.linspace(0.7, 2, 27):
        ticks = scale.ticks(length, upright=False)
        gaps = np.diff(scale.fraction(np.array(ticks.places))) * length
        assert ticks.places and (gaps > max(map(text_width, ticks.texts)) + 0.07).all()


def test_timestamps_are_counted_from_a_round_origin():
    ticks = scale_of("time", [1_700_000_003, 1_700_000_050]).ticks(4.5, upright=False)
    assert (ticks.label, ticks.texts[:2]) == ("time − 1700000000", ["10", "20"])


@pytest.mark.parametrize("length", [1.3, 2.3, 5])
@pytest.mark.parametrize(
    ("unit", "texts"), [(1, {"0.01", "0.1", "1", "10"}), (1e-6, {"10⁻⁸", "10⁻⁷", "10⁻⁶", "10⁻⁵"})]
)
def test_a_log_axis_with_a_control_has_a_zero_and_enough_ticks_to_read(length, unit, texts):
    ticks = log_scale("dose", unit * np.array([0, 0.01, 22]), True).ticks(length, upright=False)
    assert ticks.texts[0] == "0"
    assert len(texts & set(ticks.texts)) >= 2


@pytest.mark.parametrize(
    "text", ["a long label with many short words in it", "W" * 60, "温度" * 30]
)
def test_long_text_is_broken_and_loses_nothing(text):
    lines = wrapped(text, 1.5)
    assert 1 < text_width(lines) <= 1.5
    assert "".join(lines.split()) == "".join(text.split())


def test_names_too_long_to_show_stay_distinct():
    assert len({wrapped("a" * 300 + middle + "a" * 300, 2) for middle in "xy"}) == 2
