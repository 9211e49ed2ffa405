"""Reading a file for the editor, and saving it again in the form that it had."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from helse_desktop.base.disk import replace_users_file
from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.base.text import Decoded, decode, format_size, read_text_file
from helse_desktop.service.exports import cells

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_LINE_LENGTH = 100_000
# In a Bash script some carriage returns, or all, are part of the text.
_LINE_ENDS = (re.compile(r"\r\n?|\n"), re.compile(r"\r*\n"), re.compile(r"\n"))


class UnencodableError(InputError):
    """The text holds a character that the file's encoding lacks."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    decoded: Decoded
    stamp: tuple[int, int] | None = None  # its time and size when it was read, or None if it was not there

    def is_changed_on_disk(self) -> bool:
        return _stamp(self.path) not in (self.stamp, None)

    def as_utf8(self) -> TextFile:
        return replace(self, decoded=replace(self.decoded, encoding="utf-8", mark=b""))


def read_file(path: Path) -> TextFile:
    if path.exists() and not path.is_file() and not path.is_dir():
        raise InputError(f"{path} is not an ordinary file.")  # Opening a pipe would wait for ever.
    stamp = _stamp(path)
    return _for_editor(path, read_text_file(path, _limit_for(path)), stamp)


def file_of_bytes(path: Path, data: bytes) -> TextFile:
    """A version of the file that is not on disk."""
    if len(data) > _limit_for(path):
        raise InputError(f"{path.name} is too large: the limit is {format_size(_limit_for(path))}.")
    return _for_editor(path, decode(data, path.name), None)


def _limit_for(path: Path) -> int:
    return cells.MAX_NOTEBOOK_BYTES if cells.is_notebook(path.name) else MAX_FILE_BYTES


def _for_editor(path: Path, decoded: Decoded, stamp: tuple[int, int] | None) -> TextFile:
    if cells.is_notebook(path.name):
        decoded = Decoded(cells.cells_text(decoded.original, path.name))
        if len(decoded.text) > MAX_FILE_BYTES:
            raise InputError(f"The cells of {path.name} are too long: the limit is {format_size(MAX_FILE_BYTES)}.")
    check_line_lengths(decoded.text, path.name)
    if "\r" in decoded.original or not decoded.encoding.startswith("utf"):
        from helse_desktop.service.exports.scripts import as_source, detect_language

        decoded = as_source(decoded, detect_language(decoded.text, path.name).language)
    return TextFile(path, decoded, stamp)


def check_line_lengths(text: str, name: str) -> None:
    if max(map(len, text.split("\n"))) > MAX_LINE_LENGTH:
        raise InputError(
            f"{name} has a line of more than {MAX_LINE_LENGTH:,} characters, which the editor cannot show.",
            "Run it from a terminal with `helse run`.",
        )


def save_file(file: TextFile, text: str, *, overwrite: bool = False) -> TextFile:
    """Write all of `text` or none of it. Raises ConflictError if something else has changed the file."""
    path, decoded = file.path, file.decoded
    if not overwrite and file.is_changed_on_disk():
        raise ConflictError(f"{path.name} has changed on disk since it was opened.")
    try:
        _write_whole(path.resolve(), bytes_to_save(file, text, _old_bytes(file)))
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise UnencodableError(f"{path.name} is saved as {decoded.encoding}, which has no {character!r}.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be saved: {error.strerror}.", "Your text is still in the editor.") from error
    return TextFile(path, replace(decoded, text=text), _stamp(path))


def bytes_to_save(file: TextFile, text: str, old_bytes: bytes) -> bytes:
    """A notebook keeps its metadata, and the outputs of each cell that has not changed."""
    if not cells.is_notebook(file.path.name):
        return encode_as_before(text, file.decoded, old_bytes)
    original = None
    with contextlib.suppress(InputError):
        original = cells.read_notebook(decode(old_bytes, file.path.name).original, file.path.name)
    notebook = cells.with_cells(text if cells.has_cells(text) else f"{cells.MARK}\n{text}", original)
    return cells.notebook_json(notebook).encode(errors="backslashreplace")


def _old_bytes(file: TextFile) -> bytes:
    with contextlib.suppress(OSError):
        if file.stamp is not None and not file.is_changed_on_disk():
            return file.path.read_bytes()
    return b""


def encode_as_before(text: str, decoded: Decoded, old_bytes: bytes) -> bytes:
    """In a file that mixes line ends, each line that was not edited keeps its own."""
    lines = text.split("\n")
    ends = [decoded.newline] * (len(lines) - 1) + [""]
    old = ""
    with contextlib.suppress(UnicodeError):
        old = old_bytes.removeprefix(decoded.mark).decode(decoded.encoding)
    line_end = next((each for each in _LINE_ENDS if each.sub("\n", old) == decoded.text), _LINE_ENDS[0])
    old_ends = line_end.findall(old)
    if set(old_ends) - {decoded.newline}:
        from rapidfuzz.distance import Indel

        for same in Indel.opcodes(line_end.split(old)[:-1], lines[:-1]).as_matching_blocks():
            ends[same.b : same.b + same.size] = old_ends[same.a : same.a + same.size]
    return decoded.mark + "".join(line + end for line, end in zip(lines, ends, strict=True)).encode(decoded.encoding)


def _write_whole(path: Path, data: bytes) -> None:
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(0, "it is read-only")  # Replacing it would get round that.
    replace_users_file(path, data)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
