"""Putting right what a Helse that died left behind. It has to cost next to nothing when none has."""

from __future__ import annotations

import asyncio

from helse_desktop.base.errors import HelseError
from helse_desktop.files.live_note import live_notes, slots_with_unsaved_work
from helse_desktop.runs.parts import Parts


class Recovery:
    """Runs are recovered before the service opens. Boxes and copies are swept up while it works."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._sweeping: asyncio.Task[None] | None = None

    async def start(self) -> None:
        dead = await asyncio.to_thread(lambda: self._parts.owner.dead())
        await asyncio.to_thread(recover_runs, self._parts)
        if dead:
            self._sweeping = asyncio.create_task(self._sweep(dead))

    async def wait(self) -> None:
        if self._sweeping:
            await self._sweeping

    async def _sweep(self, dead: list[str]) -> None:
        parts = self._parts
        await asyncio.to_thread(lambda: parts.copies.sweep())
        await asyncio.to_thread(lambda: parts.workspaces.sweep())
        levels = await asyncio.to_thread(lambda: parts.levels)
        await levels.sweep()
        for owner_id in dead:
            await asyncio.to_thread(parts.owner.forget, owner_id)


def recover_runs(parts: Parts, needed: str = "") -> None:
    """Blocking. Settle the runs, applies and undos that were cut short, or wait for another Helse that is at it.

    What cannot be stored now is tried again next time. Only for the run that is `needed` is that an error.
    """
    parts.history.mark_interrupted(parts.owner.is_alive)
    for run_id in parts.changes.recover():
        parts.history.set_review(run_id, parts.changes.state(run_id))
    for slot in slots_with_unsaved_work(parts.home):
        from helse_desktop.runs.coding_agents.rescue import rescue_unsaved

        rescue_unsaved(parts, slot)
    for slot, note in live_notes(parts.home).items():
        from helse_desktop.runs.rescue import rescue

        try:
            rescue(parts, slot, note)
        except HelseError:
            if note.run_id == needed:
                raise
