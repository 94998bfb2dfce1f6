"""Matching the named columns of matrices, as a table's are, without making them dense."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from kernscope.errors import InputError
from kernscope.inputs.remarks import of_columns
from kernscope.inputs.tables.columns import by_matching_key
from kernscope.inputs.tables.declared import Declared
from kernscope.io.layout import distinct_names
from kernscope.notes import Note, Weight
from kernscope.wording import columns_named, quoted


@dataclass(frozen=True)
class Genes:
    """The columns that all the samples have, in the order of the first."""

    titles: Sequence[str]
    places: Mapping[str, Sequence[int]]
    """Where they are in each sample that has other columns, or another order."""
    unshared: tuple[str, ...]
    notes: tuple[Note, ...]

    @classmethod
    def matched(cls, names: Mapping[str, Sequence[str]], declared: Declared) -> Self:
        lead = next(iter(names.values()))
        are_alike = all(own == lead for own in names.values())
        if are_alike and not declared.types:
            return cls(distinct_names(lead), {}, (), ())
        ignored = {sample: _ignored(own, declared) for sample, own in names.items()}
        if are_alike:
            kept = [j for j, name in enumerate(lead) if name not in next(iter(ignored.values()))]
            places = dict.fromkeys(names, kept) if len(kept) < len(lead) else {}
            return cls(distinct_names([lead[j] for j in kept]), places, (), ())
        keyed = {sample: _keyed(sample, own, ignored[sample]) for sample, own in names.items()}
        first = next(iter(keyed.values()))
        shared = {key: j for key, j in first.items() if all(key in own for own in keyed.values())}
        if not shared:
            said = "; ".join(f"{sample} has {quoted(own)}" for sample, own in names.items())
            raise InputError(f"The samples have no column in common: {said}.")
        unshared: dict[str, str] = {}
        places, notes = {}, []
        for sample, own in keyed.items():
            if (found := [own[key] for key in shared]) != [*range(len(names[sample]))]:
                places[sample] = found
            if extra := {key: names[sample][j] for key, j in own.items() if key not in shared}:
                reason = f"Left out, as in {sample} but not in every sample"
                notes.append(of_columns(Note(reason, weight=Weight.LIMITING), [*extra.values()]))
                unshared |= extra
        return cls([lead[j] for j in shared.values()], places, (*unshared.values(),), (*notes,))


def places_of(titles: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where the tested columns are among those of new points."""
    wanted, own = by_matching_key(titles), _keyed("points", names, set())
    if lacking := [title for key, title in wanted.items() if key not in own]:
        raise InputError(f"The points lack {columns_named(lacking)}.")
    return [own[key] for key in wanted]


def _ignored(names: Sequence[str], declared: Declared) -> set[str]:
    return {name for name, kind in declared.among(names).items() if kind == "ignore"}


def _keyed(sample: str, names: Sequence[str], ignored: set[str]) -> dict[str, int]:
    """Each column's place, by matching key."""
    places = {name: j for j, name in enumerate(names)}
    if twice := [name for j, name in enumerate(names) if places[name] != j and name not in ignored]:
        raise InputError(
            f"{sample} has several columns named {twice[0]!r}, so they cannot be matched by name. "
            "Give them different names, or the same order in every sample."
        )
    keys = by_matching_key(list(places))
    return {key: places[name] for key, name in keys.items() if name not in ignored}
