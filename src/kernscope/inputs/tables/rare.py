"""The levels, words and tags that the caps leave without a feature: what is new is among them."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Literal

import numpy as np
from scipy import sparse

from kernscope.inputs.pooled import Feature, RareItems
from kernscope.inputs.tables.codes import Code, TermCode
from kernscope.inputs.tables.columns import Column

MOST_ENTRIES = 2**24
"""About 80 MB. Beyond it a share of the items is followed, chosen by a hash of their names."""

Items = dict[str, tuple[list[str], sparse.csr_array]]
"""By column, the items in one block of rows, and a (rows, items) matrix of where they are."""


def left_over(codes: Mapping[str, Code], share: float, columns: Mapping[str, Column]) -> Items:
    found = {}
    for key, code in codes.items():
        items, present = code.left_over(code.typed(columns[key]))
        if share < 1:
            hashes = [zlib.crc32(item.encode(errors="replace")) for item in items]
            followed = np.array(hashes) < share * 2**32
            items, present = list(compress(items, followed)), present[:, followed]
        found[key] = items, present
    return found


def rare_items(codes: Mapping[str, Code], blocks: Iterable[Items]) -> RareItems | None:
    """The items that occur more than once in these blocks, in order of column and name."""
    numbers: dict[str, dict[str, int]] = {key: {} for key in codes}
    pieces: dict[str, list[sparse.csr_array]] = {key: [] for key in codes}
    for block in blocks:
        for key, (items, present) in block.items():
            known = numbers[key]
            places = np.array([known.setdefault(item, len(known)) for item in items], np.int32)
            layout = present.data, places[present.indices], present.indptr
            pieces[key].append(sparse.csr_array(layout, (present.shape[0], len(known))))
    matrices, features = [], []
    for key, code in codes.items():
        items, present = _repeated(list(numbers[key]), pieces.pop(key))
        kind: Literal["term", "level"] = "term" if isinstance(code, TermCode) else "level"
        features += [Feature(code.features[0].column, kind, item) for item in items]
        matrices.append(present)
    if not features:
        return None
    return RareItems(sparse.hstack(matrices, format="csr").sorted_indices(), tuple(features))


def _repeated(
    items: Sequence[str], pieces: Sequence[sparse.csr_array]
) -> tuple[list[str], sparse.csr_array]:
    for piece in pieces:
        piece.resize(piece.shape[0], len(items))
    present = sparse.vstack(pieces, format="csr")
    repeated = np.flatnonzero(np.bincount(present.indices, minlength=len(items)) > 1)
    order = sorted(repeated.tolist(), key=items.__getitem__)
    return [items[place] for place in order], present[:, np.array(order, np.intp)]
