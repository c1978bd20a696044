"""What an analysis needs of its data, and what it says when that is missing."""

from collections.abc import Iterable

import pandas as pd

from visforage.errors import InputError, suggest

MIN_LIVES = 3


class TooLittleData(InputError):
    """The data cannot support an analysis. The message names the cause."""


def require_lives(count: int, purpose: str, least: int = MIN_LIVES) -> None:
    if count < least:
        found = "only one life has" if count == 1 else f"{count} lives have"
        raise TooLittleData(
            f"{purpose} needs at least {least} lives, and {found} usable steps. Record more lives."
        )


def require_columns(table: pd.DataFrame, names: Iterable[str]) -> None:
    for name in names:
        if name not in table.columns:
            raise InputError(f"There is no column {name!r}. {suggest(name, table.columns)}")


def require_at_least(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if count < least:
            raise InputError(f"{name} is {count}. Use {least} or more.")
