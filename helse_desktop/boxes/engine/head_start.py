"""The container that is started while the command line loads. Loading and starting take about as long as each other."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from helse_desktop.base.errors import HelseError
from helse_desktop.base.home import Home
from helse_desktop.base.owner import Owner
from helse_desktop.boxes.engine import labels
from helse_desktop.boxes.head_start import HEAD_START as HEAD_START
from helse_desktop.boxes.head_start import SCRATCH, Guess, Recipe

if TYPE_CHECKING:
    from helse_desktop.boxes.engine.discovery import Engine

_PATIENCE_S = 5


def take_container(engine: Engine, config: Mapping[str, Any], covers: Path) -> str:
    """Blocks. The id of the running container if it is just this one, or else ""."""
    if HEAD_START.is_for(config["Labels"][labels.RUN]):
        with contextlib.suppress(OSError, HelseError, ValueError):
            guess = HEAD_START.matching({"engine": [engine.url, engine.api_version], **_described(config, covers)})
            if isinstance(guess, ContainerGuess) and guess.take(engine):
                return guess.id
    return ""


class ContainerGuess(Guess):
    def __init__(self, home: Home, environ: Mapping[str, str], recipe: Recipe, run_id: str) -> None:
        from helse_desktop.boxes.engine.calls import Caller
        from helse_desktop.boxes.engine.discovery import Engine
        from helse_desktop.boxes.engine.endpoints import Endpoint
        from helse_desktop.boxes.engine.transport import Dialer

        url, api_version = recipe["engine"]
        dialer = Dialer(Endpoint(url, "the last run"), environ)
        self._engine = Engine(dialer, Caller(dialer), {"ApiVersion": api_version})
        self.id = ""
        self.recipe, self._held = recipe, contextlib.ExitStack()
        self._mounted: dict[str, int] = {}  # While a folder is held open, no other can get its inode number.
        self._has_started = False
        self._thread = threading.Thread(target=self._start, args=(home, run_id), daemon=True)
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
        with self._held, contextlib.suppress(HelseError):
            if self.id and not self._has_started:  # One that has started removes itself when we hang up.
                self._engine.ask("end the container", "DELETE", f"/containers/{self.id}?v=1&force=1")

    def _start(self, home: Home, run_id: str) -> None:
        engine, held = self._engine, self._held
        with contextlib.suppress(OSError, HelseError, ValueError, KeyError, TypeError):
            owner = held.enter_context(contextlib.closing(Owner(home.state / "owners")))
            config = json.loads(self.recipe["config"])
            covers = self._make_covers(home, owner)
            for mount in (mount for mount in config["HostConfig"]["Mounts"] if "Source" in mount):
                if (source := mount["Source"]).startswith(SCRATCH):
                    mount["Source"] = f"{covers}{source.removeprefix(SCRATCH)}"
                elif source not in self._mounted:
                    self._mounted[source] = os.open(source, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
                    held.callback(os.close, self._mounted[source])
            config["Labels"] = {labels.HOME: home.id, labels.OWNER: owner.id, labels.RUN: run_id}
            self.id = engine.ask("create the container", "POST", "/containers/create", config)["Id"]
            # Its stdin ends when this closes, however Helse ends, and then so does the container.
            life_line = held.enter_context(engine.dialer.open())
            request = f"POST /v{engine.api_version}/containers/{self.id}/attach?stream=1&stdin=1 HTTP/1.1\r\n"
            life_line.sendall(f"{request}Host: localhost\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n".encode())
            if life_line.recv(4096)[9:12] in (b"101", b"200"):
                engine.ask("start the container", "POST", f"/containers/{self.id}/start")
                self._has_started = True

    def _make_covers(self, home: Home, owner: Owner) -> Path:
        from helse_desktop.boxes.scratch import ScratchFolders
        from helse_desktop.files.tree import remove_tree

        covers = ScratchFolders(home.cache / "boxes", "docker-", owner).make()
        self._held.callback(remove_tree, covers)
        for name, (mode, text) in self.recipe["covers"].items():
            (covers / name).mkdir() if text is None else (covers / name).write_bytes(text.encode())
            (covers / name).chmod(mode)
        return covers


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
