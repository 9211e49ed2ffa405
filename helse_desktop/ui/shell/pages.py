"""The larger pages, each made when it is first asked for: images, a comparison, and the settings."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.model.levels import AUTO_LEVELS
from helse_desktop.model.policy import Level
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.runs import ImageAction
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.shell.documents import Documents
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.ui.batch.page import BatchPage
    from helse_desktop.ui.history.compare_view import CompareView
    from helse_desktop.ui.images.sides import ImageSides
    from helse_desktop.ui.packages.page import PackagesPage
    from helse_desktop.ui.settings.dialog import SettingsDialog

_DOCKERFILE = "sandbox.Dockerfile"


class Pages(QObject):
    run_opened = Signal(object)  # RunResult

    def __init__(self, controller: Controller, documents: Documents) -> None:
        super().__init__(documents)
        self._controller, self._documents, self._service = controller, documents, controller.service
        self._tabs = documents.tabs
        self._tasks = Tasks(self)
        self.images: ImageSides | None = None
        self.batch: BatchPage | None = None
        self.settings: SettingsDialog | None = None
        self._packages: PackagesPage | None = None
        self.comparison: CompareView | None = None
        self._project_setters: list[Callable[[Path | None], None]] = []  # of the pages that have been made
        self._image_offer: Banner | None = None  # while Helse's image has yet to be built
        self._level_for_now: Level | None = None
        documents.added.connect(self._offer_build)

    def set_project(self, project: Path | None) -> None:
        for set_project in self._project_setters:
            set_project(project)
        if self._image_offer is not None:  # Opening a project is what a newcomer does next, and it clears the banner.
            self._tasks.start(self.offer_default_image(self._image_offer), key="offer")

    def _follow_project(self, set_project: Callable[[Path | None], None]) -> None:
        set_project(self._controller.project)
        self._project_setters.append(set_project)

    def open_images(self) -> ImageSides:
        """At the side of the level in force."""
        from helse_desktop.ui.images.sides import ImageSides

        if self.images is None:
            self.images = ImageSides(self._service)
            self._follow_project(self.images.set_project)
            self.images.e2b.key_requested.connect(self.open_e2b)
            for side in (self.images.docker, self.images.e2b):
                side.changed.connect(self._controller.refresh)
                side.edit_requested.connect(lambda path, line: self._tasks.start(self._documents.open(path, line)))
        self.images.show_side(self._controller.preview.policy.level)
        self._tabs.open(self.images, "Images", "layers")
        return self.images

    def _offer_build(self, document: Document) -> None:
        if document.path is None or document.path.name != _DOCKERFILE:
            return
        strip = Banner()
        strip.show_message(Tone.NEUTRAL, "This file describes the image that this project's runs use.", icon="layers")
        strip.add_button("Build", partial(self.build, document), kind="primary", icon="build")
        document.add_strip(strip)

    def build(self, document: Document) -> None:
        """Its unsaved edits are saved first, since the build reads the file."""

        async def work() -> None:
            if document.path is None or document.path.parent != self._controller.project:
                raise InputError(f"Helse builds only the {_DOCKERFILE} at the top of the open project.")
            if not document.is_unsaved or await self._documents.save(document):
                images = self.open_images()
                (images.e2b if self._controller.preview.policy.level.traits.is_remote else images.docker).build()

        self._tasks.start(work())

    def open_e2b(self) -> None:
        self.open_settings("E2B")

    def _e2b_key_changed(self) -> None:
        self._controller.check_levels(afresh=False)
        self._controller.refresh()
        if self.images is not None:
            self.images.e2b.refresh()

    async def run_for_each(self) -> None:
        """While a batch is going, this shows it."""
        from helse_desktop.ui.batch.dialog import start_batch
        from helse_desktop.ui.batch.page import BatchPage

        if self.batch is None or not self.batch.is_busy:
            title = self._tabs.title_of(tab) if (tab := self._tabs.current) else ""
            if (batch := await start_batch(self._tabs.window(), self._controller)) is None:
                return
            if self.batch is None:
                self.batch = BatchPage(self._service)
                self.batch.run_opened.connect(self.run_opened)
                self.batch.applied.connect(lambda: self._tasks.start(self._documents.reload_changed()))
            self.batch.follow(batch, title)
        self._tabs.open(self.batch, "Batch", "rows")

    def open_comparison(self, older: RunResult, newer: RunResult) -> None:
        from helse_desktop.ui.history.compare_view import CompareView

        self.comparison = self.comparison or CompareView(self._service)
        self.comparison.show_runs(older, newer)
        self._tabs.open(self.comparison, "Compare runs", "compare")

    def open_settings(self, page: str = "") -> None:
        self.settings = self.settings or self._make_settings()
        self.settings.open()
        if page:
            self.settings.show_page(page)

    def _make_settings(self) -> SettingsDialog:
        from helse_desktop.ui.agents.settings_page import AgentSettingsPage
        from helse_desktop.ui.e2b.settings_page import E2BPage
        from helse_desktop.ui.network.grants_page import GrantsPage
        from helse_desktop.ui.packages.page import PackagesPage
        from helse_desktop.ui.secrets.page import SecretsPage
        from helse_desktop.ui.settings.dialog import SettingsDialog
        from helse_desktop.ui.settings.usage_page import UsagePage
        from helse_desktop.ui.tools.databases import DatabasesPage
        from helse_desktop.ui.tools.log_page import LogPage
        from helse_desktop.ui.tools.search import SearchPage
        from helse_desktop.ui.tools.servers import ServersPage
        from helse_desktop.ui.workspaces.storage_page import StoragePage

        service = self._service
        dialog = SettingsDialog(service, self._tabs.window())
        e2b, agents = E2BPage(service), AgentSettingsPage(service)
        packages = self._packages = PackagesPage(service)
        secrets, grants = SecretsPage(service), GrantsPage(service)
        databases, search, servers = DatabasesPage(service), SearchPage(service), ServersPage(service)
        dialog.add_page("Disk usage", "chart", UsagePage(service))
        dialog.add_page("E2B", "cloud", e2b)
        dialog.add_page("Packages", "package", packages)
        dialog.add_page("Secrets", "key", secrets)
        dialog.add_page("Remembered hosts", "globe", grants)
        dialog.add_page("Agents", "agent", agents)
        dialog.add_page("Databases", "database", databases)
        dialog.add_page("Web search", "search", search)
        dialog.add_page("Attached servers", "link", servers)
        dialog.add_page("Tool log", "history", LogPage(service))
        dialog.add_page("Storage", "database", StoragePage(service))
        e2b.changed.connect(self._e2b_key_changed)
        grants.grants_changed.connect(self._controller.refresh)
        for bears_on_runs in (dialog, secrets, packages, databases, search, servers):
            bears_on_runs.changed.connect(self._controller.refresh)
        for about_project in (e2b, agents, dialog, grants, packages):
            self._follow_project(about_project.set_project)
        return dialog

    def install_science(self) -> None:
        self.open_settings("Packages")
        if self._packages is not None:
            self._packages.install_science()

    async def offer_default_image(self, banner: Banner) -> None:
        """Runs at other levels go on meanwhile. A failure can wait until Docker is chosen, which explains it."""

        def build() -> None:
            banner.hide()
            self._image_offer = None
            self.open_images().build_default()

        def use(level: Level) -> None:
            banner.hide()
            self._level_for_now = level
            self._controller.set_options({"level": level.value})

        try:
            images = await asyncio.to_thread(lambda: self._service.images)  # Its modules are slow to import.
            need = await images.check_default(lambda _: None)
        except HelseError:
            return
        self._controller.refresh()
        self._image_offer = banner if need.action is ImageAction.BUILD else None
        if self._image_offer and self._level_for_now:
            self._controller.set_options({"level": self._level_for_now.value})
        elif self._image_offer and not banner.isVisible():
            banner.show_message(Tone.INFO, "Docker needs Helse's image.", need.summary, icon="layers")
            probes = await self._service.probe()
            for level in AUTO_LEVELS:
                if not level.traits.has_image and probes[level].available:
                    banner.add_button(f"Use {level.label} for now", partial(use, level))
            banner.add_button("Build it", build, kind="primary", icon="build")
