import numpy as np
import pytest

from regpipe.figures.scales import scale_of, spans_decades
from regpipe.figures.style import fitted_text, text_width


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


def test_ticks_never_touch_on_a_narrow_panel():
    scale = scale_of("age", [118, 1582])
    for length in np.linspace(0.7, 2, 27):
        ticks = scale.ticks(length, upright=False)
        gaps = np.diff(scale.fraction(np.array(ticks.places))) * length
        assert ticks.places and (gaps > max(map(text_width, ticks.texts)) + 0.07).all()


def test_timestamps_are_counted_from_a_round_origin():
    ticks = scale_of("time", [1_700_000_003, 1_700_000_050]).ticks(4.5, upright=False)
    assert (ticks.label, ticks.texts[:2]) == ("time − 1700000000", ["10", "20"])


def test_only_data_that_span_decades_get_a_log_axis():
    assert spans_decades(np.geomspace(1e-3, 10, 30))
    assert not spans_decades(np.linspace(1e-3, 10, 30))
    assert not spans_decades(np.geomspace(1e-3, 10, 30) - 1)


@pytest.mark.parametrize(
    "text", ["a long label with many short words in it", "W" * 60, "温度" * 30]
)
@pytest.mark.parametrize("lines", [1, 3])
def test_long_text_is_broken_or_cut_to_its_room(text, lines):
    fitted = fitted_text(text, 1.5, lines)
    assert 1 < text_width(fitted) <= 1.5
    assert fitted.count("\n") < lines
    assert fitted.endswith("…") or "".join(fitted.split()) == "".join(text.split())
