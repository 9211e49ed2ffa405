"""One list of what a run was seen to do: surprises first, then its programs, hosts and files."""

from __future__ import annotations

from collections.abc import Iterable

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, Qt
from PySide6.QtGui import QFont, QKeySequence, QShortcut
from PySide6.QtWidgets import QHeaderView, QLineEdit, QStackedLayout, QTableView, QWidget

from helse_desktop.base.text import printable, shorten
from helse_desktop.model.activity import CONNECTIONS, FILES, PROGRAMS, SURPRISES, Line, sections_of, summary_of
from helse_desktop.model.events import Connection
from helse_desktop.model.observed import Observed
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.fonts import mono_font, ui_font
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role, severity_tone
from helse_desktop.ui.widgets.forms import text_field
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, Label
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.two_lines import Index

_ICONS = {PROGRAMS: "terminal", CONNECTIONS: "globe", FILES: "file"}
_ROOT = QModelIndex()
_DETAIL_LENGTH = 400
_WHAT_IS_LISTED = "The files, programs and hosts that a run uses are listed here."


class ActivityModel(QAbstractListModel):
    """A row is a section's title and one of its lines, or None for its heading."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[tuple[str, Line | None]] = []
        self.folded: set[str] = set()
        self._sizes: dict[str, int] = {}
        self._heading_font, self._code_font = ui_font(0.92, QFont.Weight.DemiBold), mono_font(0.92)

    def fill(self, sections: dict[str, list[Line]]) -> None:
        self.beginResetModel()
        self._sizes, self.rows = {title: len(lines) for title, lines in sections.items() if lines}, []
        if PROGRAMS in self._sizes:  # The run's own interpreter heads the tree, and is not one that it started.
            self._sizes[PROGRAMS] = sum(bool(line.depth) for line in sections[PROGRAMS])
        for title in self._sizes:
            self.rows += [(title, line) for line in (None, *(() if title in self.folded else sections[title]))]
        self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        title, line = self.rows[index.row()]
        tone = severity_tone(line.severity) if line and line.severity else None
        match role:
            case Qt.ItemDataRole.DisplayRole if line:
                return printable(line.untrusted_text if tone else line.plain).replace("\t", " ")
            case Qt.ItemDataRole.DisplayRole:
                return f"{title}  {self._sizes[title]:,}"
            case Qt.ItemDataRole.AccessibleTextRole if line:
                return printable(line.plain)
            case Qt.ItemDataRole.ToolTipRole if line:
                return plain_tooltip(line.untrusted_text)
            case Qt.ItemDataRole.DecorationRole if line:
                return icon(tone.icon_name, tone.role) if tone else icon(_ICONS[title], Role.FAINT)
            case Qt.ItemDataRole.DecorationRole:
                return icon("chevron-right" if title in self.folded else "chevron-down")
            case Qt.ItemDataRole.FontRole if not line or title != SURPRISES:
                return self._code_font if line else self._heading_font
            case Qt.ItemDataRole.ForegroundRole if not line:
                return color(Role.MUTED)
            case Qt.ItemDataRole.BackgroundRole if not line:
                return color(Role.WINDOW)
        return None


class ActivityView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._sections: dict[str, list[Line]] = {}
        self._model = ActivityModel(self)
        self.list = self._make_list()
        self.filter = text_field("Filter the activity", "Filter")
        self.filter.setClearButtonEnabled(True)
        self.filter.setFixedWidth(180)
        self.filter.addAction(icon("search", Role.FAINT), QLineEdit.ActionPosition.LeadingPosition)
        self.filter.textChanged.connect(self._fill)
        self._summary = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._whole_line = Label(wrap=True, selectable=True)
        self._detail = Panel(row(self._whole_line, margins=(12, 5)), edge="top")
        footer = Panel(row(self._summary, self.filter, margins=(12, 4), grow=self._summary), edge="top")
        lines = Panel(row(self.list, margins=(8, 6, 8, 0)))
        self._listing = Panel(column(lines, self._detail, footer, spacing=0, grow=lines))
        self._empty = EmptyState("eye", "")
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self._empty)
        self._pages.addWidget(self._listing)
        self.setFocusProxy(self.list)

    def reset(self) -> None:
        self._sections = {}
        self._model.folded.clear()
        self.filter.clear()
        self._fill()

    def show_run(self, observed: Observed | None, connections: Iterable[Connection], *, is_live: bool) -> None:
        self._sections = sections_of(observed, connections) if observed else {}
        if observed is None:
            self._empty.show_message("eye", "No run yet", _WHAT_IS_LISTED)
        elif any(self._sections.values()):
            self._summary.setText(summary_of(observed))
            self._fill()
        elif is_live and not observed.reason:
            self._empty.show_message("eye", "Nothing yet", _WHAT_IS_LISTED)
        elif observed.available:
            self._empty.show_message("eye", "Nothing to list", summary_of(observed))
        else:
            self._empty.show_message("eye-off", "Not observed", summary_of(observed))
        self._pages.setCurrentWidget(self._listing if any(self._sections.values()) else self._empty)

    def _make_list(self) -> QTableView:
        """A table, because it alone looks at no row that is out of sight."""
        view = QTableView(showGrid=False, wordWrap=False)
        view.setTabKeyNavigation(False)
        view.setAccessibleName("Activity")
        view.setModel(self._model)
        view.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        view.horizontalHeader().hide()
        view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        view.verticalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 7)
        view.clicked.connect(self._fold)
        view.selectionModel().currentChanged.connect(self._show_whole_line)
        fold = QShortcut(QKeySequence("Space"), view, context=Qt.ShortcutContext.WidgetShortcut)
        fold.activated.connect(lambda: self._fold(view.currentIndex()))
        return view

    def _fill(self) -> None:
        """The chosen line and the place in the list stay, while a live run adds to it."""
        current, position = self.list.currentIndex(), self.list.verticalScrollBar().value()
        chosen = self._model.rows[current.row()] if current.isValid() else None
        words, sections = self.filter.text().casefold().strip(), self._sections
        if words:
            sections = {
                title: [line for line in lines if words in line.untrusted_text.casefold()]
                for title, lines in sections.items()
            }
        self._model.fill(sections)
        self._detail.hide()
        if chosen in self._model.rows:
            self.list.setCurrentIndex(self._model.index(self._model.rows.index(chosen)))
        self.list.verticalScrollBar().setValue(position)

    def _fold(self, index: QModelIndex) -> None:
        if index.isValid() and self._model.rows[index.row()][1] is None:
            self._model.folded ^= {self._model.rows[index.row()][0]}
            self._fill()

    def _show_whole_line(self, index: QModelIndex) -> None:
        line = self._model.rows[index.row()][1] if index.isValid() else None
        self._whole_line.setText(printable(shorten(line.untrusted_text, _DETAIL_LENGTH)) if line else "")
        is_cut = line is not None and self.list.sizeHintForIndex(index).width() > self.list.viewport().width()
        self._detail.setVisible(is_cut or (line is not None and not line.plain.endswith(line.untrusted_text)))
