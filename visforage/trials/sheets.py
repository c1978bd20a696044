"""Read a table as people save it, keeping row numbers for messages."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from visforage.errors import InputError, suggest

MAX_BYTES = 500_000_000
MAX_TITLE_ROWS = 50
SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def _plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Sheet:
    """Cells as text. `numbers` holds each row's line in the file."""

    source: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[int]

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column, as the table spells it."""
        for name in names:
            found = [column for column in self.header if _plain(column) == _plain(name)]
            if len(found) > 1:
                raise InputError(f"{self.source}: two columns are called {name!r}. Rename one.")
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> str:
        """As `find`, for a column that has to be there."""
        if (found := self.find(*names)) is None:
            hint = suggest(names[0], filter(None, self.header))
            raise InputError(f"{self.source}: no column is called {names[0]!r}. {hint}")
        return found

    def text(self, name: str) -> list[str]:
        """A column's cells."""
        index = self.header.index(self.require(name))
        return [row[index].strip() if index < len(row) else "" for row in self.rows]

    def fault(self, row: int, name: str, message: str) -> InputError:
        """An error about one cell."""
        return InputError(f"{self.source}: row {self.numbers[row]}: {name}: {message}")

    def parse[T](self, name: str, read: Callable[[str], T | None], fix: str) -> list[T]:
        """A column's values. `read` gives None for a cell that it cannot understand."""
        cells, values = self.text(name), {}
        for cell in dict.fromkeys(cells):
            if (value := read(cell)) is None:
                problem = f"{cell[:40]!r} is not understood" if cell else "the cell is empty"
                raise self.fault(cells.index(cell), name, f"{problem}. {fix}")
            values[cell] = value
        return [values[cell] for cell in cells]

    def where(self, keep: Iterable[bool]) -> Sheet:
        """Only some rows."""
        kept = [index for index, wanted in enumerate(keep) if wanted]
        rows, numbers = [self.rows[n] for n in kept], [self.numbers[n] for n in kept]
        return Sheet(self.source, self.header, rows, numbers)


def number(cell: str, words: Mapping[str, float] | None = None) -> float | None:
    """A cell as a number, with a decimal point or comma, or as one of `words`."""
    if words and cell.casefold() in words:
        return words[cell.casefold()]
    readable = _NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
    return float(cell.replace(",", ".")) if readable else None


def _records(text: str, separator: str, strict: bool) -> Iterable[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader if any(map(str.strip, row)))


def _text_of(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a table holds at most {MAX_BYTES:,} bytes. Split it by subject.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path}: this is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _find_header(path: Path, text: str, names: Sequence[str], fix: str) -> tuple[str, int]:
    """The separator and line of the first row that has the most of `names`."""
    wanted, start = set(map(_plain, names)), text[:100_000]
    candidates = [
        (len(wanted & set(map(_plain, row))), len(row) > 1, -line, len(row), separator, row)
        for separator in SEPARATORS
        for line, row in islice(_records(start, separator, strict=False), MAX_TITLE_ROWS)
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty.")
    matches, _, line, _, separator, row = max(candidates)
    if matches < len(wanted):
        missing = next(name for name in names if _plain(name) not in map(_plain, row))
        raise InputError(
            f"{path}: no column is called {missing!r}. {fix} "
            + suggest(missing, [cell.strip()[:40] for cell in row])
        )
    return separator, -line


def has_columns(table: str | Path | pd.DataFrame, names: Sequence[str]) -> bool:
    """Whether the table's header holds all of `names`."""
    if isinstance(table, pd.DataFrame):
        return set(map(_plain, names)) <= {_plain(str(name)) for name in table.columns}
    text = _text_of(Path(table))
    try:
        return bool(_find_header(Path(table), text, names, ""))
    except InputError:
        return False


def read_sheet(table: str | Path | pd.DataFrame, names: Sequence[str], fix: str = "") -> Sheet:
    """The rows below the header that holds `names`, without blank rows or repeated headers."""
    if isinstance(table, pd.DataFrame):
        cells = table.astype(object).where(table.notna(), "").to_numpy(str).tolist()
        return Sheet("table", list(map(str, table.columns)), cells, range(len(cells)))
    path = Path(table)
    text = _text_of(path)
    separator, header_line = _find_header(path, text, names, fix)
    header: list[str] = []
    rows, numbers, line = [], [], 0
    try:
        for line, row in _records(text, separator, strict=True):
            if line == header_line:
                header = row
            elif line > header_line and row != header:
                if any(map(str.strip, row[len(header) :])):
                    raise InputError(
                        f"{path}: row {line} has {len(row)} cells, but the header has "
                        f"{len(header)}. Put quotes round cells that hold {separator!r}."
                    )
                rows.append(row)
                numbers.append(line)
    except csv.Error as error:
        raise InputError(f"{path}: after row {line}: {error}. Check the quotes there.") from None
    return Sheet(str(path), [name.strip() for name in header], rows, numbers)
