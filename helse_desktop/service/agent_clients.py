"""What to paste into the common MCP clients, so that they start this Helse."""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from helse_desktop.base.launching import helse_command

_NAME = "helse"
_CALL_LIMIT_S = 900  # A call may wait for the person, and then run.
# A client passes on few variables. Without these, its server would not find the window's store or engine.
_VARIABLES = ("HELSE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "DOCKER_HOST", "DOCKER_CONTEXT")
_BUS, _LASTING_BUS = "DBUS_SESSION_BUS_ADDRESS", "unix:path=/run/user/"  # the way to the keyring on Linux


@dataclass(frozen=True)
class KnownClient:
    label: str
    where: str


CLIENTS = {
    "claude-code": KnownClient("Claude Code", "Run this in a terminal."),
    "claude-desktop": KnownClient(
        "Claude Desktop", "Add this in its Settings > Developer > Edit Config, and restart it."
    ),
    "codex": KnownClient("Codex", "Add this to ~/.codex/config.toml."),
    "cursor": KnownClient("Cursor", "Add this to .cursor/mcp.json, in the project or in your home folder."),
    "gemini": KnownClient("Gemini CLI", "Add this to .gemini/settings.json, in the project or in your home folder."),
    "vscode": KnownClient("VS Code", "Add this to .vscode/mcp.json in the project."),
}


def snippet(client: str, options: Sequence[str], environ: Mapping[str, str]) -> str:
    """`options` are those of `helse mcp`."""
    command, *args = helse_command()
    args += ["mcp", *options]
    env = {name: environ[name] for name in _VARIABLES if environ.get(name)}
    env |= {_BUS: environ[_BUS]} if environ.get(_BUS, "").startswith(_LASTING_BUS) else {}
    if client == "claude-code":
        settings = [word for name, value in env.items() for word in ("--env", f"{name}={value}")]
        words = ["claude", "mcp", "add", _NAME, *settings, "--", command, *args]
        return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
    if client == "codex":
        lines = [f"[mcp_servers.{_NAME}]", f"command = {_value(command)}", f"args = {_value(args)}"]
        lines += [f"tool_timeout_sec = {_CALL_LIMIT_S}"]
        variables = ", ".join(f"{name} = {_value(value)}" for name, value in env.items())
        return "\n".join([*lines, *([f"env = {{ {variables} }}"] if env else [])])
    fields = {"type": "stdio"} if client == "vscode" else {}
    server = fields | {"command": command, "args": args, **({"env": env} if env else {})}
    body = ",\n".join(f'      "{name}": {_value(value)}' for name, value in server.items())
    key = "servers" if client == "vscode" else "mcpServers"
    return f'{{\n  "{key}": {{\n    "{_NAME}": {{\n{body}\n    }}\n  }}\n}}'


def _value(value: object) -> str:
    """On one line. For strings and lists of them, JSON is TOML too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
