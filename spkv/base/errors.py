"""The one exception for bad input, and phrases that its messages share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice

LONGEST_QUOTE = 80


class UserError(Exception):
    """Bad input. The message names the place, what was expected and found, and the remedy."""


def quoted(text: str) -> str:
    """Users' text as it appears in a message: short, with control characters escaped."""
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "...")


def examples(ids: Collection[str], limit: int = 3) -> str:
    """The first few ids, for a message that has already given their number."""
    return ", ".join(map(quoted, islice(ids, limit))) + (", ..." if len(ids) > limit else "")


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A clause that offers the nearest known word, or nothing where none is near."""
    nearest = get_close_matches(typed, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
