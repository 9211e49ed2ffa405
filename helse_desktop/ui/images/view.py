"""The Images page's widgets and their arrangement. `page` gives them their behaviour."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtWidgets import QCheckBox, QComboBox, QStackedWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable
from helse_desktop.model.policy import DEFAULT_IMAGE
from helse_desktop.service.images import ImageService, Overview
from helse_desktop.ui.console.view import Console
from helse_desktop.ui.images.activity import Activity
from helse_desktop.ui.images.consent import DockerfileView
from helse_desktop.ui.images.details import KeptContainers, PackageList
from helse_desktop.ui.images.rows import rows_of
from helse_desktop.ui.images.tables import ImageTable
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.labels import Badge, ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, row, splitter, tab_widget
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.pages import title_bar
from helse_desktop.ui.widgets.plain import set_tooltip


class ImagesView(QStackedWidget):
    def __init__(self, images: ImageService, banner: Banner, on_cancel: Callable[[], object]) -> None:
        super().__init__()
        self._unavailable = EmptyState("layers", "Looking for Docker…")
        self.banner = banner
        self.activity = Activity(on_cancel)
        self.table = ImageTable()
        self.packages = PackageList(images)
        self.dockerfile = DockerfileView()
        self.log = Console("Build log")
        self.kept = KeptContainers()
        pages = {"Packages": self.packages, "Dockerfile": self.dockerfile, "Log": self.log}
        self.tabs = tab_widget("Details", pages | {"Kept containers": self.kept})
        details = Panel(column(self._selection_bar(), self.tabs, spacing=0, grow=self.tabs))
        split = splitter({self.table: 200, details: 350}, vertical=True)
        self._content = Panel(column(self._header(), self.banner, self.activity, split, spacing=0, grow=split))
        self.addWidget(self._unavailable)
        self.addWidget(self._content)

    def _header(self) -> Panel:
        self._engine = ElidedLabel(role=Role.MUTED)
        self.runtime = QComboBox()
        self.runtime.setAccessibleName("Container runtime")
        set_tooltip(self.runtime, "The program that runs containers. gVisor (runsc) gives the code a separate kernel.")
        self.everything = QCheckBox("Show all")
        set_tooltip(self.everything, "Also list images that Helse has never made or used")
        self.create_dockerfile = Button("New Dockerfile", icon="file-new", tooltip="Give this project its own image")
        self.pull = Button("Pull…", icon="download")
        self.prune = Button("Prune…", icon="trash", tooltip="Remove what Helse made and no longer needs")
        self.refresh = IconButton("refresh", "Refresh")
        controls = (self.runtime, self.everything, 4, self.create_dockerfile, self.pull, self.prune, self.refresh)
        return title_bar("Images", self._engine, *controls, grow=self._engine)

    def _selection_bar(self) -> Panel:
        self._name = ElidedLabel(bold=True)
        self._in_use = Badge("In use", Tone.ACCENT)
        self._description = ElidedLabel(role=Role.MUTED)
        self.use = Button("Use for this project", icon="check")
        self.edit = Button("Edit Dockerfile", icon="edit")
        self.build = Button("Build", icon="build", kind="primary")
        self.rebuild = Button("Rebuild", icon="build", tooltip="Repeat every step, to get newer packages")
        self.fetch = Button("Pull", icon="download")
        self.remove = IconButton("trash", "Remove image")
        words = column(row(self._name, self._in_use, None), self._description, spacing=2)
        actions = (self.use, self.edit, self.fetch, self.build, self.rebuild, self.remove)
        return Panel(row(words, *actions, margins=(16, 12, 12, 4), grow=words))

    def show_unavailable(self, error: HelseError, on_retry: Callable[[], object]) -> None:
        self._unavailable.show_message("container", error.problem, error.fix, role=Role.WARNING)
        self._unavailable.add_button("Check again", on_retry, icon="refresh")
        self.setCurrentWidget(self._unavailable)

    def show_overview(self, overview: Overview) -> None:
        self._engine.setText(overview.engine)
        self.runtime.clear()
        self.runtime.addItem("Default runtime", None)
        for name in dict.fromkeys(filter(None, [*overview.runtimes, overview.runtime])):
            self.runtime.addItem(printable(name), name)
        self.runtime.setCurrentIndex(max(0, self.runtime.findData(overview.runtime)))
        self.runtime.setVisible(len(overview.runtimes) > 1 or overview.runtime is not None)
        self.kept.show_containers(overview.containers)
        number = f" ({len(overview.containers)})" if overview.containers else ""
        self.tabs.setTabText(self.tabs.indexOf(self.kept), f"Kept containers{number}")
        self.table.show_rows(rows_of(overview))
        self.setCurrentWidget(self._content)

    def show_actions(self, overview: Overview, *, has_project: bool, busy: bool) -> None:
        """The one place that decides which actions are offered."""
        self.create_dockerfile.setVisible(has_project and (overview.dockerfile is None or overview.has_devcontainer))
        if (selected := self.table.selected()) is None:
            return
        self._name.setText(selected.name)
        self._in_use.setVisible(selected.in_use)
        self._description.setText(selected.description)
        self.use.setVisible(has_project and selected.can_be_chosen)
        self.edit.setVisible(selected.is_editable)
        self.edit.setText("Edit devcontainer.json" if overview.has_devcontainer else "Edit Dockerfile")
        self.build.setVisible(selected.wants_build)
        self.rebuild.setVisible(selected.dockerfile is not None and not selected.wants_build)
        self.fetch.setVisible(selected.can_pull or (selected.name == DEFAULT_IMAGE and bool(overview.registry_image)))
        self.remove.setVisible(selected.can_remove)
        self.tabs.setTabEnabled(self.tabs.indexOf(self.dockerfile), selected.dockerfile is not None)
        for button in (self.build, self.rebuild, self.fetch, self.remove, self.pull, self.prune):
            button.setEnabled(not busy)
