"""Regression that is right, or says that it is not."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from regpipe.errors import InputError

if TYPE_CHECKING:
    from regpipe.api import compare, fit

__all__ = ["SNAKEFILE", "InputError", "compare", "fit"]

# The copy that a wheel carries, or else the checkout of an editable install.
_WHEEL = Path(__file__).with_name("pipeline")
SNAKEFILE = str((_WHEEL if _WHEEL.is_dir() else _WHEEL.parents[2]) / "Snakefile")


def __getattr__(name: str) -> Any:
    # The Snakefile imports this package on every run, and must not pay for numpy and pandas.
    if name in ("compare", "fit"):
        from regpipe import api

        return getattr(api, name)
    raise AttributeError(f"module 'regpipe' has no attribute {name!r}")
