"""What a workspace, workflow or storage may be called, and which paths lie inside a workspace."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.files.scanning import MAX_DEPTH, MAX_PATH_BYTES
from helse_desktop.files.tree import is_plain_path

MAX_NAME_LENGTH = 64
_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9_-])?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_RULE = "Use letters from A to Z, digits, - _ and . and begin with a letter or a digit, as in sales-2026."
_IN_BOX = re.compile(r"(?:~|\$HOME|/home/sandbox)/workspace(?:/|$)")


def checked_name(raw: str, noun: str) -> str:
    """A name is a folder here and in a bucket, so it must mean the same on every system."""
    name = raw.strip()
    shown = printable(name[:MAX_NAME_LENGTH])
    if not name:
        raise InputError(f"The {noun} needs a name.", _RULE)
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"A {noun}'s name can have at most {MAX_NAME_LENGTH} characters.", "Choose a shorter one.")
    if "/" in name or "\\" in name or name in (".", "..", "~"):
        raise InputError(f'"{shown}" is a path, and a {noun} needs a name.', _RULE)
    if not _NAME.fullmatch(name) or _WINDOWS_DEVICE.fullmatch(name):
        raise InputError(f'"{shown}" cannot be the name of a {noun}.', _RULE)
    return name


def no_such(noun: str, name: str, known: Iterable[str], fix: str) -> InputError:
    import difflib

    similar = difflib.get_close_matches(name, list(known), n=1, cutoff=0.8)
    return InputError(f"There is no {noun} {name}.", f"Did you mean {similar[0]}?" if similar else fix)


def is_storable(path: str) -> bool:
    try:
        encoded = os.fsencode(path)
    except UnicodeError:
        return False
    parts = encoded.split(b"/")
    fits = len(encoded) <= MAX_PATH_BYTES + 256 and len(parts) <= MAX_DEPTH + 1 and max(map(len, parts)) <= 255
    return fits and is_plain_path(path)


def checked_path(untrusted_path: str) -> str:
    """A path from the top of a workspace, which is "". It may be written as the box sees it."""
    path = untrusted_path[found.end() :] if (found := _IN_BOX.match(untrusted_path)) else untrusted_path
    parts = [part for part in path.split("/") if part not in ("", ".")]
    shown = printable(untrusted_path[:200])
    if path.startswith(("/", "~/")) or ".." in parts:
        raise InputError(f"{shown} is not inside the workspace.", "Give a path from its top, such as uploads/a.csv.")
    if parts and not is_storable("/".join(parts)):
        raise InputError(f"{shown} cannot be a file's path.", "Use a shorter, plainer one.")
    return "/".join(parts)
