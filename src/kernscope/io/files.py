"""Reading a sample from a file, a folder or standard input."""

import bz2
import gzip
import io
import json
import lzma
import os
import stat
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from kernscope._runtime.memory import require_memory
from kernscope._runtime.store import stored
from kernscope.errors import InputError
from kernscope.inputs.matrices import COPIED_BYTES
from kernscope.inputs.spellings import is_number
from kernscope.io.database import database, flat, scan
from kernscope.io.parquet import ParquetTable
from kernscope.io.sheets import read_delimited, read_spreadsheet

Format = Literal["csv", "json", "text", "parquet", "excel", "numpy"]

_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".npy", ".npz"), "numpy"),
}
_TEXTS = (".txt", ".text", ".md")
_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CELLS_IN_MEMORY = 2**22


def read(
    path: str | os.PathLike[str],
    *,
    format: Format | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
    sheet: str | None = None,
) -> Any:
    """Read a sample that any test takes. The path "-" is standard input.

    A table comes as a dict of columns; a large Parquet table as a mapping that leaves them on disk.
    A .npy file or a folder of images is an array. A text file, with a document on each line,
    or a folder of them is a list of strings. `format` overrides the file's ending, `header` says
    whether the first row names the columns, and `sheet` picks a workbook's sheet.
    """
    if format is not None and format not in get_args(Format):
        raise InputError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}.")
    path = Path(path)
    try:
        if str(path) != "-" and stat.S_ISDIR(path.stat().st_mode):
            return _folder(path, encoding)
        ending = (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()
        format = format or _FORMATS.get(ending)
        if format == "numpy":
            return _numpy(path)
        if format == "parquet":
            return _parquet([path])
        if format == "excel":
            return read_spreadsheet(path, header, sheet)
        with _lines(path, encoding) as lines:
            head = list(islice(lines, 20))
            format = format or _format_of_text(head, ending)
            if format == "text":
                return [line.rstrip("\n") for line in chain(head, lines)]
            if format == "json":
                return _json(path, chain(head, lines))
            return read_delimited(path, chain(head, lines), header)
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}.") from error


@contextmanager
def _lines(path: Path, encoding: str) -> Iterator[Iterator[str]]:
    with ExitStack() as stack:
        if str(path) == "-":
            stream: Any = io.BufferedReader(io.BytesIO(sys.stdin.buffer.read()))
        else:
            remedy = "Convert it to Parquet, which is read in blocks."
            require_memory(3 * path.stat().st_size, f"Reading {path}", remedy)
            stream = stack.enter_context(_OPENERS.get(path.suffix.lower(), open)(path, "rb"))
        try:
            # Despite its home, this only tells the forms of Unicode apart, by their first bytes.
            unicode = json.detect_encoding(stream.peek(4)[:4])
            text = io.TextIOWrapper(stream, encoding if unicode == "utf-8" else unicode)
        except LookupError as error:
            raise InputError(f"There is no encoding named {encoding!r}.") from error
        try:
            yield stack.enter_context(text)
        except UnicodeError as error:
            raise InputError(
                f"{path} is not {text.encoding} text. Name its encoding: for a CSV from Excel on "
                'Western Windows, that is encoding="cp1252".'
            ) from error


def _format_of_text(head: Sequence[str], ending: str) -> Format:
    lines = [line for line in head if line.strip()]
    if ending not in _TEXTS:
        return "json" if lines and lines[0].startswith(('{"', '[{"')) else "csv"
    # Spreadsheets and NumPy save tables as .txt too.
    rows = [line.replace(",", " ").replace(";", " ").split() for line in lines[1:]]
    numeric = all(is_number(cell) for row in rows for cell in row)
    return "csv" if rows and (numeric or all("\t" in line for line in lines)) else "text"


def _json(name: Path, lines: Iterator[str]) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder, database(name) as connection:
        copy = Path(folder, "table.json")
        with copy.open("w", encoding="utf-8") as file:
            file.writelines(lines)
        # Dates other than ISO stay text, so that day and month are never guessed.
        records = scan(
            "read_json", copy, records=True, sample_size=-1, dateformat="iso", timestampformat="iso"
        )
        return flat(connection.sql(f"FROM {records}")).fetchnumpy()


def _numpy(path: Path) -> Any:
    try:
        data = np.load(path, mmap_mode="r" if path.stat().st_size > COPIED_BYTES else None)
        if isinstance(data, np.ndarray):
            return data
        with data:
            return data[data.files[0]] if len(data.files) == 1 else dict(data)
    except ValueError as error:
        reason = "it holds no plain NumPy array" if "pickle" in str(error) else error
        raise InputError(f"{path} cannot be read: {reason}.") from error


def _parquet(paths: Sequence[Path]) -> Any:
    table = ParquetTable.open(paths)
    rows = sum(table.files.values())
    small = len(paths) == 1 and rows * len(table) <= _CELLS_IN_MEMORY
    return table.head(rows) if small else table


def _folder(folder: Path, encoding: str) -> Any:
    groups: dict[str, list[Path]] = {"texts": [], "images": [], "Parquet files": []}
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
        for paths, endings in zip(groups.values(), (_TEXTS, _IMAGES, (".parquet",)), strict=True):
            if path.suffix.lower() in endings and path.is_file() and not hidden:
                paths.append(path)
    if len(found := [kind for kind, paths in groups.items() if paths]) != 1:
        raise InputError(
            f"{folder} must hold texts, images or Parquet files, one kind only; "
            f"it holds {' and '.join(found) or 'none of these'}."
        )
    if groups["images"]:
        return _images(folder, groups["images"])
    if groups["Parquet files"]:
        return _parquet(groups["Parquet files"])
    documents = []
    for path in groups["texts"]:
        with _lines(path, encoding) as lines:
            documents.append("".join(lines).strip())
    return documents


def _images(folder: Path, paths: Sequence[Path]) -> np.ndarray:
    from PIL import Image

    modes = set()
    sizes: dict[tuple[int, int], Path] = {}
    for path in paths:
        try:
            with Image.open(path) as image:
                modes.add(image.mode)
                sizes.setdefault(image.size, path)
        except Image.DecompressionBombError as error:
            raise InputError(f"{path} cannot be read: {error}") from error
    if len(sizes) > 1:
        said = " and ".join(f"{p.name} is {w} x {h}" for (w, h), p in islice(sizes.items(), 2))
        raise InputError(f"The images in {folder} must have one size, but {said}.")
    grey = {Image.getmodebase(mode) for mode in modes} == {"L"}
    mode = "RGB" if not grey else "L" if modes <= {"1", "L", "LA"} else "F"

    def pixels(path: Path) -> np.ndarray:
        with Image.open(path) as image:
            return np.array(image.convert(mode))[None]

    first = pixels(paths[0])
    return stored(str(folder), map(pixels, paths), (len(paths), *first.shape[1:]), first.dtype)
