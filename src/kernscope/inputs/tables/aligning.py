"""Pairing the rows of pandas objects by their index."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernscope.errors import InputError
from kernscope.inputs.tables.frames import pandas_index

_REMEDY = "Align them first, or use reset_index(drop=True) on both to pair rows by position."


def index_orders(samples: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """For each sample whose index holds the first's labels in another order, its rows in the
    first's order. Other samples are paired by position.
    """
    indexes = {name: i for name, data in samples.items() if (i := pandas_index(data)) is not None}
    orders = {}
    lead = next(iter(indexes), "")
    for name, index in indexes.items():
        first = indexes[lead]
        if len(index) != len(first) or index.nlevels != first.nlevels or index.equals(first):
            continue
        shared = first.isin(index)
        if shared.all() and first.is_unique:
            orders[name] = index.get_indexer(first)
        elif shared.all() and index.isin(first).all():
            raise InputError(
                f"The index of {name} has the labels of {lead} in another order, and they "
                f"repeat, so the rows cannot be paired. {_REMEDY}"
            )
        elif shared.any() and _are_names(first):
            raise InputError(
                f"The index of {name} lacks some labels of {lead}, such as "
                f"{first[~shared][0]!r}, so the rows cannot be paired. {_REMEDY}"
            )
    return orders


def _are_names(index: Any) -> bool:
    """Numbers and times overlap in part when a series is set beside its own lag; names do not."""
    return index.inferred_type in ("string", "categorical")
