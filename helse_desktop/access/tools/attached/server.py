"""An attached server as the user set it up."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from helse_desktop.access.credentials.patterns import redact_patterns
from helse_desktop.access.tools.tool import Tool, checked_name, unknown_name
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable

DEFAULT_CALL_TIMEOUT_S = 60
_MAX_OFFERED_NAME = 64  # what clients accept
_TAKEN_NAMES = ("fetch_url", "web_search", "http_request", "query_database", "database_schema")


@dataclass(frozen=True)
class Server:
    name: str
    command: tuple[str, ...] = ()  # for one on stdio
    url: str = ""  # for one on HTTP
    env: Mapping[str, str] = field(default_factory=dict)
    env_secrets: Mapping[str, str] = field(default_factory=dict)  # a variable, and the secret that fills it
    secret: str = ""  # sent to `url`, in that secret's header
    timeout_s: float = DEFAULT_CALL_TIMEOUT_S
    tools: tuple[Tool, ...] = ()  # all that it had when it was last asked
    chosen: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        return self.url or shlex.join(self.command)

    @property
    def secret_names(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.secret, *self.env_secrets.values())))

    def offered_name(self, tool: str) -> str:
        name = f"{self.name}__{tool}"
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        if plain == name and len(name) <= _MAX_OFFERED_NAME:
            return name
        return f"{plain[: _MAX_OFFERED_NAME - 9]}_{zlib.crc32(tool.encode(errors='replace')):08x}"

    def choosing(self, names: Iterable[str]) -> Server:
        """A tool is named with or without its prefix."""
        known = {spelling: tool.name for tool in self.tools for spelling in (self.offered_name(tool.name), tool.name)}
        for name in (wanted := list(names)):
            if name not in known:
                raise unknown_name("tool", name, (tool.name for tool in self.tools), "The server has none.")
        return replace(self, chosen=tuple(dict.fromkeys(known[name] for name in wanted)))

    def with_tools(self, tools: Iterable[Tool]) -> Server:
        """After asking again. A tool that has changed is no longer chosen, since nobody has read it as it is now."""
        now = tuple(tools)
        unchanged = {tool.name for tool in now if tool in self.tools}
        return replace(self, tools=now, chosen=tuple(name for name in self.chosen if name in unchanged))

    def to_json(self) -> dict[str, Any]:
        shown = {name: value for name, value in asdict(self).items() if name not in ("tools", "chosen", "timeout_s")}
        tools = [
            {
                "name": tool.name,
                "offered_as": self.offered_name(tool.name),
                "description": tool.description,
                "chosen": tool.name in self.chosen,
            }
            for tool in self.tools
        ]
        return shown | {"timeout": self.timeout_s, "tools": tools}


def tidied(server: Server, folder: Path, environ: Mapping[str, str]) -> Server:
    """Check what a person gave. Paths that are relative to `folder` become absolute, since it runs elsewhere."""
    name = checked_name("server", server.name)
    if name in _TAKEN_NAMES:
        raise InputError(f"{name} is one of Helse's own tools.", "Choose another name.")
    if bool(server.command) == bool(server.url):
        raise InputError("A server has either a URL or a command.", "Give one of them.")
    if not 0.001 <= server.timeout_s <= 3600:
        raise InputError("The time limit cannot be used.", "Give from 0.001 to 3,600 seconds.")
    if server.url:
        from helse_desktop.access.tools.web.client import parse_url

        if server.env or server.env_secrets:
            raise InputError("Variables are for a server that Helse starts.", "For a URL, name one secret to send.")
        return replace(server, name=name, url=str(parse_url(server.url)))
    for variable in (*server.env, *server.env_secrets):
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
            raise InputError(f'"{printable(variable[:40])}" cannot name a variable.', "Write it like API_TOKEN.")
    if any("\0" in text for text in (*server.command, *server.env.values())):
        raise InputError("The command or a variable holds a zero byte.")
    given, *arguments = map(os.path.expanduser, server.command)
    program = shutil.which(folder / given if os.path.dirname(given) else given, path=environ.get("PATH"))
    if program is None:
        raise InputError(f"There is no program {printable(given[:200])}.", "Install it, or give its full path.")
    return replace(server, name=name, command=(os.path.abspath(program), *(_anchored(a, folder) for a in arguments)))


def _anchored(argument: str, folder: Path) -> str:
    is_path = re.search(r"[./\\]", argument) and not os.path.isabs(argument) and os.path.exists(folder / argument)
    return os.path.abspath(folder / argument) if is_path else argument


def variables_of(lines: Iterable[str], *, of_secrets: bool = False) -> dict[str, str]:
    """Read NAME=VALUE lines. With `of_secrets`, a value names a secret, and a name alone stands for both."""
    variables = {}
    for line in filter(str.strip, lines):
        name, has_value, value = (part.strip() for part in line.partition("="))
        if not has_value and not of_secrets:
            raise InputError("A variable has no value.", "Write it as NAME=VALUE.")
        if not of_secrets and redact_patterns(value) != value:
            raise InputError(
                f"The value of {printable(name[:40])} looks like a credential, and variables are saved in the clear.",
                "Save it as a secret, and give the server that.",
            )
        variables[name] = value if has_value else name
    return variables
