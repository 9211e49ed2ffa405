"""File names that a run chose, made safe to use on any system."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Iterator

from helse_desktop.base.text import printable

_MAX_NAME_BYTES = 180
_MAX_DEPTH = 6
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def safe_path(untrusted_path: str) -> str:
    """A relative path that stays below its folder, names nothing hidden, and shows as what it is."""
    parts = [part for part in untrusted_path.split("/") if part.strip(". ")]
    return "/".join(map(_safe_name, parts[-_MAX_DEPTH:])) or "output"


def numbered(path: str) -> Iterator[str]:
    """`plot.png`, then `plot-2.png`, and so on."""
    stem, extension = posixpath.splitext(path)
    yield path
    for number in itertools.count(2):
        yield f"{stem}-{number}{extension}"


def _safe_name(untrusted_name: str) -> str:
    name = "".join(c if printable(c) == c and c not in '<>:"\\|?*\t' else "_" for c in untrusted_name)
    stem, extension = posixpath.splitext(name)
    if len(name.encode()) > _MAX_NAME_BYTES:
        extension = extension if len(extension.encode()) < 20 else ""
        name = stem.encode()[: _MAX_NAME_BYTES - 20].decode(errors="ignore") + extension
    name = name.strip(" ").rstrip(". ") or "_"
    return f"_{name}" if name.startswith((".", "-")) or _RESERVED.match(name) else name
