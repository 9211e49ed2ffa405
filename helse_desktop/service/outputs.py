"""Saving a run's outputs, and reading them for display."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path

from helse_desktop.base.threads import uncancellable
from helse_desktop.files.change_set import FileChange, is_file
from helse_desktop.files.outputs import saving
from helse_desktop.files.outputs.media import media_type_of
from helse_desktop.model.artifact import Artifact
from helse_desktop.service.subservice import SubService


class OutputService(SubService):
    def of_change(self, change: FileChange) -> Artifact:
        """The run's version of a file that it added or changed, to view or to save like an output."""
        stored = (
            self._parts.changes.blobs.path_of(change.after.content) if change.after and is_file(change.after) else ""
        )
        return Artifact(change.path, media_type_of(change.path), stored)

    async def save_all(self, artifacts: Sequence[Artifact], folder: Path) -> list[Path]:
        """Where each one now is. Nothing in `folder` is overwritten."""
        return await uncancellable(asyncio.to_thread(saving.save_all, artifacts, folder))

    async def save_as(self, artifact: Artifact, target: Path) -> None:
        await uncancellable(asyncio.to_thread(saving.save_as, artifact, target))
