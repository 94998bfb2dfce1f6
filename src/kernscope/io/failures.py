"""The errors of parsers and of the system, as faults of the file being read."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from kernscope.errors import InputError

# Arrow's own errors derive from the built-in ones.
_FAULTS = (
    *(OSError, EOFError, ValueError, NotImplementedError, RecursionError),
    *(lzma.LZMAError, zlib.error, zipfile.BadZipFile),
)


@contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _FAULTS as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise InputError(f"{name} cannot be read: {reason[:300].rstrip('.')}.") from error
