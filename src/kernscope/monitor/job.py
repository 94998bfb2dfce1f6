"""What `kernscope monitor` remembers between runs: how to read a file, and which it has counted."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

_REMEMBERED_FILES = 2**17
"""Fifteen years of hourly files, in 2 MiB."""


@dataclass
class Job:
    name: str = ""
    """The reference's."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The options of `kernscope.read`."""
    txt_format: str | None = None
    """That of a batch in a .txt file, which may be too short or too odd to show it."""
    columns: list[str] | None = None
    """Those to take of a file, or None for all."""
    is_lone: bool = False
    """Whether the one column's texts or vectors are the sample."""
    known: list[str] = field(default_factory=list)
    """All the reference file's columns."""
    counted: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """For each file, a digest of its content and its batch."""

    def batch_of(self, digest: int) -> int | None:
        return next(iter(self.counted[self.counted[:, 0] == digest, 1].tolist()), None)

    def count(self, digest: int, batch: int) -> None:
        self.counted = np.vstack([self.counted, [digest, batch]])[-_REMEMBERED_FILES:]
