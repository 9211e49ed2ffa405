"""The tabs under the list: an image's packages, and the containers that runs have kept."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QStackedWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count
from helse_desktop.service.exports.images import ImageInfo, InstalledPackage, KeptContainer, ago
from helse_desktop.service.images import ImageService
from helse_desktop.ui.images.tables import Table
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import ElidedLabel, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.tasks import Tasks

_KIND_LABELS = {"python": "Python", "npm": "npm", "system": "System"}
_MAX_ROWS = 3000


class PackageList(QStackedWidget):
    """Asks only while it can be seen, because looking inside an image starts a container."""

    def __init__(self, images: ImageService) -> None:
        super().__init__()
        self._images = images
        self._image: ImageInfo | None = None
        self._known: dict[str, list[InstalledPackage]] = {}
        self._tasks = Tasks(self, self._show_error)
        self._empty = EmptyState("package", "")
        self._filter = QLineEdit(placeholderText="Filter packages", clearButtonEnabled=True)
        self._filter.setAccessibleName("Filter packages")
        self._filter.setFixedWidth(260)
        self._filter.textChanged.connect(self._show)
        self._count = Label(role=Role.MUTED)
        self.table = Table("Packages", ("Package", "Version", "Kind"), wide_column=2)
        bar = row(self._filter, STRETCH, self._count, margins=(12, 8))
        self._listing = Panel(column(bar, self.table, spacing=0, grow=self.table))
        self.addWidget(self._empty)
        self.addWidget(self._listing)

    def set_image(self, image: ImageInfo | None) -> None:
        self._image = image
        self._show()

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def _show(self) -> None:
        self._tasks.cancel("load")
        if self._image is None:
            self._say("Nothing to list yet", "Its packages show here once the image has been built or pulled.")
        elif (packages := self._known.get(self._image.id)) is None:
            self._say("Looking inside the image…")
            if self.isVisible():
                self._tasks.start(self._load(self._image), key="load")
        else:
            wanted = self._filter.text().strip().lower()
            shown = [package for package in packages if wanted in package.name.lower()][:_MAX_ROWS]
            self.table.fill([(package.name, package.version, _KIND_LABELS[package.kind]) for package in shown])
            total = count(len(packages), "package")
            self._count.setText(total if len(shown) == len(packages) else f"{len(shown):,} of {total}")
            self.setCurrentWidget(self._listing)

    async def _load(self, image: ImageInfo) -> None:
        self._known[image.id] = await self._images.packages(image.name)
        self._show()

    def _say(self, title: str, detail: str = "") -> None:
        self._empty.show_message("package", title, detail)
        self.setCurrentWidget(self._empty)

    def _show_error(self, error: HelseError) -> None:
        self._say(error.problem, error.fix)


class KeptContainers(QStackedWidget):
    removal_requested = Signal(list)  # of KeptContainer

    def __init__(self) -> None:
        super().__init__()
        self._kept: Sequence[KeptContainer] = ()
        self._empty = EmptyState(
            "container", "No containers are kept", "A run's container is removed when it ends, unless you keep it."
        )
        self.table = Table("Kept containers", ("Container", "Run", "Image", "Created", "State"))
        self._remove = Button("Remove container", self._remove_selected, icon="trash", small=True)
        self._remove_all = Button("Remove all", lambda: self.removal_requested.emit(self._ended()), small=True)
        hint = ElidedLabel("Look into one with docker cp, docker diff or docker commit.", Role.MUTED)
        bar = row(hint, self._remove, self._remove_all, margins=(12, 8), grow=hint)
        self._listing = Panel(column(bar, self.table, spacing=0, grow=self.table))
        self.addWidget(self._empty)
        self.addWidget(self._listing)
        self.table.currentItemChanged.connect(self._update_buttons)

    def show_containers(self, kept: Sequence[KeptContainer]) -> None:
        self.table.clear()
        self._kept = kept
        rows = [(c.name, c.run_id, c.image, ago(c.created_at), "Running" if c.running else "Ended") for c in kept]
        if items := self.table.fill(rows):
            self.table.setCurrentItem(items[0])
        self.setCurrentWidget(self._listing if kept else self._empty)

    def _ended(self) -> list[KeptContainer]:
        return [kept for kept in self._kept if not kept.running]

    def _update_buttons(self) -> None:
        chosen = self.table.current_of(self._kept)
        self._remove.setEnabled(chosen is not None and not chosen.running)
        self._remove_all.setEnabled(bool(self._ended()))

    def _remove_selected(self) -> None:
        if chosen := self.table.current_of(self._kept):
            self.removal_requested.emit([chosen])
