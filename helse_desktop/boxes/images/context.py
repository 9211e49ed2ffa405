"""The files that go into a build: those that the Dockerfile copies, less what is ignored or private.

Links are followed as Docker follows them, inside the project, so nothing outside it is ever read.
"""

from __future__ import annotations

import hashlib
import io
import os
import stat
import tarfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from helse_desktop.base.text import format_size, printable
from helse_desktop.boxes.images.dockerfile import CopySource, Dockerfile, DockerfileError
from helse_desktop.boxes.images.dockerignore import DockerIgnore, Parts, name_matches, split_path
from helse_desktop.files.exclusions import Exclusions

MAX_FILES = 100_000
MAX_BYTES = 2 << 30
PACKED_DOCKERFILE = ".helse.Dockerfile"
_MAX_LINKS = 40
_MAX_DEPTH = 200
_PRIVATE_FIX = "Keys, `.env` files, `.git` and what `.helseignore` names stay out. Give a run a key with --secret."


@dataclass(frozen=True)
class Context:
    dockerfile: Dockerfile
    entries: Mapping[str, os.stat_result]
    root: Path = Path()  # where the entries are
    definition: Path | None = None  # the project's file that it comes from
    skipped: tuple[str, ...] = ()  # what a devcontainer.json asks for, and does not get

    @property
    def name(self) -> str:
        return (self.definition or self.dockerfile.path).name

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(path for path, status in self.entries.items() if not stat.S_ISDIR(status.st_mode))

    def signature(self) -> str:
        """Changes whenever `digest` could, and costs no reading."""
        facts = [
            (path, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
            for path, status in self.entries.items()
        ]
        return hashlib.sha256(ascii((self.dockerfile.text, facts)).encode()).hexdigest()

    def digest(self, on_entry: Callable[[tarfile.TarInfo, IO[bytes] | None], None] | None = None) -> str:
        """Of the Dockerfile and each entry's name, kind and content. `on_entry` is given the very bytes that count."""
        whole = hashlib.sha256(self.dockerfile.text.encode() + b"\0")
        for path, status in self.entries.items():
            entry = tarfile.TarInfo(path)
            entry.mode, entry.mtime = stat.S_IMODE(status.st_mode), int(status.st_mtime)
            try:
                content = self._read(entry, status, on_entry or _drain)
            except OSError as error:
                if error.filename is None and error.errno is not None:
                    raise  # The failure is in writing the archive.
                raise _unreadable(self.dockerfile, path, error) from error
            whole.update(ascii((path, entry.type, entry.mode & stat.S_IXUSR, content)).encode())
        return whole.hexdigest()

    def pack(self, archive: IO[bytes], dockerfile_text: str, check_cancel: Callable[[], None]) -> str:
        """Write the context as a tar file, and return the digest of what was written."""
        with tarfile.open(fileobj=archive, mode="w") as tar:

            def add(entry: tarfile.TarInfo, content: IO[bytes] | None) -> None:
                check_cancel()
                tar.addfile(entry, content)

            digest = self.digest(add)
            # An engine reads these two and then, as they are ignored, keeps them from any COPY.
            ours = {PACKED_DOCKERFILE: dockerfile_text, ".dockerignore": f"{PACKED_DOCKERFILE}\n.dockerignore\n"}
            for name, text in ours.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(text.encode())
                tar.addfile(entry, io.BytesIO(text.encode()))
        archive.seek(0)
        return digest

    def _read(
        self, entry: tarfile.TarInfo, status: os.stat_result, use: Callable[[tarfile.TarInfo, IO[bytes] | None], None]
    ) -> str:
        path = self.root / entry.name
        if stat.S_ISREG(status.st_mode):
            flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
            with _HashingReader(io.FileIO(path, opener=lambda name, mode: os.open(name, mode | flags))) as file:
                entry.size = os.fstat(file.fileno()).st_size
                use(entry, file)
                return file.hash.hexdigest()
        if stat.S_ISLNK(status.st_mode):
            entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)
        else:
            entry.type = tarfile.DIRTYPE
        use(entry, None)
        return entry.linkname


class _HashingReader(io.BufferedReader):
    def __init__(self, raw: io.FileIO) -> None:
        super().__init__(raw)
        self.hash = hashlib.sha256()

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self.hash.update(data)
        return data


def _drain(_entry: tarfile.TarInfo, content: IO[bytes] | None) -> None:
    while content is not None and content.read(1 << 20):
        pass


def select_context(
    dockerfile: Dockerfile, ignore: DockerIgnore, exclusions: Exclusions, root: Path, above: Parts
) -> Context:
    selection = _Selection(dockerfile, ignore, exclusions, root, above)
    for source in dockerfile.sources:
        selection.add(source)
    return Context(dockerfile, {"/".join(path): status for path, status in sorted(selection.entries.items())}, root)


class _Selection:
    def __init__(
        self, dockerfile: Dockerfile, ignore: DockerIgnore, exclusions: Exclusions, root: Path, above: Parts
    ) -> None:
        self.entries: dict[Parts, os.stat_result] = {}
        self._dockerfile = dockerfile
        self._root, self._above = root, above
        self._ignore = ignore
        self._exclusions = exclusions
        self._size_bytes = 0
        self._visits = 0
        self._line = 0

    def add(self, source: CopySource) -> None:
        self._line, self._visits = source.line, 0
        try:
            problems = list(self._resolve((), split_path(source.pattern), _MAX_LINKS))
        except OSError as error:
            raise _unreadable(self._dockerfile, str(error.filename), error, source.line) from error
        if problems and not _is_pattern(source.pattern):
            problem, fix = problems[0]
            raise self._error(f"it copies {printable(source.pattern)}, which {problem}.", fix)

    def _resolve(self, folder: Parts, wanted: Parts, links_left: int) -> Iterator[tuple[str, str]]:
        """Take what `wanted` names under `folder`. Yields the reason and the fix for each thing that is not taken."""
        if not wanted:
            self._take_tree(folder)
            if folder and folder not in self.entries:
                yield "`.dockerignore` leaves out", "Take it out of `.dockerignore`, or copy something else."
            return
        names = [wanted[0]]
        if _is_pattern(wanted[0]):
            names = [name for name in os.listdir(self._root.joinpath(*folder)) if name_matches(wanted[0], name)]
        for path in ((*folder, name) for name in names):
            status = self._look_at(path)
            if status is None or links_left == 0 or (stat.S_ISREG(status.st_mode) and wanted[1:]):
                yield "is not in the project", "Add it, or correct its name. A link must stay inside the project."
            elif self._hides(path, status):
                yield "Helse never puts into a build", _PRIVATE_FIX
            elif stat.S_ISLNK(status.st_mode) and not self._ignore.ignores(path):
                self._take(path, status)
                target = os.readlink(self._root.joinpath(*path))
                start = "" if target.startswith("/") else "/".join(folder)
                yield from self._resolve(
                    (), (*split_path(f"{start}/{target}".lstrip("/")), *wanted[1:]), links_left - 1
                )
            elif stat.S_ISDIR(status.st_mode) or not wanted[1:]:
                yield from self._resolve(path, wanted[1:], links_left)

    def _take_tree(self, top: Parts) -> None:
        pending = [top]
        while pending:
            path = pending.pop()
            if path:
                status = self._look_at(path)
                if status is None or self._hides(path, status):
                    continue
                ignored = self._ignore.ignores(path)
                if not ignored:
                    self._take(path, status)
                if not stat.S_ISDIR(status.st_mode) or (ignored and not self._ignore.makes_exception_below(path)):
                    continue
            pending += [(*path, name) for name in os.listdir(self._root.joinpath(*path))]

    def _look_at(self, path: Parts) -> os.stat_result | None:
        """None for what does not exist, or cannot be sent: a socket, a pipe, a device."""
        self._visits += 1
        if self._visits > 4 * MAX_FILES or len(path) > _MAX_DEPTH:
            raise self._too_much("too many files or folders")
        try:
            status = self._root.joinpath(*path).lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) else None

    def _hides(self, path: Parts, status: os.stat_result) -> bool:
        return self._exclusions.covers("/".join((*self._above, *path)), is_folder=stat.S_ISDIR(status.st_mode))

    def _take(self, path: Parts, status: os.stat_result) -> None:
        if path in self.entries or path in ((".dockerignore",), (PACKED_DOCKERFILE,)):
            return
        if len(path) > 1 and path[:-1] not in self.entries:
            self._take(path[:-1], self._root.joinpath(*path[:-1]).lstat())
        self.entries[path] = status
        self._size_bytes += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if len(self.entries) > MAX_FILES:
            raise self._too_much(f"more than {MAX_FILES:,} files")
        if self._size_bytes > MAX_BYTES:
            raise self._too_much(f"more than {format_size(MAX_BYTES)}")

    def _too_much(self, amount: str) -> DockerfileError:
        return self._error(
            f"it copies {amount}.",
            "Copy only what the build needs, or name the rest in `.dockerignore`. Runs see the project anyway.",
        )

    def _error(self, problem: str, fix: str) -> DockerfileError:
        return DockerfileError(self._dockerfile.path, self._line, problem, fix)


def _is_pattern(text: str) -> bool:
    return any(character in text for character in "*?[")


def _unreadable(dockerfile: Dockerfile, path: str, error: OSError, line: int = 0) -> DockerfileError:
    return DockerfileError(
        dockerfile.path,
        line,
        f"it copies {printable(path)}, which cannot be read: {error.strerror or 'it is being written to'}.",
        "Make it readable, or name it in `.dockerignore`.",
    )
