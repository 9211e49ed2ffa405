"""The Settings page of packages: the science libraries for Jail and Host, and the sets that runs have installed."""

from __future__ import annotations

import asyncio
from datetime import datetime

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QProgressBar
from shiboken6 import isValid

from helse_desktop.base.text import count, format_size, printable
from helse_desktop.service.core import Service
from helse_desktop.service.exports.packages import SCIENCE, PackageSet
from helse_desktop.ui.console.view import Console
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.labels import SMALL, Badge, ElidedLabel, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import (
    STRETCH,
    Panel,
    column,
    divided,
    refill,
    row,
    scrolling,
)
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.pages import LivePage, page_heading
from helse_desktop.ui.widgets.plain import set_tooltip

_MAX_LISTED = 100


class PackagesPage(LivePage):
    """An install goes on while the page is hidden."""

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._science: PackageSet | None = None
        self._installing: asyncio.Task[None] | None = None

        self._about = Label(role=Role.MUTED, wrap=True, scale=SMALL)
        self._installed = Badge("Installed", Tone.SUCCESS)
        self._install = Button("Install", self.install_science, kind="primary", icon="download")
        self._install.setAccessibleName("Install the science libraries")
        self._stop = Button("Stop", lambda: self._tasks.cancel("install"), icon="stop")
        self._drop = Button("Remove", self._remove_science)
        self._drop.setAccessibleName("Remove the science libraries")
        self._bar = QProgressBar(textVisible=False, maximum=0)
        self._bar.setAccessibleName("Installing")
        title = row(Label("Science libraries for Jail and Host", bold=True), self._installed, STRETCH)
        words = column(title, self._about, self._bar, spacing=4)
        buttons = (self._install, self._stop, self._drop)
        science = row(IconLabel("chart", Role.ACCENT, 20), words, *buttons, spacing=12, margins=12, grow=words)

        self.log = Console("Install log")
        self._log_card = Panel(column(self.log, margins=1), "card")
        self._lines = column(spacing=0)
        self._list = scrolling(Panel(column(Panel(self._lines, "card"), STRETCH)), "Kept packages")
        self._empty = EmptyState(
            "package", "Nothing yet", "What a run installs is kept, so the next one starts at once."
        )
        self._prune = Button("Remove all", lambda: self._tasks.start(self._remove_all()), kind="link", small=True)
        self._kept = Panel(column(row(SectionLabel("Kept for runs"), STRETCH, self._prune), self._list, self._empty))
        heading = page_heading(
            "Packages", "Helse keeps packages in its own folder, and never touches your project or your Python.", gap=4
        )
        body = column(self._log_card, self._kept)
        self._arrange(heading, Panel(science, "card"), self.banner, body, grow=body)
        for part in (self._log_card, self._list, self._prune):
            part.hide()
        self._show_science()

    @property
    def busy(self) -> bool:
        return self._installing is not None

    def install_science(self) -> None:
        if not self.busy:
            self._installing = self._tasks.start(self._install_science(), key="install")
            self._installing.add_done_callback(self._install_ended)
            self.banner.hide()
            self.log.clear()
            self._show_log(True)
            self._show_science()

    def showEvent(self, event: QShowEvent) -> None:
        self._show_log(self.busy or (self.banner.isVisible() and self._log_card.isVisible()))
        self.refresh()

    async def _install_science(self) -> None:
        packages = self._service.packages
        self._science = await packages.install_science(self._project, lambda event: self.log.show_events([event]))
        self._show_log(False)
        self.changed.emit()

    def _install_ended(self, task: asyncio.Task[None]) -> None:
        self._installing = None
        if isValid(self):
            if task.cancelled():
                self._show_log(False)
                self.banner.show_message(Tone.NEUTRAL, "Stopped. Nothing was installed.")
            self._show_science()

    async def _load(self) -> None:
        self._science = await self._service.packages.science(self._project)
        others = [each for each in await self._service.packages.list() if not self._is_shown_above(each)]
        self._show_science()
        refill(self._lines, divided(map(self._line, others[:_MAX_LISTED])))
        self._list.setVisible(bool(others))
        self._prune.setVisible(any(not each.science for each in others))
        self._empty.setVisible(not others)

    def _is_shown_above(self, each: PackageSet) -> bool:
        return self._science is not None and each.key == self._science.key

    def _show_science(self) -> None:
        science = self._science
        names = [line for line in science.installed if line.split()[0] in SCIENCE] if science else SCIENCE
        self._about.setText(", ".join(names) + (f" ({format_size(science.size_bytes)})" if science else ""))
        self._installed.setVisible(science is not None)
        self._install.setVisible(science is None and not self.busy)
        self._drop.setVisible(science is not None and not self.busy)
        self._stop.setVisible(self.busy)
        self._bar.setVisible(self.busy)

    def _show_log(self, is_shown: bool) -> None:
        self._log_card.setVisible(is_shown)
        self._kept.setVisible(not is_shown)

    def _line(self, each: PackageSet) -> Panel:
        title, day = ElidedLabel(each.title), datetime.fromtimestamp(each.last_used)
        set_tooltip(title, "\n".join(each.installed[:40]) or each.title)
        facts = f"{count(len(each.installed), 'package')}, used {day.day} {day:%b}, for {each.interpreter}"
        words = column(title, ElidedLabel(facts, Role.MUTED, scale=SMALL), spacing=2)
        size = Label(format_size(each.size_bytes), Role.MUTED, scale=SMALL)
        remove = IconButton("trash", printable(f"Remove {each.title[:80]}"), lambda: self._start_removing(each))
        return Panel(row(words, size, remove, spacing=12, margins=(12, 8), grow=words))

    def _remove_science(self) -> None:
        if self._science:
            self._start_removing(self._science)

    def _start_removing(self, each: PackageSet) -> None:
        async def remove() -> None:
            self._freed(await self._service.packages.remove(each.key))

        self._tasks.start(remove())

    async def _remove_all(self) -> None:
        self._freed(await self._service.packages.prune())

    def _freed(self, size_bytes: int) -> None:
        self.banner.show_message(Tone.NEUTRAL, f"Freed {format_size(size_bytes)}.")
        self.refresh()
        self.changed.emit()
