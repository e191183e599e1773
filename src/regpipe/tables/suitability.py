"""Which groups a summary of a fit must leave out, because the fit does not suit them."""

from typing import Any

import numpy as np

from regpipe.types import Flags


def rejected(fits: Any) -> Flags:
    """Of the rows of `fits`: those that are underfit, of a fit that other groups selected."""
    if "selected" not in fits:  # a lone fit from Python is not judged
        return np.zeros(len(fits["fit"]), bool)
    names, selected = np.asarray(fits["fit"]), np.asarray(fits["selected"], bool)
    underfit = np.asarray(fits["verdict"]) == "underfit"
    return underfit & ~selected & np.isin(names, list(set(names[selected])))
