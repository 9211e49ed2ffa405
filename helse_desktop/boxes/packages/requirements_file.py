"""A project's requirements.txt. It is the project's word, so it may name packages but never where they come from."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from helse_desktop.auditing.project_view import Changed
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, decode, format_size, printable
from helse_desktop.boxes.packages.requirements import MAX_PACKAGES, is_local_path, python_requirement, quoted
from helse_desktop.files.exclusions import Exclusions

FILE_NAME = "requirements.txt"

_MAX_BYTES = 2 * 1024 * 1024
_MAX_FILES = 20
_MAX_NOTICES = 10
_COMMENT = re.compile(r"(?:^|\s)#.*")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_TRAILING_OPTION = re.compile(r"\s--[a-z]")
_SOURCE_OPTIONS = ("-i", "--index-url", "--pypi-url", "--extra-index-url", "-f", "--find-links")


@dataclass
class Requirements:
    packages: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def find_requirements_file(project: Path) -> str | None:
    try:
        return min((name for name in os.listdir(project) if name.lower() == FILE_NAME), key=str.swapcase, default=None)
    except OSError:
        return None


def read_requirements(
    project: Path, own_sources: Collection[str] = (), changed: Mapping[str, Changed] | None = None
) -> Requirements:
    """`own_sources` are the indexes in the person's own settings, which the file is free to repeat.

    `changed` is what earlier steps have made of the project's files.
    """
    name = find_requirements_file(project) or (FILE_NAME if changed and changed.get(FILE_NAME) else None)
    if name is None:
        raise InputError(f"The project {printable(str(project))} has no {FILE_NAME}.", "Name packages with --with.")
    reader = _Reader(project.resolve(), {source.rstrip("/") for source in own_sources}, changed or {})
    reader.read(name, "The project")
    found = reader.found
    if len(found.notices) > _MAX_NOTICES:
        found.notices[_MAX_NOTICES:] = [f"{count(len(found.notices) - _MAX_NOTICES, 'more line')} left out."]
    if reader.has_hashes:
        found.notices.append(f"The hashes and other per-package options in {name} are not used.")
    if not found.packages:
        found.notices.append(f"{name} names no package to install.")
    return found


class _Reader:
    def __init__(self, project: Path, own_sources: Collection[str], changed: Mapping[str, Changed]) -> None:
        self._changed = changed
        self.found = Requirements()
        self.has_hashes = False
        self._project = project
        self._own_sources = own_sources
        self._exclusions = Exclusions(project)
        self._files: set[Path] = set()

    def read(self, untrusted_path: str, named_by: str) -> None:
        path = self._locate(untrusted_path, named_by)
        if path in self._files:
            return
        self._files.add(path)
        if len(self._files) > _MAX_FILES:
            raise InputError(f"{FILE_NAME} includes more than {_MAX_FILES} files.")
        name = printable(untrusted_path)
        try:
            if callable(of_a_step := self._changed.get(path.relative_to(self._project).as_posix())):
                data = of_a_step(_MAX_BYTES + 1)
            else:
                with path.open("rb") as file:
                    data = file.read(_MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}.") from error
        if len(data) > _MAX_BYTES:
            raise InputError(f"{name} is too large: the limit is {format_size(_MAX_BYTES)}.")
        for number, line in _logical_lines(decode(data, name).text):
            where = f"Line {number} of {name}"
            if option := _OPTION.fullmatch(line):
                self._option(option[1], option[2].strip("'\""), posixpath.dirname(untrusted_path), where)
            else:
                self._package(line, where)

    def _locate(self, untrusted_path: str, named_by: str) -> Path:
        path = Path(os.path.realpath(self._project / untrusted_path))
        named = f"{named_by} names {quoted(untrusted_path)}"
        if not path.is_relative_to(self._project):
            raise InputError(f"{named}, which leads out of the project.", "Name those packages with --with.")
        if path != self._project and self._exclusions.covers(path.relative_to(self._project).as_posix()):
            raise InputError(f"{named}, which is one of the files that runs never see.")
        inside = path.relative_to(self._project).as_posix()
        if not (callable(self._changed[inside]) if inside in self._changed else os.path.isfile(path)):
            raise InputError(f"{named}, which is not a file.")
        return path

    def _option(self, name: str, value: str, folder: str, where: str) -> None:
        if name in ("-r", "--requirement"):
            if "://" in value:
                raise InputError(f"{where} includes a file from the network.", "Save that file in the project.")
            self.read(posixpath.join(folder, value.replace("\\", "/")), where)
        elif name in _SOURCE_OPTIONS:
            # Going on without the line would fetch a stranger's package of the same name from the usual index.
            if value.rstrip("/") not in self._own_sources:
                raise InputError(
                    f"{where} takes packages from {quoted(value)}, and a project cannot choose that.",
                    "If you trust it, add it to your own pip settings (PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS). "
                    "Otherwise remove the line.",
                )
        elif name in ("-e", "--editable"):
            self._leave_out(where, "editable installs are not made")
        else:
            self._leave_out(where, f"the option {quoted(name)} is not used")

    def _package(self, line: str, where: str) -> None:
        if option := _TRAILING_OPTION.search(line):
            line, self.has_hashes = line[: option.start()].strip(), True
        if is_local_path(line):
            self._leave_out(where, f"{quoted(line)} is a local path")
        elif "://" in line:
            self._leave_out(where, f"{quoted(line)} is an address. If you trust it, add it with --with")
        else:
            try:
                python_requirement(line)
            except InputError as error:
                raise InputError(f"{where}: {error.problem}", error.fix) from None
            if line not in self.found.packages:
                self.found.packages.append(line)
            if len(self.found.packages) > MAX_PACKAGES:
                raise InputError(f"{FILE_NAME} names more than {MAX_PACKAGES:,} packages.", "Put them in an image.")

    def _leave_out(self, where: str, reason: str) -> None:
        self.found.notices.append(f"{where} is left out: {reason}.")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that says something, joined to its continuations, with the number that it starts on."""
    pieces: list[str] = []
    for number, line in enumerate([*text.replace("\ufeff", "").split("\n"), ""], 1):
        line = _COMMENT.sub("", line).rstrip()
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := " ".join("".join(pieces).split()):
                yield number - len(pieces) + 1, whole
            pieces = []
