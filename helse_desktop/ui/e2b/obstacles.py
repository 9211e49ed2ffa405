"""What keeps a list from E2B, with the way past it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.service.core import Service
from helse_desktop.service.exports.e2b import NoKeyError
from helse_desktop.service.exports.secrets import LockedError
from helse_desktop.ui.secrets.unlocking import with_key
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.tasks import Tasks


def show_obstacle(
    state: EmptyState,
    error: HelseError,
    service: Service,
    project: Path | None,
    tasks: Tasks,
    again: Callable[[], None],
) -> None:
    async def unlock() -> None:
        if await with_key(state, service, lambda: service.e2b.unlock_key(project)):
            again()

    if isinstance(error, NoKeyError):
        state.show_message("cloud", "E2B needs a key", "Enter a key to see what is on your account.")
    elif isinstance(error, LockedError):
        state.show_message("lock", "The E2B key is locked", error.problem)
        state.add_button("Unlock", lambda: tasks.start(unlock()), icon="unlock")
    else:
        state.show_message("cloud", error.problem, error.fix, role=Role.WARNING)
        state.add_button("Check again", again, icon="refresh")
