"""Storing a run's outputs with it: only so many, only so large, and never with a secret's value in them."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count, format_size, printable
from helse_desktop.files.outputs.media import Kind, kind_of, media_type_of
from helse_desktop.files.outputs.names import numbered, safe_path
from helse_desktop.model.artifact import Artifact

MAX_FILES = 200
MAX_FILE_BYTES = 50 * 1024 * 1024
MAX_TOTAL_BYTES = 256 * 1024 * 1024

_MAX_NOTICES = 5


@dataclass(frozen=True)
class Candidate:
    untrusted_name: str
    size_bytes: int
    read: Callable[[], bytes]
    words: bytes = b""  # the text that a figure shows


@dataclass
class Kept:
    artifacts: list[Artifact] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def is_output(path: str, *, is_new: bool) -> bool:
    """New files are, and so is a picture that was drawn again. Caches and hidden files are not."""
    if any(part.startswith(".") or part in ("__pycache__", "node_modules") for part in path.split("/")):
        return False
    return is_new or kind_of(media_type_of(path)) is Kind.IMAGE


def keep(folder: Path, figures: Iterable[Candidate], files: Iterable[Candidate], redactor: Redactor) -> Kept:
    """When there are too many files, those that can be shown come first."""
    ranked = sorted(files, key=lambda file: kind_of(media_type_of(file.untrusted_name)) is Kind.OTHER)
    keeper = _Keeper(folder, redactor)
    for candidate in (*figures, *ranked[:MAX_FILES]):
        keeper.add(candidate)
    notices = keeper.kept.notices
    if len(notices) > _MAX_NOTICES:
        notices[_MAX_NOTICES:] = [f"The same goes for {count(len(notices) - _MAX_NOTICES, 'more output')}."]
    if len(ranked) > MAX_FILES:
        notices.append(f"The outputs hold {MAX_FILES} of the {len(ranked):,} new files. All are among the changes.")
    return keeper.kept


class _Keeper:
    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self.kept = Kept()
        self._folder = folder
        self._redactor = redactor
        self._room_bytes = MAX_TOTAL_BYTES
        self._taken: set[str] = set()

    def add(self, candidate: Candidate) -> None:
        wanted = safe_path(self._redactor.text(candidate.untrusted_name))
        try:
            data = self._content(candidate, wanted)
            name = next(name for name in numbered(wanted) if name.casefold() not in self._taken)
            self._write(self._folder / name, data)
        except (HelseError, OSError) as error:
            reason = f"{error.strerror}." if isinstance(error, OSError) else error.problem
            self.kept.notices.append(f"{printable(wanted)} is not among the outputs. {reason}")
            return
        self._taken.add(name.casefold())
        self._room_bytes -= len(data)
        self.kept.artifacts.append(Artifact(name, media_type_of(posixpath.basename(name)), str(self._folder / name)))

    def _content(self, candidate: Candidate, name: str) -> bytes:
        if candidate.size_bytes > MAX_FILE_BYTES:
            size, limit = format_size(candidate.size_bytes), format_size(MAX_FILE_BYTES)
            raise HelseError(f"It is {size}, and the limit is {limit}.")
        if candidate.size_bytes > self._room_bytes:
            raise HelseError(f"A run's outputs can add up to {format_size(MAX_TOTAL_BYTES)}.")
        data = candidate.read()
        if secrets := self._redactor.holds(data) or self._redactor.holds(candidate.words):
            if b"\0" in data or candidate.words:  # Taking bytes out of a binary file would only break it.
                raise HelseError(f"It holds the secret {', '.join(secrets)}.")
            self.kept.notices.append(f"The secret {', '.join(secrets)} is redacted in the output {printable(name)}.")
            return self._redactor.whole(data)
        return data

    def _write(self, path: Path, data: bytes) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            path.write_bytes(data)
        except OSError:
            if path.is_file():
                path.unlink()
            raise
