"""The strip above a text of cells: which cell the cursor is in, and the buttons that run it."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent

from helse_desktop.service.exports.cells import CODE, Cell, has_cells, split_cells
from helse_desktop.ui.editor.code_edit import CodeEdit
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, row

_PAUSE_MS = 60


class CellBar(Panel):
    """It is hidden unless the text has cells."""

    cell_wanted = Signal()
    restart_wanted = Signal()

    def __init__(self, edit: CodeEdit) -> None:
        super().__init__(kind="window", edge="bottom")
        self._edit = edit
        self.place = Label(role=Role.MUTED, scale=SMALL)
        run = Button(
            "Run cell", self.cell_wanted.emit, kind="ghost", icon="play", tooltip="Run this cell (Shift+Enter)"
        )
        about = "Start a new interpreter, and run every cell down to this one"
        restart = Button("Run to here", self.restart_wanted.emit, kind="ghost", icon="refresh", tooltip=about)
        add = Button("Add cell", self._add_cell, kind="ghost", icon="plus")
        self.setLayout(row(run, restart, add, STRETCH, self.place, spacing=4, margins=(8, 3)))
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._timer.timeout.connect(self._show_place)
        edit.cursorPositionChanged.connect(self._timer.start)
        edit.textChanged.connect(self._timer.start)
        edit.installEventFilter(self)
        self.hide()
        self._timer.start()

    def current(self) -> tuple[list[Cell], int]:
        """All cells, and the index of the cursor's."""
        cells, line = split_cells(self._edit.code()), self._edit.line()
        return cells, max(0, sum(cell.line - 1 <= line for cell in cells) - 1)

    def go_to_next(self) -> None:
        cells, index = self.current()
        if later := next((cell for cell in cells[index + 1 :] if cell.kind == CODE), None):
            self._edit.go_to_line(later.line)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent) or self.isHidden():
            return False
        is_shifted = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier == Qt.KeyboardModifier.ShiftModifier
        if is_wanted := is_shifted and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.cell_wanted.emit()
        return is_wanted

    def _add_cell(self) -> None:
        cells, index = self.current()
        is_last = index + 1 == len(cells)
        if is_last:
            self._edit.moveCursor(self._edit.textCursor().MoveOperation.End)
        else:
            self._edit.go_to_line(cells[index + 1].line - 1)
        line = self._edit.line()
        self._edit.insert_code("\n# %%\n" if is_last else "# %%\n\n\n")
        self._edit.go_to_line(line + (2 if is_last else 1))

    def _show_place(self) -> None:
        first = self._edit.document().firstBlock().text()
        has_marks = not self._edit.isReadOnly() and has_cells(first or self._edit.code())
        self.setVisible(has_marks)
        if has_marks:
            cells, index = self.current()
            number, total = (sum(cell.kind == CODE for cell in some) for some in (cells[: index + 1], cells))
            self.place.setText(f"Cell {number} of {total}" if cells[index].kind == CODE else "Text, which does not run")
