"""The real main window on a real service, and verbs for using it."""

from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLineEdit

from helse_desktop.service.core import Service
from helse_desktop.ui.shell.lifecycle import close_window, open_window


class Desk:
    """A person at the window."""

    def __init__(self, ui, environ):
        self.ui = ui
        self.environ = environ
        self.window = None

    def launch(self, target=None, current_folder=Path("/"), *, welcome=False):
        self.window = self.ui.wait(open_window(Service(self.environ, stays_open=True), target, current_folder))
        self.window.resize(1280, 720)
        if self.window.help.is_welcoming and not welcome:
            self.window.tabs.remove(self.window.tabs.current)
        self.focus()
        self.ui.until(lambda: self.window.controller.probes)
        self.settle()
        return self

    def quit(self):
        if self.window is not None:
            self.ui.wait(close_window(self.window))
            self.window.deleteLater()
            self.window = None

    def restart(self, target=None):
        self.quit()
        return self.launch(target)

    @property
    def edit(self):
        return self.window.documents.current.edit

    @property
    def panel(self):
        return self.window.results.panel

    @property
    def console(self):
        return self.panel.console.text()

    def focus(self):
        """With no window manager, nothing hands the keyboard back after a dialog."""
        self.window.activateWindow()
        self.ui.until(lambda: QApplication.activeWindow() is self.window)

    def settle(self):
        """A look at the steps may yet outdate the plan that is on screen."""
        self.ui.until(lambda: self.window.controller.is_current and self.window.controller.knows_steps.is_set())

    def wait_for_apply(self):
        """A file appears in the project before the apply has ended, and before the window knows of it."""
        self.sees("changes applied", self.window.status)
        self.settle()

    def press(self, keys):
        self.focus()
        self.ui.press(self.window.focusWidget() or self.window, keys)

    def click(self, name, within=None):
        self.ui.click(within or self.window, name)

    def click_row(self, view, index):
        view.scrollTo(index)
        self.ui.qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=view.visualRect(index).center())

    def sees(self, words, within=None):
        self.ui.sees(within or self.window, words)

    def text(self, within=None):
        return self.ui.text(within or self.window)

    def paste(self, text):
        """Over whatever the editor holds."""
        self.edit.setFocus()
        QApplication.clipboard().setText(text)
        self.press("Ctrl+A")
        self.press("Ctrl+V")
        self.settle()

    def choose_level(self, label):
        self.click(label, self.window.top)
        self.settle()

    def set_options(self, fields):
        self.click("Run options")
        dialog = self.ui.dialog()
        for name, text in fields.items():
            field = self.ui.field(dialog, name)
            field.selectAll()
            self.ui.type(field, text)
        self.ui.click(dialog, "Use options")
        self.ui.until(lambda: not any(w.isModal() and w.isVisible() for w in QApplication.topLevelWidgets()))
        self.ui.qtbot.wait(1)
        self.settle()

    def pick(self, path):
        """Type a path into the file dialog that opens."""
        field = self.ui.dialog().findChild(QLineEdit, "fileNameEdit")
        field.setText(str(path))
        self.ui.press(field, "Return")

    def start(self, act="Ctrl+Return"):
        """Press keys or call `act`, and wait until a new run has begun."""
        started = []
        connection = self.window.controller.run_started.connect(lambda run: started.append(run))
        self.press(act) if isinstance(act, str) else act()
        self.ui.until(lambda: started)
        self.window.controller.run_started.disconnect(connection)
        return started[0]

    def finish(self):
        self.ui.until(lambda: not self.window.controller.phase.is_busy)
        self.settle()
        return self.panel.result

    def run(self, act="Ctrl+Return"):
        self.start(act)
        return self.finish()

    def show_audit(self):
        """It gives way once the text has run."""
        self.settle()
        if self.window.preflight.isHidden():
            self.click(self.window.room.audit_button.text())

    def approve_and_run(self):
        self.show_audit()
        return self.run(lambda: self.click("Approve and run"))

    def printed(self, words):
        self.ui.until(lambda: words in self.console)

    def shot(self, name):
        self.ui.screenshot(self.window, f"window-{name}")


@pytest.fixture
def desk(ui, ui_environ):
    """Not launched yet."""
    desk = Desk(ui, ui_environ)
    yield desk
    desk.quit()
    QApplication.clipboard().clear()


@pytest.fixture
def at_jail(desk, project, jail):
    """A window on `project`, at the Jail level."""
    desk.environ["HELSE_SANDBOX_TYPE"] = jail
    return desk.launch(project)
