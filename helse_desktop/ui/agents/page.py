"""The Agents tab: every step, newest first, beside the one that is chosen."""

from __future__ import annotations

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QListView, QStackedWidget

from helse_desktop.base.text import count
from helse_desktop.ui.agents.feed import Feed
from helse_desktop.ui.agents.rows import StepDelegate, StepModel
from helse_desktop.ui.agents.step_view import StepView
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.notices import EmptyState


class AgentsPage(QStackedWidget):
    """It shows a step that waits, or else the newest, until the person chooses another."""

    review_requested = Signal(str)
    run_requested = Signal(str)
    setup_requested = Signal()
    coding_agent_requested = Signal()

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self._feed = feed
        self._chosen = ""
        self._is_updating = False
        self._model = StepModel()
        self.list = QListView()
        self.list.setAccessibleName("Steps")
        self.list.setModel(self._model)
        self.list.setItemDelegate(StepDelegate(self._model))
        self.list.setUniformItemSizes(True)
        self.list.setMouseTracking(True)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.selectionModel().currentChanged.connect(self._choose)
        self.view = StepView()
        self.view.answered.connect(feed.answer)
        self.view.run_requested.connect(self.run_requested)
        self._review = Button("Review changes", self._request_review, icon="diff", small=True)
        heading = row(SectionLabel("Steps"), STRETCH, self._review, margins=(14, 8, 8, 6))
        heading.addStrut(26)
        steps = Panel(column(heading, self.list, spacing=0, grow=self.list), "surface", edge="right")
        steps.setFixedWidth(270)
        self._content = Panel(row(steps, self.view, spacing=0, grow=self.view))
        self._empty = EmptyState(
            "agent",
            "No agent has used Helse yet",
            "Start a coding agent inside the sandbox, or connect one that runs outside by MCP and follow its steps "
            "here. Both work on a copy, so your project changes only when you apply.",
        )
        self._empty.add_button("Start a coding agent…", self.coding_agent_requested.emit, kind="primary")
        self._empty.add_button("Connect an agent", self.setup_requested.emit)
        self.addWidget(self._content)
        self.addWidget(self._empty)
        feed.changed.connect(self._show_steps)
        feed.asked.connect(self.follow)

    def follow(self) -> None:
        """Let go of the person's choice, unless that is a question which they are reading."""
        if not ((step := self._feed.steps.get(self._chosen)) and self._feed.is_open(step)):
            self._chosen = ""
        self._show_steps()

    def showEvent(self, event: QShowEvent) -> None:
        self._show_steps()

    def _show_steps(self) -> None:
        if not self.isVisible():
            return
        feed = self._feed
        steps = list(reversed(feed.steps.values()))
        self.setCurrentWidget(self._content if steps else self._empty)
        self.setFocusProxy(self.list if steps else self._empty)
        self._review.setVisible(feed.to_review is not None)
        self._review.setText(f"Review {count(feed.to_review.change_count if feed.to_review else 0, 'change')}")
        if not steps:
            return
        reading = [step for step in feed.waiting if self.view.step and step.id == self.view.step.id]
        step = feed.steps.get(self._chosen) or (*reading, *feed.waiting, steps[0])[0]
        self._is_updating = True
        try:
            scrolled = self.list.verticalScrollBar().value()
            self._model.replace(steps)
            self.list.setCurrentIndex(self._model.index(steps.index(step)))
            if self._chosen:
                self.list.verticalScrollBar().setValue(scrolled)
        finally:
            self._is_updating = False
        self.view.show_step(step, is_open=feed.is_open(step))

    def _choose(self, index: QModelIndex) -> None:
        if not self._is_updating and index.isValid():
            step = self._model.steps[index.row()]
            self._chosen = step.id if index.row() or self._feed.waiting else ""
            self.view.show_step(step, is_open=self._feed.is_open(step))

    def _request_review(self) -> None:
        if self._feed.to_review:
            self.review_requested.emit(self._feed.to_review.id)
