"""The copies that a box gets of what `--read` shows.

A mount of the real folder would also show each socket and key that appears in it while the code runs.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable, some_paths
from helse_desktop.base.threads import cancellable
from helse_desktop.boxes.base import Box, BoxSpec, Shown
from helse_desktop.boxes.places import place_of
from helse_desktop.files.scanning import Signature
from helse_desktop.files.staged_copy import ticker
from helse_desktop.files.survey import ProjectLimits, Survey
from helse_desktop.files.tree import User
from helse_desktop.model.events import Emit, Notice, Progress
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.read_paths import left_out_of, why_not_readable


class ReadCopies:
    """They serve one box. Call `release` once it has gone, or has failed to open."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._held = contextlib.ExitStack()
        self._copied: dict[Path, dict[str, Signature]] = {}

    async def open_box(self, spec: BoxSpec, emit: Emit) -> Box:
        backend, loop = await self._parts.levels.backend(spec.policy.level), asyncio.get_running_loop()
        if spec.policy.read and spec.policy.level.traits.isolates:
            owner = await backend.folder_owner(spec.policy)

            def tell(event: Notice | Progress) -> None:
                loop.call_soon_threadsafe(emit, event)

            spec = replace(spec, shown=await cancellable(lambda cancel: self._copy(spec, owner, cancel, tell)))
        return await backend.open(spec, emit)

    async def why_stale(self, spec: BoxSpec) -> str:
        """Why a box that has these copies no longer shows what is there. It is empty if the box does."""

        def look(cancel: threading.Event) -> str:
            for real, files in self._copied.items():
                if self._survey(real, spec, ticker(cancel, None)).files != files:
                    return f"{printable(str(real))} has changed"
            return ""

        return await cancellable(look) if self._copied else ""

    def release(self) -> None:
        self._held.close()

    def _copy(
        self, spec: BoxSpec, owner: User | None, cancel: threading.Event, tell: Callable[[Notice | Progress], None]
    ) -> list[Shown]:
        paths = [Path(path) for path in spec.policy.read]
        reals = {path: Path(os.path.realpath(path)) for path in paths}
        if moved := [str(path) for path, real in reals.items() if real not in paths]:
            raise InputError(f"{some_paths(moved)} leads somewhere else than when it was approved.", "Run it again.")
        tick = ticker(cancel, lambda files: tell(Progress(f"Copying what --read shows ({files:,} files)")))
        outermost = [path for path in paths if not any(other in path.parents for other in paths)]
        shown = []
        for real in dict.fromkeys(reals[path] for path in outermost):
            if error := why_not_readable(self._parts, real, spec.project):
                raise error
            survey, is_folder = self._survey(real, spec, tick), real.is_dir()
            self._copied[real] = dict(survey.files)
            source = real if is_folder else real.parent
            root = self._held.enter_context(self._parts.copies.lend_to_read(real, source, survey, owner, tick))
            if survey.unreachable:
                missing = some_paths([str(source / path) for path in survey.unreachable])
                tell(Notice(f"The run does not get {missing}, which could not be read.", warning=True))
            places = tuple(place_of(path) for path in outermost if reals[path] == real)
            shown.append(Shown(root if is_folder else root / real.name, places, survey.size_bytes))
        return shown

    def _survey(self, real: Path, spec: BoxSpec, tick: Callable[[int], None]) -> Survey:
        return left_out_of(self._parts, real, spec.project).survey(spec.project, ProjectLimits(), tick)
