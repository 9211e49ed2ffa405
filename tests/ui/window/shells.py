"""Someone at the shell in the tab in front."""

from helse_desktop.ui.terminal.page import TerminalPage
from tests.ui.driving import PATIENCE_MS


class Shell:
    def __init__(self, desk, prompt=" $"):
        self.desk, self.ui = desk, desk.ui
        self.page = self.ui.until(lambda: isinstance(page := desk.window.tabs.current, TerminalPage) and page)
        self.ui.until(lambda: self.page.panel.console.takes_input)
        self.view, self._commands = self.page.panel.console.terminal, 0
        self.ui.until(lambda: self.text.endswith((prompt, " #")))
        desk.focus()

    @property
    def text(self):
        return self.view.text()

    def sees(self, words):
        def check():
            assert words in self.text, (self.page.panel.ending.text(), self.page.panel.console.text())

        self.ui.qtbot.waitUntil(check, timeout=PATIENCE_MS)

    def type(self, text):
        assert self.view.hasFocus()
        self.ui.type(self.view, text)

    def run(self, command):
        """What it prints."""
        mark = self._commands = self._commands + 1
        self.type(f"echo '<'{mark}; {command}; echo {mark}'>'\n")
        self.sees(f"{mark}>")
        return self.text.rpartition(f"<{mark}\n")[2].rpartition(f"{mark}>")[0].strip()

    def leave(self):
        self.type("exit 0\n")
        self.ui.until(lambda: not self.page.runner.busy)
        return self.page.panel.result
