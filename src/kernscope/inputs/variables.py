"""From a table, or a list or dict of data, to variables whose rows are paired."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kernscope._runtime.arrays import to_host
from kernscope.errors import InputError
from kernscope.inputs.detect import opened
from kernscope.inputs.pooled import Kind, Pooled
from kernscope.inputs.samples import pool_parts
from kernscope.inputs.tables.indexes import index_orders
from kernscope.inputs.tables.picking import Named
from kernscope.io.file_table import FileTable, are_records
from kernscope.notes import Note
from kernscope.wording import quoted

TABLE = "the table"
"""The part whose every column is a variable."""
_LEAST_ROWS = 4


def as_parts(data: Any) -> dict[str, Any]:
    """A list's items by number, or else one table."""
    data = opened(data)
    if isinstance(data, list | tuple) and not are_records(data):
        _refuse_rows(data)
        return {str(place): opened(part) for place, part in enumerate(data)}
    return {TABLE: data}


def _refuse_rows(items: Sequence[Any]) -> None:
    if items and all(isinstance(item, str) and not Path(item).suffix for item in items):
        raise InputError(
            "That is one variable of texts. Give a list or dict of two variables or more."
        )
    lengths = {len(item) if isinstance(item, list | tuple) else len(items) for item in items}
    if len(lengths) == 1 and min(lengths) < len(items):
        raise InputError(
            f"A list holds variables, but these {len(items):,} lists of {min(lengths):,} values "
            "look like rows. Pass them as an array or a table; or if they are variables, as a dict."
        )


def pool_variables(
    parts: Mapping[str, Any],
    kinds: Sequence[Kind | None],
    missing: str | None,
    types: Mapping[str, str] | None,
    counted: np.ndarray | None = None,
) -> tuple[dict[str, Pooled], list[Note]]:
    """`kinds` has what the kernels take: one for all the variables, or one for each."""
    table = parts.get(TABLE)
    order = Named(TABLE, table).names if TABLE in parts else []
    if isinstance(table, Mapping) and not isinstance(table, FileTable):
        parts = _unpacked(table, as_table=list(kinds) in ([None], ["vectors"]))
    if TABLE in parts:
        if set(kinds) - {None, "vectors", "objects"}:
            raise InputError("That kernel takes no table. Give a list or dict of the variables.")
        kinds = ["vectors" if any(kinds) else None]
    variables: dict[str, Pooled] = {}
    notes: list[Note] = []
    pooled = pool_parts(parts, for_each(kinds, list(parts)), missing, _LEAST_ROWS, types, counted)
    for name, own in zip(parts, pooled, strict=True):
        variables |= _columns(own, order) if name == TABLE else {name: own}
        notes += own.notes if name == TABLE else [note.of(name) for note in own.notes]
    variables.pop(TABLE, None)
    if len(variables) < 2:
        said = " ".join(["It takes two variables or more, and there are fewer to test.", *notes])
        raise InputError(said)
    if TABLE in parts and variables.keys() <= parts.keys():  # it gave only times or subjects
        bare = min(variables, key=lambda name: variables[name].features is not None)
        variables[bare] = replace(variables[bare], context=pooled[0].context)
    in_order = dict.fromkeys([*(name for name in order if name in variables), *variables])
    return {name: replace(variables[name], notes=()) for name in in_order}, notes


def for_each(given: Sequence[Any], names: Sequence[str]) -> list[Any]:
    """From one kernel for all the variables, or one for each."""
    if len(given) not in (1, len(names)):
        raise InputError(
            f"A tuple of kernels has one for each variable ({quoted(names)}), not {len(given)}."
        )
    return list(given) * (len(names) if len(given) == 1 else 1)


def _unpacked(given: Mapping[Any, Any], as_table: bool) -> dict[str, Any]:
    """A dict's plain columns stay one table, so that its times and subjects are recognised."""
    parts = {str(name): opened(part) for name, part in given.items()}
    if len(parts) < len(given) or TABLE in parts:
        raise InputError(f"The variables need different names, and none can be {TABLE!r}.")
    parts |= {name: parts[name].iloc[order] for name, order in index_orders(parts).items()}
    table = {name: part for name, part in parts.items() if as_table and _is_column(part)}
    others = {name: part for name, part in parts.items() if name not in table}
    if table and others:
        # A flag stands in for the others, since a table of only times and subjects would test them.
        table[TABLE] = np.arange(len(next(iter(table.values())))) == 0
    return {TABLE: table} | others if table else others


def _is_column(part: Any) -> bool:
    if not isinstance(part, list | tuple) and len(getattr(part, "shape", ())) != 1:
        return False
    if getattr(part, "dtype", "O") != "O" and not hasattr(part, "device"):
        return True
    return all(isinstance(item, str | bytes) or not hasattr(item, "__len__") for item in part)


def _columns(table: Pooled, names: Sequence[str]) -> dict[str, Pooled]:
    """Each column with its levels and blanks. One that holds vectors stays whole."""
    if table.kind != "vectors" or table.low is None or table.high is None:
        return {}
    places, known = defaultdict(list), set(names)
    for index in range(table.width):
        name = table.feature(index).column
        whole = name.rpartition("[")[0]
        places[whole if name not in known and whole in known else name].append(index)
    values = to_host(table.take(np.arange(table.size)))
    return {
        name: replace(
            table,
            parts=(values[:, own].copy(),),
            features=[*map(table.feature, own)],
            low=table.low[own],
            high=table.high[own],
            row_shape=(len(own),),
            rare=None,
        )
        for name, own in places.items()
    }
