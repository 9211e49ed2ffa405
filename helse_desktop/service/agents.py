"""What agents do, and the person's answers and notes."""

from __future__ import annotations

import asyncio
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import format_size, read_text_file
from helse_desktop.base.threads import uncancellable
from helse_desktop.model.agent_steps import Answer, Step
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.step_log import StepLog
from helse_desktop.store.markers import touch

MAX_NOTES_BYTES = 64 * 1024


class AgentService:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._log = StepLog(parts.database, parts.owner)

    async def conceal(self, name: str) -> None:
        """Redact this secret in all that an agent is told during this launch. Raises InputError if there is none."""
        await asyncio.to_thread(lambda: self._parts.vault.describe(name))
        self._parts.vault.concealed.add(name)

    async def secret_values(self) -> dict[str, str]:
        """For a `Redactor`, to keep them out of what an agent is told."""
        return await asyncio.to_thread(lambda: self._parts.vault.concealed_values())

    async def show(self, step: Step) -> None:
        await uncancellable(asyncio.to_thread(self._log.save, step))

    async def answer_to(self, step: Step) -> Answer | None:
        return await asyncio.to_thread(self._log.answer_to, step)

    async def is_attended(self) -> bool:
        """Whether a window is open, in any process."""
        return await asyncio.to_thread(self._log.is_attended)

    async def attend(self) -> Path:
        """For a window: agents may now ask in it. Returns a file that is written whenever a step changes."""

        def work() -> Path:
            if not self._log.change_marker.exists():
                touch(self._log.change_marker)
            self._log.attend(present=True)
            return self._log.change_marker

        return await uncancellable(asyncio.to_thread(work))

    async def leave(self) -> None:
        await uncancellable(asyncio.to_thread(self._log.attend, present=False))

    async def steps_since(self, revision: int = 0) -> tuple[list[Step], int]:
        """Those that have changed, oldest first, and the revision to ask with next time."""
        return await asyncio.to_thread(self._log.since, revision)

    async def answer(self, step: Step, answer: Answer) -> None:
        await uncancellable(asyncio.to_thread(self._log.answer, step, answer))

    async def newest_of(self, run_id: str) -> str:
        """The run that now has the changes which this one had."""
        return await asyncio.to_thread(lambda: self._parts.changes.carrier(run_id))

    @property
    def notes_path(self) -> Path:
        return self._parts.home.config / "agent-notes.md"

    async def notes(self) -> str:
        """The person's own words for the guide."""
        path = self.notes_path
        return await asyncio.to_thread(lambda: read_text_file(path, MAX_NOTES_BYTES).text if path.exists() else "")

    async def save_notes(self, text: str) -> None:
        if len(data := text.encode(errors="replace")) > MAX_NOTES_BYTES:
            raise InputError(f"The notes are too long: the limit is {format_size(MAX_NOTES_BYTES)}.", "Shorten them.")
        try:
            await uncancellable(asyncio.to_thread(write_atomically, self.notes_path, data))
        except OSError as error:
            raise HelseError(f"The notes could not be saved in {self.notes_path}: {error.strerror}.") from error
