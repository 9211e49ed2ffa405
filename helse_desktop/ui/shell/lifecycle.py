"""Bringing a window up as it was left, and taking it down with nothing still running."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import importlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QSize

from helse_desktop.base.errors import HelseError
from helse_desktop.service.core import Service
from helse_desktop.ui.editor.drafts import Drafts
from helse_desktop.ui.shell.window import MainWindow
from helse_desktop.ui.theme.current import Appearance, theme
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.deferred import Deferred
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.tasks import close_tasks, tasks_held
from helse_desktop.ui.widgets.wording import for_window

_log = logging.getLogger(__name__)
_NEEDED_SOON = tuple(
    f"helse_desktop.{name}"
    for name in ("auditing.answers", "runs.pipeline", "service.reviews", "service.exports.history")
)
_SOON_SHOWN = ("review.panel", "outputs.gallery", "history.run_list", "running.failure")
_PANELS = tuple(f"helse_desktop.ui.{name}" for name in _SOON_SHOWN)
_WARM_UP_PAUSE_S = 0.02
_FIRST_SIZE = QSize(1360, 860)


async def open_window(service: Service, target: Path | None, current_folder: Path) -> MainWindow:
    """Whatever goes wrong on the way is shown in the window, which opens all the same."""
    with tasks_held():
        window = await _open(service, target, current_folder)
        window.repaint()
    window.agents.start()
    return window


async def _open(service: Service, target: Path | None, current_folder: Path) -> MainWindow:
    theme().set_appearance(Appearance(await service.settings.theme()))
    window = MainWindow(service)
    layout: dict[str, Any] = {}
    errors: list[HelseError] = []
    with _noting(errors):
        layout = await service.window_state.layout()
    _restore_layout(window, layout)
    theme().style_widgets()
    window.show()
    with _noting(errors):
        await service.open()
    with _noting(errors):
        await window.documents.restore(await asyncio.to_thread(_drafts, service))
    with _noting(errors):
        await window.projects.open_at_start(target, current_folder)
    if not window.tabs.documents:
        window.documents.new()
    if not layout and window.tabs.documents[0].is_blank:
        window.help.greet(has_target=target is not None)
    if errors:
        window.banner.show_error(errors[0])
    elif notices := service.history.take_notices():
        window.banner.show_message(Tone.WARNING, " ".join(notices))
    window.controller.check_levels(afresh=False)
    window.tasks.start(window.pages.offer_default_image(window.banner))
    return window


async def warm_up(window: MainWindow) -> None:
    """Load what the first paste and the first run need, in steps too short to be felt."""
    while not window.controller.is_current:
        await asyncio.sleep(_WARM_UP_PAUSE_S)
    await asyncio.to_thread(lambda: [importlib.import_module(name) for name in _NEEDED_SOON])
    for name in _PANELS:  # They define Qt classes, which only this thread may do.
        importlib.import_module(name)
        await asyncio.sleep(_WARM_UP_PAUSE_S)
    for place in window.findChildren(Deferred):
        place.get()
        await asyncio.sleep(_WARM_UP_PAUSE_S)
    gc.freeze()


async def close_window(window: MainWindow) -> None:
    """Live runs are stopped and kept in history, a build is cancelled, and unsaved text comes back next time."""
    layout = _layout_of(window)
    window.closed.set()
    window.hide()
    for runner in window.controller.runners.values():
        runner.stop()
    try:
        await window.documents.keep_drafts()
        await window.service.window_state.save_layout(layout)
    except HelseError as error:
        _log.warning("%s", error)
    await close_tasks(window)
    await window.service.close()


async def may_close(window: MainWindow) -> bool:
    """Quitting never asks, unless unsaved text cannot be kept."""
    if window.workspaces.has_unsaved_text:
        return await confirm(
            window, "Quit and lose your edits?", "A workspace or a workflow has unsaved text.", "Quit", danger=True
        )
    try:
        await window.documents.keep_drafts()
    except HelseError as error:
        if any(document.is_unsaved for document in window.tabs.documents):
            return await confirm(
                window, "Quit and lose your unsaved text?", for_window(str(error)), "Quit", danger=True
            )
    return True


def _drafts(service: Service) -> Drafts:
    folder, owner = service.window_state.drafts_place()
    return Drafts(folder, owner.id, owner.is_alive)


@contextlib.contextmanager
def _noting(errors: list[HelseError]) -> Iterator[None]:
    try:
        yield
    except HelseError as error:
        errors.append(error)


def _layout_of(window: MainWindow) -> dict[str, Any]:
    states = {"geometry": window.saveGeometry(), "columns": window.columns.saveState()}
    encoded = {name: bytes(state.data()).hex() for name, state in states.items()}
    documents = window.documents
    room = {"shares": window.room.shares, "keeps_audit": window.room.keeps_audit}
    return {**encoded, **room, "zoom": documents.zoom, "wraps": documents.wraps, "sidebar": window.sidebar.current}


def _restore_layout(window: MainWindow, layout: dict[str, Any]) -> None:
    def state(name: str) -> QByteArray:
        return QByteArray(bytes.fromhex(layout.get(name, "")))

    if not window.restoreGeometry(state("geometry")):
        window.resize(_FIRST_SIZE.boundedTo(window.screen().availableSize()))
    window.room.shares |= layout.get("shares", {})
    window.room.keeps_audit = layout.get("keeps_audit", False)
    window.columns.restoreState(state("columns"))
    window.documents.set_zoom(layout.get("zoom", 1))
    window.documents.set_wrapping(layout.get("wraps", True))
    if layout.get("sidebar") in ("runs", "steps"):
        window.sidebar.open(layout["sidebar"])
