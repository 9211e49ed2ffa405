"""Where pip and npm get packages from when no setting says. Each is asked, so that Helse cannot disagree with it."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.base.launching import NO_CONSOLE
from helse_desktop.boxes.toolchain import find_toolchain

ASK_FOR_REGISTRY = ("config", "get", "registry", "--global")
_PIP_DEFAULT = re.compile(r'PackageIndex\(\s*"(https://[\w.-]+/)",\s*file_storage_domain="([\w.-]+)"')


def own_pip() -> Path | None:
    """Helse's own copy of pip, for a Python that has none."""
    spec = importlib.util.find_spec("pip")
    return Path(spec.origin).resolve().parent if spec and spec.origin and Path(spec.origin).is_file() else None


def pip_defaults() -> list[str]:
    """Its index, and then where that keeps its files. The frozen app has pip only as source, so that is read."""
    source = (pip := own_pip()) and pip / "_internal/models/index.py"
    found = _PIP_DEFAULT.search(source.read_text("utf-8")) if source and source.is_file() else None
    return [f"{found[1]}simple/", f"https://{found[2]}/"] if found else []


def npm_default(environ: Mapping[str, str], project: Path | None) -> str:
    """Blocks. Empty if this machine has no npm, other than one in the project."""
    try:
        commands = find_toolchain(project, (), environ).commands
    except HelseError:  # This machine runs nothing itself.
        return ""
    return _ask_npm(commands["node"], commands["npm"]) if {"node", "npm"} <= commands.keys() else ""


def registry_in(untrusted_output: str) -> str:
    return found[0] if (found := re.search(r"^https?://\S+$", untrusted_output, re.MULTILINE)) else ""


@functools.cache
def _ask_npm(node: Path, npm: Path) -> str:
    with tempfile.TemporaryDirectory() as empty:  # It reads no project's settings there.
        env = {"HOME": empty, "PATH": str(node.parent), "npm_config_update_notifier": "false"}
        env |= {name: value for name, value in os.environ.items() if name == "SYSTEMROOT"}
        try:
            argv = [str(npm), *ASK_FOR_REGISTRY]
            said = subprocess.check_output(argv, cwd=empty, env=env, timeout=20, text=True, creationflags=NO_CONSOLE)
        except (OSError, ValueError, subprocess.SubprocessError):
            return ""
    return registry_in(said)
