"""Pooling tables: match the columns, decide what each one is, and encode them jointly."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope._runtime.store import stored
from kernscope.errors import InputError
from kernscope.inputs import scan
from kernscope.inputs.codes import (
    MOST_WHOLE_LEVELS,
    OTHER,
    Code,
    LevelCode,
    NumberCode,
    TermCode,
    is_prose,
)
from kernscope.inputs.columns import Column
from kernscope.inputs.encoder import TableEncoder, keyed
from kernscope.inputs.matrices import alike
from kernscope.inputs.pooled import Feature, Pooled, RowContext
from kernscope.inputs.roles import in_order, is_clock, role
from kernscope.inputs.sources import Columns, Source
from kernscope.inputs.spellings import joined
from kernscope.inputs.stage import ONE_PRECISION, Missing, columns_named, listed

MOST_COLUMNS = 100_000
FITTED_CELLS = 2**22
"""Larger tables have their codes fitted to a random subset of the pooled rows."""
LEAST_FITTED_ROWS = 2_000


class Tables:
    def __init__(self, samples: Mapping[str, Any], adaptive: bool) -> None:
        self.adaptive = adaptive
        self.sources = [Source(name, data) for name, data in samples.items()]
        self.shapes = [(source.size, len(source.columns)) for source in self.sources]
        self.notes: dict[str, list[str]] = defaultdict(list)
        """The columns to which each remark applies."""
        lead = next((source for source in self.sources if source.named), self.sources[0])
        self.reference = keyed(lead)
        self.names = [keyed(source, self.reference) for source in self.sources]
        self.shared = [key for key in self.reference if all(key in names for names in self.names)]

    def complete(self) -> list[np.ndarray]:
        self._require_shared()
        masks = []
        for source, names in zip(self.sources, self.names, strict=True):
            task = partial(_complete, [names[key] for key in self.shared])
            masks.append(np.concatenate(list(source.map(task))))
        return masks

    def finish(self, missing: Missing | None, kept: Sequence[np.ndarray] | None) -> Pooled:
        self._require_shared()
        self._note_unshared()
        rows = [None] * len(self.sources) if kept is None else kept
        sizes = [shape[0] for shape in self.shapes] if kept is None else [len(r) for r in kept]
        subset = _fitted_rows(sizes, len(self.shared))
        fitted: Sequence[np.ndarray | None] = rows
        if subset is not None:
            fitted = [s if r is None else r[s] for r, s in zip(rows, subset, strict=True)]
            sizes = [len(chosen) for chosen in subset]
        starts = np.cumsum([0, *sizes]).tolist()
        columns = self._pooled_columns(fitted)
        scaled = self.adaptive or any(c.kind not in ("number", "flag") for c in columns.values())
        codes = self._codes(self._measured(columns, starts), scaled, subset is not None)
        for key, code in codes.items():
            if scaled and isinstance(code, NumberCode) and _mixes_precisions(columns[key], starts):
                codes[key] = replace(code, single=True)
                self.notes[ONE_PRECISION].append(self.reference[key])
        dtype = np.float32 if subset is not None and scaled else np.float64
        encoder = TableEncoder(codes, self.reference, missing or "keep", dtype)
        _require_width(len(encoder.features), "encoded columns")
        parts = []
        for i, source in enumerate(self.sources):
            if subset is None and not source.lazy:
                own = [columns[key].take(slice(*starts[i : i + 2])) for key in codes]
                chunks = encoder.chunks(source.name, own, np.arange(sizes[i]))
                parts.append(stored(source.name, chunks, (sizes[i], len(encoder.features)), dtype))
            else:
                parts.append(encoder.encoded(source, self.names[i], rows[i]))
        return self._pooled(parts, encoder, self._timed(columns, starts))

    def _pooled(self, parts: list[Array], encoder: TableEncoder, timed: bool) -> Pooled:
        if any(source.lazy for source in self.sources):
            parts = alike(parts)
        low, high = reduce(scan.joined, map(scan.column_range, parts))
        features = encoder.features
        if not (finite := np.isfinite(low) & np.isfinite(high)).all():
            name = features[finite.argmin()].column
            raise InputError(f"Column {name!r} has values too far from the rest to compute with.")
        return Pooled(
            tuple(parts),
            tuple(source.name for source in self.sources),
            encoder,
            features=features,
            low=low.astype(np.float64),
            high=high.astype(np.float64),
            row_shape=(len(features),),
            context=RowContext(timed),
            notes=tuple(f"{said}: {columns_named(names)}." for said, names in self.notes.items()),
        )

    def _require_shared(self) -> None:
        if not self.shared:
            said = "; ".join(f"{s.name} has {listed(s.columns) or 'none'}" for s in self.sources)
            raise InputError(f"The samples have no column in common: {said}.")
        _require_width(len(self.shared), "columns")

    def _note_unshared(self) -> None:
        shared = set(self.shared)
        for source, names in zip(self.sources, self.names, strict=True):
            if extra := [name for key, name in names.items() if key not in shared]:
                self.notes[f"Left out, as in {source.name} but not in every sample"] = extra
            if not source.named and any(other.named for other in self.sources):
                self.notes[f"Matched by position in {source.name}"] = [*self.reference.values()]

    def _pooled_columns(self, rows: Sequence[np.ndarray | None]) -> Columns:
        blocks = [
            (names, block)
            for source, names, chosen in zip(self.sources, self.names, rows, strict=True)
            for block in source.take(chosen)
        ]
        columns = {}
        for key in self.shared:
            name = self.reference[key]
            columns[key], unread = joined(name, [block[names[key]] for names, block in blocks])
            if unread:
                self.notes[f"Read {listed(unread, 3)} as blank, being unlike the rest"].append(name)
        return columns

    def _measured(self, columns: Columns, starts: Sequence[int]) -> Columns:
        """The columns that are not row numbers and the like, unless there are no others."""
        if not any(source.named for source in self.sources):
            return columns
        roles = {key: role(self.reference[key], c, starts) for key, c in columns.items()}
        if all(roles.values()):
            return columns
        for key, found in roles.items():
            if found:
                said = "Left out as" if self.adaptive else "A named kernel uses what looks like"
                self.notes[f"{said} {found}"].append(self.reference[key])
        return {key: c for key, c in columns.items() if not (self.adaptive and roles[key])}

    def _codes(self, columns: Columns, scaled: bool, sampled: bool) -> dict[str, Code]:
        count = len(next(iter(columns.values())).values)
        shuffle = np.random.default_rng(0).permutation(count)
        codes = {}
        # Own units keep their own order too, for kernels and scores that index the columns.
        for key in sorted(columns) if scaled else columns:
            name, column = self.reference[key], columns[key]
            if not sampled and _is_constant(column):
                self.notes["Constant, and so without effect"].append(name)
                if scaled:
                    continue
            # A named kernel on labels alone, such as Delta, must tell every label apart.
            whole = (
                not self.adaptive and len(columns) == 1 and len(column.levels) <= MOST_WHOLE_LEVELS
            )
            code: Code
            if not column.is_coded:
                code = NumberCode.fit(name, column, scaled)
            elif not whole and is_prose(column):
                code = TermCode.fit(name, column)
            else:
                code = LevelCode.fit(name, column, shuffle, sampled, whole)
            self._note_code(name, column, code, scaled)
            if code.features:
                codes[key] = code
        # Nothing varies: one feature of zeros gives the right answer, a p-value of 1.
        return codes or {key: LevelCode((Feature(name, "level", OTHER),), {}, -1, -1)}

    def _note_code(self, name: str, column: Column, code: Code, scaled: bool) -> None:
        if not code.features:
            self.notes["Left out as an identifier"].append(name)
            return
        if isinstance(code, TermCode):
            self.notes["Read as free text, by its commonest words"].append(name)
        elif isinstance(code, LevelCode):
            self.notes["Read as categories"].append(name)
            if len(code.slots) < np.count_nonzero(column.counts()):
                self.notes[f"Rare levels were merged as {OTHER}"].append(name)
            if len({level.casefold() for level in column.levels}) < len(column.levels):
                self.notes["Levels that differ only in case were kept apart"].append(name)
        elif scaled and len(self.shared) > 1:
            self.notes["Put on a common scale"].append(name)
        if code.features[-1].kind == "blank":
            self.notes["Blanks were kept as a value"].append(name)

    def _timed(self, columns: Columns, starts: Sequence[int]) -> bool:
        if all(source.index is not None and in_order(source.index) for source in self.sources):
            return True
        # A lone column of times is the data, not their clock.
        return len(columns) > 1 and any(
            is_clock(self.reference[key], column, starts) for key, column in columns.items()
        )


def _fitted_rows(sizes: Sequence[int], width: int) -> list[np.ndarray] | None:
    """Each sample's share of a uniform draw from the pooled rows; None to use them all."""
    count = max(LEAST_FITTED_ROWS, FITTED_CELLS // max(width, 8))
    if sum(sizes) <= count:
        return None
    starts = np.cumsum([0, *sizes])
    drawn = np.sort(np.random.default_rng(0).choice(starts[-1], count, replace=False))
    shares = np.split(drawn, np.searchsorted(drawn, starts[1:-1]))
    return [share - start for share, start in zip(shares, starts, strict=False)]


def _require_width(count: int, what: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"The table has {count:,} {what}, and the limit is {MOST_COLUMNS:,}. "
            "Choose fewer, or pass a NumPy or sparse array."
        )


def _mixes_precisions(column: Column, starts: Sequence[int]) -> bool:
    """Whether one sample's fractions went through float32, and another's did not."""
    parts = [part[np.isfinite(part)] for part in np.split(column.values, starts[1:-1])]
    spare_bits = [np.bitwise_or.reduce(part.view(np.uint64)) for part in parts]
    narrow = [not bits & (2**29 - 1) for bits in spare_bits]
    rounded = (
        n and bits & (2**40 - 1) and np.any(p % 1)
        for n, bits, p in zip(narrow, spare_bits, parts, strict=True)
    )
    return not all(narrow) and any(rounded)


def _is_constant(column: Column) -> bool:
    values = column.values
    return bool(column.blank().all() if values[0] != values[0] else (values == values[0]).all())


def _complete(names: Sequence[str], columns: Columns, rows: np.ndarray) -> np.ndarray:
    gaps = (columns[name].blank() | np.isinf(columns[name].values) for name in names)
    return ~reduce(np.logical_or, gaps)
