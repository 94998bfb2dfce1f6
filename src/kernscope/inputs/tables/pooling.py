"""Pooling tables: match the columns, decide what each one is, and encode them jointly."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope._runtime.store import stored
from kernscope.errors import InputError
from kernscope.inputs import ranges
from kernscope.inputs.matrices import alike
from kernscope.inputs.pooled import Feature, Pooled, RareItems
from kernscope.inputs.remarks import CONSTANT, LAST_BITS, ONE_PRECISION
from kernscope.inputs.stage import Missing
from kernscope.inputs.tables import rare
from kernscope.inputs.tables.codes import (
    MOST_WHOLE_LEVELS,
    OTHER,
    Code,
    LevelCode,
    NumberCode,
    TermCode,
    is_prose,
)
from kernscope.inputs.tables.columns import Column
from kernscope.inputs.tables.context import row_context
from kernscope.inputs.tables.declared import Declared
from kernscope.inputs.tables.encoder import TableEncoder
from kernscope.inputs.tables.matched import Matched, Rows, left_out, require_width
from kernscope.inputs.tables.sources import Columns
from kernscope.notes import Note
from kernscope.wording import quoted

FITTED_CELLS = 2**22
"""Larger tables have their codes fitted to a random subset of the pooled rows."""
LEAST_FITTED_ROWS = 2_000

_KEPT_LATE = Note("A few blanks, words or infinities were kept as values")


class Tables:
    def __init__(
        self, samples: Mapping[str, Any], adaptive: bool, declared: Declared, missing: Missing
    ) -> None:
        """`missing` is what becomes of blanks unless the user says."""
        self.adaptive, self.missing = adaptive, missing
        self.matched = Matched(samples, declared)
        self.sources = self.matched.sources
        self.shapes = [(source.size, len(source.columns)) for source in self.sources]
        self.columns = [name for source in self.sources for name in source.columns]

    def complete(self) -> list[np.ndarray]:
        self.matched.require_shared()
        blocks = self.matched.map(complete_rows, self.matched.shared, [None] * len(self.sources))
        ends = np.cumsum([source.size for source in self.sources])
        return np.split(np.concatenate(list(blocks)), ends[:-1])

    def finish(self, missing: Missing | None, kept: Sequence[np.ndarray] | None) -> Pooled:
        matched = self.matched
        matched.require_shared()
        unshared = matched.unshared()
        rows: Rows = [None] * len(self.sources) if kept is None else kept
        sizes = [shape[0] for shape in self.shapes] if kept is None else [len(r) for r in kept]
        most = max(LEAST_FITTED_ROWS, FITTED_CELLS // max(len(matched.shared), 8))
        subset = ranges.drawn_rows(sizes, most)
        fitted, whole = rows, subset is None
        if subset is not None:
            fitted = [s if r is None else r[s] for r, s in zip(rows, subset, strict=True)]
        starts = np.cumsum([0, *(sizes if subset is None else map(len, subset))]).tolist()
        columns, share = matched.columns(fitted), starts[-1] / sum(sizes)
        assigned = matched.assign(columns, starts, self.adaptive, share)
        tested = assigned.tested
        encoder = self._encoder(tested, starts, whole, missing or self.missing)
        if whole:
            parts = self._parts(encoder, tested, starts, rows)
            low, high = _range(parts)
        else:
            encoder, parts, (low, high) = self._beyond_subset(encoder, tested, rows)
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
            context=row_context(matched, columns, assigned, starts, rows, whole),
            rare=self._rare(encoder, high, tested, share, rows),
            unshared=unshared,
            notes=matched.notes,
        )

    def _encoder(
        self, columns: Columns, starts: Sequence[int], whole: bool, missing: Missing
    ) -> TableEncoder:
        scaled = is_scaled(columns, self.adaptive)
        codes = self._codes(columns, scaled, sampled=not whole)
        for key, code in codes.items():
            if scaled and isinstance(code, NumberCode) and _mixes_precisions(columns[key], starts):
                codes[key] = replace(code, single=True)
                self.matched.note(ONE_PRECISION, key)
        dtype = np.float32 if scaled and not whole else np.float64
        encoder = TableEncoder(codes, self.matched.titles, missing, dtype)
        require_width(len(encoder.features), "encoded columns")
        return encoder

    def _beyond_subset(
        self, encoder: TableEncoder, fitted: Columns, rows: Rows
    ) -> tuple[TableEncoder, list[Array], ranges.Range]:
        """Encode every row, and again with spare features if the subset missed a blank or word."""
        numbers = {key: c for key, c in encoder.codes.items() if isinstance(c, NumberCode)}
        strict = {key: replace(code, strict=True) for key, code in numbers.items()}
        parts = self._parts(replace(encoder, codes={**encoder.codes, **strict}), None, (), rows)
        low, high = _range(parts)
        missed = {f.column for f, top in zip(encoder.features, high, strict=True) if np.isnan(top)}
        if not missed:
            return encoder, parts, (low, high)
        codes, scaled = dict(encoder.codes), is_scaled(fitted, self.adaptive)
        for key, code in numbers.items():
            if (name := self.matched.titles[key]) in missed:
                wider = NumberCode.fit(name, fitted[key], scaled, spare=True)
                codes[key] = replace(code, features=code.features[:1] + wider.features[1:])
                self.matched.note(_KEPT_LATE, key)
        encoder = replace(encoder, codes=codes)
        parts = self._parts(encoder, None, (), rows)
        return encoder, parts, _range(parts)

    def _parts(
        self, encoder: TableEncoder, columns: Columns | None, starts: Sequence[int], rows: Rows
    ) -> list[Array]:
        """`columns` are None if they do not hold every row, and the sources must be read again."""
        parts = []
        for i, source in enumerate(self.sources):
            if columns is None or source.lazy:
                parts.append(encoder.encoded(source, self.matched.names[i], rows[i]))
                continue
            own = [columns[key].take(slice(*starts[i : i + 2])) for key in encoder.codes]
            shape = (starts[i + 1] - starts[i], len(encoder.features))
            chunks = encoder.chunks(source.name, own, np.arange(shape[0]))
            parts.append(stored(source.name, chunks, shape, encoder.dtype))
        return alike(parts) if any(source.lazy for source in self.sources) else parts

    def _rare(
        self, encoder: TableEncoder, high: np.ndarray, fitted: Columns, share: float, rows: Rows
    ) -> RareItems | None:
        """The `fitted` columns hold this share of the rows. `high` shows where `OTHER` is used."""
        capped = {
            feature.column
            for feature, top in zip(encoder.features, high, strict=True)
            if feature.kind == "term" or (feature.level == OTHER and top > 0)
        }
        codes = {k: code for k, code in encoder.codes.items() if code.features[0].column in capped}
        found = rare.left_over(codes, 1, fitted)
        followed = min(1, rare.MOST_ENTRIES * share / max(rare.entries(found), 1))
        if not codes or share == followed == 1:
            return rare.rare_items(codes, [found])
        if followed < 1:
            said = Note(f"Only {followed:.0%} of the rarer items were followed")
            for key in codes:
                self.matched.note(said, key)
        task = partial(rare.left_over, codes, followed)
        return rare.rare_items(codes, self.matched.map(task, list(codes), rows))

    def _codes(self, columns: Columns, scaled: bool, sampled: bool) -> dict[str, Code]:
        count = len(next(iter(columns.values())).values)
        shuffle = np.random.default_rng(0).permutation(count)
        codes = {}
        # Own units keep their own order too, for kernels and scores that index the columns.
        for key in sorted(columns) if scaled else columns:
            name, column = self.matched.titles[key], columns[key]
            if not sampled and _is_constant(column):
                self.matched.note(CONSTANT, key)
                if scaled:
                    continue
            # A named kernel on labels alone, such as Delta, must tell every label apart.
            whole = (
                not self.adaptive and len(columns) == 1 and len(column.levels) <= MOST_WHOLE_LEVELS
            )
            code: Code
            if not column.is_coded:
                code = NumberCode.fit(name, column, scaled)
            elif column.kind in ("prose", "tags") or (not whole and is_prose(column)):
                code = TermCode.fit(name, column)
            else:
                code = LevelCode.fit(name, column, shuffle, sampled, whole)
            self._note_code(key, column, code, scaled)
            if code.features:
                codes[key] = code
        # Nothing varies: one feature of zeros gives the right answer, a p-value of 1.
        return codes or {key: LevelCode((Feature(name, "level", OTHER),), {}, -1, -1)}

    def _note_code(self, key: str, column: Column, code: Code, scaled: bool) -> None:
        note = partial(self.matched.note, key=key)
        if not code.features:
            note(left_out("an identifier"))
            return
        if isinstance(code, TermCode):
            note(Note("Read as tags" if code.tags else "Read as free text, by its words"))
        elif isinstance(code, LevelCode):
            note(Note("Read as categories"))
            if len(code.slots) < np.count_nonzero(column.counts()):
                note(Note(f"Rare levels were merged as {OTHER}"))
            if len({level.casefold() for level in column.levels}) < len(column.levels):
                note(Note("Levels that differ only in case were kept apart"))
        elif scaled and len(self.matched.shared) > 1:
            note(Note("Put on a common scale"))
        if isinstance(code, NumberCode):
            if words := [word for word in code.slots if word]:
                note(Note(f"Beside the numbers, {quoted(words, 3)} counted as categories"))
            if code.decimals is not None:
                note(LAST_BITS)
        if any(feature.kind == "blank" for feature in code.features):
            note(Note("Blanks were kept as a value"))


def is_scaled(columns: Columns, adaptive: bool) -> bool:
    """A named kernel gets plain numbers in their own units."""
    return adaptive or any(column.kind not in ("number", "flag") for column in columns.values())


def complete_rows(columns: Columns) -> np.ndarray:
    gaps = (column.blank() | np.isinf(column.values) for column in columns.values())
    return ~reduce(np.logical_or, gaps)


def _range(parts: Sequence[Array]) -> ranges.Range:
    return reduce(ranges.joined, map(ranges.column_range, parts))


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
    if column.words is not None and not _is_constant(column.words):
        return False
    return bool(np.isnan(values).all() if values[0] != values[0] else (values == values[0]).all())
