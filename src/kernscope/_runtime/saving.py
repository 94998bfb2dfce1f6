"""Writing a file so that a failure leaves the old one as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from kernscope.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file beside `path` that takes its place once it is complete."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"Cannot write {path!r}: it is not a path.")
    given = os.path.expanduser(path)
    try:
        if os.path.exists(given) and not os.path.isfile(given):
            with open(given, "wb") as stream:  # a pipe or a device must not be replaced
                yield stream
            return
        target = os.path.realpath(given)
        draft = os.path.join(os.path.dirname(target), f".kernscope-{secrets.token_hex(6)}")
        try:
            with open(draft, "xb") as file:
                if os.path.exists(target):
                    open(target, "ab").close()  # a read-only file is refused, not replaced
                    shutil.copymode(target, draft)
                yield file
            os.replace(draft, target)
        finally:
            with suppress(OSError):
                os.remove(draft)
    except OSError as error:
        raise InputError(f"Cannot write {given!r}: {error.strerror or error}.") from error
