"""This home's entries in the system's keyring, reached with a deadline."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from typing import Any

from helse_desktop.access.credentials import keyring_helper
from helse_desktop.access.credentials.locks import LockedError, Obstacle
from helse_desktop.base.home import Home
from helse_desktop.base.launching import KEYRING_ARGUMENT, NO_CONSOLE, helse_command, is_frozen
from helse_desktop.base.text import printable
from helse_desktop.base.threads import AbandonedError

PROMPT_TIMEOUT_S = 25.0  # long enough to answer the keyring's own prompt
QUIET_TIMEOUT_S = 10.0

_UNLOCK = "Unlock it and try again."
_FAILURES = {
    "missing": ("There is no system keyring here.", "Use a desktop session that has one, such as GNOME Keyring."),
    "locked": ("The system keyring is locked.", _UNLOCK),
    "mute": ("The system keyring did not answer in time.", _UNLOCK),
    "broken": ("The system keyring failed.", "Check that it is running, and try again."),
}


class SystemKeyring:
    """Every method blocks, and raises LockedError when the keyring cannot be used."""

    def __init__(self, home: Home, environ: Mapping[str, str], cancel: threading.Event | None = None) -> None:
        self._home = home
        self._environ = environ
        self._cancel = cancel or threading.Event()

    def entry_name(self, entry: str) -> str:
        return f"helse-desktop.{self._home.id}.{entry}"

    def get(self, entry: str, *, may_prompt: bool = True) -> str | None:
        return self._call("get", entry, may_prompt=may_prompt)

    def set(self, entry: str, value: str, *, may_prompt: bool = True) -> None:
        if self._call("set", entry, value, may_prompt=may_prompt) != value:
            raise _failure("broken", "it did not keep what it was given")

    def delete(self, entry: str) -> None:
        self._call("delete", entry, may_prompt=True)

    def _call(self, action: str, entry: str, value: str = "", *, may_prompt: bool) -> str | None:
        request = {
            "action": action,
            "service": self.entry_name(entry),
            "user": entry,
            "value": value,
            "may_prompt": may_prompt,
        }
        try:
            answer = self._ask_helper(request, PROMPT_TIMEOUT_S if may_prompt else QUIET_TIMEOUT_S)
        except (OSError, ValueError) as error:
            raise _failure("broken", "the process that talks to it gave no answer") from error
        if "failure" in answer:
            raise _failure(answer["failure"], answer.get("detail", "") if answer["failure"] == "broken" else "")
        stored: str | None = answer["value"]
        return stored

    def _ask_helper(self, request: Mapping[str, object], timeout_s: float) -> Any:
        self._home.create()
        # -P and a folder of our own keep a project's `keyring.py` from being imported.
        command = (
            [*helse_command(), KEYRING_ARGUMENT] if is_frozen() else [sys.executable, "-P", keyring_helper.__file__]
        )
        deadline = time.monotonic() + timeout_s
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self._home.state,
            env=self._environ,
            bufsize=0,
            creationflags=NO_CONSOLE,
        ) as helper:
            assert helper.stdin
            assert helper.stdout
            try:
                # Its input stays open: the helper leaves when that closes, even if Helse was killed.
                helper.stdin.write(json.dumps(request).encode() + b"\n")
                while helper.poll() is None:
                    if self._cancel.is_set():
                        raise AbandonedError
                    if time.monotonic() > deadline:
                        raise _failure("mute")
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        helper.wait(0.05)
                return json.loads(helper.stdout.read(1 << 16).rpartition(b"\n")[2])
            finally:
                helper.kill()


def _failure(kind: str, detail: str = "") -> LockedError:
    problem, fix = _FAILURES[kind]
    if detail:
        problem = f"{problem.removesuffix('.')}: {printable(detail).removesuffix('.')}."
    return LockedError(Obstacle.KEYRING, problem, fix)
