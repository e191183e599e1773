"""Arrays and texts as compressed JSON, which templates/packed.js unpacks."""

import base64
import json
import zlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_EFFORT = 4  # of zlib's 9. More takes twice as long, to save a few bytes in a hundred.


def packed(array: NDArray[Any], kind: str) -> dict[str, str]:
    """The first bytes of all the numbers, then their second bytes, and so on: like compresses."""
    numbers = np.ascontiguousarray(array, f"<{kind}").reshape(-1, 1)
    return _deflated(kind, numbers.view(np.uint8).T.tobytes())


def packed_texts(texts: Any) -> dict[str, Any]:
    codes, words = pd.factorize(pd.Series(texts).fillna(""))
    listed = _deflated("json", json.dumps(words.tolist(), separators=(",", ":")).encode())
    return {"codes": packed(codes, "u4"), "words": listed}


def _deflated(kind: str, contents: bytes) -> dict[str, str]:
    return {"type": kind, "bytes": base64.b64encode(zlib.compress(contents, _EFFORT)).decode()}


def script_json(value: Any) -> str:
    """JSON that is safe inside a script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
