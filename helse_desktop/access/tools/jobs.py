"""A worker process. It does one job at a time, and leaves at once when its input closes, even in the middle of one."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import queue
import struct
import sys
import threading
from collections.abc import Callable
from typing import Any

from helse_desktop.access.tools.databases.source import PasswordError
from helse_desktop.base.errors import HelseError, InputError, LimitError, RefusedError, UnavailableError

JOBS = {
    "query": "helse_desktop.access.tools.databases.reading",
    "schema": "helse_desktop.access.tools.databases.reading",
    "check": "helse_desktop.access.tools.databases.reading",
    "markdown": "helse_desktop.access.tools.web.pages",
}
ERRORS = {kind.__name__: kind for kind in (InputError, LimitError, RefusedError, UnavailableError, PasswordError)}
LENGTH = struct.Struct("!I")
_MAX_MEMORY_BYTES = 1 << 30

# What the job under way wants done if it is abandoned.
when_abandoned: list[Callable[[], None]] = []


def framed(message: object) -> bytes:
    data = json.dumps(message, separators=(",", ":")).encode()
    return LENGTH.pack(len(data)) + data


def main() -> None:
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError, ValueError):  # A lower limit is in force already.
            resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    reply = framed({})
    while True:
        replies.write(reply)
        replies.flush()
        reply = _answer(requests.get())


def _listen(requests: queue.SimpleQueue[dict[str, Any]]) -> None:
    try:
        while head := sys.stdin.buffer.read(LENGTH.size):
            requests.put(json.loads(sys.stdin.buffer.read(LENGTH.unpack(head)[0])))
        for undo in when_abandoned[:]:
            undo()
    finally:
        os._exit(0)


def _answer(request: dict[str, Any]) -> bytes:
    try:
        job = getattr(importlib.import_module(JOBS[request["job"]]), request["job"])
        return framed({"value": job(**request["arguments"])})
    except HelseError as error:
        failure = error
    except MemoryError:
        failure = LimitError("It needs more memory than a tool may use.", "Ask for less.")
    except Exception as error:
        failure = HelseError(f"It failed in a way that Helse does not know: {type(error).__name__}: {error}"[:500])
    finally:
        when_abandoned.clear()
    return framed({"error": type(failure).__name__, "problem": failure.problem, "fix": failure.fix})
