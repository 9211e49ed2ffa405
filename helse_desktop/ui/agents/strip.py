"""The line above the editor that says what an agent is doing, and calls the person when it needs them."""

from __future__ import annotations

from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from helse_desktop.base.text import count
from helse_desktop.model.agent_steps import Step
from helse_desktop.ui.agents.feed import Feed
from helse_desktop.ui.agents.notifying import Notifier
from helse_desktop.ui.theme.icons import status_icon_name
from helse_desktop.ui.theme.roles import Role, Tone, status_tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.labels import ElidedLabel, IconLabel
from helse_desktop.ui.widgets.layout import row
from helse_desktop.ui.widgets.plain import restyle


class AgentStrip(QFrame):
    """It never takes the keyboard, and approves nothing: that is done beside the code."""

    steps_requested = Signal()
    review_requested = Signal(str)

    def __init__(self, feed: Feed, environ: Mapping[str, str]) -> None:
        super().__init__()
        self._feed = feed
        self._is_wanted = False
        self._is_dismissed = False
        self._is_redundant = False
        self._notifier = Notifier(self, environ)
        self._notifier.clicked.connect(self._come_forward)
        self.setProperty("banner", "square")
        self._icon = IconLabel("agent")
        self._who = ElidedLabel(bold=True)
        self._what = ElidedLabel(role=Role.MUTED)
        self._review = Button("Review changes", self._request_review, icon="diff", small=True)
        self._show = Button("Show steps", self.steps_requested.emit, small=True)
        self._close = IconButton("close", "Dismiss until an agent needs me", self._dismiss)
        items = self._icon, self._who, self._what, self._review, self._show, self._close
        self.setLayout(row(*items, margins=(12, 5), grow=self._what))
        self.setMinimumHeight(38)  # So that the editor does not jump when buttons come and go.
        self.hide()
        feed.changed.connect(self._show_state)
        feed.arrived.connect(self._arrived)
        feed.asked.connect(self._notify)

    def set_redundant(self, is_redundant: bool) -> None:
        """While the steps themselves are on screen."""
        self._is_redundant = is_redundant
        self._show_state()

    def _arrived(self) -> None:
        self._is_wanted = not self._is_dismissed
        self._show_state()

    def _dismiss(self) -> None:
        self._is_wanted, self._is_dismissed = False, True
        self._show_state()

    def _request_review(self) -> None:
        if self._feed.to_review:
            self.review_requested.emit(self._feed.to_review.id)

    def _show_state(self) -> None:
        waiting, run = self._feed.waiting, self._feed.to_review
        step = waiting[0] if waiting else next(reversed(self._feed.steps.values()), None)
        self.setVisible(step is not None and not self._is_redundant and (self._is_wanted or bool(waiting)))
        if not waiting:
            self._notifier.withdraw()
        if step is None:
            return
        restyle(self, tone=(Tone.WARNING if waiting else Tone.NEUTRAL).value)
        if waiting:
            self._icon.set_icon("question", Role.WARNING)
        else:
            self._icon.set_icon(status_icon_name(step.status), status_tone(step.status).role)
        self._who.setText(f"{step.agent} wants to run code" if waiting else step.agent)
        self._what.setText(step.title if waiting else f"{step.title}  ·  {step.status.label}")
        self.setAccessibleName(f"{self._who.text()}: {self._what.text()}")
        self._show.setText("Read it" if waiting else "Show steps")
        self._show.set_kind("primary" if waiting else "default")
        self._close.setVisible(not waiting)
        self._review.setVisible(run is not None and not waiting)
        self._review.setText(f"Review {count(run.change_count if run else 0, 'change')}")

    def _notify(self, _step: Step) -> None:
        self._is_wanted, self._is_dismissed = True, False
        self._notifier.notify()

    def _come_forward(self) -> None:
        window = self.window()
        if window.isMinimized():
            window.showNormal()
        window.raise_()
        window.activateWindow()
        self.steps_requested.emit()
