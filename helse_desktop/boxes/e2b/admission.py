"""Keeps this process's sandboxes within the account's plan, whose limits only E2B's refusals reveal."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

from helse_desktop.boxes.e2b.faults import PlanLimitError, RateLimitError
from helse_desktop.model.events import Emit, Notice, Progress

T = TypeVar("T")

PACE_S = 1.0  # The smallest plan starts one sandbox a second.
_PACED_TRIES = 3
_RECHECK_S = 15.0  # A place can also be freed by someone else on the account.


class Admission:
    def __init__(self) -> None:
        self._live = 0
        self._trying = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    async def admit(self, create: Callable[[], Awaitable[T]], emit: Emit) -> T:
        """Call `leave` once what this returns has been ended."""
        if not self._queue.locked():
            with contextlib.suppress(PlanLimitError, RateLimitError):
                return await self._try(create)
        emit(Progress("Waiting for E2B to allow another sandbox"))
        async with self._queue:
            return await self._persist(create, emit)

    def leave(self) -> None:
        self._live -= 1
        self._freed.set()

    async def _persist(self, create: Callable[[], Awaitable[T]], emit: Emit) -> T:
        tries, has_said = 0, False
        while True:
            await asyncio.sleep(PACE_S)
            self._freed.clear()
            try:
                return await self._try(create)
            except (PlanLimitError, RateLimitError) as error:
                if isinstance(error, RateLimitError) or not (self._live or self._trying):
                    tries += 1
                    if tries >= _PACED_TRIES:
                        raise
                    continue
            if not has_said:
                has_said = True
                emit(Notice("Your E2B plan allows no more sandboxes at once, so this waits for another to end."))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_RECHECK_S):
                    await self._freed.wait()

    async def _try(self, create: Callable[[], Awaitable[T]]) -> T:
        self._trying += 1
        try:
            created = await create()
        finally:
            self._trying -= 1
        self._live += 1
        return created
