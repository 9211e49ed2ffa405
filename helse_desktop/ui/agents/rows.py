"""The rows of the list of steps: their model, and how one is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from PySide6.QtCore import QAbstractListModel, QModelIndex, QRect, Qt
from PySide6.QtGui import QPainter

from helse_desktop.base.text import printable
from helse_desktop.model.agent_steps import Step
from helse_desktop.ui.history.rows import short_time
from helse_desktop.ui.theme.icons import status_icon_name
from helse_desktop.ui.theme.roles import Role, Tone, status_tone
from helse_desktop.ui.widgets.two_lines import Index, TwoLineDelegate


def standing_of(step: Step) -> tuple[str, str, Tone]:
    """In a word or two, with its icon and tone."""
    if step.is_waiting:
        return "Needs approval", "question", Tone.WARNING
    return step.status.label, status_icon_name(step.status), status_tone(step.status)


class StepModel(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []

    def replace(self, steps: Sequence[Step]) -> None:
        if steps and [step.id for step in steps] == [step.id for step in self.steps]:
            self.steps = list(steps)
            self.dataChanged.emit(self.index(0), self.index(len(steps) - 1))
        else:
            self.beginResetModel()
            self.steps = list(steps)
            self.endResetModel()

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.steps)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        step = self.steps[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return printable(step.title)
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return printable(f"{step.title}; {standing_of(step)[0]}; {step.tool} by {step.agent}")
        return None


class StepDelegate(TwoLineDelegate):
    def __init__(self, model: StepModel) -> None:
        super().__init__(model)
        self._model = model

    def paint_lines(self, painter: QPainter, row: int, top: QRect, bottom: QRect) -> None:
        step = self._model.steps[row]
        words, icon_name, tone = standing_of(step)
        self._icon(painter, top, icon_name, tone.role)
        self._text(painter, top, short_time(step.started_at, datetime.now()), self._small_font, Role.MUTED, right=True)
        self._text(painter, top, step.title, self._title_font, Role.TEXT)
        self._text(painter, bottom, words, self._small_font, tone.role)
        self._text(painter, bottom, f"· {step.tool} · {step.agent}", self._small_font, Role.MUTED)
