"""The levels, words and tags that the caps leave without a feature: what is new is among them."""

import zlib
from collections.abc import Iterable, Mapping
from itertools import compress

import numpy as np
from scipy import sparse

from kernscope.inputs.pooled import Feature, RareItems
from kernscope.inputs.tables.codes import Code, NumberCode, TermCode, incidence, terms_of, words_of
from kernscope.inputs.tables.columns import Columns

MOST_ENTRIES = 2**24
"""About 80 MB. Beyond it a share of the items is followed, chosen by a hash of their names."""

Items = tuple[list[str], sparse.csr_array]
"""One column's items in a block of rows, and a (rows, items) matrix of where they are."""


def left_over(codes: Mapping[str, Code], share: float, columns: Columns) -> list[Items]:
    found = []
    for key, code in codes.items():
        column = code.typed(columns[key])
        column = words_of(column) if isinstance(code, NumberCode) else column
        held = (
            terms_of(text, code.tags) if isinstance(code, TermCode) else {text}
            for text in column.levels
        )
        items, present = incidence(own.difference(code.slots) for own in held)
        if share < 1:
            hashes = [zlib.crc32(item.encode(errors="replace")) for item in items]
            followed = np.array(hashes) < share * 2**32
            items, present = list(compress(items, followed)), present[:, followed]
        found.append((items, present[column.values]))
    return found


def rare_items(codes: Mapping[str, Code], blocks: Iterable[list[Items]]) -> RareItems | None:
    """The items that occur more than once in these blocks, in order of column and name."""
    numbers: list[dict[str, int]] = [{} for _ in codes]
    pieces = [list(map(_renumbered, numbers, block)) for block in blocks]
    matrices, features = [], []
    for code, known, own in zip(codes.values(), numbers, zip(*pieces, strict=True), strict=True):
        for piece in own:
            piece.resize(piece.shape[0], len(known))
        present = sparse.vstack(own, format="csr")
        items = sorted(compress(known, np.bincount(present.indices, minlength=len(known)) > 1))
        matrices.append(present[:, np.array([known[item] for item in items], np.intp)])
        name, split = code.features[0].column, isinstance(code, TermCode)
        features += [Feature(name, "term" if split else "level", item) for item in items]
    if not features:
        return None
    return RareItems(sparse.hstack(matrices, format="csr").sorted_indices(), tuple(features))


def _renumbered(known: dict[str, int], found: Items) -> sparse.csr_array:
    """With a column for each `known` item, to which the new ones are added."""
    items, present = found
    places = np.array([known.setdefault(item, len(known)) for item in items], np.int32)
    layout = present.data, places[present.indices], present.indptr
    return sparse.csr_array(layout, (present.shape[0], len(known)))
