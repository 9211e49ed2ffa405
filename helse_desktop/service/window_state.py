"""What the window remembers between launches: recent projects, chosen attempts, and how it was laid out."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any

from helse_desktop.base.owner import Owner
from helse_desktop.base.threads import uncancellable
from helse_desktop.service.subservice import SubService
from helse_desktop.store.keyvalue import KeyValues

_MAX_RECENT = 10


class WindowState(SubService):
    def drafts_place(self) -> tuple[Path, Owner]:
        """Blocks. The folder for unsaved text, and who can tell whether the window that left some is still open."""
        return self._parts.home.state / "drafts", self._parts.owner

    async def recent_projects(self) -> list[Path]:
        """Newest first, without those that are gone."""
        return await asyncio.to_thread(lambda: [p for p in map(Path, self._values().get("recent", [])) if p.is_dir()])

    async def note_project(self, project: Path) -> None:
        def put_first(recent: list[str]) -> list[str]:
            return list(dict.fromkeys([str(project), *recent]))[:_MAX_RECENT]

        await asyncio.to_thread(lambda: self._values().update("recent", put_first, []))

    async def layout(self) -> dict[str, Any]:
        """Empty on the first start."""
        return dict(await asyncio.to_thread(lambda: self._values().get("layout", {})))

    async def save_layout(self, layout: dict[str, Any]) -> None:
        await asyncio.to_thread(lambda: self._values().set("layout", layout))

    async def attempt(self, project: Path) -> str | None:
        """The earlier step that the project's next run was to start from."""
        step: str | None = await asyncio.to_thread(lambda: self._values().get(f"attempt {project}", None))
        return step

    async def save_attempt(self, project: Path, step: str | None) -> None:
        await uncancellable(asyncio.to_thread(lambda: self._values().set(f"attempt {project}", step)))

    def _values(self) -> KeyValues:
        return KeyValues(self._parts.database, "window/1")
