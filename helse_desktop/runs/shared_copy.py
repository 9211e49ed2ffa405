"""One copy of a project that an agent's runs and edits share, with a fresh box for each run or one that is kept."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import replace

from helse_desktop.base.errors import HelseError
from helse_desktop.base.threads import uncancellable
from helse_desktop.files.staged_copy import StagedCopy
from helse_desktop.files.tree import Tree
from helse_desktop.model.policy import Mount
from helse_desktop.model.results import RunResult
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan, Request
from helse_desktop.runs.project_copy import ProjectCopy
from helse_desktop.runs.warm_pool import WarmPool
from helse_desktop.runs.written_step import record_step, record_step_if_changed

_BACKGROUND = "Written by background processes"


class SharedCopy:
    """Call `catch_up` before each use, use it for one thing at a time, and always close `copy`."""

    def __init__(self, parts: Parts, pool: WarmPool, usual: Plan) -> None:
        """`usual` is like the runs that will come. Its level and project are those of every one."""
        self.usual = usual
        self.copy = ProjectCopy(parts, adds_up=True)
        self._parts = parts
        self._pool = pool

    @property
    def staged(self) -> StagedCopy:
        assert self.copy.staged
        return self.copy.staged

    async def catch_up(self) -> None:
        if self.copy.staged is None:
            await self.copy.acquire(self.usual)
            await self.copy.go_on_from(self.usual)
            self.usual = replace(self.usual, base=None)
        else:
            if not self.copy.is_accounted_for:
                await self._pool.cleaned_up()  # The last box may still be writing.
            await self.copy.follow(self.usual)
        self._pool.expect(None if self.usual.request.keeps_box else self.usual, self.copy)

    async def save_background_work(self) -> None:
        """While a kept box holds still: what its processes have written since the last run becomes a step."""
        if self.usual.policy.mount is Mount.REVIEW:
            await uncancellable(
                asyncio.to_thread(record_step_if_changed, self._parts, self.copy, self.usual, _BACKGROUND)
            )

    def fit(self, request: Request) -> Request:
        """The request at the level that the copy was made for, and audited among its files."""
        level = self.usual.policy.jail_tool or self.usual.policy.level
        files = self.copy.staged.root if self.copy.staged else None
        return replace(
            request, options={**request.options, "level": level}, files=files, after=None if files else request.after
        )

    async def write(self, files: Mapping[str, bytes | None], title: str) -> RunResult:
        """Write them all or none, and put that into history as `title`. None removes a file. Raises OSError."""
        return await uncancellable(asyncio.to_thread(self._write, files, title))

    def _write(self, files: Mapping[str, bytes | None], title: str) -> RunResult:
        earlier: dict[str, bytes | None] = {}
        self.copy.is_accounted_for = False
        try:
            for path, data in files.items():
                found = self.staged.read(path)
                if data is None:
                    Tree(self.staged.root).unlink(path)
                else:
                    self.staged.write(path, data)
                earlier[path] = found
            return record_step(self._parts, self.copy, self.usual, title)
        except (HelseError, OSError):
            for path, data in earlier.items():
                if data is not None and not self.copy.is_accounted_for:  # A new file goes when the copy catches up.
                    with contextlib.suppress(OSError):
                        self.staged.write(path, data)
            raise
