"""A supervisor that is the main process of a container."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import BoxLostError, BoxOutOfMemoryError, on_failure
from helse_desktop.boxes.bootstrap import TOO_OLD
from helse_desktop.boxes.engine.attach import Attached, attach
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.engine.errors import engine_errors

_ADD_PYTHON = "Use an image with Python 3.8 or later on its PATH as `python3`, or add it in sandbox.Dockerfile."


class ContainerLink:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def __init__(self, engine: Engine, config: dict[str, Any], clean_up: Callable[[], object]) -> None:
        self.id = ""
        self.keep = False  # set once the box is up: a container that never worked is not worth keeping
        self.removes_itself = False  # nothing runs in it but the supervisor, which exits when we hang up
        self._engine = engine
        self._config = config
        self._clean_up = clean_up
        self._attached: Attached | None = None
        self._started_at = int(time.time())

    async def start(self, own_volumes: Sequence[str] = (), find_running: Callable[[], str] | None = None) -> None:
        """`own_volumes` are the places of those that the container's user is to own.

        `find_running` may give the id of just such a container that has been started ahead.
        """
        async with on_failure(self.close):
            self.id = running = await uncancellable(asyncio.to_thread(find_running)) if find_running else ""
            if not running:
                await uncancellable(asyncio.to_thread(self._create, own_volumes))
            self._attached = await attach(self._engine, self.id)
            self.reader, self.writer = self._attached.reader, self._attached.writer
            if not running:
                await uncancellable(asyncio.to_thread(self._start, own_volumes))

    async def why_lost(self) -> BoxLostError:
        complaint = self._attached.stderr_tail.decode(errors="replace").strip()[-500:] if self._attached else ""
        if TOO_OLD in complaint:
            return BoxLostError(f"The Python in the image {self._config['Image']} is too old.", _ADD_PYTHON)
        try:
            if await asyncio.to_thread(self._ran_out_of_memory):
                return BoxOutOfMemoryError("The container ran out of memory.")
        except HelseError:
            return BoxLostError("Docker stopped answering during the run.", "Check that it is running, and run again.")
        return BoxLostError(
            f"The container ended unexpectedly{': ' + complaint.rstrip('.') if complaint else ''}.",
            "Docker may have been restarted, or the container stopped from outside.",
        )

    async def close(self) -> None:
        if self._attached:
            await self._attached.close()
        await asyncio.to_thread(self._end)

    def _create(self, own_volumes: Sequence[str]) -> None:
        self.id = self._engine.ask("create the container", "POST", "/containers/create", self._config)["Id"]
        if not self._engine.is_podman:
            self._hand_over(own_volumes)

    def _hand_over(self, volumes: Sequence[str]) -> None:
        if volumes:
            from helse_desktop.boxes.docker.volumes import give_to_user

            give_to_user(self._engine, self.id, self._config["User"], volumes)

    def _start(self, own_volumes: Sequence[str]) -> None:
        try:
            self._engine.ask("start the container", "POST", f"/containers/{self.id}/start")
        except HelseError as error:
            if "python3" in error.problem and "not found" in error.problem:
                raise InputError(f"The image {self._config['Image']} has no Python.", _ADD_PYTHON) from error
            raise
        if self._engine.is_podman:  # As it starts a container, it sets each volume's owner anew.
            self._hand_over(own_volumes)

    def _ran_out_of_memory(self) -> bool:
        # The container may already be gone, but the engine remembers its events.
        with engine_errors():
            filters = {"container": self.id, "event": "oom"}
            events = self._engine.api.events(since=self._started_at - 1, until=int(time.time()) + 1, filters=filters)
            with contextlib.closing(events):
                return any(events)

    def _end(self) -> None:
        if self.id and not self.removes_itself:
            end_container(self._engine, self.id, keep=self.keep)
        self._clean_up()


def end_container(engine: Engine, container_id: str, *, keep: bool = False) -> None:
    """Return once nothing runs in it. If the engine does not answer, a later sweep finds what is left."""
    doing, path = "end the container", f"/containers/{container_id}"
    with contextlib.suppress(HelseError):
        if keep:
            engine.ask(doing, "POST", f"{path}/stop?t=0")
        else:
            engine.ask(doing, "DELETE", f"{path}?v=1&force=1")
        return
    with contextlib.suppress(HelseError):  # It may have begun to remove itself.
        engine.ask(doing, "POST", f"{path}/wait?condition={'not-running' if keep else 'removed'}", timeout_s=10)
