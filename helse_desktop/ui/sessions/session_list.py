"""The live sessions of every Helse process."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from helse_desktop.service.core import Service
from helse_desktop.service.exports.sessions import SessionInfo
from helse_desktop.ui.sessions.controls import SessionControls
from helse_desktop.ui.sessions.watch import SessionWatch
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, scrolling

_ROWS_IN_SIGHT = 3


class SessionRow(Panel):
    def __init__(self, service: Service) -> None:
        super().__init__(kind="card")
        self.controls = controls = SessionControls(self, service)
        self._level = IconLabel("shield", size=14)
        self._title, self._facts = ElidedLabel(bold=True), ElidedLabel(role=Role.MUTED, scale=SMALL)
        heading = row(self._level, self._title, spacing=6, grow=self._title)
        buttons = row(controls.stop, controls.ports, STRETCH, spacing=4)
        self.setLayout(column(heading, self._facts, controls.countdown, 4, buttons, spacing=2, margins=(10, 8)))

    def show_info(self, info: SessionInfo) -> None:
        self._level.set_icon(info.level.traits.icon, Role.MUTED if info.level.traits.isolates else Role.DANGER)
        self._title.setText(info.title)
        self._facts.setText(f"{info.level.label}, opened by {'this window' if info.is_own else info.opener}")
        self.controls.show_info(info)


class SessionList(QWidget):
    def __init__(self, service: Service) -> None:
        super().__init__()
        self.rows: dict[str, SessionRow] = {}
        self._service = service
        self._watch = SessionWatch(self, service)
        self._watch.seen.connect(self._show)
        self._hint = Label("No sandbox is running.", Role.MUTED, wrap=True, scale=SMALL)
        self._hint.setContentsMargins(12, 0, 12, 4)
        self._cards = column(spacing=6, margins=(8, 0))
        self._area = scrolling(Panel(self._cards), "Live sessions")
        self._area.hide()
        heading = row(SectionLabel("Live sessions"), margins=(12, 14, 12, 7))
        self.setLayout(column(heading, self._hint, self._area, spacing=0))

    def _show(self, live: list[SessionInfo]) -> None:
        for ended in self.rows.keys() - {info.id for info in live}:
            self._cards.removeWidget(gone := self.rows.pop(ended))
            gone.hide()
            gone.deleteLater()
        for info in live:
            if info.id not in self.rows:
                self._cards.addWidget(self.rows.setdefault(info.id, SessionRow(self._service)))
                self.rows[info.id].controls.changed.connect(self._watch.refresh)
            self.rows[info.id].show_info(info)
        heights = [card.sizeHint().height() + self._cards.spacing() for card in self.rows.values()]
        self._area.setFixedHeight(max(0, sum(heights[:_ROWS_IN_SIGHT]) - self._cards.spacing()))
        self._area.setVisible(bool(live))
        self._hint.setVisible(not live)
