"""Every command of the window, declared once. The menus, the palette and the list of keys draw on this table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from helse_desktop.ui.theme.icons import icon

_Key = QKeySequence.StandardKey


class Command(NamedTuple):
    name: str
    label: str
    icon: str = ""
    keys: tuple[str | _Key, ...] = ()  # a standard key stands for whatever the platform uses
    role: QAction.MenuRole = QAction.MenuRole.NoRole


SEPARATOR = Command("", "")
MENUS = {
    "&File": (
        Command("new", "New script", "file-new", (_Key.New,)),
        Command("open_file", "Open file…", "file", (_Key.Open,)),
        Command("open_project", "Open project…", "folder-open", ("Ctrl+Shift+O",)),
        Command("close_project", "Close project"),
        Command("new_workspace", "New workspace…", "database"),
        SEPARATOR,
        Command("save", "Save", "save", (_Key.Save,)),
        Command("save_as", "Save as…", "", ("Ctrl+Shift+S",)),
        Command("save_workflow", "Save as workflow…", "bolt"),
        SEPARATOR,
        Command("rename_tab", "Rename tab…", "edit", ("F2",)),
        Command("close_tab", "Close tab", "", ("Ctrl+W", _Key.Close)),
        Command("close_other_tabs", "Close the other tabs"),
        Command("close_all_tabs", "Close all tabs"),
        SEPARATOR,
        Command("settings", "Settings…", "settings", ("Ctrl+,",), QAction.MenuRole.PreferencesRole),
        Command("quit", "Quit", "", ("Ctrl+Q",), QAction.MenuRole.QuitRole),
    ),
    "&Edit": (
        Command("undo_edit", "Undo", "undo", (_Key.Undo,)),
        Command("redo_edit", "Redo", "", (_Key.Redo,)),
        SEPARATOR,
        Command("cut", "Cut", "", (_Key.Cut,)),
        Command("copy", "Copy", "copy", (_Key.Copy,)),
        Command("paste", "Paste", "paste", (_Key.Paste,)),
        Command("paste_plain", "Paste exactly as copied", "", ("Ctrl+Shift+V",)),
        Command("paste_new", "Paste as a new script", "chat", ("Ctrl+Shift+N",)),
        SEPARATOR,
        Command("find", "Find", "search", (_Key.Find,)),
        Command("replace", "Replace", "", ("Ctrl+Alt+F", _Key.Replace)),
        Command("go_to_line", "Go to line…", "", ("Ctrl+L",)),
        Command("comment", "Comment or uncomment lines", "", ("Ctrl+/",)),
    ),
    "&View": (
        Command("palette", "Command palette…", "search", ("Ctrl+Shift+P",)),
        Command("quick_open", "Go to file…", "", ("Ctrl+P",)),
        SEPARATOR,
        Command("files", "Files", "folder", ("Ctrl+Shift+E",)),
        Command("steps", "Steps", "steps", ("Ctrl+Shift+L",)),
        Command("runs", "Runs", "history", ("Ctrl+Shift+H",)),
        Command("workspaces", "Workspaces", "database", ("Ctrl+Shift+W",)),
        Command("agents", "Agents", "agent", ("Ctrl+Shift+G",)),
        Command("images", "Images", "layers"),
        Command("sandboxes", "E2B key and live sandboxes…", "cloud"),
        Command("sidebar", "Show or hide the sidebar", "sidebar", ("Ctrl+B",)),
        Command("audit", "Show or hide the audit", "shield-check", ("Ctrl+Shift+I",)),
        Command("enlarge", "Enlarge or shrink the results", "fit", ("Ctrl+Shift+M",)),
        SEPARATOR,
        Command("next_pane", "Next pane", "", ("F6",)),
        Command("list_tabs", "List the tabs…", "", ("Ctrl+Shift+T",)),
        Command("next_tab", "Next tab", "", ("Ctrl+PgDown", _Key.NextChild)),
        Command("previous_tab", "Previous tab", "", ("Ctrl+PgUp", _Key.PreviousChild)),
        SEPARATOR,
        Command("wrap", "Wrap or unwrap long lines", "enter", ("Alt+Z",)),
        Command("zoom_in", "Larger code", "zoom-in", ("Ctrl+=", _Key.ZoomIn)),
        Command("zoom_out", "Smaller code", "zoom-out", (_Key.ZoomOut,)),
        Command("zoom_reset", "Normal code size", "", ("Ctrl+0",)),
        SEPARATOR,
        Command("theme_system", "Theme: follow the system", "host"),
        Command("theme_light", "Theme: light", "sun"),
        Command("theme_dark", "Theme: dark", "moon"),
    ),
    "&Run": (
        Command("run", "Run", "play", ("Ctrl+Return", "Ctrl+Enter")),
        Command("approve", "Approve and run", "shield-check", ("Ctrl+Shift+Return", "Ctrl+Shift+Enter")),
        Command("command", "Run a command…", "terminal", ("Ctrl+J", "Ctrl+`")),
        Command("shell", "Open a shell", "terminal", ("Ctrl+Shift+J",)),
        Command("coding_agent", "Start a coding agent…", "agent", ("Ctrl+Shift+K",)),
        Command("other_way", "Run in a terminal"),
        Command("run_each", "Run for each file…", "rows"),
        Command("stop", "Stop", "stop", ("Ctrl+.",)),
        Command("more_time", "Give the run more time", "clock"),
        SEPARATOR,
        Command("build_on", "Start or stop building on the pending changes", "steps", ("Ctrl+Shift+B",)),
        Command("go_back", "Go back a step", "undo"),
        Command("policy", "Run options…", "settings", ("Ctrl+Shift+R",)),
        Command("check_levels", "Check the levels again", "refresh"),
        SEPARATOR,
        Command("next", "Next finding or hunk", "arrow-down", ("F8",)),
        Command("previous", "Previous finding or hunk", "arrow-up", ("Shift+F8",)),
        Command("review", "Review changes", "diff", ("Ctrl+Shift+D",)),
        Command("apply", "Apply selected changes", "check", ("Ctrl+Shift+A",)),
        Command("undo_apply", "Undo applied changes", "undo"),
        SEPARATOR,
        Command("copy_report", "Copy report for the AI", "chat"),
        Command("save_output", "Save output…", "download"),
    ),
    "&Help": (
        Command("manual", "Manual", "question", ("F1",)),
        Command("keys", "Keyboard shortcuts"),
        SEPARATOR,
        Command("welcome", "Welcome page"),
        Command("example", "Try the example", "play"),
        SEPARATOR,
        Command("about", "About Helse Desktop", "info", (), QAction.MenuRole.AboutRole),
    ),
}
COMMANDS = {command.name: command for commands in MENUS.values() for command in commands}


def build_actions(window: QMainWindow, handlers: Mapping[str, Callable[[], object]]) -> dict[str, QAction]:
    """Fill the window's menu bar. Every command must have a handler."""
    actions = {}
    for title, commands in MENUS.items():
        menu = QMenu(title, window)
        window.menuBar().addMenu(menu)
        for command in commands:
            if command is SEPARATOR:
                menu.addSeparator()
            else:
                actions[command.name] = _action(window, command, handlers[command.name])
                menu.addAction(actions[command.name])
    return actions


def keys_of(name: str) -> str:
    """The usual keys of a command, as this platform writes them."""
    return key_text(_sequences(COMMANDS[name])[0])


def key_text(keys: QKeySequence) -> str:
    return keys.toString(QKeySequence.SequenceFormat.NativeText).replace("Return", "Enter")


def _action(window: QMainWindow, command: Command, handler: Callable[[], object]) -> QAction:
    action = QAction(command.label, window)
    if command.icon:
        action.setIcon(icon(command.icon))
    action.setShortcuts(_sequences(command))
    action.setMenuRole(command.role)
    # Holding a key down must not approve, run or apply one thing after another.
    action.setAutoRepeat(command.name not in ("run", "approve", "apply", "close_tab"))
    action.triggered.connect(lambda: handler())
    return action


def _sequences(command: Command) -> list[QKeySequence]:
    sequences: list[QKeySequence] = []
    for key in command.keys:
        spellings = [QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key)
        sequences += [spelling for spelling in spellings if spelling not in sequences]
    return sequences
