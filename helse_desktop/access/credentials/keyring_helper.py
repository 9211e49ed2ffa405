"""One keyring call, as a process of its own: a line of JSON in, a line of JSON out.

A keyring call can block for ever on a prompt or a mute bus, and cannot be interrupted. A process can be ended.
This file is started by its path, so it imports nothing of Helse's.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from typing import Any


def main() -> None:
    with open(0, "rb", closefd=False) as requests:
        request = json.loads(requests.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        answer = _answer(request)
    except Exception as error:  # Each backend has errors of its own, and not all of them are KeyringErrors.
        locked = type(error).__name__ in ("KeyringLocked", "InitError")
        answer = {"failure": "locked" if locked else "broken", "detail": str(error)[:200]}
    os.write(1, b"\n" + json.dumps(answer).encode())


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    import keyring.core

    keyring.core.init_backend(limit=keyring.core.recommended)
    backend = keyring.get_keyring()
    # The backends that rank lower keep their entries in plain files, or drop them.
    if backend.priority < 1:
        return {"failure": "missing"}
    if not request["may_prompt"] and _would_prompt(backend):
        return {"failure": "locked"}
    entry = request["service"], request["user"]
    if request["action"] == "set":
        backend.set_password(*entry, request["value"])
    value = backend.get_password(*entry)
    if request["action"] == "delete" and value is not None:
        backend.delete_password(*entry)
    return {"value": value}


def _would_prompt(backend: object) -> bool:
    """Only the Secret Service can tell."""
    first = next(iter(getattr(backend, "backends", [backend])))
    if sys.platform != "linux" or not type(first).__module__.endswith(".SecretService"):
        return False
    import secretstorage

    with contextlib.closing(secretstorage.dbus_init()) as bus:
        try:
            return secretstorage.Collection(bus).is_locked()
        except secretstorage.ItemNotFoundException:
            return True


if __name__ == "__main__":
    main()
