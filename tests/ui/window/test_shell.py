"""Projects, files, tabs, the palette, and the rules that hold for the whole window."""

import ast
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent, QMimeData, QObject, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QLabel

import helse_desktop.ui
from helse_desktop.service.core import Service
from helse_desktop.ui.editor.drafts import Draft, Drafts
from helse_desktop.ui.shell.lifecycle import open_window
from helse_desktop.ui.shell.palette import PaletteEntry, best_matches
from helse_desktop.ui.theme.current import theme
from tests.support.running import wait_until
from tests.ui.driving import unnamed_controls


def titles(desk):
    return [document.title for document in desk.window.tabs.documents]


def drop(desk, *, paths=(), text=None):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths]) if paths else data.setText(text)
    common = (
        Qt.DropAction.CopyAction | Qt.DropAction.MoveAction,
        data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.ShiftModifier,
    )
    point = QPointF(5, 5)
    QApplication.sendEvent(desk.window, QDragEnterEvent(point, *common))
    QApplication.sendEvent(desk.window, event := QDropEvent(point, *common))
    assert event.dropAction() == Qt.DropAction.CopyAction


def test_no_dialog_or_menu_runs_a_nested_event_loop():
    nesting = {"exec", "exec_", "processEvents"}
    static_dialogs = {"QMessageBox", "QInputDialog", "QFileDialog", "QColorDialog", "QFontDialog"}
    calls = [
        (path.name, node.func)
        for path in Path(helse_desktop.ui.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    ]
    assert len(calls) > 1000
    found = [(name, f.attr) for name, f in calls if f.attr in nesting or getattr(f.value, "id", "") in static_dialogs]
    # Qt WebEngine wants these two answers as return values. Its own loop calls them, so no task is running then.
    assert sorted(found) == [("question.py", "exec"), ("web_view.py", "getSaveFileName")]


def test_every_control_has_a_name_and_every_label_is_plain(ui, at_jail):
    desk, window = at_jail, at_jail.window
    desk.paste("open('a.txt', 'w')")
    result = desk.run()
    window.results.open_past(result)
    desk.finish()
    window.results.open_review(result.id)
    window.pages.open_comparison(result, result)
    window.pages.open_images()
    window.agents.open()
    for name in ("settings", "policy", "palette"):
        window.action[name].trigger()
        dialog = ui.dialog()
        ui.until(lambda: not unnamed_controls(window))  # Some get their words once they have loaded.
        assert [
            label.text()
            for label in window.findChildren(QLabel)
            if label.text() and label.textFormat() != Qt.TextFormat.PlainText
        ] == []
        dialog.reject()


def test_no_two_commands_share_a_key(desk):
    keys = Counter(key.toString() for action in desk.launch().window.action.values() for key in action.shortcuts())
    assert [key for key, uses in keys.items() if uses > 1] == []


def test_an_idle_window_has_no_timer_going(ui, at_jail):
    class Ticks(QObject):
        seen = 0

        def eventFilter(self, watched, event):
            self.seen += event.type() == QEvent.Type.Timer and at_jail.window.isAncestorOf(widget_of(watched))
            return False

    def widget_of(watched):
        while watched is not None and not watched.isWidgetType():
            watched = watched.parent()
        return watched

    def is_quiet():
        ticks.seen = 0
        ui.qtbot.wait(600)
        return ticks.seen == 0

    at_jail.paste("open('a.txt', 'w')")
    at_jail.run()
    at_jail.window.top.project.setFocus()  # The editor's cursor would blink.
    QApplication.instance().installEventFilter(ticks := Ticks())
    try:
        assert any(is_quiet() for _ in range(15))
    finally:
        QApplication.instance().removeEventFilter(ticks)


def test_a_files_project_is_the_current_folder_if_it_lies_inside_and_else_its_own(desk, project, tmp_path):
    (project / "tools").mkdir()
    (project / "tools/a.py").write_text("print(1)")
    (tmp_path / "elsewhere").mkdir()
    desk.launch(Path("tools/a.py"), project)
    assert (desk.window.projects.current, titles(desk)) == (project, ["a.py"])
    desk.quit()
    desk.launch(project / "tools/a.py", tmp_path / "elsewhere")
    assert (desk.window.projects.current, titles(desk)) == (project / "tools", ["a.py"])
    desk.restart()
    assert desk.window.projects.current == project / "tools"
    next(action for action in desk.window.top.projects.actions() if action.text().startswith("project")).trigger()
    desk.ui.until(lambda: desk.window.controller.project == project)


@pytest.mark.parametrize(
    ("name", "words"), [("missing", "There is no file or folder"), ("home", "cannot be a project"), ("a.bin", "binary")]
)
def test_a_bad_target_is_explained_in_a_window_that_works(desk, tmp_path, name, words):
    (tmp_path / "home").mkdir()
    (tmp_path / "a.bin").write_bytes(bytes(range(256)))
    desk.environ["HOME"] = str(tmp_path / "home")
    desk.launch(tmp_path / name).sees(words)
    assert desk.window.projects.current is None
    assert titles(desk) == ["New script"]


def test_a_home_that_cannot_be_made_is_explained(desk, tmp_path):
    (tmp_path / "file").touch()
    desk.window = desk.ui.wait(
        open_window(Service({**desk.environ, "HELSE_HOME": str(tmp_path / "file/x")}), None, tmp_path)
    )
    desk.sees("Set HELSE_HOME")


def test_a_file_is_opened_from_the_tree_edited_and_saved(ui, desk, project):
    path = project / "<b>a&b.py"
    path.write_bytes(b"print(1)\r\n")
    files = desk.launch(project).window.files
    desk.click_row(
        files.view, ui.until(lambda: files.model.rowCount(files.view.rootIndex()) and files.model.index(str(path)))
    )
    ui.until(lambda: titles(desk) == [path.name])
    desk.sees("UTF-8  CRLF", desk.window.status)
    ui.type(desk.edit, "x = 1\n")
    assert desk.window.tabs.bar.tabText(0) == "<b>a&&b.py •"
    desk.press("Ctrl+W")
    desk.click("Save", ui.dialog())
    ui.until(lambda: titles(desk) == ["New script"])
    assert path.read_bytes() == b"x = 1\r\nprint(1)\r\n"


def test_saving_asks_before_replacing_a_newer_file_or_changing_the_encoding(ui, desk, project):
    path = project / "a.py"
    path.write_bytes("å".encode("cp1252"))
    desk.launch(path).paste("ж")
    path.write_text("newer")
    desk.press("Ctrl+S")
    desk.click("Replace", ui.dialog())
    assert path.read_text() == "newer"
    desk.click("Save as UTF-8", desk.window)
    ui.until(lambda: path.read_bytes() == "ж".encode())


def test_a_new_script_is_saved_under_a_name(ui, desk, project):
    desk.launch(project).press("Ctrl+N")
    desk.paste("console.log(1)")
    desk.press("Ctrl+S")
    assert ui.dialog().selectedFiles() == [str(project / "script.js")]
    desk.pick(project / "count.js")
    ui.until(lambda: "count.js" in titles(desk))
    assert (project / "count.js").read_text() == "console.log(1)"


def test_unsaved_text_comes_back_and_a_file_that_changed_meanwhile_is_not_replaced(ui, desk, project):
    path = project / "a.py"
    path.write_text("on disk")
    desk.launch(path).paste("edited")
    desk.press("Ctrl+N")
    desk.paste("print('scratch\xa0')")
    desk.quit()
    path.write_text("changed meanwhile")
    desk.launch(project)
    edited, scratch = desk.window.tabs.documents
    assert (edited.edit.code(), edited.is_unsaved, scratch.edit.code()) == ("edited", True, "print('scratch\xa0')")
    desk.window.tabs.select(edited)
    desk.shot("changed-on-disk")
    desk.click("Load from disk")
    assert (edited.edit.code(), edited.is_unsaved) == ("changed meanwhile", False)


def test_typed_text_is_on_disk_before_the_window_closes(ui, desk, helse_home):
    ui.type(desk.launch().edit, "precious")
    ui.until(lambda: any(b"precious" in file.read_bytes() for file in helse_home.glob("state/drafts/*.json")))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 0)])
def test_the_real_command_starts_ends_and_loses_no_text(desk, helse_home, project, number, status):
    folder = helse_home / "state/drafts"
    folder.parent.mkdir()
    Drafts(folder, "gone", lambda _: False).save([Draft("Script 1", text="print('precious')")])
    command = [sys.executable, "-c", "from helse_desktop.ui.app import main; raise SystemExit(main())", project]
    environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(
                lambda: any(len(file.stem) == 16 for file in folder.glob("*.json")) or process.poll() is not None
            )
            process.send_signal(number)
            complaints = [line for line in process.communicate(timeout=60)[1].splitlines() if "This plugin" not in line]
        finally:
            process.kill()
    assert (process.returncode, complaints) == (status, [])
    assert desk.launch().edit.code() == "print('precious')"


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display.")
def test_with_no_display_the_command_says_so():
    command = [sys.executable, "-c", "from helse_desktop.ui.app import main; main()"]
    ended = subprocess.run(command, env={}, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr.partition(".")[0]) == (1, "There is no display to open a window on")


def test_dropping_opens_folders_files_and_text(ui, desk, project):
    (project / "a.py").write_text("print(1)")
    desk.launch()
    desk.shot("no-project")
    drop(desk, paths=[project, project / "a.py"])
    ui.until(lambda: (desk.window.controller.project, titles(desk)) == (project, ["a.py"]))
    drop(desk, text="Try:\n\n```python\nprint(2)\n```\n")
    ui.until(lambda: desk.edit.code().strip() == "print(2)")
    assert len(titles(desk)) == 2


def test_pasting_never_replaces_text_that_would_be_lost_and_only_what_is_shown_can_run(ui, desk):
    answer = "Try:\n\n```python\nprint(2)\n```\n"
    desk.launch().paste(">>> print(1)")
    assert desk.edit.code().strip() == "print(1)"
    QApplication.clipboard().setText(answer)
    desk.press("Ctrl+V")
    ui.until(lambda: [d.edit.code().strip() for d in desk.window.tabs.documents] == ["print(1)", "print(2)"])
    desk.press("Ctrl+N")
    desk.press("Ctrl+Shift+V")
    desk.sees("This is a chat answer, not a script")
    assert (desk.edit.code(), desk.window.controller.preview.plan) == (answer, None)
    desk.paste("x" * 200_000)
    desk.sees("has a line of more than 100,000 characters")
    assert desk.edit.code() == answer


def test_the_palette_finds_commands_and_files_by_a_few_letters(ui, desk, project):
    (project / "tools").mkdir()
    (project / "tools/clean.py").write_text("print(1)")
    desk.launch(project).press("Ctrl+Shift+P")
    palette = ui.dialog()
    ui.screenshot(palette, "window-palette")
    ui.type(palette.query, "dark the\n")
    ui.until(lambda: ui.wait(desk.window.service.settings.theme()) == "dark")
    assert theme().is_dark
    desk.press("Ctrl+P")
    ui.type(ui.dialog().query, "tcln\n")
    ui.until(lambda: "clean.py" in titles(desk))


def test_the_best_match_comes_first():
    entries = [PaletteEntry(label, print) for label in ("Return home", "Approve and run", "Stop", "Run")]
    assert [entry.label for entry in best_matches(" RUN", entries)] == ["Run", "Approve and run", "Return home"]


def test_f8_walks_the_findings_and_f6_reaches_every_pane(desk, project):
    window = desk.launch(project).window
    desk.paste("import os\nos.remove('a')\n\nos.remove('b')\n")
    lines = []
    for _ in range(3):
        desk.press("F8")
        lines.append(desk.edit.line())
    assert lines == [2, 4, 2]
    panes = window.results, window.command_bar, window.preflight, window.top, window.sidebar, window.tabs
    visited = []
    for _ in panes:
        desk.press("F6")
        visited += [pane for pane in panes if pane.isAncestorOf(window.focusWidget())]
    assert visited == list(panes)


def test_tab_goes_through_the_controls_in_the_order_that_they_stand_in(at_jail):
    desk = at_jail
    desk.paste("open('a.txt', 'w')")
    desk.run()
    desk.paste("import shutil\nshutil.rmtree('out')")
    desk.panel.tabs.setFocus()
    reached = []
    while desk.window.focusWidget() is not desk.edit and len(reached) < 60:
        desk.press("Tab")
        reached.append(desk.window.focusWidget().accessibleName().partition(",")[0])
    late_or_early = ["Output", "Review", "Show what changed", "New. Warning", "Approve and run", "Jail", "Run", "Code"]
    assert [name for name in reached if name in late_or_early] == late_or_early
