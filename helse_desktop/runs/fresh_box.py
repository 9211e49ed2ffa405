"""A box that is opened for one run, and closed with it."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from helse_desktop.base.errors import HelseError
from helse_desktop.boxes.base import Box, BoxSpec
from helse_desktop.boxes.head_start import HEAD_START
from helse_desktop.model.events import Emit, Notice
from helse_desktop.model.results import new_run_id
from helse_desktop.runs.access import Access
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.read_copies import ReadCopies
from helse_desktop.runs.working_files import WorkingFiles


class FreshBox:
    def __init__(self, parts: Parts) -> None:
        self.run_id = HEAD_START.claim_run_id() or new_run_id()
        self._parts = parts
        self._box: Box | None = None
        self._read = ReadCopies(parts)

    def access(self, plan: Plan, controls: Controls, emit: Emit) -> Access:
        return Access(self._parts, plan, controls, emit)

    def turn(self, plan: Plan, emit: Emit) -> contextlib.AbstractAsyncContextManager[None]:
        return contextlib.nullcontext()

    async def open(self, plan: Plan, files: WorkingFiles, spec: BoxSpec, emit: Emit) -> Box:
        self._box = await self._read.open_box(spec, emit)
        await asyncio.to_thread(HEAD_START.drop_unless_taken, self.run_id)
        return self._box

    @contextlib.asynccontextmanager
    async def holding_still(self, emit: Emit, *, box_answers: bool) -> AsyncIterator[None]:
        assert self._box
        if box_answers:
            await self._box.collect()
        if not (box_answers and self._can_be_closed_later):
            try:
                await self._close()
            except (HelseError, OSError) as error:  # What the run wrote is worth more than a tidy end.
                emit(Notice(f"The sandbox could not be closed properly. {error}", warning=True))
        yield

    async def give_back(self, then: Callable[[], None]) -> None:
        try:
            await self._close()
        finally:
            self._read.release()
            then()

    async def see_to(self, clean_up: Coroutine[Any, Any, None]) -> None:
        await clean_up

    @property
    def _can_be_closed_later(self) -> bool:
        return False

    async def _close(self) -> None:
        if box := self._box:
            self._box = None
            await box.close()
