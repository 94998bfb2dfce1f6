"""The files that a command names, and the options that refer to their columns."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import kernscope as ks
from kernscope.cli.options import READING, picked
from kernscope.cli.selection import File, spread
from kernscope.inputs.tables.picking import Named


def opened_files(paths: Sequence[str], options: dict[str, Any]) -> list[File]:
    if paths.count("-") > 1:
        raise click.UsageError("Standard input can be only one of the files.")
    encodings = options["encoding"] or (None,)
    if len(encodings) == 1:
        encodings *= len(paths)
    if len(encodings) != len(paths):
        raise click.UsageError("Give --encoding once, or once for each file.")
    try:
        return [
            File(path, encoding=encoding, **picked(options, READING))
            for path, encoding in zip(paths, encodings, strict=True)
        ]
    except ks.InputError as error:
        if len(paths) > 1 and isinstance(error.__cause__, UnicodeError):
            advice = "If the files' encodings differ, give --encoding once for each, in order."
            raise click.UsageError(f"{error} {advice}") from error
        raise


def remaining_types(
    files: Sequence[File], data: Sequence[Any], given: Mapping[str, str], kept: Mapping[str, str]
) -> dict[str, str] | None:
    """The types of the columns that remain. A name that no file has is the library's to refuse."""
    tables = [Named("", sample) for sample in data]
    named = {file.find(name): name for name in given for file in files}
    types = {name: kind for name, kind in given.items() if name not in map(named.get, kept)}
    return {
        name: kind
        for name, kind in {**types, **kept}.items()
        if any(table.find(name) for table in tables) or not any(file.find(name) for file in files)
    } or None


def excluded(files: Sequence[File], lists: Sequence[str]) -> list[str]:
    """A name need be in only one of the files, but a misspelt one must not pass."""
    names = spread(files, lists)
    for name in names:
        if not any(file.has(name) for file in files):
            files[0].name(name)
    return names


def short_names(paths: Sequence[str]) -> list[str]:
    for names in ([Path(path).name or path for path in paths], list(paths)):
        if len(set(names)) == len(paths):
            return ["stdin" if name == "-" else name for name in names]
    return [f"{Path(path).name} ({place})" for place, path in enumerate(paths, 1)]
