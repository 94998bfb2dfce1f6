"""DuckDB, which parses table files, kept offline and within bounded memory."""

import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kernscope.errors import InputError

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}


@contextmanager
def database(name: object) -> Iterator[Any]:
    """A connection, whose errors are reported as faults of the file with this name."""
    import duckdb

    try:
        with duckdb.connect(config=_SETTINGS) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except duckdb.Error as error:
        cause = re.split(r"Possible (fixes|Solution)|The search space|\nLINE \d|Try ", str(error))[
            0
        ]
        cause = re.sub(r'^[\w ]+ Error: |( in)? file "[^"]*"', "", cause)
        raise InputError(f"{name} cannot be read: {' '.join(cause.split())[:300]}") from error


def literal(value: object) -> str:
    """SQL for a value. Binding it as a parameter would import pandas, which takes a second."""
    if isinstance(value, Path):
        value = glob.escape(str(value.resolve()))
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def scan(function: str, path: Path | list[Path], **options: object) -> str:
    """SQL that calls one of DuckDB's readers. Folders named `key=value` add no columns."""
    given = "".join(f", {option} = {literal(value)}" for option, value in options.items())
    return f"{function}({literal(path)}, hive_partitioning = false{given})"


def flat(relation: Any) -> Any:
    """The relation with each field of a nested record as a column, `record.field`."""
    fields = zip(relation.columns, relation.types, strict=True)
    return relation.project(", ".join(_leaves(fields, ())))


def _leaves(fields: Iterable[tuple[str, Any]], above: tuple[str, ...]) -> Iterator[str]:
    for name, kind in fields:
        path = (*above, name)
        if kind.id == "struct":
            yield from _leaves(kind.children, path)
        else:
            value = ".".join(map(identifier, path))
            # A column of mixed JSON types comes as JSON, whose strings are still in quotes.
            unquoted = " ->> '$'" if str(kind) == "JSON" else ""
            yield f"{value}{unquoted} AS {identifier('.'.join(path))}"
