"""The rows of the run list: their model, and how one is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePath

from PySide6.QtCore import QAbstractListModel, QModelIndex, QRect, Qt
from PySide6.QtGui import QPainter

from helse_desktop.base.text import count, format_duration, printable
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.results import Origin
from helse_desktop.service.exports.history import REVIEW_WORDS
from helse_desktop.service.exports.listing import RunSummary
from helse_desktop.ui.theme.icons import status_icon_name
from helse_desktop.ui.theme.roles import Role, Tone, status_tone
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.two_lines import Index, TwoLineDelegate
from helse_desktop.ui.widgets.wording import ending_in_words

_ORIGIN_ICONS = {Origin.AGENT: "agent", Origin.COMMAND_LINE: "terminal", Origin.PYTHON: "code"}
_MARKS = {
    ReviewState.PENDING: ("{:,} to review", Tone.WARNING),
    ReviewState.PARTLY_APPLIED: ("Partly applied", Tone.WARNING),
    ReviewState.APPLIED: ("Applied", Tone.NEUTRAL),
}


def short_time(started_at: str, now: datetime) -> str:
    """A time of day or a date. "5 minutes ago" would have to be redrawn all the time."""
    started = datetime.fromisoformat(started_at).astimezone()
    if started.date() == now.date():
        return f"{started:%H:%M}"
    return f"{started.day} {started:%b}" if started.year == now.year else f"{started:%b %Y}"


def full_time(started_at: str) -> str:
    started = datetime.fromisoformat(started_at).astimezone()
    return f"{started.day} {started:%b %Y, %H:%M:%S}"


def describe(run: RunSummary) -> list[str]:
    """All that a row shows and more, for its tooltip and for a screen reader."""
    took = f", {format_duration(run.total_ms / 1000)}" if run.total_ms else ""
    lines = [
        run.title,
        f"{run.status.label}. {ending_in_words(run.message)}".strip(),
        f"{run.level.label}, {full_time(run.started_at)}{took}",
        f"{count(run.change_count, 'file')} changed, {REVIEW_WORDS[run.review]}" if run.change_count else "",
        f"Origin: {run.origin.label}",
        f"Run {run.id}" + (", pinned" if run.pinned else ""),
    ]
    return [printable(line) for line in lines if line]


class RunModel(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.runs: list[RunSummary] = []

    def replace(self, runs: Sequence[RunSummary]) -> None:
        """Row by row rather than by a reset, so that the selection and the keyboard's place survive a refresh."""
        staying = {run.id for run in runs}
        if not any(run.id in staying for run in self.runs):
            self.beginResetModel()
            self.runs = list(runs)
            self.endResetModel()
            return
        for row in reversed(range(len(self.runs))):
            if self.runs[row].id not in staying:
                self.beginRemoveRows(QModelIndex(), row, row)
                del self.runs[row]
                self.endRemoveRows()
        for row, run in enumerate(runs):
            if row == len(self.runs) or self.runs[row].id != run.id:
                self.beginInsertRows(QModelIndex(), row, row)
                self.runs.insert(row, run)
                self.endInsertRows()
            elif self.runs[row] != run:
                self.runs[row] = run
                self.dataChanged.emit(self.index(row), self.index(row))

    def row_of(self, run_id: str) -> int | None:
        return next((row for row, run in enumerate(self.runs) if run.id == run_id), None)

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.runs)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role == Qt.ItemDataRole.DisplayRole:
            return printable(self.runs[index.row()].title)
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip("\n".join(describe(self.runs[index.row()])))
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return "; ".join(describe(self.runs[index.row()]))
        return None


class RunDelegate(TwoLineDelegate):
    def __init__(self, model: RunModel) -> None:
        super().__init__(model)
        self._model = model
        self.with_project = False

    def paint_lines(self, painter: QPainter, row: int, top: QRect, bottom: QRect) -> None:
        run = self._model.runs[row]
        tone = status_tone(run.status)
        self._icon(painter, top, status_icon_name(run.status), tone.role)
        self._text(painter, top, short_time(run.started_at, datetime.now()), self._small_font, Role.MUTED, right=True)
        if run.pinned:
            self._end_icon(painter, top, "pin", Role.ACCENT)
        if run.origin in _ORIGIN_ICONS:
            self._end_icon(painter, top, _ORIGIN_ICONS[run.origin], Role.MUTED)
        self._text(painter, top, run.title or "Empty script", self._title_font, Role.TEXT)

        if run.review in _MARKS:
            words, mark_tone = _MARKS[run.review]
            self._mark(painter, bottom, words.format(run.change_count), mark_tone)
        self._text(painter, bottom, run.status.label, self._small_font, tone.role)
        place = PurePath(run.project).name if run.project else "No project"
        details = f"{place} · {run.level.label}" if self.with_project else run.level.label
        self._text(painter, bottom, f"· {details}", self._small_font, Role.MUTED)
