"""A three-way merge of text: the person's edits and a run's, both made to one earlier version.

Lines are compared without their ends, so a side that only changed the line ends, the encoding or the byte-order mark
has made an edit that overlaps nothing. As in git, two edits overlap when no unchanged line lies between them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, TypeVar

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import decode, format_size
from helse_desktop.files.line_diff import MAX_LINES, MAX_TEXT_BYTES, Edit, edits_between

T = TypeVar("T")
Lines = list[bytes]

TOO_LARGE = f"Text longer than {format_size(MAX_TEXT_BYTES)} or {MAX_LINES:,} lines is not merged"
_BINARY = "A binary file cannot be merged"
_TWO_ENCODINGS = "Your version and the run's are in different encodings, and no one file can hold both"
_UTF_8 = "utf-8"


class CannotMergeError(Exception):
    """The text is the reason, as a sentence without its full stop."""


class Pick(StrEnum):
    MINE = "mine"
    RUN = "run"
    BOTH = "both"  # the person's lines, and then the run's


class Overlap(NamedTuple):
    mine: Lines
    run: Lines


@dataclass(frozen=True)
class TextMerge:
    parts: tuple[Lines | Overlap, ...]
    encoding: str  # for the file. The parts are in UTF-8, or with "" in whatever older encoding the file had
    mark: bytes
    newline: bytes

    @property
    def overlaps(self) -> list[Overlap]:
        return [part for part in self.parts if isinstance(part, Overlap)]

    def data(self, picks: Sequence[Pick] = ()) -> bytes:
        """The merged file, given a pick for each overlap."""
        lines: Lines = []
        picked = iter(picks)
        for part in self.parts:
            if isinstance(part, Overlap):
                lines += {Pick.MINE: part.mine, Pick.RUN: part.run, Pick.BOTH: part.mine + part.run}[next(picked)]
            else:
                lines += part
        ended = (line if _end(line) else line + self.newline for line in lines[:-1])
        text = b"".join([*ended, *lines[-1:]])
        return self.mark + (text.decode().encode(self.encoding) if self.encoding else text)


@dataclass(frozen=True)
class _Version:
    lines: Lines
    encoding: str
    mark: bytes
    is_guessed: bool = False  # its encoding is an older one, which cannot be told for sure, so `lines` are as on disk

    @classmethod
    def of(cls, data: bytes) -> _Version:
        if len(data) > MAX_TEXT_BYTES:
            raise CannotMergeError(TOO_LARGE)
        if data.startswith(b"%PDF-"):  # It may be plain ASCII, but it counts its own bytes.
            raise CannotMergeError(_BINARY)
        try:
            read = decode(data, "")
        except InputError as error:
            raise CannotMergeError(_BINARY) from error
        is_guessed = not read.encoding.startswith("utf")
        lines = (data if is_guessed else read.original.encode()).splitlines(keepends=True)
        if len(lines) > MAX_LINES:
            raise CannotMergeError(TOO_LARGE)
        return cls(lines, read.encoding, read.mark, is_guessed)

    def in_utf_8(self) -> _Version:
        lines = [line.decode(self.encoding).encode() for line in self.lines] if self.is_guessed else self.lines
        return replace(self, lines=lines, is_guessed=False)

    @property
    def keys(self) -> Lines:
        """The lines, all with the same end."""
        return [line.rstrip(b"\r\n") + b"\n" * bool(_end(line)) for line in self.lines]

    @property
    def beyond_ascii(self) -> set[bytes]:
        return {line.rstrip(b"\r\n") for line in self.lines if not line.isascii()}


def merge_text(base_data: bytes, my_data: bytes, run_data: bytes) -> TextMerge:
    base, mine, run = versions = _comparable(*map(_Version.of, (base_data, my_data, run_data)))
    newline = next((_end(side.lines[0]) for side in (mine, run, base) if side.lines and _end(side.lines[0])), b"\n")
    parts = _parts(base, mine, run) if base.lines else _parts_of_two(mine, run)
    encoding, mark = whichever_changed(*((version.encoding, version.mark) for version in versions))
    if any(version.is_guessed for version in versions):
        encoding, mark = _form_without_guessing(base, mine, run)
    merge = TextMerge(tuple(parts), encoding, mark, newline)
    try:
        merge.data([Pick.BOTH] * len(merge.overlaps))
    except UnicodeError as error:
        raise CannotMergeError(_TWO_ENCODINGS) from error
    return merge


def whichever_changed(base: T, mine: T, run: T) -> T:
    """The person's, if both did."""
    return run if mine == base else mine


def _comparable(*versions: _Version) -> tuple[_Version, ...]:
    """A guessed encoding is trusted only when a side that converted the file has read a line in the same way."""
    known = {line for version in versions if not version.is_guessed for line in version.beyond_ascii}
    recoded = tuple(version.in_utf_8() for version in versions) if known else versions
    is_confirmed = any(
        old.is_guessed and not known.isdisjoint(new.beyond_ascii) for old, new in zip(versions, recoded, strict=True)
    )
    return recoded if is_confirmed else versions


def _form_without_guessing(base: _Version, mine: _Version, run: _Version) -> tuple[str, bytes]:
    """The bytes of an older encoding pass through unchanged, so they must not come to stand beside Unicode."""
    for side, other in ((mine, run), (run, mine)):
        if not side.is_guessed and (side.mark or side.encoding != _UTF_8 or side.beyond_ascii):
            if other.is_guessed and other.beyond_ascii - base.beyond_ascii:
                raise CannotMergeError(_TWO_ENCODINGS)
            return side.encoding, side.mark
    return "", b""


def _parts(base: _Version, mine: _Version, run: _Version) -> Iterator[Lines | Overlap]:
    keys, my_keys, run_keys = base.keys, mine.keys, run.keys
    my_edits, run_edits = _settled_edits(keys, my_keys), _settled_edits(keys, run_keys)
    my_end, run_end = _new_line_end(base, mine, my_edits), _new_line_end(base, run, run_edits)
    at = my_at = run_at = 0
    for start, end, my_growth, run_growth in _regions(my_edits, run_edits, len(keys)):
        my_start, run_start = my_at + start - at, run_at + start - at
        yield list(
            map(whichever_changed, base.lines[at:start], mine.lines[my_at:my_start], run.lines[run_at:run_start])
        )
        at, my_at, run_at = end, my_start + end - start + my_growth, run_start + end - start + run_growth
        my_lines = _with_end(mine.lines[my_start:my_at], b"" if my_end else run_end)
        run_lines = _with_end(run.lines[run_start:run_at], my_end)
        if run_keys[run_start:run_at] in (keys[start:end], my_keys[my_start:my_at]):
            yield my_lines
        else:
            yield run_lines if my_keys[my_start:my_at] == keys[start:end] else Overlap(my_lines, run_lines)


def _parts_of_two(mine: _Version, run: _Version) -> Iterator[Lines | Overlap]:
    """Both wrote the file from nothing, so wherever they differ, there is a choice to make."""
    if not (mine.lines and run.lines):
        yield mine.lines or run.lines
        return
    at = 0
    for edit in _settled_edits(mine.keys, run.keys):
        yield mine.lines[at : edit.old_start]
        run_lines = _with_end(run.lines[edit.new_start : edit.new_end], _end(mine.lines[0]))
        yield Overlap(mine.lines[edit.old_start : edit.old_end], run_lines)
        at = edit.old_end
    yield mine.lines[at:]


def _regions(my_edits: list[Edit], run_edits: list[Edit], length: int) -> list[list[int]]:
    """Where the base was edited, and by how many lines each side grew there. An empty one at its end comes last."""
    regions: list[list[int]] = []
    for edit, side in sorted([*((edit, 2) for edit in my_edits), *((edit, 3) for edit in run_edits)]):
        if not regions or edit.old_start > regions[-1][1]:
            regions.append([edit.old_start, edit.old_end, 0, 0])
        regions[-1][1] = max(regions[-1][1], edit.old_end)
        regions[-1][side] += (edit.new_end - edit.new_start) - (edit.old_end - edit.old_start)
    return [*regions, [length, length, 0, 0]]


def _settled_edits(old: Lines, new: Lines) -> list[Edit]:
    """Among repeated lines an edit fits in several places. Both sides must take the same, or it would be made twice.

    So each joins a neighbour that it can slide to, and otherwise goes as far down as it can.
    """
    waiting, settled = edits_between(old, new)[::-1], list[Edit]()
    while waiting:
        edit = waiting.pop()
        lines, start, end = (new, *edit[2:]) if edit.old_start == edit.old_end else (old, *edit[:2])
        if edit.old_start == edit.old_end or edit.new_start == edit.new_end:
            above = edit.old_start - settled[-1].old_end if settled else 0
            if settled and all(lines[start - step] == lines[end - step] for step in range(1, above + 1)):
                waiting.append(settled.pop()._replace(old_end=edit.old_end - above, new_end=edit.new_end - above))
                continue
            below = (waiting[-1].old_start if waiting else len(old)) - edit.old_end
            moved = next((step for step in range(below) if lines[start + step] != lines[end + step]), below)
            edit = Edit(*(place + moved for place in edit))
            if waiting and moved == below:
                waiting.append(waiting.pop()._replace(old_start=edit.old_start, new_start=edit.new_start))
                continue
        settled.append(edit)
    return settled


def _new_line_end(base: _Version, side: _Version, edits: list[Edit]) -> bytes:
    """The line end that `side` converted the whole file to, if it did."""
    ends = set(map(_end, side.lines)) - {b""}
    edited = {number for edit in edits for number in range(edit.old_start, edit.old_end)}
    kept = {_end(line) for number, line in enumerate(base.lines) if number not in edited} - {b""}
    return ends.pop() if len(ends) == 1 and kept - ends else b""


def _with_end(lines: Lines, end: bytes) -> Lines:
    return [line.rstrip(b"\r\n") + end if _end(line) else line for line in lines] if end else lines


def _end(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]
