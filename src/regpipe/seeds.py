"""Random streams that depend on the seed and on names alone, never on what else is run."""

import hashlib
import json

import numpy as np


def stream(seed: int, *names: str) -> np.random.Generator:
    digest = hashlib.sha256(json.dumps([seed, *names]).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
