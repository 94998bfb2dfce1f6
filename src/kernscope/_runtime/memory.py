"""Refusing a job that cannot fit, before it starts."""

import psutil

from kernscope.errors import InputError

_ALWAYS_FITS = 2**28


def require_memory(size: float, job: str, remedy: str) -> None:
    """Raise InputError if `size` bytes are more than the machine has free."""
    if size > _ALWAYS_FITS and size > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{job} needs about {size / 2**30:,.1f} GiB of memory, "
            f"and {free / 2**30:,.1f} GiB is free. {remedy}"
        )
