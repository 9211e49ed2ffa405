"""Loads what the end of a run needs while its command runs, for a face that is waited for until it exits."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator

from helse_desktop.model.events import Stage, StageStarted
from helse_desktop.runs.run import Run

FOR_EVERY_END = (
    *(f"helse_desktop.runs.observation.{name}" for name in ("passwords", "surprises", "misses")),
    "helse_desktop.service.history",
)
FOR_NEW_FILES = ("pathspec.patterns.gitignore.spec", "helse_desktop.files.outputs.media")
_SHORT_RUN_S = 0.1  # Such a one would be held up by what it may not need.


@contextlib.asynccontextmanager
async def loading_the_end(run: Run) -> AsyncIterator[None]:
    loading = asyncio.create_task(_load(run))
    try:
        yield
    finally:
        loading.cancel()
        await asyncio.gather(loading, return_exceptions=True)  # The run's end meets any fault itself.


async def _load(run: Run) -> None:
    async for batch in run.follow():
        if StageStarted(Stage.EXECUTE) in batch:
            break
    for modules in (FOR_EVERY_END, FOR_NEW_FILES):
        for name in modules:
            importlib.import_module(name)
        await asyncio.sleep(_SHORT_RUN_S)
