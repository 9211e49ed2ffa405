"""The places that hold settings, each read into the same form."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import Decoded, decode, format_size, printable
from helse_desktop.config import envfile
from helse_desktop.config.options import BY_VARIABLE, find_option, similar_name
from helse_desktop.model.option import Option
from helse_desktop.model.option_kinds import Name, Names, Value

MAX_FILE_BYTES = 1 << 20
_MAX_NOTICES = 5
_ENVIRONMENT_ONLY = ("HELSE_HOME", "HELSE_PASSPHRASE")


class SettingSource(StrEnum):
    """In order of precedence."""

    OPTION = "option"
    ENVIRONMENT = "environment"
    PROJECT = "project"
    USER = "user"
    DEFAULT = "default"


@dataclass(frozen=True)
class RawSetting:
    """What one place says about one option, not yet checked."""

    option: Option
    raw: object = field(repr=False)
    source: SettingSource
    where: str = ""  # such as "HELSE_TIMEOUT in /a/.env, line 3"

    def parse(self) -> Value:
        if self.raw is None:
            raise InputError(f"{self.where} has no value.", f"Write it as {self.option.variable}=VALUE.")
        if self.option.default is None and not str(self.raw).strip():
            return None
        return self.option.parse(self.raw, self.where)


@dataclass(frozen=True)
class Layer:
    entries: Mapping[str, RawSetting] = field(default_factory=dict)  # by option name
    notices: tuple[str, ...] = ()
    digest: str = ""  # of a file's text


def from_options(options: Mapping[str, object]) -> Layer:
    given = [
        RawSetting(find_option(name), raw, SettingSource.OPTION) for name, raw in options.items() if raw is not None
    ]
    return Layer({entry.option.name: entry for entry in given})


def from_environment(environ: Mapping[str, str]) -> Layer:
    entries: dict[str, RawSetting] = {}
    for variable, option in BY_VARIABLE.items():
        raw = environ.get(variable)
        if raw is not None and _counts(option, raw):
            entries.setdefault(
                option.name, RawSetting(option, raw, SettingSource.ENVIRONMENT, f"{variable} in the environment")
            )
    return Layer(entries)


def from_project(project: Path) -> Layer:
    path = project / ".env"
    if os.path.isdir(path):  # a common name for a virtual environment
        return Layer()
    try:
        return from_file(path, SettingSource.PROJECT)
    except InputError as error:
        return Layer(notices=(f"{printable(error.problem)} Any settings in it are ignored.",))


def project_variables(project: Path) -> list[tuple[str, str]]:
    """Every name and value in the project's `.env`, whichever program it is for."""
    try:
        text = read_settings_file(project / ".env").text
    except InputError:
        return []
    return [(line.name, line.value) for line in envfile.parse(text) if line.value]


def from_file(path: Path, source: SettingSource) -> Layer:
    text = read_settings_file(path).text
    shown_path = printable(str(path))
    entries: dict[str, RawSetting] = {}
    notices: list[str] = []
    for line in envfile.parse(text):
        option = BY_VARIABLE.get(line.name)
        where = f"{line.name[:80]} in {shown_path}, line {line.number},"
        if option and (option.from_project or source is not SettingSource.PROJECT):
            if line.value is None or _counts(option, line.value):
                entries[option.name] = RawSetting(option, line.value, source, where)
        elif line.name.startswith("HELSE_") and len(notices) < _MAX_NOTICES:
            notices.append(f"{where} is ignored: {_why_ignored(line.name, source)}")
    return Layer(entries, tuple(notices), hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest())


def read_settings_file(path: Path) -> Decoded:
    """Empty when there is none. Never waits on a pipe or a device, and never reads past the size limit."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is not an ordinary file.")
        # Should it have become a pipe since that look, opening and reading it must still not block.
        with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)), "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1) or b""
    except (FileNotFoundError, NotADirectoryError):
        return Decoded("")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {format_size(MAX_FILE_BYTES)}.")
    return decode(data, str(path))


def _counts(option: Option, raw: str) -> bool:
    """An empty value means "not set", except where being empty is itself a value: a list, or an optional name."""
    may_be_empty = isinstance(option.kind, Names) or (isinstance(option.kind, Name) and option.default is None)
    return bool(raw.strip()) or (may_be_empty and not option.secret)


def _why_ignored(variable: str, source: SettingSource) -> str:
    if variable in BY_VARIABLE or (variable in _ENVIRONMENT_ONLY and source is SettingSource.PROJECT):
        return "it is never read from a project."
    if variable in _ENVIRONMENT_ONLY:
        return "it is read only from the environment."
    guess = similar_name(variable, BY_VARIABLE)
    return "there is no such setting." + (f" Did you mean {guess}?" if guess else "")
