"""On macOS, a program that Finder or another app starts has a PATH without Homebrew, Docker, Node.js and the like."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import MutableMapping

_PATIENCE_S = 5
_USUAL = ("/opt/homebrew/bin", "/usr/local/bin")


def adopt_login_path(environ: MutableMapping[str, str] = os.environ, platform: str = sys.platform) -> None:
    """Put the PATH of the person's login shell before our own, unless a terminal started us and so has done that."""
    if platform == "darwin" and "TERM" not in environ:
        folders = [*_login_path(environ), *environ.get("PATH", os.defpath).split(":"), *_USUAL]
        environ["PATH"] = ":".join(dict.fromkeys(folder for folder in folders if folder.startswith("/")))


def _login_path(environ: MutableMapping[str, str]) -> list[str]:
    import subprocess
    import tempfile

    # Many set PATH only for an interactive shell. A pipe would stay open for any daemon that their profile starts.
    command = [environ.get("SHELL") or "/bin/zsh", "-ilc", "echo; /usr/bin/env"]
    with tempfile.TemporaryFile() as output:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                env=dict(environ),
                timeout=_PATIENCE_S,
                start_new_session=True,
            )
        output.seek(0)
        lines = [line for line in output.read(1 << 20).splitlines() if line.startswith(b"PATH=")]
    return os.fsdecode(lines[-1]).removeprefix("PATH=").split(":") if lines else []
