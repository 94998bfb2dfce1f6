"""The columns that tables share: their values as one column, and which of them are tested."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from kernscope.errors import InputError
from kernscope.inputs.remarks import of_columns
from kernscope.inputs.tables import identifiers
from kernscope.inputs.tables.columns import Column, Columns, as_coded
from kernscope.inputs.tables.declared import SPELLINGS, Declared
from kernscope.inputs.tables.encoder import keyed
from kernscope.inputs.tables.joining import joined
from kernscope.inputs.tables.roles import Role, name_words, role
from kernscope.inputs.tables.sources import Found, Source
from kernscope.notes import Note, Weight
from kernscope.wording import quoted

MOST_COLUMNS = 100_000
"""A table is read a column at a time, so wider data belong in an array."""
_GLANCE = 100
"""So many levels show how a column is written."""

Rows = Sequence[np.ndarray]
"""For each sample, some of its rows in order."""

_DECLARED_ROLES: dict[str, Role] = {"time": "a timestamp", "subject": "subjects"}


@dataclass(frozen=True)
class Assigned:
    """The shared columns over some rows, by matching key, and what each is for."""

    columns: Columns
    starts: Sequence[int]
    """Where each sample's rows begin, and then their number."""
    share: float
    """Of all the rows that will be tested."""
    tested: Columns
    scaled: bool
    """A named kernel gets plain numbers in their own units."""
    roles: Mapping[str, Role]
    subject: str | None

    def blanks(self) -> Columns:
        """Where the columns that are left out are blank: losing them is a change like any other."""
        return {key: c.presence() for key, c in self.columns.items() if key not in self.tested}


class Matched:
    def __init__(self, samples: Mapping[str, Any], declared: Declared) -> None:
        self.covariates = declared.covariates
        self.sources = [Source(name, data) for name, data in samples.items()]
        lead = next((source for source in self.sources if source.named), self.sources[0])
        self.titles = keyed(lead)
        self.names = [keyed(source, self.titles) for source in self.sources]
        self.types: dict[str, str] = {}
        for source, names in zip(self.sources, self.names, strict=True):
            own = declared.among(source.columns)
            self.types |= {key: own[name] for key, name in names.items() if name in own}
        self.shared = [
            key
            for key in self.titles
            if all(key in names for names in self.names) and self.types.get(key) != "ignore"
        ]
        self._remarks: dict[str, list[str]] = defaultdict(list)
        self.unshared = self._unshared()

    def every_row(self) -> Rows:
        return [np.arange(source.size) for source in self.sources]

    @property
    def notes(self) -> tuple[Note, ...]:
        return tuple(of_columns(said, names) for said, names in self._remarks.items())

    def note(self, said: str, key: str) -> None:
        self._remarks[said].append(self.titles[key])

    def require_shared(self) -> None:
        if not self.shared and "ignore" in self.types.values():
            raise InputError("No column is left to test, once those in types= are ignored.")
        if not self.shared:
            said = "; ".join(f"{s.name} has {quoted(s.columns) or 'none'}" for s in self.sources)
            raise InputError(f"The samples have no column in common: {said}.")
        require_width(len(self.shared), "columns")

    def _unshared(self) -> tuple[str, ...]:
        """The columns that some sample lacks, which are noted too."""
        shared = set(self.shared)
        found: dict[str, str] = {}
        for source, names in zip(self.sources, self.names, strict=True):
            extra = {
                key: name
                for key, name in names.items()
                if key not in shared and self.types.get(key) != "ignore"
            }
            if extra:
                said = f"Left out, as in {source.name} but not in every sample"
                self._remarks[Note(said, weight=Weight.LIMITING)] = list(extra.values())
            if not source.named and any(other.named for other in self.sources):
                self._remarks[f"Matched by position in {source.name}"] = [*self.titles.values()]
            found |= extra
        return tuple(found.values())

    def map(
        self, task: Callable[[Columns], Found], keys: Sequence[str], rows: Rows
    ) -> Iterator[Found]:
        """The task's result on these columns, for each block of each sample in turn."""
        for source, names, chosen in zip(self.sources, self.names, rows, strict=True):
            yield from source.map(task, {key: names[key] for key in keys}, chosen)

    def columns(self, rows: Rows) -> Columns:
        """The shared columns over these rows of every sample, with text read as what it spells."""
        self.require_shared()
        blocks = list(self.map(dict.copy, self.shared, rows))
        columns = {}
        for key in self.shared:
            name, chosen = self.titles[key], self.types.get(key)
            pieces = [block[key] for block in blocks]
            if not chosen and all(_holds_labels(name, piece) for piece in pieces):
                chosen = "category"
            columns[key] = joined(name, pieces, chosen)
        return columns

    def assign(
        self, rows: Rows, adaptive: bool, share: float = 1, open_ended: bool = False
    ) -> Assigned:
        """Decide what each column is for, as `role` does, and note those that are left out."""
        columns, starts = self.columns(rows), starts_of(rows)
        # To settle a spelling says nothing of a column's role.
        types = {k: t for k, t in self.types.items() if k in columns and t not in SPELLINGS}
        declared = {k: _DECLARED_ROLES[t] for k, t in types.items() if t in _DECLARED_ROLES}
        if len(declared) == len(columns) and not self.covariates:
            raise InputError("No column is left to test, besides the times and subjects in types=.")
        guessed: dict[str, Role] = {}
        if any(source.named for source in self.sources):
            for key in columns.keys() - types:
                if found := role(self.titles[key], columns[key], starts, share, open_ended):
                    guessed[key] = found
        if self.covariates:
            roles = declared | guessed
            labels = [key for key in roles if roles[key] in ("a category", "subjects")]
            every = columns | {key: as_coded(columns[key]) for key in labels}
            return Assigned(columns, starts, share, every, True, roles, None)
        if len(declared) + sum(found != "a category" for found in guessed.values()) == len(columns):
            guessed = {}  # A table of nothing else was given in order to compare these.
        roles = declared | guessed
        subject = _subject(columns, declared) or _subject(columns, guessed)
        tested = {}
        for key, column in columns.items():
            found = roles.get(key)
            if found is None or found == "a category":
                tested[key] = as_coded(column) if found and adaptive else column
            elif key == subject:
                self.note(Note("Left out, as it marks subjects", weight=Weight.NOTABLE), key)
            elif adaptive or key in declared or found == "subjects":
                self.note(left_out("an identifier" if found == "subjects" else found), key)
            else:
                self.note(f"A named kernel uses what looks like {found}", key)
                tested[key] = column
        scaled = adaptive or any(c.kind not in ("number", "flag") for c in tested.values())
        return Assigned(columns, starts, share, tested, scaled, roles, subject)


def _subject(columns: Columns, roles: Mapping[str, Role]) -> str | None:
    """Of patients and their visits, the patients: what moves whole must hold the rest."""
    keys = sorted(key for key, found in roles.items() if found == "subjects")
    return min(keys, key=lambda key: numbered(columns[key]).max(), default=None)


def starts_of(rows: Rows) -> list[int]:
    return [0, *accumulate(map(len, rows))]


def left_out(found: Role) -> Note:
    return Note(f"Left out as {found}", weight=Weight.NOTABLE)


def require_width(count: int, what: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"The table has {count:,} {what}, and the limit is {MOST_COLUMNS:,}. "
            "Choose fewer, or pass a NumPy or sparse array."
        )


def _holds_labels(name: str, piece: Column) -> bool:
    """As numbers, the identifiers 12A and 12B would be one, and so would two of 20 digits."""
    if piece.kind != "text" or not identifiers.is_named(name_words(name)):
        return False
    return not any("." in level or " " in level for level in piece.levels[:_GLANCE])


def numbered(labels: Column) -> np.ndarray:
    """A row whose label is blank is a subject of its own."""
    blank = labels.blank()
    numbers = np.empty(len(blank), np.intp)
    distinct, numbers[~blank] = np.unique(labels.values[~blank], return_inverse=True)
    numbers[blank] = len(distinct) + np.arange(np.count_nonzero(blank))
    return numbers
