"""Line differences, grouped into hunks that can be chosen one by one."""

from __future__ import annotations

import bisect
import io
from collections import Counter
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from helse_desktop.files.change_set import FileChange, is_file
from helse_desktop.store.blobs import Blobs

CONTEXT_LINES = 3
MAX_TEXT_BYTES = 16 << 20
MAX_LINES = 400_000
# rapidfuzz takes time and memory by the product of the two lengths, and holds the interpreter's lock meanwhile.
_WINDOW = 3000


class Edit(NamedTuple):
    """`old[old_start:old_end]` became `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


@dataclass(frozen=True)
class Hunk:
    edits: tuple[Edit, ...]
    span: Edit  # the edits with their context

    @property
    def header(self) -> str:
        def side(start: int, end: int) -> str:
            return str(start + 1) if end - start == 1 else f"{start + (end > start)},{end - start}"

        return f"@@ -{side(*self.span[:2])} +{side(*self.span[2:])} @@"


@dataclass(frozen=True)
class LineDiff:
    old: Sequence[bytes]
    new: Sequence[bytes]
    hunks: tuple[Hunk, ...]

    @classmethod
    def between(cls, old_data: bytes, new_data: bytes) -> LineDiff:
        old, new = split_lines(old_data), split_lines(new_data)
        return cls(old, new, tuple(_group(edits_between(old, new), len(old))))

    @property
    def counts(self) -> tuple[int, int]:
        """Lines added and lines removed."""
        edits = [edit for hunk in self.hunks for edit in hunk.edits]
        return sum(e.new_end - e.new_start for e in edits), sum(e.old_end - e.old_start for e in edits)

    def with_hunks(self, chosen: Container[int]) -> bytes:
        """The old text with just these hunks applied. Hunks are numbered from 1."""
        lines: list[bytes] = []
        position = 0
        for number, hunk in enumerate(self.hunks, 1):
            if number in chosen:
                lines += self.old[position : hunk.span.old_start]
                lines += self.new[hunk.span.new_start : hunk.span.new_end]
                position = hunk.span.old_end
        return b"".join([*lines, *self.old[position:]])


def diff_of(change: FileChange, blobs: Blobs) -> LineDiff | None:
    """The change as hunks, or None when it is not text that we hold in full."""
    sides = []
    for entry in (change.before, change.after):
        if entry is not None and not (is_file(entry) and entry.size <= MAX_TEXT_BYTES and blobs.has(entry.content)):
            return None
        sides.append(blobs.read(entry.content) if entry else b"")
    return LineDiff.between(*sides) if all(map(is_diffable, sides)) else None


def is_diffable(data: bytes) -> bool:
    return len(data) <= MAX_TEXT_BYTES and b"\0" not in data and data.count(b"\n") <= MAX_LINES


def split_lines(data: bytes) -> list[bytes]:
    """Lines as git sees them: only a line feed ends one, and it stays part of the line."""
    return io.BytesIO(data).readlines()


def edits_between(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Edit]:
    numbers: dict[Hashable, int] = {}
    a, b = ([numbers.setdefault(line, len(numbers)) for line in side] for side in (old, new))
    edits, i, j = [], 0, 0
    for old_start, new_start, length in [*_matches(a, b), (len(a), len(b), 0)]:
        if old_start > i or new_start > j:
            edits.append(Edit(i, old_start, j, new_start))
        i, j = old_start + length, new_start + length
    return edits


def _matches(a: list[int], b: list[int]) -> Iterator[tuple[int, int, int]]:
    """Runs of equal lines. Long texts are first cut at lines that occur once in each."""
    i = j = 0
    for old_at, new_at in _anchors(a, b) if max(len(a), len(b)) > _WINDOW else ():
        yield from _matches_within(a, b, Edit(i, old_at, j, new_at))
        yield old_at, new_at, 1
        i, j = old_at + 1, new_at + 1
    yield from _matches_within(a, b, Edit(i, len(a), j, len(b)))


def _anchors(a: list[int], b: list[int]) -> list[tuple[int, int]]:
    """The longest series of unique lines that is in the same order on both sides."""
    in_a, in_b = Counter(a), Counter(b)
    place_in_b = {line: j for j, line in enumerate(b) if in_b[line] == 1}
    pairs = [(i, place_in_b[line]) for i, line in enumerate(a) if in_a[line] == 1 and line in place_in_b]
    ends: list[int] = []
    end_pairs: list[int] = []
    previous = []
    for index, (_, j) in enumerate(pairs):
        length = bisect.bisect_left(ends, j)
        previous.append(end_pairs[length - 1] if length else -1)
        ends[length : length + 1], end_pairs[length : length + 1] = [j], [index]
    series, index = [], end_pairs[-1] if end_pairs else -1
    while index >= 0:
        series.append(pairs[index])
        index = previous[index]
    # A few unique lines among many repeated ones may have moved far, and following them would misalign the rest.
    return series[::-1] if len(series) * 20 >= min(len(a), len(b)) else []


def _matches_within(a: list[int], b: list[int], area: Edit) -> Iterator[tuple[int, int, int]]:
    i, old_end, j, new_end = area
    tail = 0
    while i < old_end and j < new_end and a[old_end - 1] == b[new_end - 1] and max(old_end - i, new_end - j) > _WINDOW:
        old_end, new_end, tail = old_end - 1, new_end - 1, tail + 1
    while i < old_end and j < new_end:
        from rapidfuzz.distance import Indel

        is_last = (old_end - i) * (new_end - j) <= _WINDOW**2
        left, right = (a[i:old_end], b[j:new_end]) if is_last else (a[i:old_end][:_WINDOW], b[j:new_end][:_WINDOW])
        blocks = [(m.a, m.b, m.size) for m in Indel.editops(left, right).as_matching_blocks() if m.size]
        if not is_last:  # Near the window's far edge, a match may be an accident of where it was cut.
            blocks = blocks[:1] + [block for block in blocks[1:] if max(block[:2]) < _WINDOW // 2]
        yield from ((i + old_start, j + new_start, length) for old_start, new_start, length in blocks)
        if is_last:
            break
        if blocks:
            i, j = i + blocks[-1][0] + blocks[-1][2], j + blocks[-1][1] + blocks[-1][2]
        elif old_end - i > new_end - j:
            i += len(left)
        else:
            j += len(right)
    if tail:
        yield old_end, new_end, tail


def _group(edits: list[Edit], old_length: int) -> Iterator[Hunk]:
    start = 0
    for index, last in enumerate(edits, 1):
        if index == len(edits) or edits[index].old_start - last.old_end > 2 * CONTEXT_LINES:
            first = edits[start]
            above, below = min(CONTEXT_LINES, first.old_start), min(CONTEXT_LINES, old_length - last.old_end)
            span = Edit(first.old_start - above, last.old_end + below, first.new_start - above, last.new_end + below)
            yield Hunk(tuple(edits[start:index]), span)
            start = index
