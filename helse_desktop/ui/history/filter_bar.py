"""The search field of the run list, and its filters."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from helse_desktop.model.events import Status
from helse_desktop.model.levels import LEVELS
from helse_desktop.model.policy import Level
from helse_desktop.service.exports.history import MAX_QUERY_LENGTH
from helse_desktop.service.exports.listing import RunFilter
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.plain import set_tooltip

_TYPING_PAUSE_MS = 120
_LEVELS = {level.value: level.label for level in LEVELS}
_STATUSES = {status.value: status.label for status in Status}


class FilterBar(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.search = QLineEdit()
        self.search.setAccessibleName("Search runs")
        self.search.setPlaceholderText("Search runs")
        set_tooltip(self.search, "Looks in code, output and changed paths. Or try read:data.csv, ran:make or host:NAME")
        self.search.setMaxLength(MAX_QUERY_LENGTH // 2)
        self.search.setClearButtonEnabled(True)
        self.search.addAction(icon("search", Role.FAINT), QLineEdit.ActionPosition.LeadingPosition)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self.changed)
        self.search.textChanged.connect(lambda: self._pause.start())

        self._scope = self._choice("Project", {"": "This project", "all": "All projects"})
        self._kind = self._choice("Show", {"": "All runs", "pending": "To review", "pinned": "Pinned"})
        self._level = self._choice("Level", {"": "Any level"} | _LEVELS)
        self._status = self._choice("Status", {"": "Any status"} | _STATUSES)
        self._filters = Panel(column(self._scope, self._kind, self._level, self._status, spacing=4))
        self._filters.hide()
        self._toggle = IconButton("filter", "Filters", checkable=True)
        self._toggle.toggled.connect(self._show_filters)
        self.setLayout(column(row(self.search, self._toggle, spacing=4), self._filters, spacing=6, margins=(8, 6)))

    @property
    def everywhere(self) -> bool:
        return bool(self._scope.currentData())

    @property
    def narrows(self) -> bool:
        """Whether some of the project's runs may be left out."""
        return bool(self.search.text().strip()) or any(
            box.currentData() for box in (self._kind, self._level, self._status)
        )

    def wanted(self, project: Path | None) -> RunFilter:
        level, status, kind = self._level.currentData(), self._status.currentData(), self._kind.currentData()
        return replace(
            RunFilter() if self.everywhere else RunFilter.of_project(project),
            search=self.search.text(),
            level=Level(level) if level else None,
            status=Status(status) if status else None,
            pinned=kind == "pinned",
            pending=kind == "pending",
        )

    def look_everywhere(self) -> None:
        self._toggle.setChecked(True)
        self._scope.setCurrentIndex(1)

    def clear(self) -> None:
        self.search.clear()
        self._toggle.setChecked(False)

    def _show_filters(self, shown: bool) -> None:
        self._filters.setVisible(shown)
        if not shown:  # A filter that cannot be seen would make runs seem lost.
            for box in (self._scope, self._kind, self._level, self._status):
                box.setCurrentIndex(0)

    def _choice(self, name: str, options: dict[str, str]) -> QComboBox:
        box = QComboBox()
        box.setAccessibleName(name)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setMaxVisibleItems(len(options))
        for value, label in options.items():
            box.addItem(label, value)
        box.currentIndexChanged.connect(lambda: self.changed.emit())
        return box
