"""The project with an answer's files and patches laid over it, one block after another."""

from __future__ import annotations

import contextlib
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from helse_desktop.auditing.answers.blocks import Block
from helse_desktop.auditing.answers.elisions import first_elision, lost_definition
from helse_desktop.auditing.answers.entry import language_of
from helse_desktop.auditing.answers.names import Extent, Naming, extension_of, in_comment
from helse_desktop.auditing.answers.patches import ADDED, Patch
from helse_desktop.auditing.answers.paths import ProjectFiles, shared_lines
from helse_desktop.auditing.answers.placing import encoded, place
from helse_desktop.auditing.answers.understanding import Item, Use
from helse_desktop.auditing.spaces import NO_BREAK, with_plain_spaces
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import Decoded, count, decode, printable, some_paths

MAX_FILES = 500
_TOO_MANY = f"An answer may change at most {MAX_FILES} files."
_MOST_SEARCHED = 2000
# The marks that start a comment, where one of the usual ones would be an error or would show.
_MARKS = {
    ".json": (),
    ".csv": (),
    ".md": ("<!--",),
    ".xml": (),
    ".svg": (),
    ".php": (),
    ".css": ("/*",),
    ".html": ("<!--", "{#"),
    ".vue": ("<!--",),
    ".svelte": ("<!--",),
    ".py": ("#",),
    ".yml": ("#",),
    ".yaml": ("#",),
    ".toml": ("#",),
    ".sh": ("#",),
    ".js": ("//", "/*"),
    ".ts": ("//", "/*"),
    ".txt": (),
}


class Draft:
    def __init__(self, files: ProjectFiles) -> None:
        self.edits: dict[str, bytes | None] = {}
        self.lines: dict[str, range] = {}  # where the answer has each file: all its lines, or the first of its patch
        self._files = files

    def read(self, path: str) -> bytes | None:
        return self.edits[path] if path in self.edits else self._files.read(path)

    def has(self, untrusted_path: str) -> bool:
        with contextlib.suppress(InputError):
            return self.read(self._files.resolve(untrusted_path)) is not None
        return False

    def add_files(self, block: Block, name: Naming, *, is_chosen: bool) -> Iterator[Item]:
        sections = list(_sections(block, name, is_chosen=is_chosen))
        if len(sections) > MAX_FILES:
            yield Item(block.number, Use.REFUSED, name.path, _TOO_MANY)
            return
        for line, naming, text in sections:
            try:
                yield self._add_file(block.number, line, naming, text)
            except InputError as error:
                is_meant = naming.extent >= Extent.FILE
                yield Item(block.number, Use.REFUSED if is_meant else Use.LEFT_OUT, naming.path, str(error))

    def add_patch(self, block: Block, patch: Patch) -> Item:
        try:
            return self._add_patch(block, patch)
        except InputError as error:
            return Item(block.number, Use.REFUSED, patch.path, str(error))

    def _add_file(self, number: int, line: int, name: Naming, text: str) -> Item:
        path = self._files.resolve(name.path)
        old, shown = self.read(path), printable(path)
        file = decode(old, shown) if old else Decoded("")
        if (gap := first_elision(text, file.text)) and old:
            problem = f'The answer leaves out part of {shown} ("{printable(gap)}"), so it cannot replace the file.'
            return Item(number, Use.REFUSED, path, f"{problem} Ask for the whole file, or for a diff.")
        if old and _is_a_part(text, name.extent, file.text):
            return Item(number, Use.LEFT_OUT, path, f"It looks like a part of {shown}, and not the whole file.")
        if old and extension_of(path) == ".py" and (lost := lost_definition(text, file.text)):
            problem = f"The answer's {shown} uses {printable(lost)} but leaves it out, so it cannot replace the file."
            return Item(number, Use.REFUSED, path, f"{problem} Ask for the whole file, or for a diff.")
        if text.lstrip("\n")[:1] in (" ", "\t") and name.extent is not Extent.PART:
            text = textwrap.dedent(text)
        data = encoded(file, _with_plain_spaces(text, path).replace("\n", file.newline), shown)
        remark = f'{shown} is not complete: it has the line "{printable(gap)}".' if gap else ""
        if old is None and not gap and name.extent is Extent.PART:
            remark = f"The project has no {shown} to add this to, so it becomes the whole file."
        if path in self.edits and data != old:
            remark = f"It takes the place of the answer's earlier version of {shown}."
        self._set(path, data, range(line, line + max(1, text.count("\n"))))
        use = Use.NEW if old is None else Use.SAME if old == data else Use.REPLACED
        return Item(number, use, path, remark, starts_afresh=shared_lines(old or b"", text) < 0.5)

    def _add_patch(self, block: Block, patch: Patch) -> Item:
        if patch.unsupported:
            raise InputError(f"The patch for {printable(patch.path)} {patch.unsupported}, which Helse cannot do.")
        path = self._files.resolve(patch.path) if patch.creates or patch.old_path else self._target(patch)
        source = self._files.resolve(patch.old_path) if patch.old_path else path
        patch, shown, old = replace(patch, path=path), printable(path), self.read(source)
        only_adds = all(sign == ADDED for hunk in patch.hunks for sign, _ in hunk.lines)
        if old is None and (patch.deletes or (source != path and self.read(path) is not None)):
            return Item(block.number, Use.SAME, path, f"{printable(source)} is gone already.")
        if old is None and (source != path or not only_adds):
            raise InputError(f"The patch changes {printable(source)}, and the project has no such file.")
        data, already = place(patch, b"" if patch.creates else old or b"") if patch.hunks else (old or b"", 0)
        if NO_BREAK in block.text and data and (old is None or NO_BREAK not in decode(old or b" ", shown).text):
            file = decode(data, shown)
            data = encoded(file, _with_plain_spaces(file.original, path), shown)
        if (patch.creates and old and old != data) or (source != path and self.read(path) is not None):
            raise InputError(f"The patch creates {shown}, and the project has that file already.")
        at = range(block.line, block.line + 1)
        if patch.deletes or source != path:
            self._set(source, None, at)
        if patch.deletes:
            return Item(block.number, Use.DELETED, path)
        self._set(path, data, at)
        if source != path:
            return Item(block.number, Use.RENAMED, path, f"It was {printable(source)}.")
        remark = f"{shown} has {count(already, 'change')} of the patch already." if already else ""
        return Item(block.number, Use.NEW if old is None else Use.SAME if old == data else Use.PATCHED, path, remark)

    def _target(self, patch: Patch) -> str:
        """The file that a patch names. If the name is only the end of a path, or missing, the one that it fits."""
        path = self._files.resolve(patch.path) if patch.path else ""
        if path and (self.read(path) is not None or patch.deletes):
            return path
        known = dict.fromkeys((*self.edits, *self._files.paths()))
        bare = re.sub(r"^[ab]/", "", path)
        alike = [
            each for each in known if not path or f"/{each}".endswith(f"/{bare}") or each == path.partition("/")[2]
        ]
        anchors = [line.strip() for hunk in patch.hunks for line in hunk.side(without=ADDED) if line.strip()]
        if not anchors and path:
            return path
        if path and len(alike) == 1:
            return self._files.resolve(alike[0])
        anchor = max(anchors, key=len, default="").encode(errors="replace")
        fitting = [each for each in alike[:_MOST_SEARCHED] if anchor and self._fits(patch, each, anchor)]
        if len(fitting) > 1:
            raise InputError(f"The patch fits more than one file: {some_paths(fitting)}.")
        if not fitting and not path:
            raise InputError("The patch names no file, and fits none of the project's.")
        return fitting[0] if fitting else path

    def _fits(self, patch: Patch, path: str, anchor: bytes) -> bool:
        try:
            data = self.read(self._files.resolve(path)) or b""
            return anchor in data and place(patch, data) is not None
        except InputError as error:
            return "more than one place" in error.problem

    def _set(self, path: str, data: bytes | None, lines: range) -> None:
        if len(self.edits) >= MAX_FILES and path not in self.edits:
            raise InputError(_TOO_MANY)
        for other, content in self.edits.items():
            if None not in (data, content) and (other.startswith(f"{path}/") or path.startswith(f"{other}/")):
                raise InputError(f"{printable(min(path, other))} cannot be both a file and a folder.")
        self.lines[path] = lines
        self.edits[path] = data


def _with_plain_spaces(text: str, path: str) -> str:
    language = language_of(path)
    return with_plain_spaces(text, language) if language else text


def _is_a_part(text: str, extent: Extent, old: str) -> bool:
    if extent is Extent.ALL:
        return False
    kept = shared_lines(old.encode(), text)
    if extent is Extent.PART:
        return kept < 0.8
    if extent is Extent.UNSAID:
        return kept < 0.5
    body = re.sub(r"\A(?:(?:#|//).*\n|\n)*", "", text)
    is_much_shorter = old.count("\n") >= 10 and text.count("\n") < old.count("\n") / 2
    return is_much_shorter or (body[:1] in (" ", "\t") and old[:1] not in (" ", "\t") and kept < 0.5)


def _sections(block: Block, name: Naming, *, is_chosen: bool) -> Iterator[tuple[int, Naming, str]]:
    """One block can hold several files, each under a comment with its name."""
    lines = block.text.removesuffix("\n").split("\n") if block.text else []
    starts = [(0, name)]
    if lines and in_comment(lines[0], block.label)[0] and not is_chosen:
        for at, line in enumerate(lines[2:], 2):
            if not lines[at - 1].strip() and line == line.lstrip() and (path := in_comment(line, block.label)[0]):
                starts.append((at, name._replace(path=path)))
    for (start, naming), (end, _) in zip(starts, [*starts[1:], (len(lines) + 1, name)], strict=True):
        own = lines[start : end - 1]
        commented, mark = in_comment(own[0], block.label) if own else ("", "")
        marks = _MARKS.get(extension_of(naming.path), ("#", "//", "--", ";", "%", "/*", "<!--"))
        if commented and (not mark.startswith(marks) or "".join(own[1:2]).startswith("#!")):
            own, start = own[1:], start + 1
        yield block.line + start, naming, "".join(f"{line}\n" for line in own)
