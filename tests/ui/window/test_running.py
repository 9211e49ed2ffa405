"""Approving, running and ending, in the real window."""

import shutil
from functools import partial

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.policy import Level, Mount
from helse_desktop.ui.running.controller import Phase
from helse_desktop.ui.shell.results import find_in_project
from tests.support.processes import running, unique_sleep

DELETES = "import shutil\nshutil.rmtree('out', ignore_errors=True)\n"


def test_with_no_project_what_a_run_writes_is_an_output_and_nothing_waits_for_review(ui, desk, jail):
    desk.environ["HELSE_SANDBOX_TYPE"] = jail
    desk.launch().paste("open('totals.csv', 'w').write('a,b')")
    desk.sees("Affects only an empty folder", desk.window.preflight)
    result = desk.run()
    desk.sees("It wrote 1 file. No project is open, so there is nothing to apply.")
    assert desk.panel.console.display.placeholderText() == "It printed nothing."
    desk.shot("no-project")
    desk.click("Show outputs")
    assert (desk.panel.outputs.isVisible(), desk.panel.outputs.list.count()) == (True, 1)
    desk.panel.show_page("Changes")
    desk.sees("1 file written")
    assert not {"Apply selected", "Discard", "Undo"} & set(desk.text(desk.panel).splitlines())
    assert ui.wait(desk.window.service.history.get(result.id)).review is ReviewState.OUTPUTS


def test_what_the_audit_did_not_foresee_is_shown_until_the_script_changes(ui, at_jail):
    desk = at_jail
    desk.paste("import venv\nvenv.EnvBuilder().ensure_directories('made')")
    desk.run()
    desk.sees("The audit did not foresee this", desk.window.preflight)
    desk.sees("made", desk.window.preflight.audit.audit_misses)
    desk.shot("unforeseen")
    desk.paste("print(1)")
    assert "did not foresee" not in desk.text()


def test_a_warning_needs_approval_which_an_edit_takes_back(ui, at_jail):
    desk, controller = at_jail, at_jail.window.controller
    desk.paste(DELETES)
    desk.press("Ctrl+Return")
    desk.sees("This run needs your approval")
    desk.shot("needs-approval")
    assert controller.run is None
    assert desk.run("Ctrl+Shift+Return").status is Status.OK
    assert desk.run().status is Status.OK  # the same code, with the same access
    ui.type(desk.edit, "print(1)")
    desk.settle()
    assert controller.phase is Phase.NEEDS_APPROVAL
    desk.sees("Since it last ran")


def test_approval_covers_only_the_plan_that_was_on_screen(at_jail, project):
    desk, controller = at_jail, at_jail.window.controller
    (project / "helper.py").write_text("")
    desk.paste("import helper\n" + DELETES)
    desk.edit.insert_code("print('unseen')\n")
    controller.approve()  # before the audit has caught up
    desk.sees("changed since it was shown")
    desk.finish()
    (project / "helper.py").write_text("import os\nos.remove('data.csv')\n")
    desk.click("Approve and run")
    desk.sees("data.csv", desk.window.preflight)
    desk.finish()
    assert controller.run is None


def test_host_is_labelled_always_asks_and_is_never_said_to_protect(desk, project):
    desk.launch(project).paste("open('new.txt', 'x')")
    desk.choose_level("Host")
    assert desk.window.controller.phase is Phase.NEEDS_APPROVAL
    desk.shot("host")
    assert desk.approve_and_run().level is Level.HOST
    for part in (desk.window.top, desk.window.preflight, desk.window.status):
        assert "No isolation" in desk.text(part)
    desk.panel.show_page("Changes")
    desk.ui.button(desk.panel, "Apply selected")
    claims = ("unchanged", "No network", "Network off", "No credentials")
    assert [claim for claim in claims if claim in desk.text()] == []


def test_with_no_isolated_level_nothing_runs_until_host_is_chosen_or_one_is_put_right(ui, desk, jail, tmp_path):
    real = shutil.which("bwrap")
    for name in ("bwrap", "nsjail"):
        (tmp_path / name).write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    desk.environ |= {"PATH": f"{tmp_path}:{desk.environ['PATH']}", "DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
    desk.launch().paste("print(1)")
    desk.press("Ctrl+Return")
    desk.finish()
    desk.sees("No isolated level works here")
    ui.button(desk.window, "Use Host")
    desk.shot("no-level")
    assert (desk.window.controller.run, desk.window.top.levels.value()) == (None, "")
    assert set(desk.window.top.levels.buttons) - {Level.AUTO} == set(desk.window.controller.probes)
    desk.choose_level("Jail")
    desk.sees("Jail is not available")
    desk.shot("level-unavailable")
    (tmp_path / "bwrap").write_text(f'#!/bin/sh\nexec {real} "$@"\n')
    desk.click("Check again")
    ui.until(lambda: desk.window.controller.phase is Phase.READY)


def test_what_a_level_cannot_enforce_is_shown_before_the_run(at_jail):
    desk = at_jail
    desk.paste("print(1)")
    desk.set_options({"Allowed hosts": "api.example.org"})
    desk.window.controller.set_options({"network": True})
    desk.settle()
    probe = desk.window.controller.preview.plan.probe
    assert probe.cautions
    for words in (*probe.not_enforced.values(), *probe.cautions):
        desk.sees(words, desk.window.preflight)
    desk.shot("widened")


def test_a_projects_settings_loosen_nothing_until_they_are_trusted(ui, at_jail, project):
    desk, controller = at_jail, at_jail.window.controller
    (project / ".env").write_text("HELSE_NETWORK=on\nHELSE_MEMORY_MB=256\n")
    desk.paste("print(1)")
    assert desk.run().policy.network is False
    assert "Network off  ·  256 MB" in desk.window.top.policy.text()
    desk.shot("project-settings")
    desk.click("Trust these settings")
    ui.until(lambda: controller.preview.policy.network)
    assert controller.phase is Phase.NEEDS_APPROVAL


def test_options_and_arguments_reach_the_run_and_nonsense_is_named(ui, at_jail, tmp_path):
    desk = at_jail
    desk.paste("import sys\nprint(sys.argv[1:])")
    desk.click("Run options")
    dialog = ui.dialog()
    ui.type(ui.field(dialog, "Memory limit"), "x\n")
    ui.sees(dialog, 'Memory limit cannot be "1024x"')
    ui.screenshot(dialog, "window-options")
    ui.click(dialog, "Cancel")
    desk.set_options({"Arguments": "-v 'a b'", "Time limit": "2 min", "Allowed hosts": "API.example.org"})
    result = desk.approve_and_run()
    assert (result.stdout, result.policy.timeout_s) == ("['-v', 'a b']\n", 120)
    assert result.policy.allowed_hosts == ("api.example.org",)
    (tmp_path / "other").mkdir()
    ui.wait(desk.window.projects.open(tmp_path / "other"))
    desk.settle()
    assert desk.window.controller.preview.policy.allowed_hosts == ()


def test_the_language_is_shown_and_can_be_overridden(at_jail):
    desk, status = at_jail, at_jail.window.status
    desk.paste("echo hello | tr a-z A-Z")
    assert status.language.text() == "Bash"
    assert desk.run().stdout == "HELLO\n"
    next(action for action in status.languages.actions() if action.text() == "Python").trigger()
    desk.settle()
    assert status.language.text() == "Python"
    assert desk.window.controller.preview.plan.script.name.endswith(".py")


def test_output_is_live_in_order_and_a_traceback_leads_to_its_line(ui, at_jail, project):
    desk = at_jail
    (project / "helper.py").write_text("\n\ndef divide():\n    1 / 0\n")
    desk.paste(
        "import os, time, helper\nos.write(1, b'bl\\xc3'); time.sleep(0.1); os.write(1, b'\\xa5\\n')\n"
        "print(int(input('n? ')) * 2)\nhelper.divide()\n"
    )
    script = desk.window.documents.current
    desk.start()
    desk.printed("blå\nn? ")
    ui.type(desk.window.focusWidget(), "21\n")
    assert desk.finish().exit_code == 1
    assert desk.console.startswith("blå\nn? 21\n42\nTraceback")
    assert script.edit.hasFocus()
    display = desk.panel.console.display
    ui.until(lambda: display.is_drawn)
    desk.shot("failed")
    for name, title, line in (("helper.py", "helper.py", 4), ("script.py", script.title, 4)):
        cursor = display.document().find(name)
        cursor.clearSelection()
        display.setTextCursor(cursor)
        ui.qtbot.mouseClick(display.viewport(), Qt.MouseButton.LeftButton, pos=display.cursorRect().center())
        ui.until(lambda place=(title, line): (desk.window.documents.current.title, desk.edit.line()) == place)


def test_a_traceback_by_the_real_path_is_not_taken_for_a_package_of_the_projects_name(project):
    (project / project.name).mkdir()
    for file in (project / "main.py", project / project.name / "main.py"):
        file.touch()
    assert find_in_project(project, str(project / "main.py")) == project / "main.py"


def test_a_traceback_cannot_lead_outside_the_project(project, tmp_path):
    (tmp_path / "outside.py").touch()
    (project / "link.py").symlink_to(tmp_path / "outside.py")
    for path in ("/project/../outside.py", "/project/link.py", str(tmp_path / "outside.py"), "a\0b", "x" * 5000):
        assert find_in_project(project, path) is None


def test_end_of_input_reaches_the_program(ui, at_jail):
    desk = at_jail
    desk.paste("import sys\nprint(repr(sys.stdin.read()))")
    desk.start()
    field = ui.field(desk.window, "Input for the program")
    ui.type(field, "a\nb")
    ui.press(field, "Ctrl+D")
    assert desk.finish().stdout == "'a\\nb\\n'\n"


def test_stop_works_during_a_flood_and_all_the_output_can_be_saved(ui, at_jail, tmp_path):
    desk = at_jail
    desk.paste("import time\nfor i in range(500000): print(i)\ntime.sleep(50)")
    desk.start()
    ui.until(lambda: desk.panel.console.display.document().lastBlock().text() == "499999")
    desk.sees("without 490,000 earlier lines")
    desk.click("Stop")
    assert desk.finish().status is Status.STOPPED
    desk.shot("stopped")
    desk.click("Save output…")
    desk.pick(tmp_path / "all.txt")
    desk.sees("The output is in all.txt")
    assert (tmp_path / "all.txt").read_text().split() == [str(number) for number in range(500_000)]


def test_a_timeout_offers_more_time(at_jail):
    desk = at_jail
    desk.paste("import time\nprint('begun')\ntime.sleep(0.4)")
    desk.set_options({"Time limit": "0.3"})
    result = desk.run()
    assert result.status is Status.TIMED_OUT
    desk.shot("timed-out")
    again = desk.run(lambda: desk.click(result.remedies[0].label))
    assert again.policy.timeout_s == result.remedies[0].options["timeout"]


THREADS = """\
import threading
done = threading.Event()
for _ in range(24):
    threading.Thread(target=done.wait, daemon=True).start()
done.wait(0.3)
"""
SHORT_OF = [
    ({"memory": 40}, "text = b'a' * (70 << 20)\nimport time; time.sleep(0.3)", "Allow 160 MB of memory"),
    ({"max_output": 1}, "for _ in range(1500): print('a' * 999)", "Allow 4 MB of output"),
    ({"disk": 1}, "open('big', 'wb').write(b'a' * (2 << 20))", "Allow 4 MB of disk"),
    ({"processes": 12}, THREADS, "Allow 48 processes"),
    ({"mount": "read-only"}, "open('new', 'w')", "Let it write to the copy"),
]


def test_each_remedy_runs_the_script_again_with_what_it_lacked(at_jail):
    desk = at_jail
    for options, code, remedy in SHORT_OF:
        desk.window.controller.set_options(options)
        desk.paste(code)
        assert desk.run().status is not Status.OK, remedy
        again = desk.run(partial(desk.click, remedy, desk.panel.ending))
        assert again.status is Status.OK, (remedy, again.message)
        desk.window.controller.set_options(dict.fromkeys(options))


def test_code_that_the_policy_forbids_does_not_start(at_jail):
    desk = at_jail
    desk.paste("import socket")
    desk.set_options({"Allowed imports": "json"})
    desk.press("Ctrl+Return")
    desk.finish()
    desk.sees("It will be refused")
    assert desk.window.controller.run is None


def test_a_past_run_runs_again_at_another_level_only_with_approval(ui, at_jail):
    desk = at_jail
    desk.paste("print('once')")
    first = desk.run()
    desk.window.runs.rerun_requested.emit(first, "host")
    desk.sees("This run needs your approval")
    desk.finish()
    assert desk.edit.isReadOnly()
    again = desk.approve_and_run()
    assert (again.level, again.code, desk.console) == (Level.HOST, first.code, "once\n")
    desk.press("Ctrl+W")
    ui.until(lambda: not desk.edit.isReadOnly())
    desk.settle()
    assert desk.window.top.levels.value() == Level.JAIL


def test_looking_at_a_past_run_leaves_the_live_one_alone(ui, at_jail):
    desk = at_jail
    desk.paste("print('earlier')")
    first = desk.run()
    desk.paste("print('live'); print(input())")
    desk.start()
    desk.printed("live")
    desk.window.runs.run_opened.emit(first)
    desk.printed("earlier")
    desk.press("Ctrl+PgUp")
    ui.type(ui.field(desk.window, "Input for the program"), "still here\n")
    assert desk.finish().stdout == "live\nstill here\n"


def test_live_writes_are_never_called_unchanged(at_jail):
    at_jail.window.controller.set_options({"mount": Mount.READ_WRITE.value})
    at_jail.sees("runs write straight to your project", at_jail.window.status)
    assert "unchanged" not in at_jail.text()


@pytest.mark.parametrize("leave", ["stop", "quit"])
def test_leaving_a_run_ends_its_processes_and_keeps_it_in_history(ui, at_jail, leave):
    desk, sleep = at_jail, unique_sleep()
    desk.paste(f"#!/bin/bash\necho begun\n{sleep} & {sleep}")
    run = desk.start("Ctrl+Shift+Return" if desk.window.preflight.approve.isVisible() else "Ctrl+Return")
    ui.until(lambda: len(running(sleep)) == 2)
    if leave == "stop":
        desk.press("Ctrl+.")
        desk.finish()
    else:
        desk.restart()
    assert running(sleep) == []
    result = ui.wait(desk.window.service.history.get(run.id))
    assert (result.status, result.stdout) == (Status.STOPPED, "begun\n")


def test_a_finding_and_an_ending_offer_the_folder_and_the_variable_that_the_run_lacks(at_jail, project, tmp_path):
    desk = at_jail
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.csv").touch()
    (project / ".env").write_text("MODE=staging\n")
    desk.paste('#!/bin/bash\n[ -f .env ] && source .env\necho "$MODE"\nls ../data || true')
    audit = desk.window.preflight.audit
    desk.sees("Your MODE is not passed to the script.", audit)
    desk.ui.button(audit, "Let it read the folder data")
    desk.shot("lacks-before")
    desk.press("Ctrl+Return")
    assert desk.approve_and_run().stdout == "\n"
    desk.shot("lacks-after")
    desk.sees("The code reads a file or a variable that the run did not get.", desk.panel.ending)
    desk.click("More remedies", desk.panel.ending)
    menu = desk.ui.until(QApplication.activePopupWidget)
    assert [action.text()[:4] for action in menu.actions()] == ["Use ", "Pass"]
    desk.ui.press(menu, "Down")
    desk.ui.press(menu, "Return")
    assert desk.approve_and_run().stdout == "\na.csv\n"
    assert desk.window.projects.current == tmp_path
    desk.ui.wait(desk.window.projects.open(project))
    desk.click("Pass MODE", audit)
    desk.click("Let it read the folder data", audit)
    desk.settle()
    desk.press("Ctrl+Return")
    assert desk.approve_and_run().stdout == "staging\na.csv\n"
