"""The container that is started while the command line loads.

Starting takes longer than loading, so this asks the engine over a bare socket, before its client could be imported.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from helse_desktop.base.errors import HelseError
from helse_desktop.base.home import Home
from helse_desktop.base.owner import Owner
from helse_desktop.boxes.engine import labels
from helse_desktop.boxes.head_start import HEAD_START, SCRATCH, Guess, Recipe
from helse_desktop.boxes.scratch import ScratchFolders

if TYPE_CHECKING:
    from helse_desktop.boxes.engine.discovery import Engine

_PATIENCE_S = 5
_CALL_TIMEOUT_S = 60


def take_container(engine: Engine, config: Mapping[str, Any], covers: Path) -> str:
    """Blocks. The id of the running container if it is just this one, or else ""."""
    if HEAD_START.is_for(config["Labels"][labels.RUN]):
        with contextlib.suppress(OSError, HelseError, ValueError):
            where = [engine.dialer.endpoint.socket_path, engine.api_version]
            guess = HEAD_START.matching({"engine": where, **_described(config, covers)})
            if isinstance(guess, ContainerGuess) and guess.take(engine):
                return guess.id
    return ""


class ContainerGuess(Guess):
    def __init__(self, home: Home, recipe: Recipe, run_id: str) -> None:
        self.id, self.recipe = "", recipe
        self._mounted: dict[str, int] = {}  # While a folder is held open, no other can get its inode number.
        self._has_started = False
        with contextlib.ExitStack() as held:
            owner = held.enter_context(contextlib.closing(Owner(home.state / "owners")))
            covers = ScratchFolders(home.cache / "boxes", "docker-", owner).lend(held)
            for name, (mode, text) in recipe["covers"].items():
                (covers / name).mkdir() if text is None else (covers / name).write_bytes(text.encode())
                (covers / name).chmod(mode)
            config = json.loads(recipe["config"])
            for mount in (mount for mount in config["HostConfig"]["Mounts"] if "Source" in mount):
                if (source := mount["Source"]).startswith(SCRATCH):
                    mount["Source"] = f"{covers}{source.removeprefix(SCRATCH)}"
                elif source not in self._mounted:
                    self._mounted[source] = os.open(source, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
                    held.callback(os.close, self._mounted[source])
            config["Labels"] = {labels.HOME: home.id, labels.OWNER: owner.id, labels.RUN: run_id}
            creating = self._send("POST", "create", json.dumps(config))
            self._held = held.pop_all()
        self._thread = threading.Thread(target=self._start, args=(creating,), daemon=True)
        self._thread.start()

    def take(self, engine: Engine) -> bool:
        self._thread.join()
        if self._has_started and all(os.path.samestat(os.stat(p), os.fstat(d)) for p, d in self._mounted.items()):
            found = engine.ask("look at the container", "GET", f"/containers/{self.id}/json")
            image_id = engine.image(found["Config"]["Image"])["Id"]  # This very run may have built it anew.
            self.is_taken = found["Image"] == image_id and found["State"]["Status"] == "running"
        return self.is_taken

    def close(self) -> None:
        self._thread.join(_PATIENCE_S)
        if self._thread.is_alive():  # The engine hangs. Our owner will look dead, so a later Helse sweeps up.
            return
        with self._held, contextlib.suppress(OSError):
            if self.id and not self._has_started:  # One that has started removes itself when we hang up.
                _answer(self._send("DELETE", f"{self.id}?v=1&force=1"))

    def _start(self, creating: socket.socket) -> None:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            self.id = json.loads(_answer(creating))["Id"]
            # Its stdin ends when this closes, however Helse ends, and then so does the container.
            life_line = self._held.enter_context(self._send("POST", f"{self.id}/attach?stream=1&stdin=1"))
            if life_line.recv(4096)[9:12] == b"200":
                _answer(self._send("POST", f"{self.id}/start"))
                self._has_started = True

    def _send(self, method: str, path: str, ascii_json: str = "") -> socket.socket:
        """In HTTP 1.0, whose answers are plain and end with the connection."""
        if sys.platform == "win32":
            raise OSError("It has no such sockets.")
        address, api_version = self.recipe["engine"]
        head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(ascii_json)}"
        with contextlib.ExitStack() as on_failure:
            line = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            line.settimeout(_CALL_TIMEOUT_S)
            line.connect(address)
            line.sendall(f"{method} /v{api_version}/containers/{path} HTTP/1.0\r\n{head}\r\n\r\n{ascii_json}".encode())
            on_failure.pop_all()
        return line


def _answer(line: socket.socket) -> bytes:
    with line, line.makefile("rb") as file:
        head, _, body = file.read().partition(b"\r\n\r\n")
    if head[9:10] != b"2":
        raise OSError("The engine refused. The run will find out why.")
    return body


def _described(config: Mapping[str, Any], covers: Path) -> Recipe:
    files = {}
    for path in covers.rglob("*"):
        if path.is_symlink() or path.parent != covers:
            raise ValueError("Only plain files and empty folders can be made again.")
        status = path.stat()
        text = None if path.is_dir() else path.read_bytes().decode() if status.st_size else ""
        files[path.name] = [status.st_mode & 0o7777, text]
    place, stand_in = (json.dumps(str(name))[1:-1] for name in (covers, SCRATCH))
    return {"config": json.dumps({**config, "Labels": None}).replace(place, stand_in), "covers": files}
