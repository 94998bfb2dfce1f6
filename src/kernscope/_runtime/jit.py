"""The one way that code is compiled."""

from collections.abc import Callable
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Reordering sums lets LLVM vectorise them; NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def jit(function: Function) -> Function:
    """Compile on first call, without the GIL, and cache on disk where a folder is writable.

    numba's cache misses edits to a callee in another file, so keep callees beside their callers.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)
