"""The strip that asks about a host while its connection waits."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame

from helse_desktop.model.events import Event, HostAnswered, HostAsked, HostDecision
from helse_desktop.service.exports.hosts import USER_LOOPBACK, Target
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel
from helse_desktop.ui.widgets.layout import column, row

Answer = Callable[[str, int, HostDecision], object]

# The code decides when a question appears. A click that was meant for whatever stood here must not answer it.
_SETTLE_MS = 500
_ONE_LINE_WIDTH = 760


class _Asker(NamedTuple):
    answer: Answer
    has_project: bool
    name: str


class HostQuestion(QFrame):
    """Hidden unless a connection is held. It never takes the keyboard by itself.

    Where it serves several runs, each call names a `source`, and the oldest question is shown first.
    """

    def __init__(self) -> None:
        super().__init__()
        self._askers: dict[object, _Asker] = {}
        self._waiting: list[tuple[object, Target]] = []
        self._shown: tuple[object, Target] | None = None
        self.setProperty("banner", "square")
        self.setProperty("tone", Tone.WARNING.value)
        # The end of a name tells whose it is, so that is the part that stays when space is short.
        self._host = ElidedLabel(mode=Qt.TextElideMode.ElideLeft, bold=True)
        self._detail = ElidedLabel(role=Role.MUTED, mode=Qt.TextElideMode.ElideMiddle, scale=SMALL)
        self._deny = Button("Deny", lambda: self._decide(HostDecision.DENY), tooltip="Refuse it for this run")
        self._always = Button(
            "Always for this project", lambda: self._decide(HostDecision.ALWAYS), tooltip="Revoke it in Settings"
        )
        self._once = Button(
            "Allow once", lambda: self._decide(HostDecision.ONCE), kind="primary", tooltip="Until this run ends"
        )
        words = column(self._host, self._detail, spacing=2)
        buttons = row(self._deny, self._always, self._once, spacing=6)
        said = row(IconLabel("globe", Role.WARNING), words, spacing=10, grow=words)
        self._line = row(said, buttons, spacing=10, margins=(12, 8), grow=said)
        self._line.setAlignment(buttons, Qt.AlignmentFlag.AlignRight)
        self.setLayout(self._line)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self._enable_allowing)
        self.setFocusProxy(self._deny)
        self.hide()

    def begin(self, answer: Answer, *, has_project: bool, name: str = "The code", source: object = None) -> None:
        """Follow a new run. `answer` is its `Run.answer`."""
        self.clear(source)
        self._askers[source] = _Asker(answer, has_project, name)

    def add_events(self, events: Iterable[Event], source: object = None) -> None:
        """Takes any batch of the run's events."""
        for event in events if source in self._askers else ():
            if isinstance(event, HostAsked):
                self._waiting.append((source, Target(event.host, event.port)))
            elif isinstance(event, HostAnswered):
                self._settle((source, Target(event.host, event.port)))
        self._show_first()

    def clear(self, source: object = None) -> None:
        """The run has ended, and its questions with it."""
        self._askers.pop(source, None)
        self._waiting = [waiting for waiting in self._waiting if waiting[0] is not source]
        self._show_first()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """In a narrow place the buttons go below, so that the host's name can be read."""
        is_narrow = self.width() < _ONE_LINE_WIDTH
        self._line.setDirection(QBoxLayout.Direction.TopToBottom if is_narrow else QBoxLayout.Direction.LeftToRight)

    def _settle(self, question: tuple[object, Target]) -> None:
        self._waiting = [waiting for waiting in self._waiting if waiting != question]

    def _decide(self, decision: HostDecision) -> None:
        if self._shown:
            source, target = self._shown
            self._askers[source].answer(target.host, target.port, decision)
            self._settle(self._shown)
            self._show_first()

    def _show_first(self) -> None:
        first = self._waiting[0] if self._waiting else None
        if first == self._shown:
            return
        self._shown = first
        self.setVisible(first is not None)
        if first is None:
            return
        asker, target = self._askers[first[0]], first[1]
        self._always.setVisible(asker.has_project)
        place = "your own machine" if target.host == USER_LOOPBACK else "this host"
        self._host.setText(str(target))
        self._detail.setText(f"{asker.name} is waiting to contact {place}.")
        self.setAccessibleName(f"{asker.name} wants to contact {target}")
        self._once.setEnabled(False)
        self._always.setEnabled(False)
        self._settling.start()

    def _enable_allowing(self) -> None:
        self._once.setEnabled(True)
        self._always.setEnabled(True)
