"""Text as people really save it, and untrusted text made fit to show."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.errors import InputError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch, CharsetMatches

# Given every encoding to choose from, the library takes a few words of cp1252 for Chinese or Czech.
_NARROW_ENCODINGS = ["utf_8", "cp1252", "latin_1"]
_WIDE_ENCODINGS = ["utf_16_le", "utf_16_be"]
_MARKED_ENCODINGS = ["utf_16", "utf_32"]
_BINARY = re.compile("[\0-\x06\x0e-\x19\x1c-\x1f]")
_HIDDEN = re.compile(
    "[\0-\x08\x0a-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff"
    "\U000e0000-\U000e007f]"
)


@dataclass(frozen=True)
class Decoded:
    """A file's text with `\\n` line ends, and what it takes to save it again in the same form."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"
    original: str = ""  # the text with the line ends that it had

    def encode(self, text: str) -> bytes:
        """Raises UnicodeEncodeError when `text` holds a character that the encoding lacks."""
        return self.mark + text.replace("\n", self.newline).encode(self.encoding)


def decode(data: bytes, name: str) -> Decoded:
    """Decode a text file, whatever its byte-order mark, encoding and line ends. `name` is for the error."""
    if data.isascii() and not _BINARY.search(text := data.decode()):  # Most files, and the library is slow to load.
        return _decoded(text, "utf-8", b"")
    for match in _readings(data, _MARKED_ENCODINGS + (_WIDE_ENCODINGS if b"\0" in data else _NARROW_ENCODINGS)):
        if _is_text(match):
            encoding = codecs.lookup(match.encoding).name
            if match.encoding in _MARKED_ENCODINGS:  # Saving keeps the order of its bytes.
                encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
            return _decoded(str(match), encoding, "\ufeff".encode(encoding) if match.bom else b"")
    raise InputError(f"{name} is a binary file, not text.", "Choose a text file, saved as UTF-8 if you can.")


def _decoded(text: str, encoding: str, mark: bytes) -> Decoded:
    first_end = re.search(r"\r\n?|\n", text)
    return Decoded(normalise_newlines(text), encoding, mark, first_end[0] if first_end else "\n", text)


def decode_line(data: bytes) -> str:
    """Any bytes as text, with none left out."""
    return data.decode(_readings(data, _NARROW_ENCODINGS)[0].encoding)


def read_text_file(path: Path, max_bytes: int) -> Decoded:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}.", "Check its name.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder, not a file.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > max_bytes:
        raise InputError(f"{path} is too large: the limit is {format_size(max_bytes)}.")
    return decode(data, str(path))


def normalise_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _readings(data: bytes, encodings: list[str]) -> CharsetMatches:
    from charset_normalizer import from_bytes

    # Code and logs look like noise to its statistics. With no sample to judge, valid UTF-8 is always taken as UTF-8.
    return from_bytes(data, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False)


def _is_text(match: CharsetMatch) -> bool:
    text = str(match)
    if match.encoding in _WIDE_ENCODINGS and len(text.encode("latin-1", "ignore")) < 0.6 * len(text):
        return False  # Nearly any binary file is valid UTF-16, and reads as Chinese.
    return "\0" not in text and len(_BINARY.findall(text, 0, 8192)) <= 8


def printable(untrusted_text: str, *, keep_newlines: bool = False) -> str:
    """Spell out control, invisible and direction-changing characters, so that they cannot act on a display."""

    def spell(match: re.Match[str]) -> str:
        character = match[0]
        if character == "\n" and keep_newlines:
            return character
        if "\udc80" <= character <= "\udcff":  # a byte of a file name that is not UTF-8
            return f"\\x{ord(character) - 0xDC00:02x}"
        return character.encode("unicode_escape").decode()

    return _HIDDEN.sub(spell, untrusted_text)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_size(size_bytes: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size_bytes < 1024 or unit == "GB":
            break
        size_bytes /= 1024
    digits = 1 if size_bytes < 10 and size_bytes != int(size_bytes) else 0
    return "1 byte" if (size_bytes, unit) == (1, "bytes") else f"{size_bytes:.{digits}f} {unit}"


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f}".removesuffix(".0") + " s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def some_paths(paths: Sequence[str], most: int = 3) -> str:
    """The first few paths, fit to show in a message."""
    shown = ", ".join(printable(shorten(path, 120)) for path in paths[:most])
    return shown + (f" and {len(paths) - most:,} more" if len(paths) > most else "")
