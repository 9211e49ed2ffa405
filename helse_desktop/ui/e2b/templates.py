"""The E2B side of the Images page."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from shiboken6 import isValid

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count
from helse_desktop.model.events import Event, Progress
from helse_desktop.service.core import Service
from helse_desktop.service.exports.e2b import NoKeyError, Template
from helse_desktop.service.exports.images import DockerfileError
from helse_desktop.ui.console.view import Console
from helse_desktop.ui.e2b.obstacles import show_obstacle
from helse_desktop.ui.e2b.sandboxes import LiveSandboxes
from helse_desktop.ui.e2b.template_rows import TemplateRow, rows_of
from helse_desktop.ui.images.activity import Activity
from helse_desktop.ui.images.consent import ask_consent
from helse_desktop.ui.images.tables import Table
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.labels import ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, splitter, stack, tab_widget
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.pages import LivePage, title_bar


class TemplatesView(LivePage):
    """It asks E2B whenever it is shown. A build is followed while it is hidden."""

    edit_requested = Signal(Path, int)
    key_requested = Signal()

    def __init__(self, service: Service) -> None:
        super().__init__(service, "surface")
        self._e2b = service.e2b
        self._job: asyncio.Task[None] | None = None
        self.rows: list[TemplateRow] = []
        self._unavailable = EmptyState("cloud", "Asking E2B…")
        self._activity = Activity(lambda: self._job and self._job.cancel())
        self.table = Table("Templates", ("Template", "Kind", "State", "Disk", "Created"))
        self.table.currentItemChanged.connect(self._show_actions)
        self.log, self.sandboxes = Console("Template build log"), LiveSandboxes(service)
        self.tabs = tab_widget("E2B details", {"Live sandboxes": self.sandboxes, "Log": self.log})
        split = splitter({self.table: 250, self.tabs: 250}, vertical=True)
        self._content = Panel(column(self._header(), self.banner, self._activity, split, spacing=0, grow=split))
        self._screens = stack(self._unavailable, self._content)
        self.setLayout(column(self._screens))

    @property
    def selected(self) -> TemplateRow | None:
        return self.table.current_of(self.rows)

    def set_project(self, project: Path | None) -> None:
        self.sandboxes.set_project(project)
        super().set_project(project)

    def build(self) -> None:
        """The project's own."""
        if self._job is None:
            self._start(partial(self._build_template, None))

    def _header(self) -> Panel:
        self._in_use = ElidedLabel(role=Role.MUTED)
        choice = "A project has one image, so Docker will use it too"
        self._use = Button("Use for this project", self._on_selected(self._choose), icon="check", tooltip=choice)
        self._build = Button("Build", self._on_selected(self._build_template), icon="build", kind="primary")
        self._rebuild = Button("Rebuild", self._on_selected(self._build_template), icon="build")
        self._remove = IconButton("trash", "Remove template", self._on_selected(self._remove_template))
        self._prune = Button("Prune…", lambda: self._start(self._prune_templates), tooltip="Failed and replaced builds")
        actions = (self._use, self._build, self._rebuild, self._remove, self._prune)
        refresh = IconButton("refresh", "Refresh", self.refresh)
        return title_bar("Templates", self._in_use, *actions, refresh, grow=self._in_use)

    async def _load(self) -> None:
        try:
            overview = await self._e2b.templates(self._project)
        except HelseError as error:
            show_obstacle(self._unavailable, error, self._service, self._project, self._tasks, self.refresh)
            if isinstance(error, NoKeyError):
                self._unavailable.add_button("Enter a key…", self.key_requested.emit, kind="primary", icon="key")
            self._screens.setCurrentWidget(self._unavailable)
            return
        before = self.selected
        self.table.clear()
        self.rows = rows_of(overview)
        for item, one in zip(self.table.fill([one.cells for one in self.rows]), self.rows, strict=True):
            item.setIcon(0, icon("check", Role.ACCENT) if one.in_use else icon("cloud", Role.FAINT))
            item.setIcon(2, icon(*one.state[1:]))
        names = [one.name for one in self.rows]
        wanted = next(name for name in (before and before.name, overview.in_use, names[0]) if name in names)
        self.table.setCurrentIndex(self.table.model().index(names.index(str(wanted)), 0))
        self._in_use.setText(f"This project's runs at E2B use {overview.in_use}" if overview.in_use else "")
        self._screens.setCurrentWidget(self._content)

    def _show_actions(self) -> None:
        if one := self.selected:
            self._use.setVisible(bool(self._project and one.image and one.is_ready and not one.in_use))
            self._build.setVisible(bool(one.image) and not one.is_ready)
            self._rebuild.setVisible(bool(one.image) and one.is_ready)
            self._remove.setVisible(bool(one.template and one.template.made_by_helse))
        for button in (self._use, self._build, self._rebuild, self._remove, self._prune):
            button.setEnabled(self._job is None)

    def _on_selected(self, work: Callable[[TemplateRow], Coroutine[Any, Any, None]]) -> Callable[[], None]:
        return lambda: self._start(partial(work, self.selected)) if self.selected else None

    def _start(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.banner.hide()
        self._job = self._tasks.start(work())
        self._job.add_done_callback(self._after_job)
        self._show_actions()

    def _after_job(self, job: asyncio.Task[None]) -> None:
        if isValid(self):
            self._job = None
            self._activity.hide()
            if job.cancelled():
                self.banner.show_message(Tone.NEUTRAL, "Helse stopped waiting.", "E2B cannot cancel a build.")
            self._show_actions()
            self.refresh()
            self.changed.emit()

    async def _build_template(self, one: TemplateRow | None) -> None:
        need = await self._e2b.need_to_build(self._project, one.image if one else None)
        if need.untrusted:
            if not await ask_consent(self, need):
                return
            await self._service.images.trust(need)
        self.log.clear()
        self.tabs.setCurrentWidget(self.log)
        self._activity.begin("Building")
        await self._e2b.build(need, self._project, self._show_event, fresh=bool(one and one.is_ready))
        self.banner.show_message(Tone.SUCCESS, f"{need.source} is ready.")

    def _show_event(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._activity.show_progress(event)
        self.log.show_events([event])

    async def _choose(self, one: TemplateRow) -> None:
        if self._project is not None:
            await self._service.images.use(self._project, one.image)

    async def _remove_template(self, one: TemplateRow) -> None:
        await self._remove_all([one.template] if one.template else [])

    async def _prune_templates(self) -> None:
        if due := await self._e2b.prunable(self._project):
            await self._remove_all(due)
        else:
            self.banner.show_message(Tone.NEUTRAL, "There is no failed or replaced build to prune.")

    async def _remove_all(self, templates: list[Template]) -> None:
        title = f"Remove {count(len(templates), 'template')} from your E2B account?"
        if await confirm(self, title, "\n".join(template.name for template in templates), "Remove", danger=True):
            for template in templates:
                await self._e2b.remove_template(template, self._project)

    def _show_error(self, error: HelseError) -> None:
        self.banner.show_error(error)
        if isinstance(error, DockerfileError) and error.line:
            path, line = error.path, error.line
            self.banner.add_button(f"Go to line {line}", lambda: self.edit_requested.emit(path, line))
