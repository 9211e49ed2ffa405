"""Reading a stored output, or the start of a long one."""

from __future__ import annotations

import base64
import binascii
import contextlib
import filecmp
import posixpath
import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import decode, printable
from helse_desktop.files.outputs.keeping import MAX_FILE_BYTES
from helse_desktop.files.outputs.saving import stored_file
from helse_desktop.model.artifact import Artifact

_SHOWN_FIGURE = re.compile(r"figure-\d+\.png")


def without_repeats(artifacts: Sequence[Artifact]) -> tuple[Artifact, ...]:
    """For people: a figure that the script also saved is listed under the script's name alone. Programs get both."""
    shown = [each for each in artifacts if _SHOWN_FIGURE.fullmatch(each.name)]
    saved: dict[int, Artifact] = {}  # by size, so that a figure is compared with one file at most
    repeats = set()
    with contextlib.suppress(HelseError, OSError):  # Whoever opens it is told what is wrong.
        for each in artifacts if shown else ():
            if each.media_type == "image/png" and not _SHOWN_FIGURE.fullmatch(each.name):
                saved[stored_file(each).stat().st_size] = each
        for each in shown if saved else ():
            path = stored_file(each)
            if (twin := saved.get(path.stat().st_size)) and filecmp.cmp(path, twin.path, shallow=False):
                repeats.add(each)
    return tuple(each for each in artifacts if each not in repeats)


def read_start(artifact: Artifact, max_bytes: int = MAX_FILE_BYTES) -> tuple[bytes, int]:
    """Its first bytes, and its whole size."""
    path = stored_file(artifact)
    try:
        with path.open("rb") as file:
            return file.read(max_bytes), path.stat().st_size
    except OSError as error:
        raise InputError(f"{printable(artifact.name)} cannot be read: {error.strerror}.") from error


def text_of(data: bytes, *, is_cut: bool) -> str:
    """Raises InputError for binary data. A cut may have fallen inside a character."""
    if is_cut and b"\0" not in data:
        data = data.rstrip(bytes(range(0x80, 0x100))) or data
    return decode(data, "This").text


def picture_named(untrusted_source: str, page: Artifact, artifacts: Iterable[Artifact]) -> bytes | None:
    """A page's picture, if it is written into the page or is another output of the same run. Nothing else is read."""
    head, comma, rest = untrusted_source.strip().partition(",")
    if comma and head.startswith("data:image/") and head.endswith(";base64"):
        try:
            return base64.b64decode(unquote(rest))
        except (binascii.Error, ValueError):
            return None
    name = posixpath.normpath(posixpath.join(posixpath.dirname(page.name), unquote(untrusted_source)))
    return next((read_start(artifact)[0] for artifact in artifacts if artifact.name == name), None)
