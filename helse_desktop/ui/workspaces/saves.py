"""A workspace's saves, each of which it can be rolled back to before."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.service.exports.workspaces import Save
from helse_desktop.ui.history.rows import full_time
from helse_desktop.ui.images.tables import Table
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import column, row, toolbar

SHOWN = 500


class SavesView(QWidget):
    rollback_requested = Signal(object)  # Save
    run_requested = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._saves: Sequence[Save] = ()
        self.table = Table("Saves", ("What", "Changes", "Run", "When"))
        self._diff = Button("Show changes", self._request_run, icon="diff", small=True)
        self._back = Button("Roll back to before this", self._request_rollback, icon="undo", small=True)
        hint = ElidedLabel("Each run, edit and rollback is saved, so you can take it back.", Role.MUTED, scale=SMALL)
        bar = toolbar(row(hint, self._diff, self._back, margins=(12, 0), grow=hint))
        self.setLayout(column(bar, self.table, spacing=0, grow=self.table))
        self.table.currentItemChanged.connect(self._enable)
        self.table.itemActivated.connect(self._request_run)
        self._enable()

    def show_saves(self, saves: Sequence[Save]) -> None:
        if saves == self._saves:
            return
        # At the top, it follows the newest.
        chosen = self.table.current_of(self._saves) if self.table.current_row() else None
        self.table.clear()
        self._saves = saves
        rows = [(save.label, f"{save.change_count:,}", save.run_id or "", full_time(save.saved_at)) for save in saves]
        for item, save in zip(self.table.fill(rows), saves, strict=True):
            item.setIcon(0, icon("play" if save.run_id else "edit"))
            if save in (chosen, saves[0]):
                self.table.setCurrentItem(item)
        self._enable()

    def _enable(self) -> None:
        chosen = self.table.current_of(self._saves)
        self._back.setEnabled(chosen is not None)
        self._diff.setEnabled(bool(chosen and chosen.run_id and chosen.change_count))

    def _request_run(self) -> None:
        if (chosen := self.table.current_of(self._saves)) and chosen.run_id:
            self.run_requested.emit(chosen.run_id)

    def _request_rollback(self) -> None:
        if chosen := self.table.current_of(self._saves):
            self.rollback_requested.emit(chosen)
