"""Typing a command for the project, in the real window."""

from helse_desktop.model.events import Status
from tests.ui.driving import unnamed_controls


def enter(desk, command):
    desk.press("Ctrl+J")
    desk.ui.type(desk.window.focusWidget(), f"{command}\n")


def test_a_command_runs_with_one_key_is_reviewed_and_is_recalled_after_a_restart(ui, at_jail, project):
    desk, command = at_jail, "echo 2 passed | tee report.txt; rm -f old.txt"
    desk.shot("command-idle")
    script, height = desk.window.documents.current, desk.window.tabs.height()
    result = desk.run(lambda: enter(desk, command))
    assert (result.status, result.policy.timeout_s, desk.console) == (Status.OK, 1800, "2 passed")
    assert (desk.window.command_bar.field.hasFocus(), unnamed_controls(desk.window)) == (True, [])
    desk.shot("command-done")
    assert desk.window.tabs.height() < height
    desk.window.tabs.select(script)
    ui.until(lambda: desk.window.tabs.height() == height - desk.window.step_views.strip.height())
    desk.press("Ctrl+PgDown")
    desk.click("Review")
    assert desk.window.command_bar.isVisible()
    desk.click("Apply selected")
    desk.wait_for_apply()
    assert (project / "report.txt").exists()
    desk.shot("command-review")
    assert desk.run(lambda: enter(desk, "cat report.txt")).stdout == "2 passed\r\n"
    assert [document.title for document in desk.window.tabs.documents if document.is_command] == ["cat report.txt"]

    field = desk.restart(project).window.command_bar.field
    ui.until(lambda: desk.window.tabs.height() == height)
    desk.press("Ctrl+J")
    ui.until(lambda: desk.press("Up") or field.text() == command)
    desk.press("Down")
    assert field.text() == "cat report.txt"


def test_a_danger_or_a_variable_of_yours_waits_for_approval(at_jail, project):
    desk = at_jail
    (project / "tests").mkdir()
    enter(desk, "rm -rf ./*")
    desk.sees("This run needs your approval.")
    assert desk.window.controller.run is None

    desk.window.service.environ["MINE"] = "mine"
    desk.set_options({"Start in": "tests", "Variables": "MINE 'SET=a b,'"})
    enter(desk, 'echo "${PWD##*/} $MINE $SET"')
    for words in ("This run needs your approval.", "Can read your variable MINE", "Starts in tests", "Sets SET=a b,"):
        desk.sees(words)
    desk.shot("command-approval")
    assert desk.run("Ctrl+Shift+Return").stdout == "tests mine a b,\r\n"


def test_while_one_runs_the_next_gets_a_tab_of_its_own_and_ctrl_c_stops_the_one_in_front(at_jail):
    desk = at_jail
    first = desk.start(lambda: enter(desk, "echo going; sleep 60"))
    desk.printed("going")
    assert desk.run(lambda: enter(desk, "echo beside")).stdout == "beside\r\n"
    assert ([document.title for document in desk.window.tabs.documents][1:], first.ended) == (
        ["echo going; sleep 60", "echo beside"],
        False,
    )
    desk.shot("command-busy")
    desk.press("Ctrl+PgUp")
    desk.press("Ctrl+J")
    desk.press("Ctrl+C")
    assert (desk.finish().status, desk.console) == (Status.STOPPED, "going")
