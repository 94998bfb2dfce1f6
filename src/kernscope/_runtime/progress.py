"""A progress bar that appears only once a run has become slow."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE_SECONDS = 2.0


def tracked(
    items: Iterable[Item],
    total: int,
    label: str,
    progress: bool | None,
    started: float | None = None,
) -> Iterator[Item]:
    """Yield `items`, with a bar at once (True), never (False) or when slow and watched (None)."""
    if progress is False or (progress is None and not _watched()):
        yield from items
        return
    due = (started or time.monotonic()) + (0 if progress else PATIENCE_SECONDS)
    remaining = iter(items)
    done = 0
    while time.monotonic() < due:
        try:
            yield next(remaining)
        except StopIteration:
            return
        done += 1
    from tqdm.auto import tqdm

    yield from tqdm(remaining, desc=label, total=total, initial=done, leave=False)


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
