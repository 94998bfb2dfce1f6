"""The files that a command names, and the options that refer to their columns."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import kernscope as ks
from kernscope.cli.options import READING, picked
from kernscope.cli.selection import AnnotatedFile, File, spread
from kernscope.inputs.tables.picking import Named
from kernscope.io.annotated import AnnotatedMatrix

_LABELLING = ("by", "groups", "strata", "given", "weights")


def opened_files(
    paths: Sequence[str], options: dict[str, Any], with_obs: bool = False
) -> list[File]:
    """Unless the command takes it `with_obs`, an .h5ad file is the plain table of its matrix."""
    if paths.count("-") > 1:
        raise click.UsageError("Standard input can be only one of the files.")
    encodings = options["encoding"] or (None,)
    if len(encodings) == 1:
        encodings *= len(paths)
    if len(encodings) != len(paths):
        raise click.UsageError("Give --encoding once, or once for each file.")
    try:
        read = [
            ks.read(path, encoding=encoding, **picked(options, READING))
            for path, encoding in zip(paths, encodings, strict=True)
        ]
    except ks.InputError as error:
        if len(paths) > 1 and isinstance(error.__cause__, UnicodeError):
            advice = "If the files' encodings differ, give --encoding once for each, in order."
            raise click.UsageError(f"{error} {advice}") from error
        raise
    if options["use_rep"] is not None and not any(isinstance(own, AnnotatedMatrix) for own in read):
        raise click.UsageError("--use-rep is for .h5ad files.")
    labelling = [name for option in _LABELLING for name in _listed(options.get(option))]

    def file(path: str, data: Any) -> File:
        if not isinstance(data, AnnotatedMatrix):
            return File(path, data)
        return AnnotatedFile(path, data, labelling) if with_obs else File(path, data.as_table())

    return list(map(file, paths, read))


def _listed(given: str | Sequence[str] | None) -> Sequence[str]:
    return [given] if isinstance(given, str) else given or ()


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
        if not any(file.holds(name) for file in files):
            files[0].tested([name], ())
    return names


def short_names(paths: Sequence[str]) -> list[str]:
    for names in ([Path(path).name or path for path in paths], list(paths)):
        if len(set(names)) == len(paths):
            return ["stdin" if name == "-" else name for name in names]
    return [f"{Path(path).name} ({place})" for place, path in enumerate(paths, 1)]
