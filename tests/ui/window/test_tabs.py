"""Each tab has its own run, results and grants."""

from helse_desktop.model.events import Status
from helse_desktop.model.policy import Mount
from tests.support.processes import running, unique_sleep

WAITS = "# Wait for {0}\nprint('{0} waits'); print('{0} got', input())"
FETCHES = "import json\nreport = {'rows': 3}\nprint(json.dumps(report))\n"


def names(desk):
    bar = desk.window.tabs.bar
    return [bar.accessibleTabName(index) for index in range(bar.count())]


def start_in_new_tab(desk, code):
    desk.press("Ctrl+N")
    desk.paste(code)
    return desk.start("Ctrl+Shift+Return" if desk.window.preflight.approve.isVisible() else "Ctrl+Return")


def test_two_tabs_run_at_once_each_with_its_own_console_input_and_stop(ui, at_jail):
    desk = at_jail
    one = start_in_new_tab(desk, WAITS.format("one"))
    desk.printed("one waits")
    two = start_in_new_tab(desk, WAITS.format("two"))
    desk.printed("two waits\n")
    assert names(desk) == ["New script", "Wait for one, Running", "Wait for two, Running"]
    desk.shot("two-runs")
    ui.type(ui.field(desk.window, "Input for the program"), "2\n")
    assert (desk.finish().id, desk.console, one.ended) == (two.id, "two waits\n2\ntwo got 2\n", False)

    ui.wait(one.write(b"1\n"))
    ui.until(lambda: names(desk) == ["New script", f"Wait for one, {Status.OK.label}", "Wait for two"])
    desk.press("Ctrl+PgUp")
    assert (desk.finish().id, desk.console, names(desk)[1]) == (one.id, "one waits\none got 1\n", "Wait for one")
    desk.press("Ctrl+PgUp")
    assert (desk.panel.result, desk.console) == (None, "")


def test_closing_a_tab_asks_and_stops_only_its_run_and_quitting_stops_the_rest(ui, at_jail):
    desk, sleeps = at_jail, [unique_sleep() for _ in range(3)]
    runs = [start_in_new_tab(desk, f"#!/bin/bash\necho begun\n{sleep}") for sleep in sleeps]
    ui.until(lambda: all(map(running, sleeps)))
    desk.press("Ctrl+W")
    desk.click("Cancel", ui.dialog("“echo begun (3)” is still running"))
    desk.press("Ctrl+W")
    desk.click("Stop and close", ui.dialog())
    assert ui.wait(runs[2].wait()).status is Status.STOPPED
    assert ([bool(running(sleep)) for sleep in sleeps], len(names(desk))) == ([True, True, False], 3)
    history = desk.restart().window.service.history
    assert not any(map(running, sleeps))
    assert {(r.status, r.stdout) for r in (ui.wait(history.get(run.id)) for run in runs)} == {
        (Status.STOPPED, "begun\n")
    }


def test_a_held_connection_names_its_tab_and_the_answer_goes_to_that_run(ui, at_jail):
    desk = at_jail
    code = (
        "# Fetch {0}\nimport urllib.request as r\ntry: r.urlopen('http://{0}.test/')\nexcept OSError: print('refused')"
    )
    one = start_in_new_tab(desk, code.format("one"))
    desk.sees("“Fetch one” is waiting", desk.window.question)
    two = start_in_new_tab(desk, code.format("two"))
    desk.click("Deny", desk.window.question)
    assert (ui.wait(one.wait()).stdout, two.ended) == ("refused\n", False)
    desk.sees("two.test", desk.window.question)
    desk.click("Deny", desk.window.question)
    assert desk.finish().stdout == "refused\n"


def test_grants_belong_to_the_tab_and_each_can_be_removed(at_jail, tmp_path):
    desk, controller = at_jail, at_jail.window.controller
    (tmp_path / "data").mkdir()
    desk.environ["MINE"] = desk.window.service.environ["MINE"] = "mine"
    desk.paste(FETCHES)
    desk.set_options({"Allowed hosts": "a.test b.test", "Variables": "MINE X=1", "Other files": "../data"})
    controller.set_options({"mount": "read-write", "timeout": 90})
    desk.settle()
    desk.shot("grants")
    granted = controller.preview.policy.widened_access()
    assert len(granted) == 5
    desk.press("Ctrl+N")
    desk.paste(FETCHES)
    assert (controller.preview.policy.widened_access(), controller.preview.policy.timeout_s) == ([], 90)
    desk.press("Ctrl+PgUp")
    desk.settle()
    while granted:
        desk.click(f"Remove: {granted.pop(0)}")
        desk.settle()
        assert controller.preview.policy.widened_access() == granted
    assert controller.preview.policy.env == ("X=1",)


def test_a_pasted_revision_keeps_the_grants_and_an_unrelated_script_has_none(at_jail):
    desk, controller = at_jail, at_jail.window.controller
    desk.paste(FETCHES)
    controller.set_options({"allow_host": ["a.test"], "mount": "read-only"})
    desk.paste(FETCHES.replace("3", "4"))
    assert controller.preview.policy.allowed_hosts == ("a.test",)
    desk.press("Ctrl+A")
    desk.press("Delete")
    desk.paste("print('something else')")
    desk.sees("it has none of the access", desk.window.status)
    assert (controller.preview.policy.allowed_hosts, controller.preview.policy.mount) == ((), Mount.READ_ONLY)

    controller.set_options({"allow_host": ["a.test"]})
    desk.paste(f"Try this:\n\n```python\n{FETCHES}```\n")
    desk.ui.until(lambda: desk.edit.code().startswith("import json"))
    desk.settle()
    assert controller.preview.policy.allowed_hosts == ()


def test_changing_project_closes_the_review_and_a_run_that_goes_on_names_its_project(ui, at_jail, project, tmp_path):
    desk = at_jail
    desk.paste("open('a.txt', 'w')")
    first = desk.run()
    live = start_in_new_tab(desk, WAITS.format("it"))
    desk.press("Ctrl+PgUp")
    desk.press("Ctrl+Shift+D")
    ui.until(lambda: desk.window.results.review)
    (tmp_path / "other").mkdir()
    ui.wait(desk.window.projects.open(tmp_path / "other"))
    assert (names(desk), live.ended) == (["Writes a.txt", "Wait for it, Running"], False)
    desk.window.tabs.select(desk.window.tabs.documents[1])
    desk.sees(f"This run belongs to the project {project}.")
    desk.window.results.open_review(first.id)
    ui.until(lambda: names(desk)[-1] == f"Review in {project.name}: Writes a.txt")


def test_a_live_run_is_given_more_time_without_starting_again(at_jail):
    desk = at_jail
    desk.paste("import time\nprint('begun')\ntime.sleep(3.3)")
    desk.set_options({"Time limit": "3"})
    desk.start()
    desk.click("More time")
    desk.sees("of 5 min", desk.panel.meter)
    desk.shot("more-time")
    result = desk.finish()
    assert (result.status, result.stdout, desk.panel.more_time.isVisible()) == (Status.OK, "begun\n", False)
