"""Putting right what a Helse that died left behind. It has to cost next to nothing when none has."""

from __future__ import annotations

import asyncio

from helse_desktop.errors import HelseError
from helse_desktop.files.live_note import live_notes
from helse_desktop.parts import Parts


class Recovery:
    """Runs are recovered before the service opens. Boxes and copies are swept up while it works."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._sweeping: asyncio.Task[None] | None = None

    async def start(self) -> None:
        if await asyncio.to_thread(self._recover):
            self._sweeping = asyncio.create_task(self._sweep())

    async def wait(self) -> None:
        if self._sweeping:
            await self._sweeping

    def _recover(self) -> bool:
        """Returns whether an owner has died, and so may have left boxes."""
        parts = self._parts
        orphaned = parts.owner.any_died()
        parts.history.mark_interrupted(parts.owner.is_alive)
        rescue_live_runs(parts)
        for run_id in parts.changes.recover():
            parts.history.set_review(run_id, parts.changes.state(run_id))
        return orphaned

    async def _sweep(self) -> None:
        parts = self._parts
        await asyncio.to_thread(lambda: parts.stages.sweep())
        await asyncio.to_thread(lambda: parts.workspaces.sweep())
        levels = await asyncio.to_thread(lambda: parts.levels)
        await levels.sweep()


def rescue_live_runs(parts: Parts, needed: str = "") -> None:
    """What cannot be stored now is tried again next time. Only for the run that is `needed` is that an error."""
    for slot, note in live_notes(parts.home).items():
        from helse_desktop.runner.rescue import rescue

        try:
            rescue(parts, slot, note)
        except HelseError:
            if note.run_id == needed:
                raise
