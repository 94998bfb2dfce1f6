"""What `groups=` and `strata=` are given, as a number for each pooled row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernscope.errors import InputError
from kernscope.inputs.pooled import Pooled

_MOST_COLUMNS = 16


def column_names(given: Any) -> list[str]:
    """The columns that the option names; none if it holds labels.

    Labels repeat, or there would be no need for them, and names do not.
    """
    if isinstance(given, str):
        return [given]
    if not isinstance(given, list | tuple) or len(given) > _MOST_COLUMNS:
        return []
    named = all(isinstance(item, str) for item in given) and len(set(given)) == len(given)
    return list(given) if named else []


def row_labels(option: str, labels: Any, pooled: Pooled) -> np.ndarray | None:
    """From one array of labels for each sample, or a lone sample's own. Equal labels in different
    samples get the same number, and the labels in a row of a table count as one.
    """
    if labels is None:
        return None
    lengths = pooled.given_sizes or pooled.sizes
    if len(lengths) == 1:
        labels = [labels]
    if isinstance(labels, Mapping) and set(map(str, labels)) == set(pooled.names):
        by_name = {str(name): value for name, value in labels.items()}
        labels = [by_name[name] for name in pooled.names]
    if not isinstance(labels, list | tuple) or len(labels) != len(lengths):
        raise InputError(f"{option}= takes one array of labels for each of {len(lengths)} samples.")
    rows: list[Any] = []
    for index, (name, given) in enumerate(zip(pooled.names, labels, strict=True)):
        array = np.asarray(given)
        if not array.ndim:
            raise InputError(f"{option}= takes labels for the rows, or the names of columns.")
        if array.ndim > 2 or len(array) != lengths[index]:
            raise InputError(
                f"{option}= needs one label for each of the {lengths[index]} rows of {name}, "
                f"and has shape {array.shape}."
            )
        array = array if pooled.kept is None else array[pooled.kept[index]]
        rows += array.tolist() if array.ndim == 1 else map(tuple, array.tolist())
    numbers: dict[Any, int] = {}
    codes = [numbers.setdefault(label, len(numbers)) for label in rows]
    if any(map(_is_blank, numbers)):
        raise InputError(f"{option}= has a blank label. Give every row one, or leave the row out.")
    return np.array(codes)


def _is_blank(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_blank, label))
    return label is None or (label == label) is not True
