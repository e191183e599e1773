import numpy as np
import pandas as pd

from regpipe.sketches import POINTS, STEPS
from tests.figures.study import analysed


def test_failed_groups_keep_their_points_unless_they_have_none():
    x, y = [1, 2, 3, 4, 1, 5, 1], [2, 5, 9, 17, 3, 7, np.nan]
    frame = pd.DataFrame({"g": [*["whole"] * 4, "short", "short", "blank"], "x": x, "y": y})
    data, found = analysed(frame, x="x", y="y", group_by="g", fits={"q": {"model": "poly(2)"}})
    (short,) = found.unfitted
    assert [data.groups[k] for k in short.groups] == ["short"]
    low, high = short.ends[0, 1]
    heights = low + (high - low) * short.points[POINTS.index("y"), 0] / STEPS
    np.testing.assert_allclose(heights, [3, 7], atol=0.01)
