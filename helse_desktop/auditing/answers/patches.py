"""Reads patches as assistants write them: unified diffs, search-and-replace blocks and `*** Begin Patch`.

A diff's line numbers and counts are so often wrong that nothing here goes by them. The libraries that read diffs do.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from helse_desktop.base.errors import InputError

KEPT, REMOVED, ADDED = " ", "-", "+"
SEARCH = re.compile(r"\s*(?:<{5,9} ?(?:SEARCH|ORIGINAL)>?|-{5,9} SEARCH)\s*$")
REPLACE = re.compile(r"\s*(?:>{5,9} ?(?:REPLACE|UPDATED)|\+{5,9} REPLACE)\s*$")
_DIVIDER = re.compile(r"\s*={5,9}\s*$")
_NO_FILE = ("/dev/null", "dev/null", "nul")
_GIT_HEADER = re.compile(r'diff --git ("a/.*"|a/.*|\S+) ("b/.*"|b/.*|\S+)$')
_ENVELOPE = re.compile(r"\*\*\* (Update File|Add File|Delete File|Move to): *(.+)")
_HUNK_HEADER = re.compile(r"@@(?: *-(\d{1,9})(?:,(\d{1,9}))?)?(?:[^@]*@@)?(.*)")
_IGNORED = re.compile(r"(?:(?:dis)?similarity index|(?:old|new) mode|Index:|diff -\S+) |={20}|\*\*\* (?:Begin|End) ")


class Line(NamedTuple):
    sign: str
    text: str


@dataclass
class Hunk:
    lines: list[Line] = field(default_factory=list)
    heading: str = ""  # what follows `@@`: the function that it is in
    start: int | None = None  # the index of its first line, by its own account
    final_newline: bool | None = None  # whether the file ends with one afterwards, if it says
    is_search: bool = False

    def side(self, without: str) -> list[str]:
        return [text for sign, text in self.lines if sign != without]


@dataclass
class Patch:
    """The changes to one file."""

    path: str = ""
    hunks: list[Hunk] = field(default_factory=list)
    old_path: str = ""  # when it renames the file
    creates: bool = False
    deletes: bool = False
    blob: str = ""  # the start of git's id for the content that it was made from
    unsupported: str = ""  # what else it does, which Helse cannot


def starts_diff(lines: Sequence[str], at: int = 0) -> bool:
    line = lines[at]
    return line.startswith(("diff --git ", "*** Begin Patch")) or _is_file_header(lines, at)


def is_patch(label: str, text: str) -> bool:
    lines = text.strip("\n").split("\n")
    if any(SEARCH.match(line) for line in [line for line in lines[:6] if line.strip()][:2]):
        return True
    if any(starts_diff(lines, at) for at in range(min(len(lines), 2))) or re.match(r"@@( .*)?$", lines[0]):
        return True
    return label in ("diff", "patch", "udiff") and any(line.startswith((ADDED, REMOVED)) for line in lines)


def read_patches(text: str) -> list[Patch]:
    """Raises InputError for one that is cut off or cannot be told apart."""
    lines = text.strip("\n").split("\n")
    patches = _read_searches(lines) if any(map(SEARCH.match, lines[:6])) else _read_diff(lines)
    if not patches:
        raise InputError("It changes no line.")
    return patches


def _read_searches(lines: list[str]) -> list[Patch]:
    from difflib import SequenceMatcher

    patches: list[Patch] = []
    name, inside = "", None
    for line in lines:
        if inside is None:
            if SEARCH.match(line):
                inside = list[str]()
            elif line.strip():
                name = line.strip()
        elif REPLACE.match(line):
            dividers = [at for at, text in enumerate(inside) if _DIVIDER.match(text)]
            if len(dividers) > 1:  # The others may be a heading's underline.
                dividers = [at for at in dividers if inside[at] == "=" * 7]
            if len(dividers) != 1:
                raise InputError("It needs exactly one ======= line between SEARCH and REPLACE.")
            old, new = inside[: dividers[0]], inside[dividers[0] + 1 :]
            hunk = Hunk(is_search=True)
            for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
                hunk.lines += [Line(KEPT if kind == "equal" else REMOVED, text) for text in old[start:end]]
                hunk.lines += [Line(ADDED, text) for text in new[new_start:new_end] if kind != "equal"]
            if not patches or name:
                patches.append(Patch(name))
            patches[-1].hunks.append(hunk)
            name, inside = "", None
        elif SEARCH.match(line):
            break
        else:
            inside.append(line)
    if inside is not None:
        raise InputError("It is cut off: its SEARCH has no >>>>>>> REPLACE line.")
    return patches


def _read_diff(lines: list[str]) -> list[Patch]:
    if lines[-2:-1] == ["-- "]:  # The signature of `git format-patch`.
        lines = lines[:-2]
    patches = [Patch()]
    at, awaits_names = 0, False
    while at < len(lines):
        line, patch = lines[at], patches[-1]
        if git := _GIT_HEADER.match(line):
            patches.append(_between(git[1], git[2]))
            awaits_names = True
        elif _is_file_header(lines, at):
            named = _between(line[4:], lines[at + 1][4:])
            if awaits_names and not patch.hunks:
                patch.path, patch.creates, patch.deletes = named.path, named.creates, named.deletes
            else:
                patches.append(named)
            at, awaits_names = at + 1, False
        elif envelope := _ENVELOPE.match(line):
            verb, path = envelope[1], envelope[2].strip()
            if verb == "Move to":
                patch.old_path, patch.path = patch.path, path
            else:
                patches.append(Patch(path, creates=verb == "Add File", deletes=verb == "Delete File"))
        elif header := _HUNK_HEADER.match(line):
            start = None if header[1] is None else int(header[1]) - (header[2] != "0")
            patch.hunks.append(Hunk(heading=header[3].strip(), start=start))
        elif not _IGNORED.match(line) and (patch.hunks or not _read_git_line(patch, line)):
            _add_line(patch, line)
        at += 1
    for patch in patches:
        patch.hunks = [hunk for hunk in patch.hunks if any(sign != KEPT for sign, _ in hunk.lines)]
        for hunk in patch.hunks:
            while hunk.lines[-1] == (KEPT, ""):  # The gap before the next hunk or file.
                hunk.lines.pop()
    return [each for each in patches if each.hunks or each.creates or each.deletes or each.old_path or each.unsupported]


def _add_line(patch: Patch, line: str) -> None:
    if not patch.hunks:
        patch.hunks.append(Hunk())
    hunk = patch.hunks[-1]
    if line.startswith("\\ ") and hunk.lines:
        hunk.final_newline = hunk.lines[-1].sign == REMOVED
    elif line.startswith((KEPT, REMOVED, ADDED, "\xa0")):
        hunk.lines.append(Line(line[0].replace("\xa0", KEPT), line[1:]))
    else:
        hunk.lines.append(Line(ADDED if patch.creates and line else KEPT, line))


def _read_git_line(patch: Patch, line: str) -> bool:
    if index := re.match(r"index ([0-9a-f]+)\.\.", line):
        patch.blob = index[1]
    elif line.startswith("rename from "):
        patch.old_path = _unquoted(line.removeprefix("rename from "))
    elif line.startswith("rename to "):
        patch.path = _unquoted(line.removeprefix("rename to "))
    elif line.startswith(("Binary files ", "GIT binary patch")):
        patch.unsupported = "changes a binary file"
    elif line.startswith(("copy from ", "copy to ")):
        patch.unsupported = "copies a file"
    elif mode := re.match(r"(new|deleted) file mode (\d+)", line):
        patch.creates, patch.deletes = mode[1] == "new", mode[1] == "deleted"
        patch.unsupported = "" if mode[2].startswith("100") else "changes a link or a submodule"
    else:
        return False
    return True


def _is_file_header(lines: Sequence[str], at: int) -> bool:
    return lines[at].startswith("--- ") and at + 1 < len(lines) and lines[at + 1].startswith("+++ ")


def _between(old: str, new: str) -> Patch:
    """Two different names are no rename: `--- app.py.orig` and `+++ app.py` mean one file."""
    old, new = (_unquoted(re.split(r"\t| +\d{4}-\d\d-\d\d| +\(", name.strip())[0]) for name in (old, new))
    creates, deletes = old.lower() in _NO_FILE, new.lower() in _NO_FILE
    path = old if deletes or new.removeprefix(old) in (".new", ".fixed", ".modified") else new
    has_prefixes = (creates or old.startswith("a/")) and (deletes or new.startswith("b/"))
    return Patch(path[2:] if has_prefixes else path, creates=creates, deletes=deletes)


def _unquoted(name: str) -> str:
    """Git puts an unusual name in quotes, with its bytes in octal."""
    if not re.fullmatch(r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\["\\t])*"', name):
        return name
    return (
        codecs.decode(name[1:-1].encode(errors="replace"), "unicode_escape").encode("latin-1").decode(errors="replace")
    )
