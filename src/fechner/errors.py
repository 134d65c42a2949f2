"""The error for bad input, and the phrases that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The input cannot be analysed. The message says what is wrong, where, and the remedy."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items and count the rest: ``'a', 'b' and 3 more``."""
    quoted = [repr(str(item)) for item in items]
    rest = len(quoted) - most
    return ", ".join(quoted[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def alternatives(name: str, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists the known ones."""
    names = [str(item) for item in known]
    nearest = get_close_matches(name, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {listing(names, 12)}."


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun: ``1 run``, ``1,200 runs``."""
    plural = plural or (noun + "s").replace("vertexs", "vertices")
    return f"{number:,} {noun if number == 1 else plural}"
