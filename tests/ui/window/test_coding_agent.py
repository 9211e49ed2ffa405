"""A coding agent, started and followed in the real window."""

import os
import re
import shlex

import pytest

from helse_desktop.base.bundled import bundled
from helse_desktop.model.changes import ReviewState
from tests.runs.coding_agents.test_real_agents import CODEX, OPENAI, add_key, model  # noqa: F401
from tests.support.coding_agents import add_preset
from tests.support.models import DONE
from tests.ui.driving import unnamed_controls
from tests.ui.window.shells import Shell

LOOP = 'while read -rep "> $ " line; do eval "$line"; helse-checkpoint; done'
KEY = "sk-made-up-0123456789"


def choose(desk, name):
    desk.press("Ctrl+Shift+K")
    dialog = desk.ui.dialog("Start a coding agent")
    (agents := desk.ui.field(dialog, "Agent")).setCurrentIndex(agents.findData(name))
    return dialog


def test_an_agent_gets_a_key_and_one_approval_and_each_turn_is_shown_and_can_be_taken_back(
    at_jail, helse_home, project
):
    desk, ui = at_jail, at_jail.ui
    add_preset(helse_home, command=["bash", "-c", LOOP], secrets=["TOY_KEY"], hosts=["models.example.test"])
    dialog = choose(desk, "toy")
    ui.screenshot(dialog, "agent-choice")
    ui.click(dialog, "Start")
    ui.type(ui.field(dialog := ui.dialog("Give toy a key"), "Value"), KEY)
    ui.screenshot(dialog, "agent-key")
    ui.click(dialog, "Save and start")
    ui.click(ui.dialog("The keyring cannot be used"), "This launch only")
    desk.sees("Starting toy needs your approval")
    desk.sees("models.example.test", page := desk.window.tabs.current)
    desk.shot("agent-approval")
    desk.press("Ctrl+Shift+Return")
    agent = Shell(desk)

    assert agent.run('echo good > one.txt; test -n "$TOY_KEY" && env | grep -c made-up') == "0"
    desk.sees("toy, turn 1 changed one.txt", page)
    agent.type("echo bad > one.txt; touch two.txt\n")
    ui.until(lambda: page.changes.review and len(page.changes.review.items) == 2)
    ui.until(lambda: len(desk.window.steps.timeline.steps) >= 2)
    assert unnamed_controls(page) == []
    assert "Network off" not in desk.window.top.policy.text() and "No time limit" in desk.window.top.policy.text()
    desk.shot("agent-turn")
    desk.click("Take this turn back", page)
    agent.ui.until(lambda: "memory is not rewound" in page.panel.console.text())
    ui.until(agent.view.hasFocus)
    assert agent.run("cat one.txt; test -e two.txt || echo gone") == "good\ngone"

    agent.type("python3 -c 'import urllib.request as r; r.urlopen(\"http://other.example.test/\")' 2>/dev/null\n")
    desk.sees("other.example.test", desk.window.question)
    desk.shot("agent-host")
    desk.click("Deny", desk.window.question)
    assert "Allow" not in agent.text
    agent.view.setFocus()
    result = agent.leave()
    assert ([change.path for change in result.changes], result.review) == (["one.txt"], ReviewState.PENDING)
    desk.shot("agent-ended")

    desk.click("Start toy", page)  # with no question, and where it left off
    assert Shell(desk).run("cat one.txt") == "good" and not (project / "one.txt").exists()


def test_the_first_turn_can_be_taken_back_after_a_command_has_built_on_it(at_jail, helse_home):
    desk, ui, window = at_jail, at_jail.ui, at_jail.window
    add_preset(helse_home, command=["bash", "-c", LOOP])
    ui.click(choose(desk, "toy"), "Start")
    agent = Shell(desk)
    agent.type("touch one.txt\n")
    desk.sees("turn 1 changed one.txt", page := window.tabs.current)
    desk.sees("Build on step 1")
    result = desk.run(lambda: ui.type(window.command_bar.field, "touch two.txt\n"))
    assert [change.path for change in result.changes] == ["one.txt", "two.txt"]

    window.tabs.select(page)
    desk.click("Take this turn back", page)
    ui.until(lambda: "now has the files of the project" in page.panel.console.text())
    assert ui.wait(window.service.history.get(result.id)).review is ReviewState.DISCARDED
    assert page.banner.isHidden()


def test_a_broken_preset_and_broken_arguments_are_explained(at_jail, helse_home):
    add_preset(helse_home, "broken", more="memory = 'lots'")
    add_preset(helse_home)
    ui, dialog = at_jail.ui, choose(at_jail, "broken")
    ui.click(dialog, "Start")
    ui.sees(dialog, "broken.toml cannot be used")
    (agents := ui.field(dialog, "Agent")).setCurrentIndex(agents.findData("toy"))
    ui.type(ui.field(dialog, "Arguments"), "--task 'fix it\n")
    ui.sees(dialog, "an unclosed quote")
    ui.click(dialog, "Cancel")
    assert at_jail.window.terminals.pages == []


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_real_codex_is_installed_and_takes_a_turn(model, helse, helse_home, project, jail, desk):  # noqa: F811
    """Its one open host is the stand-in model."""
    preset = re.sub(r"(?m)^\w*hosts = .*$", "", bundled("resources/agents/codex.toml").read_text())
    add_preset(helse_home, "codex").write_text(preset)
    add_key(helse, model, *OPENAI)
    desk.environ.update(os.environ, HELSE_SANDBOX_TYPE=jail)
    ui, dialog = desk.launch(project).ui, choose(desk, "codex")
    own = "-c", CODEX[1].replace("@model", model.url), "-c", f'projects={{"{project}"={{trust_level="trusted"}}}}'
    ui.type(ui.field(dialog, "Arguments"), f"{shlex.join(own)}\n")
    desk.sees("Installs the package")
    desk.click("Approve and start")
    page = desk.window.tabs.current
    ui.qtbot.waitUntil(lambda: "Ask Codex" in page.panel.console.text(), timeout=600_000)
    desk.focus()
    view = page.panel.console.terminal
    view.paste_text("RUN[echo good > one.txt]")
    ui.until(lambda: "one.txt]" in view.text())
    desk.press("Return")
    desk.sees("turn 1 changed one.txt", page)
    ui.until(lambda: page.changes.review and DONE in view.text())
    ui.until(lambda: desk.window.steps.timeline.steps and "Working" not in view.text() and view.is_drawn)
    assert "Ask Codex to do anything" in view.text()
    desk.shot("agent-codex")
    desk.click("Stop")
    ui.until(lambda: not page.runner.busy)
    assert [change.path for change in page.panel.result.changes] == ["one.txt"]
