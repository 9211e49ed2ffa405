"""A line diff laid out as rows, for one column or two."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from helse_desktop.base.text import decode_line, printable
from helse_desktop.files.line_diff import LineDiff, edits_between

MAX_SHOWN_CHARACTERS = 2000
HEADER, CONTEXT, REMOVED, ADDED, REPLACED = range(5)

# Kind, hunk number, old line and new line (from 0, or -1). A removed or added row names the line that it is paired
# with on the other side. Plain tuples of numbers cost the garbage collector nothing, and its pauses stop the window.
Row = tuple[int, int, int, int]
Ranges = list[tuple[int, int]]

_WORDS = re.compile(r"\w+|\s+|.")


@dataclass(frozen=True)
class TextPage:
    name: str
    diff: LineDiff
    unified: Sequence[Row]
    side_by_side: Sequence[Row]
    widest: int  # in characters, roughly
    marks_returns: bool  # whether line ends differ, so that a carriage return is worth showing

    def line(self, is_new: bool, index: int) -> str:
        """A line as it is shown: control characters spelled out, and very long ones cut with a note."""
        raw = (self.diff.new if is_new else self.diff.old)[index]
        body = raw.removesuffix(b"\n")
        if not self.marks_returns:
            body = body.removesuffix(b"\r")
        text = decode_line(body)
        if (cut := len(text) - MAX_SHOWN_CHARACTERS) > 0:
            return f"{printable(text[:-cut])} … {cut:,} more characters"
        return printable(text)

    def lacks_newline(self, is_new: bool, index: int) -> bool:
        return not (self.diff.new if is_new else self.diff.old)[index].endswith(b"\n")


def text_page(old: bytes, new: bytes, name: str) -> TextPage:
    return page_of_diff(LineDiff.between(old, new), name)


def page_of_diff(diff: LineDiff, name: str) -> TextPage:
    widest = max(map(len, itertools.chain(diff.old, diff.new)), default=0)
    returns, feeds = map(b"".join(itertools.chain(diff.old, diff.new)).count, (b"\r\n", b"\n"))
    rows = (list(_rows(diff, side_by_side)) for side_by_side in (False, True))
    return TextPage(name, diff, next(rows), next(rows), min(widest, MAX_SHOWN_CHARACTERS + 30), returns < feeds)


def _rows(diff: LineDiff, side_by_side: bool) -> Iterator[Row]:
    for number, hunk in enumerate(diff.hunks, 1):
        yield HEADER, number, -1, -1
        i, j = hunk.span.old_start, hunk.span.new_start
        for edit in hunk.edits:
            yield from ((CONTEXT, number, i + step, j + step) for step in range(edit.old_start - i))
            pairs = list(itertools.zip_longest(range(*edit[:2]), range(*edit[2:]), fillvalue=-1))
            if side_by_side:
                yield from (
                    (ADDED if old < 0 else REMOVED if new < 0 else REPLACED, number, old, new) for old, new in pairs
                )
            else:
                yield from ((REMOVED, number, old, new) for old, new in pairs if old >= 0)
                yield from ((ADDED, number, old, new) for old, new in pairs if new >= 0)
            i, j = edit.old_end, edit.new_end
        yield from ((CONTEXT, number, i + step, j + step) for step in range(hunk.span.old_end - i))


def changed_words(old: str, new: str) -> tuple[Ranges, Ranges]:
    """The parts of each line that differ, as start and end. None at all when the lines have little in common."""
    words = _WORDS.findall(old), _WORDS.findall(new)
    starts = [[0, *itertools.accumulate(map(len, side))] for side in words]
    ranges: tuple[Ranges, Ranges] = ([], [])
    for edit in edits_between(*words):
        for side, (first, last) in enumerate((edit[:2], edit[2:])):
            if last > first:
                ranges[side].append((starts[side][first], starts[side][last]))
    changed = sum(end - start for side in ranges for start, end in side)
    return ranges if changed <= max(4, 0.7 * (len(old.strip()) + len(new.strip()))) else ([], [])
