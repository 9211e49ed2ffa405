"""The rows and cells that differ between two versions of a CSV file, or of a workbook's sheet."""

from __future__ import annotations

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import decode
from helse_desktop.files.line_diff import edits_between
from helse_desktop.model.changes import ChangeKind

MAX_ROWS_SHOWN = 10_000
MAX_COLUMNS = 500
_SAMPLE_ROWS = 50

_Column = tuple[str, int]  # a name, and which of the columns of that name it is
_Cells = tuple[str, ...]
_NumberedRow = tuple[int, _Cells]


@dataclass(frozen=True)
class ChangedRow:
    number: int  # as a spreadsheet counts; in the old file for a deleted row
    before: _Cells | None
    after: _Cells | None

    @property
    def kind(self) -> ChangeKind:
        if self.before is None:
            return ChangeKind.ADDED
        return ChangeKind.DELETED if self.after is None else ChangeKind.MODIFIED


@dataclass(frozen=True)
class TablePage:
    columns: tuple[tuple[str, ChangeKind | None], ...]
    rows: tuple[ChangedRow, ...]  # the first MAX_ROWS_SHOWN
    totals: Counter[ChangeKind]


@dataclass(frozen=True)
class _Table:
    columns: list[_Column]
    rows: list[_Cells]
    numbers: list[int]

    def laid_out(self, columns: list[_Column]) -> list[_Cells]:
        places = [self.columns.index(column) if column in self.columns else -1 for column in columns]
        return [tuple(row[place] if 0 <= place < len(row) else "" for place in places) for row in self.rows]


def table_page(old_data: bytes, new_data: bytes) -> TablePage | None:
    """None when either side is not a table. Columns are matched by name, so moving one changes no row."""
    try:
        old, new = _read(old_data), _read(new_data)
    except (InputError, csv.Error):
        return None
    return _compare(old, new) if old.columns or new.columns else None


def page_of_rows(old: list[_NumberedRow], new: list[_NumberedRow], *, is_cut: bool) -> TablePage:
    """With `is_cut`, a side is only the start of its table, so rows that the other has beyond it are no change."""
    tables = (_under_header(rows, has_one_column=all(len(row) == 1 for _, row in rows)) for rows in (old, new))
    return _compare(*tables, is_cut=is_cut)


def _compare(old: _Table, new: _Table, *, is_cut: bool = False) -> TablePage:
    columns = list(dict.fromkeys(new.columns + old.columns))
    shared = [column for column in new.columns if column in old.columns]
    before, after = old.laid_out(columns), new.laid_out(columns)
    shown: list[ChangedRow] = []
    totals: Counter[ChangeKind] = Counter()
    pairs = list(_align(old.laid_out(shared), new.laid_out(shared)))
    while is_cut and pairs and min(pairs[-1]) < 0:
        pairs.pop()
    for i, j in pairs:
        row = ChangedRow(
            new.numbers[j] if j >= 0 else old.numbers[i], before[i] if i >= 0 else None, after[j] if j >= 0 else None
        )
        if row.before != row.after:
            totals[row.kind] += 1
            if len(shown) < MAX_ROWS_SHOWN:
                shown.append(row)
    kinds = {c: ChangeKind.ADDED if c in new.columns else ChangeKind.DELETED for c in columns if c not in shared}
    return TablePage(
        tuple((c[0], kinds.get(c) if old.columns and new.columns else None) for c in columns), tuple(shown), totals
    )


def _align(old: list[_Cells], new: list[_Cells]) -> Iterator[tuple[int, int]]:
    """Every row with its partner on the other side, or -1."""
    for run in _runs(old, new):
        if isinstance(run, tuple):
            yield run
            continue
        # Within a changed block, rows with the same first cell belong together, and then rows that look alike.
        left, right = run
        for inner in _runs([old[i][:1] for i in left], [new[j][:1] for j in right]):
            if isinstance(inner, tuple):
                yield left[inner[0]], right[inner[1]]
                continue
            for i, j in itertools.zip_longest((left[i] for i in inner[0]), (right[j] for j in inner[1]), fillvalue=-1):
                if min(i, j) < 0 or 2 * sum(a == b for a, b in zip(old[i], new[j], strict=True)) >= len(old[i]):
                    yield i, j
                else:
                    yield from ((i, -1), (-1, j))


def _runs(old: list[_Cells], new: list[_Cells]) -> Iterator[tuple[int, int] | list[range]]:
    """Each pair of equal rows, and between them the two ranges of each changed block."""
    i = j = 0
    for edit in edits_between(old, new):
        yield from zip(range(i, edit.old_start), range(j, edit.new_start), strict=True)
        yield [range(*edit[:2]), range(*edit[2:])]
        i, j = edit.old_end, edit.new_end
    yield from zip(range(i, len(old)), range(j, len(new)), strict=True)


def _read(data: bytes) -> _Table:
    text = decode(data, "The table").text

    def numbered_rows(delimiter: str) -> Iterator[tuple[int, _Cells]]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter)
        return ((number, tuple(row)) for number, row in enumerate(reader, 1) if "".join(row).strip())

    def shape(delimiter: str) -> tuple[bool, int, int]:
        """Whether the usual row has several cells, how many rows are usual, and their width."""
        widths = Counter(len(row) for _, row in itertools.islice(numbered_rows(delimiter), _SAMPLE_ROWS))
        return max(((width > 1, rows, width) for width, rows in widths.items()), default=(False, 0, 0))

    # Semicolons win a tie, because a file that has them in every row has its commas in numbers.
    delimiter = max("\t;,|", key=lambda candidate: shape(candidate)[:2])
    return _under_header(list(numbered_rows(delimiter)), has_one_column=shape(delimiter)[2] == 1)


def _under_header(rows: list[_NumberedRow], *, has_one_column: bool) -> _Table:
    rows = list(rows)
    if not rows:
        return _Table([], [], [])
    if (width := max(len(row) for _, row in rows)) > MAX_COLUMNS:
        raise InputError("The table has too many columns.")
    # A title above the header has one cell, perhaps padded with empty ones. It stays as a row.
    candidates = (index for index, (_, row) in enumerate(rows[:5]) if sum(map(bool, row)) > 1 or has_one_column)
    header = rows.pop(next(candidates, 0))[1]
    seen: Counter[str] = Counter()
    columns = []
    for name in (*header, *[""] * (width - len(header))):
        seen[name] += 1
        columns.append((name, seen[name]))
    return _Table(columns, [row for _, row in rows], [number for number, _ in rows])
