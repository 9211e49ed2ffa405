"""How each coding agent is started: the TOML files that Helse ships, and the person's own beside their settings."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import InputError
from helse_desktop.base.home import Home
from helse_desktop.base.text import decode, format_size, printable
from helse_desktop.config.options import parse_option
from helse_desktop.files.tree import is_plain_path

_MAX_BYTES = 1 << 20
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_COMMANDS = ("list", "reset")
_VARIABLE = re.compile(r"(?!HELSE_)[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Preset:
    name: str
    command: tuple[str, ...]
    label: str = ""
    packages: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()  # it gets those that the person has
    key_arguments: tuple[str, ...] = ()  # added to the command when it gets one
    hosts: tuple[str, ...] = ()
    sign_in: str = ""  # how to do without a key. If this is empty, it needs one of its secrets
    sign_in_hosts: tuple[str, ...] = ()  # opened only when it gets no key
    unasked_hosts: tuple[str, ...] = ()  # it tries them at every start, and does without
    memory: int = 4096
    quiet: float = 2  # after so many seconds with no change to a file, its turn counts as over
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)


class Presets:
    """Every method blocks."""

    def __init__(self, home: Home) -> None:
        self.folder = home.config / "agents"

    def paths(self) -> dict[str, Path]:
        """By name, in order."""
        files = (path for top in (bundled("resources/agents"), self.folder) for path in sorted(top.glob("[!.]*.*")))
        return dict(sorted({path.stem.lower(): path for path in files if path.suffix.lower() == ".toml"}.items()))

    def get(self, name: str) -> Preset:
        """Raises InputError for one that is unknown or broken."""
        name, paths = name.strip().lower(), self.paths()
        if name not in paths:
            raise InputError(
                f'There is no agent "{printable(name[:80])}".',
                f"Choose one of {printable(', '.join(paths))}, or add a preset to {printable(str(self.folder))}.",
            )
        try:
            with paths[name].open("rb") as file:
                return parse_preset(name, file.read(_MAX_BYTES + 1))
        except (OSError, InputError) as error:
            why = f"{error.strerror}." if isinstance(error, OSError) else str(error)
            raise InputError(f"The preset {printable(str(paths[name]))} cannot be used. {why}") from error


def is_agent_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and name not in _COMMANDS


def parse_preset(name: str, data: bytes) -> Preset:
    """Raises InputError."""
    if not is_agent_name(name):
        raise InputError("Its name must be made of letters, digits, dots and dashes, and not be list or reset.")
    if len(data) > _MAX_BYTES:
        raise InputError(f"It is larger than {format_size(_MAX_BYTES)}.")
    try:
        table = tomllib.loads(decode(data, "It").text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not TOML: {printable(str(error)[:200])}.") from error
    values = {}
    for key, value in table.items():
        if key not in _READERS:
            raise InputError(f'"{printable(key[:80])}" is not one of its keys, which are {", ".join(_READERS)}.')
        try:
            values[key] = _READERS[key](value)
        except InputError as error:
            raise InputError(f'Its "{key}" is wrong. {error}') from error
    if not any(values.get("command", ())[:1]):
        raise InputError('It needs a command, as in: command = ["some-agent", "--no-prompts"]')
    return Preset(name, **{"label": name, **values})


def _text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InputError("Give text in quotes, with no zero byte.")
    return value


def _words(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise InputError('Give a list, such as ["one", "two"].')
    return tuple(map(_text, value))


def _table(value: object, is_key: Callable[[str], object], what: str) -> dict[str, str]:
    if not isinstance(value, dict):
        raise InputError("Give a table, under a line with its name in square brackets.")
    for key, each in value.items():
        if "\0" in key or not is_key(key):
            raise InputError(f'"{printable(key[:80])}" is not {what}.')
        if not isinstance(each, str):
            raise InputError(f'Put both "{printable(key[:80])}" and its value in quotes.')
    return {key: _text(each) for key, each in value.items()}


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0.1 <= value <= 86400:
        raise InputError("Give a number of seconds from 0.1 to 86400.")
    return value


_READERS: dict[str, Callable[[Any], Any]] = {
    "command": _words,
    "label": lambda value: printable(_text(value)),
    "packages": lambda value: parse_option("with", _words(value)),
    "secrets": lambda value: parse_option("secret", _words(value)),
    "key_arguments": _words,
    "hosts": lambda value: parse_option("allow_host", _words(value)),
    "sign_in": lambda value: printable(" ".join(_text(value).split())),
    "sign_in_hosts": lambda value: parse_option("allow_host", _words(value)),
    "unasked_hosts": lambda value: parse_option("allow_host", _words(value)),
    "memory": lambda value: parse_option("memory", str(value)),
    "quiet": _seconds,
    "env": lambda value: _table(value, _VARIABLE.fullmatch, "the name of a variable that a preset may set"),
    "files": lambda value: _table(value, is_plain_path, "a path inside the agent's home"),
}
