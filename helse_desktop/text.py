"""Text as people really save it, and untrusted text made fit to show."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.errors import InputError

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CODING_LINE = re.compile(rb"(?:[^\n]*\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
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
    mark, encodings = _possible_encodings(data)
    for encoding in encodings:
        try:
            text = data[len(mark) :].decode(encoding)
        except (UnicodeError, LookupError):
            continue
        if "\0" in text or len(_BINARY.findall(text, 0, 8192)) > 8:
            break
        first_end = re.search(r"\r\n?|\n", text)
        return Decoded(normalise_newlines(text), encoding, mark, first_end[0] if first_end else "\n", text)
    raise InputError(f"{name} is a binary file, not text.", "Choose a text file, saved as UTF-8 if you can.")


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


def _possible_encodings(data: bytes) -> tuple[bytes, list[str]]:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return mark, [encoding]
    # UTF-16 without a mark: mostly ASCII, so every second byte is zero.
    even, odd = data[0:512:2], data[1:512:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros and zeros.count(0) > len(zeros) * 0.6 and letters.count(0) < len(letters) * 0.1:
            return b"", [encoding]
    declared = _CODING_LINE.match(data[:512])
    return b"", ["utf-8", *([declared[1].decode()] if declared else []), "cp1252"]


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
