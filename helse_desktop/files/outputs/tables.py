"""A CSV file, however it was saved, as rows of text; and rows as text for a spreadsheet."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from helse_desktop.base.errors import InputError

MAX_ROWS = 5000
MAX_COLUMNS = 200

_DELIMITERS = ",;\t|"
# The `helse` command in a box has the same rule.
_FORMULA = re.compile(r"(?![-+](?:[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%?|Infinity|)\Z)\s*[-+=@]")


@dataclass(frozen=True)
class Table:
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()  # each as wide as the header
    is_cut: bool = False


def read_table(untrusted_text: str, *, is_cut: bool = False) -> Table:
    """With `is_cut`, the text is only the start of the file, so its last row may be half of one."""
    rows = list(itertools.islice(rows_in(untrusted_text), MAX_ROWS + 2))
    if is_cut or len(rows) > MAX_ROWS + 1:
        is_cut, rows = True, rows[:-1] or rows
    widest = max(map(len, rows), default=0)
    width = min(widest, MAX_COLUMNS)
    even = [[*row[:width], *[""] * (width - len(row))] for row in rows] or [[]]
    return Table(even[0], even[1:], is_cut or widest > width)


def rows_in(untrusted_text: str) -> Iterator[list[str]]:
    text = untrusted_text.lstrip("\n")
    first, _, rest = text.partition("\n")
    try:
        if first.lower().startswith("sep=") and len(first) == 5 and first[4] in _DELIMITERS:  # Excel's hint
            text, delimiter = rest, first[4]
        else:
            delimiter = _delimiter_of(text[:20_000])
        yield from filter(None, csv.reader(io.StringIO(text), delimiter=delimiter))
    except csv.Error as error:
        raise InputError(f"This cannot be read as a table: {error}.") from error


def is_formula(untrusted_cell: str) -> bool:
    """Whether a spreadsheet would compute it. A number with a sign is only a number."""
    return bool(_FORMULA.match(untrusted_cell))


def for_spreadsheet(untrusted_rows: Iterable[Iterable[str]], delimiter: str = "\t") -> str:
    """Each cell stays one cell, and a formula gets an apostrophe in front. The last line has no end."""
    lines = []
    for row in untrusted_rows:
        line = io.StringIO()
        # Only with both characters in its line end does the writer quote a cell that holds either.
        csv.writer(line, delimiter=delimiter).writerow(f"'{cell}" if is_formula(cell) else cell for cell in row)
        lines.append(line.getvalue().removesuffix("\r\n"))
    return "\n".join(lines)


def _delimiter_of(sample: str) -> str:
    """The one that splits the header, and most rows in the same way."""

    def fit(delimiter: str) -> tuple[bool, int, int]:
        rows = itertools.islice(filter(None, csv.reader(io.StringIO(sample), delimiter=delimiter)), 20)
        widths = [len(row) for row in rows] or [0]
        return widths[0] > 1, widths.count(widths[0]), widths[0]

    best = max(_DELIMITERS, key=fit)
    return best if fit(best)[0] else ","
