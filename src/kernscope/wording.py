"""Names and counts as they appear in messages and notes."""

from collections.abc import Sequence
from difflib import get_close_matches

_SUGGESTED = 3
_OFFERED = 12


def quoted(names: Sequence[object], most: int = 6) -> str:
    """The first few of these, for a message."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def columns_named(names: Sequence[object]) -> str:
    return f"column{'s' if len(names) > 1 else ''} {quoted(names)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggested(wanted: str, names: Sequence[str], otherwise: str) -> str:
    """The names nearest to a misspelt one, or else the first few after the words `otherwise`."""
    if near := get_close_matches(wanted, names, _SUGGESTED):
        return f"Did you mean {' or '.join(map(repr, near))}?"
    return f"{otherwise} {quoted(names, _OFFERED) or 'no columns'}."


def listed(words: Sequence[str], most: int = 6) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
