"""Runs that build on each other, in the real window."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from tests.support.folders import contents
from tests.ui.driving import unnamed_controls

PRICES = '''\
"""Prices, in cents."""


def total(prices):
    return sum(prices)


def average(prices):
    return total(prices) // len(prices)


CURRENCY = "EUR"
'''
TESTS = """\
import unittest

from prices import total


class TotalTest(unittest.TestCase):
    def test_vat_is_added_in_whole_cents(self):
        self.assertEqual(repr(total([100, 207])), "384")
"""
TEST_COMMAND = "python3 -B -m unittest -q"


def edit_of(title, old, new):
    return f"# {title}\nfrom pathlib import Path\n\nfile = Path('prices.py')\nfile.write_text(file.read_text().replace({old!r}, {new!r}))\n"


ADD_VAT = edit_of(
    "Add VAT",
    "def total(prices):\n    return sum(prices)",
    "VAT = 1.25\n\n\ndef total(prices):\n    return sum(prices) * VAT",
)
TRUNCATE = edit_of("Cut off the fraction", "sum(prices) * VAT", "int(sum(prices) * VAT)")
ROUND = edit_of("Round to whole cents", "sum(prices) * VAT", "round(sum(prices) * VAT)")


def script(desk, code):
    desk.press("Ctrl+N")
    desk.paste(code)
    return desk.run("Ctrl+Shift+Return" if desk.window.preflight.approve.isVisible() else "Ctrl+Return")


def command(desk, line):
    desk.press("Ctrl+J")
    return desk.run(lambda: desk.ui.type(desk.window.focusWidget(), f"{line}\n"))


def click_step(desk, number, modifier=Qt.KeyboardModifier.NoModifier):
    view = timeline(desk)
    place = view.visualItemRect(desk.ui.until(lambda: view.item(number - 1))).center()
    desk.ui.qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, modifier, place)


def timeline(desk):
    desk.press("Ctrl+Shift+L")
    return desk.window.focusWidget()


def marks(desk):
    view = timeline(desk)
    return [view.item(row).text().rpartition("; ")[2] for row in range(view.count())]


def changed_lines(desk, changes):
    diff = desk.ui.until(lambda: changes.review and changes.pages.page).text.diff
    return diff.counts


def test_edit_test_fix_go_back_fix_again_and_apply_what_passes_merged_with_an_edit_of_your_own(ui, at_jail, project):
    desk, prices = at_jail, project / "prices.py"
    prices.write_text(PRICES)
    (project / "test_prices.py").write_text(TESTS)
    original, strip = contents(project), desk.window.step_views.strip
    assert ("'307' != '384'" in command(desk, TEST_COMMAND).stdout, strip.isVisible()) == (True, False)

    first = script(desk, ADD_VAT)
    desk.sees("Build on step 1", strip)
    failed = command(desk, TEST_COMMAND)
    assert (failed.status, failed.after, "'383.75' != '384'" in desk.console) == (Status.FAILED, first.id, True)
    desk.shot("steps-failed")

    desk.press("Ctrl+N")
    desk.paste(TRUNCATE)
    desk.sees(f"The pending changes of step 2: {TEST_COMMAND}", desk.window.preflight)
    desk.shot("steps-approval")
    desk.approve_and_run()
    assert "'383' != '384'" in command(desk, TEST_COMMAND).stdout
    for number in (3, 2):
        desk.click("Go back", strip)
        desk.sees(f"Build on step {number}", strip)
    assert script(desk, ROUND).after == failed.id
    assert command(desk, TEST_COMMAND).status is Status.OK
    expected = [
        "1 change so far",
        "1 change so far",
        "Discarded",
        "Discarded",
        "1 change so far",
        "Next run starts here",
    ]
    assert marks(desk) == expected
    assert timeline(desk).width() <= desk.window.sidebar.width()
    desk.shot("steps-passed")

    window = desk.restart(project).window
    desk.sees("Build on step 6", window.step_views.strip)
    assert marks(desk) == expected
    click_step(desk, 5)
    page = ui.until(lambda: window.step_views.page)
    desk.sees("Step 5: Round to whole cents", page)
    assert changed_lines(desk, page.changes) == (1, 1)
    desk.shot("steps-page")
    page.views.setCurrentIndex(1)
    ui.until(lambda: changed_lines(desk, page.changes) == (4, 1))
    page.views.setCurrentIndex(2)
    ui.until(lambda: page.code.code() == ROUND)
    page.views.setCurrentIndex(3)
    click_step(desk, 4)
    ui.until(lambda: "'383' != '384'" in page.console.text())
    click_step(desk, 6, Qt.KeyboardModifier.ControlModifier)
    desk.click("Compare the two selected steps")
    desk.sees("between the files after step 4 and after step 6")
    assert changed_lines(desk, window.step_views.attempts.changes) == (1, 1)
    desk.shot("steps-compared")
    assert (contents(project), unnamed_controls(window), window.size().toTuple()) == (original, [], (1280, 720))

    prices.write_text(PRICES.replace("EUR", "NOK"))
    desk.click("Review changes")
    desk.shot("steps-review")
    desk.click("Merge")
    desk.sees("changes applied", window.status)
    assert prices.read_text().endswith('"NOK"\n') and "round(sum(prices) * VAT)" in prices.read_text()
    ui.until(window.step_views.strip.isHidden)
    assert (marks(desk)[-1], command(desk, TEST_COMMAND).after, desk.panel.result.status) == (
        "Applied",
        None,
        Status.OK,
    )


def test_one_click_runs_on_the_project_itself_and_the_status_bar_still_shows_what_is_pending(ui, at_jail):
    desk, strip = at_jail, at_jail.window.step_views.strip
    command(desk, "echo one > a.txt")
    assert command(desk, "ls -1").stdout == "a.txt\r\n"
    ui.qtbot.mouseClick(strip.builds_on, Qt.MouseButton.LeftButton)
    desk.sees("1 pending change, which the next run will not see", strip)
    desk.shot("steps-off")
    assert command(desk, "ls -1").stdout == ""
    desk.sees("your project is unchanged  ·  1 change to review", desk.window.status)
    desk.press("Ctrl+Shift+B")
    desk.window.controller.set_options({"mount": "none"})
    desk.sees("which only a run on a copy of the project can see", strip)
    assert command(desk, "ls -1").status is Status.OK
    desk.window.controller.set_options({"mount": None})
    desk.settle()
    assert command(desk, "ls -1").stdout == "a.txt\r\n"


def test_another_attempt_keeps_the_first_and_rewinding_can_be_taken_back(ui, at_jail):
    desk = at_jail
    first, second = (command(desk, f"echo {word} >> log") for word in ("one", "two"))
    click_step(desk, 1)
    desk.click("Another attempt")
    desk.sees("Build on step 1")
    desk.shot("steps-attempt")
    desk.restart(desk.window.controller.project).sees("Build on step 1")
    assert command(desk, "cat log").stdout == "one\r\n"
    assert command(desk, "echo other >> log; cat log").stdout == "one\r\nother\r\n"
    assert marks(desk) == ["1 change so far", "Pending", "1 change so far", "Next run starts here"]
    desk.sees("1 other attempt", desk.window.step_views.strip)
    click_step(desk, 1)
    desk.click("Rewind to here")
    ui.until(lambda: marks(desk) == ["Next run starts here", "Discarded", "Discarded", "Discarded"])
    click_step(desk, 2)
    desk.click("Bring back")
    desk.sees("Build on step 2")
    assert command(desk, "cat log").stdout == "one\r\ntwo\r\n"
    ui.wait(desk.window.service.steps.rewind(first.id))  # as another Helse would
    desk.sees("Build on step 1")
    desk.click("Go back")
    ui.until(desk.window.step_views.strip.isHidden)
    assert ui.wait(desk.window.service.history.get(second.id)).review is ReviewState.DISCARDED


def test_stopping_a_run_that_changed_nothing_does_not_hide_an_edit_made_meanwhile(at_jail):
    desk = at_jail
    command(desk, "touch a")
    server = desk.start(lambda: desk.ui.type(desk.window.command_bar.field, "echo up; sleep 60\n"))
    desk.printed("up")
    command(desk, "touch b")
    server.stop()
    desk.ui.wait(server.wait())
    assert command(desk, "ls -1").stdout == "a\r\nb\r\n"


def test_changes_that_a_later_apply_left_behind_are_shown_but_not_built_on(ui, at_jail):
    desk = at_jail
    command(desk, "touch abandoned")
    desk.press("Ctrl+Shift+B")
    command(desk, "touch wanted")
    desk.press("Ctrl+Shift+B")
    desk.click("Review changes")
    desk.click("Apply selected")
    desk.sees("changes applied  ·  1 change to review", desk.window.status)
    assert command(desk, "ls -1").stdout == "wanted\r\n"


def test_the_pending_version_of_a_file_is_shown_edited_as_a_step_and_reached_from_a_traceback(ui, at_jail, project):
    desk, window, files = at_jail, at_jail.window, at_jail.window.files
    (project / "calc.py").write_bytes(b"def half(n):\r\n    return n / 2\r\n")
    (project / "old.txt").touch()
    original = contents(project)
    command(desk, r"sed -i '1i # halves\r' calc.py; sed -i s/2/0/ calc.py; mv old.txt new.txt")
    rows = [files.pending.item(row).data(Qt.ItemDataRole.AccessibleTextRole) for row in range(files.pending.count())]
    assert rows == ["calc.py, modified", "new.txt, renamed"]
    ui.wait(window.documents.open(project / "calc.py"))
    desk.shot("steps-your-file")
    desk.click("Show the pending version")
    ui.until(lambda: desk.edit.code() == "# halves\ndef half(n):\n    return n / 0\n")

    command(desk, "python3 -B -c 'import calc; calc.half(4)'")
    desk.panel.console.display.location_activated.emit(f"{project}/calc.py", 3)
    ui.until(lambda: (window.documents.current.title, desk.edit.line()) == ("Pending: calc.py", 3))
    desk.shot("steps-pending-file")
    QApplication.clipboard().setText("def half(n):\n    return n // 2\n")
    desk.press("Ctrl+A")
    desk.press("Ctrl+V")
    desk.press("Ctrl+S")
    desk.sees("Build on step 3")
    assert (
        command(
            desk, 'python3 -B -c \'import calc; print(calc.half(4), open("calc.py", "rb").read().count(13))\''
        ).stdout
        == "2 2\r\n"
    )
    assert contents(project) == original

    desk.click("Review changes")
    desk.click("Discard")
    ui.until(lambda: "Pending: calc.py" not in [document.title for document in window.tabs.documents])
    ui.until(lambda: not files.pending.isVisible())
