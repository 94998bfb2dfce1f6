"""Columns that say which row this is, whose it is or when it was written, not what was measured.

A name alone decides nothing: the values must agree with it. Some rules look at each sample's rows
in turn, and so at the labels. They only ever remove a column that would tell the samples apart, or
fire on patterns that independent measurements almost never show, so they leave the level alone.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from kernscope.inputs.tables import identifiers
from kernscope.inputs.tables.columns import DAY, Column, has_fractions
from kernscope.inputs.tables.times import LEAST_STEPS, in_order, is_even, is_time

Role = Literal["a row number", "a timestamp", "an identifier", "subjects", "a category"]

_UNLIKELY = math.log(1e-5)
"""The chance that is allowed for taking a measurement for a counter."""
_UNBROKEN = 1.1
"""Out of order, only a nearly unbroken run counts: ranks and codes are often distinct too."""
_RESTARTED, _REDRAWN = 1 / 2, 1 / 4
"""Stacked frames still count up in most rows; rows drawn with replacement repeat a few times."""
_LEAST_DISTINCT = 20
"""Fewer whole measurements than this are too often all different."""

_WRITTEN_INDEX = re.compile(r"|unnamed \d+( level \d+)?|level 0|index level \d+")
_COUNTER_NAME = re.compile(
    r"index|idx|row|no|nr|row ?(num|id|names?)|(row|line|record|sample) (number|num|no|nr|index)"
)


def role(
    name: str, column: Column, starts: Sequence[int], share: float = 1, open_ended: bool = False
) -> Role | None:
    """What the pooled column is, if it is no plain measurement.

    `starts` bound the samples' rows, which are this `share` of them all. The rows of an
    `open_ended` table will be compared with later ones.
    """
    words = name_words(name)
    present = column.values >= 0 if column.is_coded else np.isfinite(column.values)
    if column.kind in ("flag", "tags") or not present.any():
        return None
    samples = [column.values[a:b][present[a:b]] for a, b in pairwise(starts)]
    if is_time(words, column, samples, open_ended):
        return "a timestamp"
    if column.kind == "date":
        return "a timestamp" if _counts_rows([np.round(s / DAY) for s in samples]) else None
    if not column.is_coded:
        if column.kind != "number" or has_fractions(column.values) or np.isinf(column.values).any():
            return None
        if _counts_rows(samples) or _is_named_counter(words, samples):
            return "a row number"
    return identifiers.use(words, column, samples, share)


def name_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def _is_named_counter(words: str, samples: Sequence[np.ndarray]) -> bool:
    """Whether this is a frame's index, which filters, shuffles and joins may have disturbed."""
    written = bool(_WRITTEN_INDEX.fullmatch(words))
    if not (written or _COUNTER_NAME.fullmatch(words)):
        return False
    rows = sum(map(len, samples))
    distinct = sum(len(np.unique(sample)) for sample in samples)
    if distinct == rows:
        even = rows >= _LEAST_DISTINCT and all(is_even(s) for s in samples if len(s) > 1)
        return written or even or all(map(in_order, samples))
    counted = sum(np.count_nonzero(np.diff(sample) == 1) for sample in samples)
    return bool(counted > _RESTARTED * rows) or (written and distinct > _REDRAWN * rows)


def _counts_rows(samples: Sequence[np.ndarray]) -> bool:
    """Whether whole numbers avoid repeating as only a counter does, pooled or in every sample."""
    if all(len(sample) > LEAST_STEPS and (np.diff(sample) == 1).all() for sample in samples):
        return True
    ordered = all(map(in_order, samples))
    return any(
        sum(_log_chance_distinct(run, ordered) for run in runs) < _UNLIKELY
        for runs in ([np.concatenate(samples)], samples)
    )


def _log_chance_distinct(values: np.ndarray, ordered: bool) -> float:
    """The birthday bound on so many draws from their range being distinct; inf if they are not."""
    count = len(values)
    span = np.ptp(values) + 1 if count else 0
    if not 0 < count <= span <= (count * count if ordered else _UNBROKEN * count):
        return math.inf
    if len(np.unique(values)) < count:
        return math.inf
    return float(np.log1p(-np.arange(count) / span).sum())
