"""Errors whose message is written for the user, and so needs no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_LISTED = 20


class VisforageError(Exception):
    """Something failed for a reason that the message explains."""


class InputError(VisforageError, ValueError):
    """A file, setting or argument cannot be used. The message names it and the fix."""


def suggest(word: object, choices: Iterable[object]) -> str:
    """Name the valid choice nearest to `word`, and list the choices.

    >>> suggest("aples", ["apples", "gabors"])
    "Did you mean 'apples'? Choices: apples, gabors."
    """
    names = [str(choice) for choice in choices]
    by_lower_case = {name.lower(): name for name in names}
    nearest = get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
    more = ", ..." if len(names) > _MOST_CHOICES_LISTED else "."
    return f"{hint}Choices: {', '.join(names[:_MOST_CHOICES_LISTED])}{more}"
