"""Starts a container while `helse run` is still loading, in the hope that the run wants what the last one here did.

Loading and starting take about as long as each other. The container holds only Helse's own Python, waiting on stdin.
A run takes it only if the one that it would have made is the same in every way, and otherwise makes its own.
"""

from __future__ import annotations

import contextlib
import hashlib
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

if TYPE_CHECKING:
    from helse_desktop.boxes.engine.discovery import Engine

_COVERS = "\0"  # stands for the folder of a container's own small files, which has another name each time
_PATIENCE_S = 5
_Recipe = dict[str, Any]


class HeadStart:
    """A process has one, since it begins before anything else is built. Without `begin`, it does nothing."""

    def __init__(self) -> None:
        self._note: Path | None = None
        self._place = ""
        self._run_id = ""
        self._is_claimed = False
        self._guess: _Guess | None = None

    def begin(self, environ: Mapping[str, str]) -> None:
        with contextlib.suppress(OSError, RuntimeError, ValueError, KeyError, TypeError):  # The run will meet it too.
            home = Home.locate(environ)
            self._place = repr([os.getcwd(), *(environ.get(name) for name in ("DOCKER_HOST", "DOCKER_CONTEXT"))])
            # Folders share a few names, so that notes never pile up.
            self._note = home.cache / "head-starts" / hashlib.sha256(self._place.encode()).hexdigest()[:2]
            self._run_id = os.urandom(6).hex()
            recipe = json.loads(self._note.read_bytes())
            self._note.unlink()  # Only another run in Docker brings it back.
            if recipe["place"] == self._place:
                self._guess = _Guess(home, environ, recipe, self._run_id)

    def claim_run_id(self) -> str:
        """For the process's first run, since a container cannot be labelled later."""
        is_claimed, self._is_claimed = self._is_claimed, True
        return "" if is_claimed else self._run_id

    def take(self, engine: Engine, config: Mapping[str, Any], covers: Path) -> str:
        """Blocks. The id of the running container if it is just this one, or else "". The next run starts this one."""
        if self._note is None or config["Labels"][labels.RUN] != self._run_id:
            return ""
        note, self._note = self._note, None
        with contextlib.suppress(OSError, HelseError, ValueError):
            recipe = {"place": self._place, "engine": [engine.url, engine.api_version], **_described(config, covers)}
            note.parent.mkdir(mode=0o700, exist_ok=True)
            (draft := note.with_suffix(f".{self._run_id}")).write_text(json.dumps(recipe), "ascii")
            draft.replace(note)
            if self._guess and self._guess.take_if_it_is(recipe, engine):
                return self._guess.id
        return ""

    def drop_unless_taken(self, run_id: str) -> None:
        """Blocks. For when that run has its box."""
        if run_id == self._run_id and self._guess and not self._guess.is_taken:
            self.end()

    def end(self) -> None:
        guess, self._guess = self._guess, None
        if guess:
            guess.close()


class _Guess:
    def __init__(self, home: Home, environ: Mapping[str, str], recipe: _Recipe, run_id: str) -> None:
        from helse_desktop.boxes.engine.calls import Caller
        from helse_desktop.boxes.engine.discovery import Engine
        from helse_desktop.boxes.engine.endpoints import Endpoint
        from helse_desktop.boxes.engine.transport import Dialer

        url, api_version = recipe["engine"]
        dialer = Dialer(Endpoint(url, "the last run"), environ)
        self._engine = Engine(dialer, Caller(dialer), {"ApiVersion": api_version})
        self.id, self.is_taken = "", False
        self._recipe, self._held = recipe, contextlib.ExitStack()
        self._mounted: dict[str, int] = {}  # While a folder is held open, no other can get its inode number.
        self._has_started = False
        self._thread = threading.Thread(target=self._start, args=(home, run_id), daemon=True)
        self._thread.start()

    def take_if_it_is(self, recipe: _Recipe, engine: Engine) -> bool:
        if recipe != self._recipe:
            return False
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
            config = json.loads(self._recipe["config"])
            covers = self._make_covers(home, owner)
            for mount in (mount for mount in config["HostConfig"]["Mounts"] if "Source" in mount):
                if (source := mount["Source"]).startswith(_COVERS):
                    mount["Source"] = f"{covers}{source.removeprefix(_COVERS)}"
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
        for name, (mode, text) in self._recipe["covers"].items():
            (covers / name).mkdir() if text is None else (covers / name).write_bytes(text.encode())
            (covers / name).chmod(mode)
        return covers


def _described(config: Mapping[str, Any], covers: Path) -> _Recipe:
    files = {}
    for path in covers.rglob("*"):
        if path.is_symlink() or path.parent != covers:
            raise ValueError("Only plain files and empty folders can be made again.")
        status = path.stat()
        text = None if path.is_dir() else path.read_bytes().decode() if status.st_size else ""
        files[path.name] = [status.st_mode & 0o7777, text]
    place, stand_in = (json.dumps(str(name))[1:-1] for name in (covers, _COVERS))
    return {"config": json.dumps({**config, "Labels": None}).replace(place, stand_in), "covers": files}


HEAD_START = HeadStart()
