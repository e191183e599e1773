"""Regression that is right, or says that it is not."""

from typing import TYPE_CHECKING, Any

from regpipe.errors import InputError

if TYPE_CHECKING:
    from regpipe.api import compare, fit

__all__ = ["InputError", "compare", "fit"]


def __getattr__(name: str) -> Any:
    # The Snakefile imports this package on every run, and must not pay for numpy and pandas.
    if name in ("compare", "fit"):
        from regpipe import api

        return getattr(api, name)
    raise AttributeError(f"module 'regpipe' has no attribute {name!r}")
