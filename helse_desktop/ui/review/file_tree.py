"""The tree of changed files, with line counts and check boxes."""

from __future__ import annotations

from collections import deque
from typing import Any, cast

from PySide6.QtCore import QAbstractItemModel, QModelIndex, QPersistentModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeView

from helse_desktop.base.text import count, printable
from helse_desktop.model.changes import ChangeKind
from helse_desktop.service.exports.reviews import Outcome
from helse_desktop.service.reviews import LineCounts, ReviewItem
from helse_desktop.ui.review.choices import Choices
from helse_desktop.ui.review.nodes import Node
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.fonts import ui_font
from helse_desktop.ui.theme.icons import icon, paint_icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.plain import plain_tooltip

KIND_ROLES = {
    ChangeKind.ADDED: Role.SUCCESS,
    ChangeKind.MODIFIED: Role.INFO,
    ChangeKind.DELETED: Role.DANGER,
    ChangeKind.RENAMED: Role.ACCENT,
}
CHECK_STATES = {True: Qt.CheckState.Checked, False: Qt.CheckState.Unchecked, None: Qt.CheckState.PartiallyChecked}
_OPEN_ROWS = 250

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_Data = Qt.ItemDataRole
_PLAIN_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_TICKABLE_FLAGS = _PLAIN_FLAGS | Qt.ItemFlag.ItemIsUserCheckable


def marks_of(item: ReviewItem) -> list[tuple[str, Role, str]]:
    """What is special about a change: an icon, its colour, and the same in words."""
    marks = [("key", Role.DANGER, f"Holds the secret {name}") for name in item.change.secrets]
    if item.outcome is Outcome.APPLIED:
        marks.append(("check", Role.SUCCESS, "Applied"))
    elif item.outcome is not None:
        marks.append(("minus", Role.MUTED, f"Saved as {item.saved_as}" if item.saved_as else "You kept your version"))
    elif item.conflict is not None:
        marks.append(("warning", Role.WARNING, "Conflict"))
    if item.change.held_back and item.outcome is None:
        marks.append(("lock", Role.WARNING, "Held back"))
    return marks


class _Model(QAbstractItemModel):
    ticked = Signal()

    def __init__(self, parent: QTreeView) -> None:
        super().__init__(parent)
        self.root = Node("")
        self.choices = Choices()
        self.counts: dict[str, LineCounts] = {}

    def node(self, index: _Index) -> Node:
        return cast(Node, index.internalPointer()) if index.isValid() else self.root

    def index_of(self, node: Node) -> QModelIndex:
        return _ROOT if node.parent is None else self.createIndex(node.row, 0, node)

    def index(self, row: int, column: int, parent: _Index = _ROOT) -> QModelIndex:
        children = self.node(parent).children
        return self.createIndex(row, 0, children[row]) if column == 0 and 0 <= row < len(children) else _ROOT

    def parent(self, index: _Index = _ROOT) -> QModelIndex:  # type: ignore[override]
        return self.index_of(self.node(index).parent or self.root)

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.node(parent).children)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 1

    def flags(self, index: _Index) -> Qt.ItemFlag:
        return _TICKABLE_FLAGS if self._is_tickable(self.node(index)) else _PLAIN_FLAGS

    def data(self, index: _Index, role: int = _Data.DisplayRole) -> Any:
        node = self.node(index)
        if role == _Data.DisplayRole:
            return printable(node.label)
        if role == _Data.DecorationRole and node.renames:
            return icon("renamed", KIND_ROLES[ChangeKind.RENAMED])
        if role == _Data.DecorationRole:
            return icon(node.item.change.kind.value, KIND_ROLES[node.item.change.kind]) if node.item else icon("folder")
        if role == _Data.CheckStateRole and self._is_tickable(node):
            return CHECK_STATES[self._state(node)]
        if role == _Data.ToolTipRole:
            return plain_tooltip(self._in_words(node))
        return printable(self._in_words(node)) if role == _Data.AccessibleTextRole else None

    def setData(self, index: _Index, value: Any, role: int = _Data.EditRole) -> bool:
        node = self.node(index)
        if role != _Data.CheckStateRole or not self._is_tickable(node):
            return False
        if node.item is not None:
            self.choices.tick(node.item.change.name, self._state(node) is not True)
        else:
            ordinary = {name for name in node.open_names if not self.choices.open[name].change.held_back}
            self.choices.tick_folder(node.open_names, not self.choices.whole >= ordinary)
        self.ticked.emit()
        return True

    def _is_tickable(self, node: Node) -> bool:
        return node.item.change.name in self.choices.open if node.item else bool(node.open_names)

    def _state(self, node: Node) -> bool | None:
        return self.choices.is_ticked(node.item.change.name) if node.item else self.choices.are_ticked(node.open_names)

    def _in_words(self, node: Node) -> str:
        if node.item is None:
            return f"{node.label}, {count(node.files, 'change')}"
        change = node.item.change
        words = [change.name, f"renamed from {change.old_path}" if change.old_path else change.kind]
        if lines := self.counts.get(change.name):
            words.append(f"{count(lines.added, 'line')} added and {lines.removed:,} removed")
        return ", ".join(words + [mark for _, _, mark in marks_of(node.item)])


class _Delegate(QStyledItemDelegate):
    """Draws the counts and marks at the right of a row, and leaves the rest to the style."""

    def __init__(self, tree: QTreeView, model: _Model) -> None:
        super().__init__(tree)
        self._tree, self._model = tree, model
        self._font = ui_font(0.85)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        node = self._model.node(index)
        texts = [] if node.item else [(f"{node.files:,}", Role.MUTED)]
        if node.item and (lines := self._model.counts.get(node.item.change.name)):
            texts += [(f"\N{MINUS SIGN}{lines.removed:,}", Role.DANGER)] * bool(lines.removed)
            texts += [(f"+{lines.added:,}", Role.SUCCESS)] * bool(lines.added)
        marks = marks_of(node.item) if node.item else []
        area = QRect(option.rect)
        painter.save()
        if option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
            painter.fillRect(
                area, color(Role.SELECTED if option.state & QStyle.StateFlag.State_Selected else Role.HOVER)
            )
        painter.setFont(self._font)
        right = area.right() - 8
        for text, role in texts:
            width = painter.fontMetrics().horizontalAdvance(text)
            painter.setPen(color(role))
            painter.drawText(
                QRect(right - width, area.y(), width + 2, area.height()), Qt.AlignmentFlag.AlignVCenter, text
            )
            right -= width + 5
        for name, role, _ in marks:
            paint_icon(painter, QRect(right - 14, area.y(), 14, area.height()), name, role)
            right -= 18
        painter.restore()
        narrowed = QStyleOptionViewItem(option)
        narrowed.rect = QRect(area.x(), area.y(), max(0, right - area.x()), area.height())
        super().paint(painter, narrowed, index)


class FileTree(QTreeView):
    item_chosen = Signal(object)  # a ReviewItem
    renames_chosen = Signal(object)  # the Node of their group
    ticked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model(self)
        self._leaves: list[Node] = []
        self._places: dict[str, int] = {}
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self, self._model))
        self.setAccessibleName("Changed files")
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.setProperty("inset", True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._model.ticked.connect(self.ticked)

    def show_nodes(self, root: Node, leaves: list[Node], choices: Choices) -> None:
        self._model.beginResetModel()
        # Qt's indexes point at the old nodes until the reset has ended.
        _old_root, self._model.root, self._model.choices = self._model.root, root, choices
        self._model.endResetModel()
        self._leaves = leaves
        self._places = {leaf.item.change.name: place for place, leaf in enumerate(leaves) if leaf.item}
        waiting, rows = deque(root.children), 0
        while waiting:
            node = waiting.popleft()
            if node.children and not node.starts_closed and rows + len(node.children) <= _OPEN_ROWS:
                rows += len(node.children)
                self.expand(self._model.index_of(node))
                waiting += node.children

    def set_counts(self, counts: dict[str, LineCounts]) -> None:
        self._model.counts = counts
        self.viewport().update()

    def select(self, name: str | None) -> None:
        """Go to the change of this name, or else to the first."""
        if self._leaves and name not in self._places and (first := self._model.root.children[0].children[0]).renames:
            self.setCurrentIndex(self._model.index_of(first))
        elif self._leaves:
            self._go_to(self._places.get(name or "", 0))

    def step(self, name: str, offset: int) -> None:
        """Go to a change before or after `name`, around the ends."""
        if self._leaves:
            self._go_to((self._places.get(name, 0) + offset) % len(self._leaves))

    def leave_renames(self, backwards: bool) -> None:
        """From their table to the next change that is not in it, if there is one."""
        if len(self._leaves) > (renames := len(self._model.node(self.currentIndex()).renames)):
            self._go_to(-1 if backwards else renames)

    def _go_to(self, place: int) -> None:
        self.setCurrentIndex(index := self._model.index_of(self._leaves[place]))
        self.scrollTo(index)

    def currentChanged(self, current: _Index, previous: _Index) -> None:
        super().currentChanged(current, previous)
        if (node := self._model.node(current)).item is not None:
            self.item_chosen.emit(node.item)
        elif node.renames:
            self.renames_chosen.emit(node)
