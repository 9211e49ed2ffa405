"""Places a patch in a file by its context. Every line that it does not change keeps its bytes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from helse_desktop.auditing.answers.elisions import first_elision, is_elision
from helse_desktop.auditing.answers.patches import ADDED, KEPT, REMOVED, Hunk, Line, Patch
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import Decoded, decode, printable, shorten

_LINE = re.compile(r"([^\r\n]*)(\r\n|\n|\r|$)")
_MOST_PLACES = 50
_MOST_COMPARED = 5_000_000  # lines of the file, times hunks
_ASK_AGAIN = "Ask for the whole file, or for a patch of the file as it is now."
# From the strictest to the loosest. The first that finds any place decides.
_COMPARISONS: tuple[tuple[Callable[[str], str], bool], ...] = (
    (str, False),
    (lambda text: text.replace("\xa0", " ").rstrip(), False),
    (lambda text: text.replace("\xa0", " ").strip(), False),
    (lambda text: text.replace("\xa0", " ").strip(), True),  # blank lines do not count
)


class Placed(NamedTuple):
    data: bytes
    already: int  # how many hunks the file held before


class _Row(NamedTuple):
    text: str
    end: str


_Place = dict[int, int]  # from the index of a hunk's line to that of the file's


def place(patch: Patch, data: bytes) -> Placed:
    """Raises InputError, which names the file and the hunk, unless each hunk fits in exactly one place."""
    name = printable(patch.path)
    file = decode(data, name) if data else Decoded("")
    rows = [_Row(*found) for found in _LINE.findall(file.original)[:-1]]
    if len(rows) * len(patch.hunks) > _MOST_COMPARED:
        problem = f"{len(patch.hunks):,} changes are too many to place in {name}, which has {len(rows):,} lines."
        raise InputError(problem, "Divide the patch.")
    blob = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
    is_exact = len(patch.blob) >= 7 and blob.startswith(patch.blob)  # Git made it from this very file.
    has_final_newline, size, already = not rows or bool(rows[-1].end), len(rows), 0
    for number, whole in enumerate(patch.hunks, 1):
        subject = f"Change {number} of {len(patch.hunks)} to {name}" if patch.hunks[1:] else f"The change to {name}"
        if rows and not is_exact and (gap := _gap_in(whole, file.text)):
            raise InputError(f'{subject} would put "{printable(gap)}" in the place of real code.', _ASK_AGAIN)
        for hunk in _without_gaps(whole, file.text):
            start = hunk.start + len(rows) - size if is_exact and hunk.start is not None else None
            if (changed := _with_hunk(rows, hunk, start, subject)) is None:
                already += 1
            else:
                rows = changed
        has_final_newline = has_final_newline if whole.final_newline is None else whole.final_newline
    ends = [row.end or file.newline for row in rows]
    if rows and not has_final_newline:
        ends[-1] = ""
    return Placed(encoded(file, "".join(row.text + end for row, end in zip(rows, ends, strict=True)), name), already)


def encoded(file: Decoded, text: str, name: str) -> bytes:
    try:
        return file.mark + text.encode(file.encoding)
    except UnicodeEncodeError as error:
        problem = f"{name} is saved as {file.encoding}, which has no {error.object[error.start]!a}."
        raise InputError(problem, "Save the file as UTF-8 first.") from error


def _gap_in(hunk: Hunk, text: str) -> str:
    removes = any(sign == REMOVED for sign, _ in hunk.lines)
    added = [line for sign, line in hunk.lines if sign == ADDED and line.strip() != "..."]
    return first_elision("\n".join(added), text) if removes and any(map(is_elision, added)) else ""


def _without_gaps(hunk: Hunk, text: str) -> Iterator[Hunk]:
    """Context such as `...` stands for any number of lines, so what is on each side is placed by itself."""

    def is_gap(line: Line) -> bool:
        if line.sign != KEPT or not is_elision(line.text, bare_dots=True):
            return False
        return not re.search(rf"(?m)^[ \t]*{re.escape(line.text.strip())}[ \t]*$", text)

    for gap, group in groupby(hunk.lines, is_gap):
        lines = list(group)
        if not gap and any(sign != KEPT for sign, _ in lines):
            yield replace(hunk, lines=lines)


def _with_hunk(rows: list[_Row], hunk: Hunk, start: int | None, subject: str) -> list[_Row] | None:
    """None if the rows have the change already."""
    texts, old = [row.text for row in rows], hunk.side(without=ADDED)
    if start is not None and 0 <= start <= len(rows) and texts[start : start + len(old)] == old:
        indexes = [at for at, line in enumerate(hunk.lines) if line.sign != ADDED]
        return _spliced(rows, hunk.lines, {at: start + offset for offset, at in enumerate(indexes)}, start)
    if not "".join(old).strip() and not (old and texts == old):
        new = hunk.side(without=REMOVED)
        if new and texts[-len(new) :] == new:
            return None
        if "".join(texts).strip() and not hunk.is_search:
            raise InputError(f"{subject} has no line of the file around it, so it has no place.", _ASK_AGAIN)
        return [*rows, *(_Row(text, "") for text in new)]
    for compared, skips_blanks in _COMPARISONS:
        places = _places(texts, hunk.lines, ADDED, compared, skips_blanks=skips_blanks)
        if len(places) > 1 and hunk.heading:
            places = [each for each in places if _is_under(texts, _first(each), hunk.heading)] or places
        if len(places) > 1:
            lines = ", ".join(str(_first(each) + 1) for each in places[:5]) + (" and more" if places[5:] else "")
            problem = f"{subject} fits in more than one place: at lines {lines}."
            raise InputError(problem, "Ask for the whole file, or for a patch with more lines around the change.")
        if places:
            done = _places(texts, hunk.lines, REMOVED, compared, skips_blanks=skips_blanks)
            if any({*places[0].values()} < {*each.values()} for each in done):
                return None
            if (lines_to_use := _indented(hunk.lines, places[0], texts)) is None:
                raise InputError(f"{subject} is indented in another way than the file.", _ASK_AGAIN)
            return _spliced(rows, lines_to_use, places[0], _first(places[0]))
    if (within := _within_a_line(rows, hunk, subject)) is not None:
        return within
    if _is_done(texts, hunk):
        return None
    known = {text.strip() for text in texts}
    missing = next((text.strip() for text in old if text.strip() and text.strip() not in known), "")
    reason = f'has no line "{printable(shorten(missing, 80))}"' if missing else "has those lines, but not in that order"
    raise InputError(f"{subject} fits nowhere: the file {reason}.", _ASK_AGAIN)


def _places(
    texts: Sequence[str], lines: Sequence[Line], without: str, compared: Callable[[str], str], *, skips_blanks: bool
) -> list[_Place]:
    own = [at for at, (sign, text) in enumerate(lines) if sign != without and (text.strip() or not skips_blanks)]
    theirs = [at for at, text in enumerate(texts) if text.strip()] if skips_blanks else range(len(texts))
    # As one text, the search takes linear time however often a line repeats.
    wanted = "\n" + "".join(f"{compared(lines[at].text)}\n" for at in own)
    whole = "\n" + "".join(f"{compared(texts[at])}\n" for at in theirs)
    places: list[_Place] = []
    found = whole.find(wanted) if own else -1
    while found >= 0 and len(places) < _MOST_PLACES:
        first = whole.count("\n", 0, found)
        places.append(dict(zip(own, theirs[first : first + len(own)], strict=True)))
        found = whole.find(wanted, found + 1)
    return places


def _first(found: _Place) -> int:
    return next(iter(found.values()))


def _is_done(texts: Sequence[str], hunk: Hunk) -> bool:
    """Whether the file holds the hunk's new side, and that says enough to be no accident."""
    signs = [sign for sign, text in hunk.lines if text.strip()]
    is_telling = ADDED in signs or (signs[:1] == signs[-1:] == [KEPT])
    return is_telling and len(_places(texts, hunk.lines, REMOVED, str.rstrip, skips_blanks=True)) == 1


def _is_under(texts: Sequence[str], at: int, heading: str) -> bool:
    """Whether `heading` starts one of the blocks that hold this line."""
    depth = None
    for text in reversed(texts[: at + 1]):
        if text.strip() and (depth is None or len(_indent(text)) < depth):
            if text.strip().startswith(heading):
                return True
            depth = len(_indent(text))
    return False


def _indent(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]


def _indented(lines: Sequence[Line], found: _Place, texts: Sequence[str]) -> list[Line] | None:
    """The lines, with the added ones indented as the file is. None if the hunk and the file do not agree on how."""

    def indents(sign: str) -> set[tuple[str, str]]:
        chosen = [at for at in found if lines[at].sign == sign and lines[at].text.strip()]
        return {(_indent(lines[at].text), _indent(texts[found[at]])) for at in chosen}

    pairs = indents(REMOVED) or indents(KEPT)
    lacks_the_sign = not indents(REMOVED) and all(theirs in (own, f" {own}") for own, theirs in pairs)
    if lacks_the_sign or all(own == theirs for own, theirs in pairs):
        return list(lines)
    own, theirs = min(pairs, key=lambda pair: len(pair[0]))
    if all(other.startswith(own) and theirs + other[len(own) :] == result for other, result in pairs):
        width = 0
    else:
        width = next((len(other) // len(result) for other, result in pairs if set(result) == {"\t"}), 0)
        if not width or any(result.replace("\t", " " * width) != other for other, result in pairs):
            return None
    if set(own) == {" "} and set(theirs) == {"\t"}:
        width = len(own) // len(theirs)

    def moved(text: str) -> str:
        indent = _indent(text)
        if width:
            return indent.replace(" " * width, "\t") + text.lstrip()
        if indent.startswith(own):
            return theirs + text[len(own) :]
        return theirs[: max(0, len(theirs) - len(own) + len(indent))] + text.lstrip()

    return [Line(sign, moved(text) if sign == ADDED and text.strip() else text) for sign, text in lines]


def _spliced(rows: list[_Row], lines: Sequence[Line], found: _Place, start: int) -> list[_Row]:
    result, at = rows[:start], start
    end = rows[min(start, len(rows) - 1)].end if rows else ""
    for index, (sign, text) in enumerate(lines):
        if sign == ADDED:
            result.append(_Row(text, end))
        elif index in found:
            result += rows[at : found[index] + (sign == KEPT)]
            at = found[index] + 1
            end = rows[at - 1].end
        elif at < len(rows) and not rows[at].text.strip():  # A blank line, where those did not count.
            result += rows[at : at + (sign == KEPT)]
            at += 1
    return result + rows[at:]


def _within_a_line(rows: list[_Row], hunk: Hunk, subject: str) -> list[_Row] | None:
    """A search may be for some words of a line."""
    old, new = hunk.side(without=ADDED), hunk.side(without=REMOVED)
    if not hunk.is_search or len(old) != 1 or len(new) != 1:
        return None
    pattern, replacement = re.compile(rf"(?<![\w.]){re.escape(old[0].strip())}(?![\w.])"), new[0].strip()
    found = [(at, match) for at, row in enumerate(rows) for match in pattern.finditer(row.text)]
    if len(found) > 1:
        raise InputError(f"{subject} fits in more than one place.", _ASK_AGAIN)
    if not found or (old[0].strip() in replacement and replacement in rows[found[0][0]].text):
        return None
    at, match = found[0]
    changed = rows[at]._replace(text=match.string[: match.start()] + replacement + match.string[match.end() :])
    return [*rows[:at], changed, *rows[at + 1 :]]
