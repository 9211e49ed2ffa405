"""The strip that shows the pending changes, and whether the next run builds on them."""

from __future__ import annotations

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QFrame

from helse_desktop.base.text import count
from helse_desktop.service.exports.listing import title_of
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.steps.state import Steps
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import ElidedLabel
from helse_desktop.ui.widgets.layout import row
from helse_desktop.ui.widgets.plain import restyle, set_tooltip
from helse_desktop.ui.widgets.tasks import Tasks


class StepStrip(QFrame):
    """Hidden while nothing is pending."""

    timeline_requested = Signal()
    review_requested = Signal(str)

    def __init__(self, steps: Steps, controller: Controller) -> None:
        super().__init__()
        self._steps, self._controller = steps, controller
        self._tasks = Tasks(self)
        self.setProperty("banner", "square")
        self.builds_on = QCheckBox()
        self.builds_on.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.builds_on.clicked.connect(steps.set_building)
        set_tooltip(self.builds_on, "Whether scripts and commands start from the pending changes, or from your project")
        self._words = ElidedLabel(role=Role.MUTED)
        self._back = Button("Go back", self._go_back, kind="ghost", icon="undo", small=True)
        set_tooltip(self._back, "Discard this step. You can bring it back under Steps")
        self._cancel = Button("Cancel the attempt", lambda: steps.choose(None), kind="ghost", small=True)
        self._timeline = Button("All steps", self.timeline_requested.emit, kind="ghost", icon="steps", small=True)
        self._review = Button("Review changes", self._request_review, icon="diff", small=True)
        buttons = row(self._back, self._cancel, self._timeline, 4, self._review, spacing=0)
        self.setLayout(row(self.builds_on, self._words, buttons, margins=(12, 3, 8, 3), grow=self._words))
        self.setFocusProxy(self.builds_on)
        self.hide()
        steps.changed.connect(self._show_state)
        controller.changed.connect(self._show_state)

    def _show_state(self) -> None:
        steps, current = self._steps, self._steps.current
        self.setVisible(current is not None)
        if current is None:
            return
        is_building = steps.builds_on and self._controller.can_build_on_steps
        changes = count(len(current.changes), "pending change")
        if not self._controller.can_build_on_steps:
            words = f"{changes}, which only a run on a copy of the project can see"
        elif not is_building:
            words = f"{changes}, which the next run will not see"
        else:
            words = f"{'Another attempt' if steps.is_attempt else changes}  ·  {title_of(current)}"
        self.builds_on.setText(f"Build on {steps.timeline.name_of(current.id)}")
        self.builds_on.setChecked(is_building)
        self.builds_on.setEnabled(self._controller.can_build_on_steps)
        self._words.setText(words)
        unseen = len(steps.timeline.unseen)
        self._timeline.setText(count(unseen, "other attempt") if unseen else "All steps")
        set_tooltip(
            self._timeline, "Other runs have pending changes too, which are not part of this step" * bool(unseen)
        )
        self._cancel.setVisible(steps.is_attempt)
        for button in (self._back, self._review):
            button.setVisible(not steps.is_attempt)
        restyle(self, tone=(Tone.ACCENT if is_building else Tone.NEUTRAL).value)

    def _go_back(self) -> None:
        if not self._tasks.busy:
            self._tasks.start(self._steps.go_back())

    def _request_review(self) -> None:
        if self._steps.current is not None:
            self.review_requested.emit(self._steps.current.id)
