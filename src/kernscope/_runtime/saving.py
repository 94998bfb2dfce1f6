"""Writing a file so that a failure leaves the old one as it was, and nothing beside it."""

import glob
import os
import secrets
import shutil
import signal
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kernscope.errors import InputError

_RECOGNISED_BYTES = 2**16


def require_replaceable(
    path: str | os.PathLike[str], kind: str, is_kind: Callable[[bytes], bool]
) -> None:
    """Refuse a path whose file holds anything but an earlier file of this kind."""
    given = _checked(path)
    with _writing(given):
        if os.path.isfile(given):
            with open(given, "rb") as file:
                start = file.read(_RECOGNISED_BYTES)
            if start and not is_kind(start):
                raise InputError(
                    f"{given!r} exists and is not {kind}, so it was left as it is. "
                    "Choose another name, or delete it."
                )


def save(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a draft beside `path`, which takes its place once it is complete."""
    given = _checked(path)
    with _writing(given):
        if os.path.exists(given) and not os.path.isfile(given):
            with open(given, "wb") as pipe:  # a pipe or a device must not be replaced
                pipe.write(content)
            return
        target = os.path.realpath(given)
        draft = _draft_stem(target) + secrets.token_hex(6)
        with _termination_deferred():
            try:
                with open(draft, "xb") as file:
                    if os.path.exists(target):
                        open(target, "ab").close()  # a read-only file is refused, not replaced
                        shutil.copymode(target, draft)
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())  # or a power cut could leave the name on an empty file
                os.replace(draft, target)
            finally:
                with suppress(OSError):
                    os.remove(draft)


def remove_drafts(path: str | os.PathLike[str]) -> None:
    """Those that a killed process left beside `path`. No other process may be saving it."""
    for draft in glob.glob(glob.escape(_draft_stem(os.path.realpath(_checked(path)))) + "*"):
        with suppress(OSError):
            os.remove(draft)


def _draft_stem(target: str) -> str:
    folder, name = os.path.split(target)
    return os.path.join(folder, f".kernscope-{zlib.crc32(os.fsencode(name)):08x}-")


def _checked(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"Cannot write {path!r}: it is not a path.")
    return os.path.expanduser(path)


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path!r}: {error.strerror or error}.") from error


@contextmanager
def _termination_deferred() -> Iterator[None]:
    """Make SIGTERM wait, as it would end the process without running any clean-up."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    received = []
    signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)
