"""The project's files that an audit read beside its script. An approval holds for these very bytes."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterable
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import Decoded, decode, read_text_file

MAX_MODULE_BYTES = 1024 * 1024


def read_module(path: Path) -> tuple[Decoded, str]:
    """Its text, and a digest of it. Raises InputError."""
    return _with_digest(read_text_file(path, MAX_MODULE_BYTES))


def module_of(data: bytes, name: str) -> tuple[Decoded, str]:
    if len(data) > MAX_MODULE_BYTES:
        raise InputError(f"{name} is too large.")
    return _with_digest(decode(data, name))


def _with_digest(file: Decoded) -> tuple[Decoded, str]:
    return file, hashlib.sha256(f"{file.encoding}:{file.original}".encode(errors="surrogatepass")).hexdigest()


def changed_modules(read: Iterable[tuple[str, str]], root: Path) -> list[str]:
    """Those of `Audit.modules` that are different under `root`. One that a run does not get cannot run either."""
    return [name for name, digest in read if (root / name).is_file() and _digest_of(root / name) != digest]


def _digest_of(path: Path) -> str:
    with contextlib.suppress(InputError):
        return read_module(path)[1]
    return ""
