"""Which of a folder's files make up the sample, and in what order."""

import re
from pathlib import Path, PurePath

from kernscope.errors import InputError

TEXTS = (".txt", ".text", ".md")
_FOLDERS = {
    "texts": TEXTS,
    "images": (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"),
    "Parquet files": (".parquet", ".pq"),
}
_PARTS = re.compile(r"part[-.]\d.*\.(csv|json)(\.gz|\.bz2)?")
"""What Spark calls the pieces of one table."""


def is_hidden(path: PurePath) -> bool:
    return any(part.startswith((".", "__")) and "=" not in part for part in path.parts)


def contents(folder: Path) -> tuple[str, list[Path]]:
    """What kind of files the folder holds, and their paths in order."""
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        inner = path.relative_to(folder)
        kind = next((k for k, endings in _FOLDERS.items() if path.suffix.lower() in endings), None)
        if _PARTS.fullmatch(path.name):
            kind = "parts"
        # Writers of tables keep their drafts and logs under names such as _temporary.
        draft = kind in ("Parquet files", "parts") and any(
            part.startswith("_") and "=" not in part for part in inner.parts
        )
        wanted = not draft and not is_hidden(inner) and path.is_file()
        if kind and wanted and (kind != "parts" or path.stat().st_size):
            found.setdefault(kind, []).append(path)
    if len(found) != 1:
        raise InputError(
            f"{folder} must hold texts, images, Parquet files or a table's parts, one kind only; "
            f"it holds {' and '.join(sorted(found, reverse=True)) or 'none of these'}."
        )
    if len(list(folder.glob("_delta_log/*.json"))) > 1:
        raise InputError(
            f"{folder} is a Delta table, whose folder keeps deleted rows too. Export it to Parquet."
        )
    ((kind, paths),) = found.items()
    return kind, paths if kind in ("texts", "images") else sorted(paths, key=_numbered)


def _numbered(path: Path) -> list[int | str]:
    """part.10 follows part.9, and month=10 follows month=9."""
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"(\d+)", str(path)))]
