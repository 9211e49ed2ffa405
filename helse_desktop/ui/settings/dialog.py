"""The Settings dialog. Each change is saved at once."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QDialog, QListWidget, QListWidgetItem, QStackedWidget, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.model.option import Section
from helse_desktop.service.exports.settings import OPTIONS
from helse_desktop.ui.settings.cards import PruneRow, TrustRow
from helse_desktop.ui.settings.fields import SettingRow
from helse_desktop.ui.theme.current import Appearance, theme
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, Heading, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, divided, row, scrolling
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_PAGES = (
    ("General", "settings", (Section.APPEARANCE, Section.HISTORY)),
    ("Runs", "play", (Section.ACCESS, Section.CHECKS, Section.SCRIPT)),
    ("Limits", "cpu", (Section.LIMITS,)),
    ("Docker", "container", (Section.CONTAINERS, Section.BUILDING)),
)


class SettingsDialog(QDialog):
    """Keep it for the window's life, and `open()` it whenever it is asked for."""

    changed = Signal()  # The settings in force may now be different.

    def __init__(self, service: Service, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Settings")
        self.setAccessibleName("Settings")
        self._service = service
        self._project: Path | None = None
        self._rows: dict[str, SettingRow] = {}
        self._rejected: dict[str, HelseError] = {}
        self._banner = Banner(closable=True)
        self._tasks = Tasks(self, on_error=self._banner.show_error)
        self._trust = TrustRow(service)
        self._trust.changed.connect(self._announce)

        self._pages = QStackedWidget()
        self._navigation = QListWidget()
        self._navigation.setAccessibleName("Settings pages")
        self._navigation.setIconSize(QSize(16, 16))
        self._navigation.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._navigation.currentRowChanged.connect(self._pages.setCurrentIndex)
        for title, icon_name, sections in _PAGES:
            self.add_page(title, icon_name, self._make_page(title, sections))
        self._navigation.setCurrentRow(0)

        side = Panel(column(row(Heading("Settings"), margins=(6, 4)), self._navigation, margins=(10, 14)), edge="right")
        side.setFixedWidth(204)
        self._file = ElidedLabel(role=Role.MUTED, mode=Qt.TextElideMode.ElideMiddle, scale=SMALL)
        footer = Panel(row(self._file, Button("Close", self.accept), margins=(20, 10), grow=self._file), edge="top")
        content = column(self._banner, self._pages, footer, spacing=0, grow=self._pages)
        self.setLayout(row(side, content, spacing=0, grow=content))
        self.resize(884, 620)

    def add_page(self, title: str, icon_name: str, page: QWidget) -> None:
        item = QListWidgetItem(icon(icon_name), title)
        item.setSizeHint(QSize(0, 32))
        self._pages.addWidget(page)
        self._navigation.addItem(item)

    def show_page(self, title: str) -> None:
        for item in self._navigation.findItems(title, Qt.MatchFlag.MatchFixedString):
            self._navigation.setCurrentItem(item)

    def set_project(self, project: Path | None) -> None:
        self._project = project
        if self.isVisible():
            self.refresh()

    def refresh(self) -> None:
        self._tasks.start(self._load(), key="load")

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._rejected.clear()
        self._banner.hide()
        self.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        for setting_row in self._rows.values():
            setting_row.commit()
        super().hideEvent(event)

    def _make_page(self, title: str, sections: tuple[Section, ...]) -> QWidget:
        groups: dict[str, list[QWidget]] = {}
        for section in sections:
            for option in OPTIONS.values():
                if option.section is section and option.variable:  # Only these can be saved.
                    setting_row = self._rows[option.name] = SettingRow(option)
                    setting_row.edited.connect(lambda name, raw: self._tasks.start(self._save(name, raw)))
                    groups.setdefault(section.value, []).append(setting_row)
        if "History" in groups:
            groups["History"].append(PruneRow(self._service))
            groups["This project"] = [self._trust]

        layout = column(spacing=8, margins=(20, 18))
        for heading, widgets in groups.items():
            layout.addLayout(column(SectionLabel(heading), Panel(column(*divided(widgets), spacing=0), "card"), 8))
        return scrolling(Panel(column(layout, STRETCH)), title)

    async def _load(self) -> None:
        settings, project = self._service.settings, self._project
        own, in_force = await settings.own(), await settings.inspect(project)
        self._file.setText(f"Changes are saved at once, in {settings.path}")
        for name, setting_row in self._rows.items():
            if name in self._rejected:
                setting_row.show_rejection(self._rejected[name])
            else:
                setting_row.show_settings(own, in_force)
        self._trust.show_settings(project, in_force)

    async def _save(self, name: str, raw: object) -> None:
        try:
            await self._service.settings.save({name: raw})
        except HelseError as error:
            self._rejected[name] = error
            self._rows[name].show_rejection(error)
            return
        self._rejected.pop(name, None)
        if name == "theme":
            theme().set_appearance(Appearance(await self._service.settings.theme()))
        self._announce()

    def _announce(self) -> None:
        self.refresh()
        self.changed.emit()
