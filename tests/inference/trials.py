"""Many simulated trials, fitted as the groups of one table."""

import numpy as np

import regpipe
from benchmarks.verdicts import stacked

X = np.linspace(0, 10, 30)


def grouped(y, keys, x=X):
    return regpipe.fit(stacked(y, x=x), x="x", y="y", group_by="trial", **keys)
