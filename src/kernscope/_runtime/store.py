"""Gathering rows that arrive in chunks, on disk when they are too many for memory."""

import math
import shutil
import tempfile
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from kernscope.errors import InputError

SPILLED_BYTES = 2**27


def stored(
    name: str, chunks: Iterable[np.ndarray], shape: tuple[int, ...], dtype: DTypeLike
) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= SPILLED_BYTES:
        held = list(chunks) or [np.empty(shape, dtype)]
        return held[0] if len(held) == 1 else np.concatenate(held)
    if size > (free := shutil.disk_usage(tempfile.gettempdir()).free):
        raise InputError(
            f"{name} needs {size / 2**30:,.1f} GiB of temporary disk space, and "
            f"{free / 2**30:,.1f} GiB is free. Choose fewer columns, or set TMPDIR."
        )
    with tempfile.TemporaryFile() as file:  # The map keeps the file alive.
        for chunk in chunks:
            file.write(np.ascontiguousarray(chunk, dtype).data)
        file.flush()
        return np.memmap(file, dtype, "r", shape=shape)
