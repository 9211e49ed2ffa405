"""One tool call while it lasts: shown to the person as a step, and to the client as progress."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Protocol

from helse_desktop.base.errors import HelseError
from helse_desktop.model.agent_steps import Answer, Step
from helse_desktop.model.events import Status
from helse_desktop.service.core import Service

_FIRST_SHOWN_S = 0.08  # A step that is over sooner is written once, after its reply.
_TICK_S = 0.2
_HEARTBEAT_S = 5  # Clients give up on a call that is silent for long.
_KEPT_LENGTH = 16_000
_PROGRESS_LENGTH = 2000


class AskAgainError(Exception):
    """The client is to ask its person, and then repeat the call with their answer and this token."""

    def __init__(self, message: str, token: str) -> None:
        super().__init__(message)
        self.message = message
        self.token = token


class Client(Protocol):
    """The other end of one call."""

    name: str
    can_ask: bool

    def has_answer(self, about: str) -> bool:
        """Whether this call repeats one that ended in that question."""

    async def report(self, message: str) -> None: ...

    async def ask(self, message: str, about: str) -> bool:
        """Have the client ask its person. An answer counts only for the same `about`.

        May raise AskAgainError, or RefusedError when what comes back is not a clear yes or no.
        """


class Call:
    def __init__(self, service: Service, client: Client, place: str, tool: str, on_stop: Callable[[], object]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        self.client = client
        self.step = Step(f"{time.time_ns():020d}-{os.urandom(4).hex()}", client.name, place, tool, tool, now)
        self.on_stop = on_stop  # for when the person presses Stop
        self.is_stopped = False
        self._service = service
        self._shown: Step | None = None
        self._is_withdrawn = False
        self._unreported = ""
        self._reported = ("", time.monotonic())
        self._ended = asyncio.Event()

    def update(self, **fields: Any) -> None:
        self.step = replace(self.step, **fields)

    def add_output(self, untrusted_text: str) -> None:
        self.update(output=(self.step.output + untrusted_text[-_KEPT_LENGTH:])[-_KEPT_LENGTH:])
        self._unreported = (self._unreported + untrusted_text[-_PROGRESS_LENGTH:])[-_PROGRESS_LENGTH:]

    def end(self, status: Status, message: str) -> None:
        """The first ending counts."""
        if not self._ended.is_set():
            self.update(status=status, message=message[:_PROGRESS_LENGTH], question=None)
            self._ended.set()

    def withdraw(self) -> None:
        """The client will repeat the call, which then is a step of its own."""
        self._is_withdrawn = True
        self.end(Status.STOPPED, "The agent's own app was asked for approval.")

    async def show(self) -> None:
        """Runs beside the call, and a little longer."""
        await asyncio.sleep(_FIRST_SHOWN_S)
        while not self._ended.is_set():
            await _without_failing(self._tick())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), _TICK_S)
        if self._shown or not self._is_withdrawn:
            await _without_failing(self._service.agents.show(_shortened(self.step)))

    async def _tick(self) -> None:
        (last_message, last_at), step = self._reported, self.step
        output, self._unreported = self._unreported, ""
        if output or step.message != last_message or time.monotonic() - last_at > _HEARTBEAT_S:
            self._reported = step.message, time.monotonic()
            await self.client.report(output or step.message or step.title)
        if step is not self._shown:
            self._shown = step
            await self._service.agents.show(_shortened(step))
        if not self.is_stopped and await self._service.agents.answer_to(step) is Answer.STOP:
            self.is_stopped = True
            self.on_stop()


def _shortened(step: Step) -> Step:
    """A person who is asked gets all of the code. After that, history has it."""
    if step.question or len(step.code) <= _KEPT_LENGTH:
        return step
    return replace(step, code=f"{step.code[:_KEPT_LENGTH]}\n\n[cut here: open the run for all of it]")


async def _without_failing(showing: Awaitable[None]) -> None:
    try:
        await showing
    except HelseError as error:
        logging.getLogger(__name__).warning("A step could not be shown in the window. %s", error)
