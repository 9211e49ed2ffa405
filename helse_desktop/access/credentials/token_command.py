"""Running the command that prints a token. It has the user's rights on the host, so a project gets no say in it."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from helse_desktop.access.credentials.checks import MAX_VALUE_BYTES
from helse_desktop.access.credentials.token_answers import quotable
from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.launching import NO_CONSOLE
from helse_desktop.base.text import decode, format_size
from helse_desktop.base.threads import AbandonedError

_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH")
_TRY_IT = "Check that the command works in a terminal without asking anything."


def command_environment(environ: Mapping[str, str], project: Path | None) -> dict[str, str]:
    """The user's environment, less the ways in which it leads to programs that a run could have changed."""

    def is_trusted(folder: str) -> bool:
        if not os.path.isabs(folder):
            return False
        return not project or not any(
            Path(form(folder)).is_relative_to(form(project)) for form in (os.path.abspath, os.path.realpath)
        )

    variables = {name: value for name, value in environ.items() if name not in ("PWD", "OLDPWD", *_SEARCH_PATHS)}
    for name in _SEARCH_PATHS:
        if folders := [folder for folder in environ.get(name, "").split(os.pathsep) if is_trusted(folder)]:
            variables[name] = os.pathsep.join(folders)
    return variables


def run_command(command: str, variables: Mapping[str, str], scratch: Path, cancel: threading.Event) -> str:
    """What `command` prints, run by the shell in a new, empty folder under `scratch`."""
    try:
        scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="mint-", dir=scratch, ignore_cleanup_errors=True) as folder:
            # Git and the tools built on it look upwards for a repository, and Helse's home may lie inside one.
            variables = {**variables, "GIT_CEILING_DIRECTORIES": str(scratch)}
            status, output, errors = _run(command, variables, folder, cancel)
    except OSError as error:
        raise UnavailableError(f"Its command could not be started: {error.strerror}.", _TRY_IT) from error
    if len(output) > MAX_VALUE_BYTES:
        raise UnavailableError(f"Its command printed more than {format_size(MAX_VALUE_BYTES)}.", _TRY_IT)
    if status != 0:
        reason = errors.decode(errors="replace")
        if printed := output.decode(errors="replace").strip():
            reason = reason.replace(printed, "[redacted]")
        said = f": {quotable(reason)}" if reason.strip() else ""
        raise UnavailableError(f"Its command ended with status {status}{said}.", _TRY_IT)
    return decode(output, "What its command printed").text


def _run(command: str, variables: Mapping[str, str], folder: str, cancel: threading.Event) -> tuple[int, bytes, bytes]:
    process = subprocess.Popen(
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        env=variables,
        bufsize=0,
        start_new_session=True,
        creationflags=NO_CONSOLE,
    )
    output, errors = bytearray(), bytearray()
    readers = [
        threading.Thread(target=_collect, args=pair, daemon=True)
        for pair in ((process.stdout, output), (process.stderr, errors))
    ]
    for reader in readers:
        reader.start()
    try:
        while process.poll() is None and len(output) <= MAX_VALUE_BYTES:
            if cancel.wait(0.01):
                raise AbandonedError
    finally:
        _end_group(process)
    for reader in readers:
        reader.join(1)  # An agent that the command started in a session of its own may keep the pipe open.
    return process.returncode, bytes(output), bytes(errors)


def _collect(pipe: IO[bytes], into: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(8192):
            if len(into) <= MAX_VALUE_BYTES:
                into += chunk


def _end_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
