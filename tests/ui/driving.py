"""Small verbs for using widgets as a person would, from tests that are not coroutines."""

import asyncio
import os
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QHeaderView,
    QLabel,
    QLineEdit,
    QPlainTextEdit,
    QTabBar,
    QTextEdit,
    QWidget,
)

from helse_desktop.ui.theme.current import Appearance, theme
from helse_desktop.ui.widgets.tasks import close_tasks

PATIENCE_MS = int(os.environ.get("HELSE_TEST_PATIENCE_S", 60)) * 1000
CONTROLS = (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QTabBar,
    QTextEdit,
)


class Driver:
    def __init__(self, qtbot):
        self.qtbot = qtbot
        self._shown = []

    def show(self, widget, width=900, height=600):
        """Put `widget` in a window of its own. It is closed, and its tasks are awaited, after the test."""
        self._shown.append(widget)
        widget.resize(width, height)
        with self.qtbot.waitExposed(widget):
            widget.show()
        widget.activateWindow()
        self.until(widget.isActiveWindow)
        return widget

    def until(self, condition):
        """Let the window and its tasks work until `condition()` is true, and return it."""
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)
        return condition()

    def wait(self, awaitable):
        future = asyncio.ensure_future(awaitable)
        self.until(future.done)
        return future.result()

    def button(self, root, name):
        """Wait for the visible, enabled button with this text or accessible name."""

        def find():
            usable = (b for b in root.findChildren(QAbstractButton) if b.isVisible() and b.isEnabled())
            return next((b for b in usable if name in (b.text(), b.accessibleName())), None)

        return self.until(find)

    def click(self, root, name=None):
        """Click the button called `name` inside `root`, or else `root` itself."""
        self.qtbot.mouseClick(self.button(root, name) if name else root, Qt.MouseButton.LeftButton)

    def field(self, root, name):
        """Wait for the visible control with this accessible name."""

        def find():
            controls = (w for w in root.findChildren(QWidget) if isinstance(w, CONTROLS) and w.isVisible())
            return next((w for w in controls if w.accessibleName() == name), None)

        return self.until(find)

    def type(self, widget, text):
        widget.setFocus()
        for number, line in enumerate(text.split("\n")):
            if number:
                self.qtbot.keyClick(widget, Qt.Key.Key_Return)
            self.qtbot.keyClicks(widget, line)

    def press(self, widget, keys):
        """`keys` is written as in a menu: "Ctrl+Return"."""
        combination = QKeySequence(keys)[0]
        self.qtbot.keyClick(widget, combination.key(), combination.keyboardModifiers())

    def dialog(self, title=""):
        """Wait for a dialog to open, with these words in its title."""

        def find():
            shown = (w for w in QApplication.topLevelWidgets() if isinstance(w, QDialog) and w.isVisible())
            return next((w for w in shown if title in w.accessibleName()), None)

        return self.until(find)

    def text(self, root):
        """The words of every visible label and button."""
        widgets = root.findChildren(QWidget)
        return "\n".join(w.text() for w in widgets if isinstance(w, QLabel | QAbstractButton) and w.isVisible())

    def sees(self, root, words):
        def check():
            assert words in self.text(root)

        self.qtbot.waitUntil(check, timeout=PATIENCE_MS)

    def screenshot(self, widget, name):
        """Save `widget` in both themes, if HELSE_TEST_SCREENSHOTS names a folder."""
        if not (folder := os.environ.get("HELSE_TEST_SCREENSHOTS")):
            return
        Path(folder).mkdir(parents=True, exist_ok=True)
        for appearance in (Appearance.DARK, Appearance.LIGHT):
            theme().set_appearance(appearance)
            self.qtbot.wait(150)
            widget.grab().save(str(Path(folder, f"{name}-{appearance}.png")))

    def close(self):
        for widget in self._shown:
            self.wait(close_tasks(widget))
            widget.hide()
            widget.deleteLater()
        self._shown.clear()
        self.qtbot.wait(1)


def unnamed_controls(root):
    """The controls in `root` that a screen reader could not name."""

    def is_part_of_a_control(widget):
        parent = widget.parentWidget()
        while parent is not None and not isinstance(parent, CONTROLS):
            parent = parent.parentWidget()
        return parent is not None

    return [
        f"{type(widget).__name__} in {type(widget.parentWidget()).__name__}"
        for widget in root.findChildren(QWidget)
        if isinstance(widget, CONTROLS)
        and not isinstance(widget, QHeaderView)
        and not widget.objectName().startswith("qt_")
        and not is_part_of_a_control(widget)
        and not widget.accessibleName()
        and not (isinstance(widget, QAbstractButton) and widget.text())
    ]
