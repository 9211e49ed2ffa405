"""A coding agent, started and followed in the real window."""

from helse_desktop.model.changes import ReviewState
from tests.support.coding_agents import add_preset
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
    desk.shot("agent-turn")
    desk.click("Take this turn back", page)
    agent.ui.until(lambda: "memory is not rewound" in page.panel.console.text())
    ui.until(agent.view.hasFocus)
    assert agent.run("cat one.txt; test -e two.txt || echo gone") == "good\ngone"

    agent.type("curl -s http://other.example.test/ || echo refused\n")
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


def test_a_broken_preset_and_broken_arguments_are_explained(at_jail, helse_home):
    add_preset(helse_home, "broken", more="memory = 'lots'")
    add_preset(helse_home)
    ui, dialog = at_jail.ui, choose(at_jail, "broken")
    ui.click(dialog, "Start")
    ui.sees(dialog, "broken.toml cannot be used")
    (agents := ui.field(dialog, "Agent")).setCurrentIndex(agents.findData("toy"))
    ui.type(ui.field(dialog, "Arguments"), "--task 'fix it\n")
    ui.sees(dialog, "a quote or a backslash that nothing closes")
    ui.click(dialog, "Cancel")
    assert at_jail.window.terminals.pages == []
