"""A change set as a patch that `git apply` accepts."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import string
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from helse_desktop.base.text import printable
from helse_desktop.files.change_set import Entry, EntryKind, FileChange, is_file, is_folder
from helse_desktop.files.line_diff import Hunk, LineDiff, diff_of
from helse_desktop.store.blobs import Blobs

# Git itself leaves a space before a slash unquoted, and then cannot read the header back.
_NEEDS_QUOTES = re.compile(rb'[^ -~]|["\\]| (?=/|$)')
_ESCAPES = {b'"': b'\\"', b"\\": b"\\\\", b"\n": b"\\n", b"\t": b"\\t", b"\r": b"\\r"}
_GIT_FOLDER = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:[/\\:]|$)", re.IGNORECASE)
_LENGTH_LETTERS = (string.ascii_uppercase + string.ascii_lowercase).encode()
_NO_OBJECT = b"0" * 40


def patch_lines(changes: Iterable[FileChange], blobs: Blobs, *, number_hunks: bool = False) -> Iterator[bytes]:
    """What git cannot express or refuses to write comes last, as comments, so the patch still tells everything."""
    comments: list[Iterable[bytes]] = []
    for change in changes:
        why = _why_git_cannot(change, blobs)
        if words := "; ".join(filter(None, [*map(printable, change.metadata_in_words), why])):
            comments.append([b"%s %s: %s\n" % (change.kind.encode(), _quote(change.name), words.encode())])
        if why is not None:
            continue
        if _GIT_FOLDER.search(change.path) or _GIT_FOLDER.search(change.source):
            comments += [[b"Git does not write inside its own folder:\n"], _sections(change, blobs, number_hunks)]
        else:
            yield from _sections(change, blobs, number_hunks)
    yield from (b"# " + line for comment in comments for line in comment)


def _why_git_cannot(change: FileChange, blobs: Blobs) -> str | None:
    """None when it can, and "" when the change is to metadata alone."""
    before, after = change.before, change.after
    if before and after and change.old_path is None and change.has_same_content:
        if before.mode == after.mode:
            return "" if change.metadata_in_words else "replaced by one just like it"
        if is_folder(before) or _git_mode(before) == _git_mode(after):
            return f"mode {before.mode:o} to {after.mode:o}, which git does not track"
    if is_folder(before or after):
        return "an empty folder, which git does not track"
    if any(entry and is_file(entry) and not blobs.has(entry.content) for entry in (before, after)):
        return "one of its versions was not kept"
    return None


def _sections(change: FileChange, blobs: Blobs, number_hunks: bool) -> Iterator[bytes]:
    before, after = change.before, change.after
    if before and after and before.kind is not after.kind:  # To git, a file that became a link is two changes.
        yield from _sections(replace(change, after=None), blobs, number_hunks)
        yield from _sections(replace(change, before=None), blobs, number_hunks)
        return
    old_name, new_name = _quote("a/" + change.source), _quote("b/" + change.path)
    yield b"diff --git %s %s\n" % (old_name, new_name)
    if before and after:
        if _git_mode(before) != _git_mode(after):
            yield from (b"old mode %s\n" % _git_mode(before), b"new mode %s\n" % _git_mode(after))
        if change.old_path is not None:
            yield from (b"rename from %s\n" % _quote(change.old_path), b"rename to %s\n" % _quote(change.path))
        if before.content == after.content:
            return
    elif only := after or before:
        yield b"%s file mode %s\n" % (b"new" if after else b"deleted", _git_mode(only))
    is_link = not is_file(after or before)
    same_mode = b" " + _git_mode(after) if before and after and _git_mode(before) == _git_mode(after) else b""
    yield b"index %s..%s%s\n" % (_object_id(before, blobs), _object_id(after, blobs), same_mode)
    targets = (b"".join(_chunks(entry, blobs)) for entry in (before, after))
    if (diff := LineDiff.between(*targets) if is_link else diff_of(change, blobs)) is None:
        yield b"GIT binary patch\n"
        for entry in (after, before):  # The second half lets `git apply --reverse` work.
            yield from _literal(entry, blobs)
    elif diff.hunks:
        for mark, name, entry in ((b"---", old_name, before), (b"+++", new_name, after)):
            yield b"%s %s\n" % (mark, (name + b"\t" * (b" " in name)) if entry else b"/dev/null")
        for number, hunk in enumerate(diff.hunks, 1):
            yield hunk.header.encode() + (b" hunk %d\n" % number if number_hunks and not is_link else b"\n")
            yield from _hunk_lines(diff, hunk)


def _hunk_lines(diff: LineDiff, hunk: Hunk) -> Iterator[bytes]:
    runs, position = [], hunk.span.old_start
    for edit in hunk.edits:
        runs.append((b" ", diff.old[position : edit.old_start]))
        runs += [(b"-", diff.old[edit.old_start : edit.old_end]), (b"+", diff.new[edit.new_start : edit.new_end])]
        position = edit.old_end
    for mark, lines in [*runs, (b" ", diff.old[position : hunk.span.old_end])]:
        for line in lines:
            if line.endswith(b"\n"):
                yield mark + line
            else:
                yield from (mark + line + b"\n", b"\\ No newline at end of file\n")


def _literal(entry: Entry | None, blobs: Blobs) -> Iterator[bytes]:
    def packed() -> Iterator[tuple[bytes, bool]]:
        compressor = zlib.compressobj()
        yield from ((compressor.compress(chunk), False) for chunk in _chunks(entry, blobs))
        yield compressor.flush(), True

    yield b"literal %d\n" % (entry.size if entry else 0)
    waiting, width = b"", len(_LENGTH_LETTERS)
    for data, is_last in packed():
        waiting += data
        end = len(waiting) if is_last else len(waiting) - len(waiting) % width
        for start in range(0, end, width):
            piece = waiting[start : start + width]
            yield b"%c%s\n" % (_LENGTH_LETTERS[len(piece) - 1], base64.b85encode(piece, pad=True))
        waiting = waiting[end:]
    yield b"\n"


def _chunks(entry: Entry | None, blobs: Blobs) -> Iterable[bytes]:
    if entry is None:
        return ()
    return blobs.chunks(entry.content) if is_file(entry) else [os.fsencode(entry.content)]


def _object_id(entry: Entry | None, blobs: Blobs) -> bytes:
    if entry is None:
        return _NO_OBJECT
    hasher = hashlib.sha1(b"blob %d\0" % entry.size, usedforsecurity=False)
    for chunk in _chunks(entry, blobs):
        hasher.update(chunk)
    return hasher.hexdigest().encode()


def _git_mode(entry: Entry) -> bytes:
    if entry.kind is EntryKind.LINK:
        return b"120000"
    return b"100755" if entry.mode & 0o100 else b"100644"


def _quote(path: str) -> bytes:
    name = os.fsencode(path)
    if not _NEEDS_QUOTES.search(name):
        return name
    return b'"%s"' % _NEEDS_QUOTES.sub(lambda match: _ESCAPES.get(match[0], b"\\%03o" % match[0][0]), name)
