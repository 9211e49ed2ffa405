"""The start of a CSV file, however it was saved, as rows of text."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from helse_desktop.errors import InputError

MAX_ROWS = 5000
MAX_COLUMNS = 200

_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Table:
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()  # each as wide as the header
    is_cut: bool = False


def read_table(untrusted_text: str, *, is_cut: bool = False) -> Table:
    """With `is_cut`, the text is only the start of the file, so its last row may be half of one."""
    text = untrusted_text.lstrip("\n")
    first, _, rest = text.partition("\n")
    if first.lower().startswith("sep=") and len(first) == 5 and first[4] in _DELIMITERS:  # Excel's hint
        text, delimiter = rest, first[4]
    else:
        delimiter = _delimiter_of(text[:20_000])
    try:
        rows = list(itertools.islice(filter(None, csv.reader(io.StringIO(text), delimiter=delimiter)), MAX_ROWS + 2))
    except csv.Error as error:
        raise InputError(f"This cannot be read as a table: {error}.") from error
    if is_cut or len(rows) > MAX_ROWS + 1:
        is_cut, rows = True, rows[:-1] or rows
    widest = max(map(len, rows), default=0)
    width = min(widest, MAX_COLUMNS)
    even = [[*row[:width], *[""] * (width - len(row))] for row in rows] or [[]]
    return Table(even[0], even[1:], is_cut or widest > width)


def _delimiter_of(sample: str) -> str:
    """The one that splits the header, and most rows in the same way."""

    def fit(delimiter: str) -> tuple[bool, int, int]:
        rows = itertools.islice(filter(None, csv.reader(io.StringIO(sample), delimiter=delimiter)), 20)
        widths = [len(row) for row in rows] or [0]
        return widths[0] > 1, widths.count(widths[0]), widths[0]

    best = max(_DELIMITERS, key=fit)
    return best if fit(best)[0] else ","
