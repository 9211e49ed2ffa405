"""Downloads that only root can read. Root's containers run as another user, so they get a kept copy of those."""

from __future__ import annotations

import contextlib
import stat
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from helse_desktop.base.errors import HelseError
from helse_desktop.base.home import Home
from helse_desktop.base.text import printable
from helse_desktop.base.threads import cancellable
from helse_desktop.boxes.docker.borrowed_tools import BorrowedTools
from helse_desktop.files.copy_cache import CopyCache
from helse_desktop.files.exclusions import Exclusions
from helse_desktop.files.staged_copy import ticker
from helse_desktop.files.survey import ProjectLimits, survey_project
from helse_desktop.files.tree import User
from helse_desktop.model.events import Emit, Notice, Progress

_LIMITS = ProjectLimits(max_files=200_000, max_bytes=2 << 30)


async def readable_by(
    user: User, tools: BorrowedTools, downloads: Iterable[str], home: Home, held: contextlib.ExitStack, emit: Emit
) -> BorrowedTools:
    """`downloads` are places among the mounts. `held` keeps the copies until the container has gone."""
    mounts = dict(tools.mounts)

    def copy(place: str, cancel: threading.Event) -> None:
        source, tick = mounts[place], ticker(cancel, None)
        survey = survey_project(source, Exclusions(None), _LIMITS, tick)
        mounts[place] = held.enter_context(CopyCache(home).lend_to_read(source, source, survey, user, tick))

    for place in downloads:
        if place in mounts and not mounts[place].stat().st_mode & stat.S_IXOTH:
            name = printable(str(mounts[place]))
            emit(Progress(f"Copying {name}"))
            try:
                await cancellable(partial(copy, place))
            except HelseError:
                why = "only root can read it, and there is no room for a copy"
                emit(Notice(f"The container cannot use {name}, because {why}. Jail can.", warning=True))
    return replace(tools, mounts=mounts)
