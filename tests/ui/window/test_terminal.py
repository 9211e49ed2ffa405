"""Scripts, commands and shells on the window's terminal."""

import pytest
from PySide6.QtCore import Qt

from helse_desktop.model.events import Status
from helse_desktop.ui.terminal.emulator import Cell
from tests.support.programs import needs
from tests.ui.driving import unnamed_controls
from tests.ui.window.shells import Shell

SCREEN = """\
import curses
def main(screen):
    curses.init_pair(1, curses.COLOR_WHITE, curses.COLOR_BLUE)
    screen.box()
    screen.addstr(20, 4, " Pick one ", curses.color_pair(1))
    screen.addstr(2, 4, "got " + screen.getkey())
    screen.getkey()
curses.wrapper(main)
"""


def type_on(desk, text):
    desk.ui.type(desk.window.focusWidget(), text)


@pytest.mark.parametrize(
    "code", ["print('hello', input('Name: '))", "import os; print('hello', os.read(0, 9).decode())"]
)
def test_a_prompt_has_the_keyboard_and_gives_it_back(at_jail, code):
    desk = at_jail
    desk.paste(code)
    desk.start()
    if "input(" not in code:  # Only its waiting tells.
        desk.ui.until(desk.panel.stdin.field.hasFocus)
    type_on(desk, "Ada\n")
    assert "hello Ada" in desk.finish().stdout and desk.edit.code() == code and desk.edit.hasFocus()


def test_a_password_is_not_shown_or_kept_and_a_traceback_leads_to_its_line(at_jail):
    desk = at_jail
    desk.paste("import getpass\nprint(len(getpass.getpass()))\n1 / 0\n")
    desk.start()
    desk.printed("Password:")
    type_on(desk, "hunter2\n")
    result = desk.finish()
    assert desk.console.startswith("Password:\n7\nTraceback") and "hunter2" not in result.stdout + desk.edit.code()
    view = desk.panel.console.terminal
    desk.ui.until(lambda: view.is_drawn)
    row = next(row for row in range(view.screen_size[0]) if "line 3" in view.emulator.line_at(Cell(0, row))[0])
    desk.ui.qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=view.place_of(Cell(12, row)))
    desk.ui.until(lambda: desk.edit.textCursor().blockNumber() == 2)
    desk.shot("terminal-getpass")
    view.setFocus()
    desk.press("Ctrl+F")
    desk.ui.until(lambda: desk.panel.console.display.is_drawn)
    type_on(desk, "zerodivision")
    desk.sees("1 of 1")


def test_a_full_screen_script_gets_room_and_its_last_screen_is_replayed(at_jail):
    desk = at_jail
    desk.paste(SCREEN)
    desk.start()
    desk.printed("Pick one")
    desk.press("Up")
    desk.printed("got KEY_UP")
    desk.shot("terminal-curses")
    live = desk.console
    desk.press("Q")
    result = desk.finish()
    assert result.status is Status.OK and "┌──" in live
    desk.window.results.open_past(result)
    desk.printed("got KEY_UP")
    desk.shot("terminal-replay")


def test_a_script_that_missed_a_terminal_is_offered_one_and_can_do_without(at_jail):
    desk = at_jail
    desk.paste("import os\nprint(os.get_terminal_size().columns > 40)")
    assert desk.run().status is Status.FAILED
    assert desk.run(lambda: desk.click("Run in a terminal")).stdout == "True\r\n"
    action = desk.window.action["other_way"]
    assert action.text() == "Run without a terminal" and desk.run(action.trigger).status is Status.FAILED


@needs("vi", "top")
def test_a_shell_runs_vi_and_top_follows_the_window_and_leaves_its_changes_for_review(at_jail, project):
    desk = at_jail
    desk.press("Ctrl+Shift+J")
    shell = Shell(desk)
    shell.type("echo wiped $((6 * 7)); clear; vi notes.txt\n")
    desk.ui.until(lambda: shell.view.emulator.is_on_other_screen and "~\n~\n" in shell.text)
    shell.type("ihello")
    desk.press("Escape")
    desk.ui.until(lambda: shell.text.startswith("hello\n~\n"))
    desk.shot("terminal-vi")
    shell.type(":wq\n")
    shell.sees(" $")
    shell.type("top\n")
    desk.ui.until(lambda: shell.text.count("PID USER") == 1 and "bash" in shell.text.partition("PID USER")[2])
    desk.shot("terminal-top")
    shell.type("q")
    shell.sees(" $")
    small = shell.view.screen_size
    desk.window.resize(1400, 800)
    size = desk.ui.until(lambda: shell.view.screen_size > small and shell.view.screen_size)
    desk.ui.until(lambda: shell.page.runner.terminal.size == size)
    assert shell.run("stty size") == "{} {}".format(*size)
    shell.type("echo $((5 * 5)) going; sleep 100\n")
    shell.sees("25 going")
    desk.press("Ctrl+C")
    assert unnamed_controls(shell.page) == []

    result = shell.leave()
    assert [change.path for change in result.changes] == ["notes.txt"] and not (project / "notes.txt").exists()
    desk.shot("terminal-ended")
    desk.click("Review", shell.page)
    desk.click("Apply selected")
    desk.wait_for_apply()
    assert (project / "notes.txt").exists()
    (project / "notes.txt").write_text("mine\n")
    desk.press("Ctrl+Shift+J")
    assert Shell(desk).run("cat notes.txt") == "mine"
    desk.window.results.open_past(result)
    desk.printed("wiped 42")


def test_a_shell_with_more_access_asks_first_and_closing_its_tab_stops_it(at_jail):
    desk = at_jail
    desk.choose_level("Host")
    desk.press("Ctrl+Shift+J")
    desk.sees("Starting the shell needs your approval")
    desk.sees("No isolation", page := desk.window.tabs.current)
    desk.shot("terminal-approval")
    assert page.runner.run is None
    desk.press("Ctrl+Shift+Return")
    Shell(desk).run("touch kept")
    run = page.runner.run
    desk.window.action["close_tab"].trigger()
    desk.ui.click(desk.ui.dialog(), "Stop and close")
    assert [change.path for change in desk.ui.wait(run.wait()).changes] == ["kept"]
