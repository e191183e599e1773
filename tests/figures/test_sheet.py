import re
from itertools import pairwise

from regpipe.figures.panel import Panel
from regpipe.figures.scales import Scale, named_scale
from regpipe.figures.sheet import Sheet
from regpipe.figures.style import text_width


def test_the_tick_labels_of_neighbouring_panels_stay_apart(monkeypatch):
    written = []
    monkeypatch.setattr(Sheet, "_write", lambda _, x, y, text, *a, **k: written.append((x, text)))
    up = named_scale("group", ["a", "b"])
    ends = (2.9901, 3.0102), (0.3799, 0.4001), (0.0019999, 0.0020201)
    Sheet.grid([Panel(Scale("p", *one), up) for one in ends], 1.2)
    ticks = sorted((x, text_width(text) / 2) for x, text in written if re.match(r"\d", text))
    assert len(ticks) >= 5
    assert all(a + one < b - other for (a, one), (b, other) in pairwise(ticks))
