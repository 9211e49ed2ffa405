"""A real MCP client drives `helse mcp` in another process, while a person watches the window."""

import asyncio
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QWidget

from helse_desktop.access.tools.databases.source import DatabaseSource
from helse_desktop.ui.agents.notifying import BODY, TITLE
from tests.support.agents import Agent, over_stdio
from tests.support.keyring import gnome_keyring  # noqa: F401
from tests.support.processes import running, unique_sleep
from tests.ui.driving import unnamed_controls

PAGE = (
    b"<html><body><article><h1>Rates</h1><p>"
    + b"The rate of tax on every sale is ten percent this year. " * 8
    + b"</p></article></body></html>"
)
REPORT = """\
import helse, shutil
from rates import TAX

rows = helse.query("shop", "SELECT sum(price) FROM sales").rows
shutil.rmtree("old", ignore_errors=True)
open("total.txt", "w").write(f"{rows[0][0] * (1 + TAX):.0f}")
print("total written")
"""


class Outside:
    """An agent on a loop of its own, since the window's loop cannot start its server."""

    def __init__(self, ui, folder, options, environ):
        self._ui = ui
        self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

        async def launch():
            return await Agent(over_stdio(folder, *options, environ=environ)).opened()

        self.agent = self.wait(self._begin(launch()))

    def begin(self, tool, **arguments):
        return self._begin(self.agent.call(tool, **arguments))

    def wait(self, future):
        self._ui.until(future.done)
        return future.result()

    def call(self, tool, **arguments):
        reply = self.wait(self.begin(tool, **arguments))
        assert not reply.is_error, reply.content
        return reply

    def close(self):
        try:
            self.wait(self._begin(self.agent.close()))
            self.wait(self._begin(self._loop.shutdown_default_executor()))
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _begin(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop)


@pytest.fixture
def outside(ui, at_jail, project):
    started = []
    yield lambda *options: started.append(Outside(ui, project, options, at_jail.environ)) or started[-1]
    for agent in started:
        agent.close()


@pytest.fixture
def notifications(gnome_keyring):  # noqa: F811
    """The first notification that a desktop gets, on the private bus that the keyring's fixture has."""
    from jeepney import MessageType, message_bus, new_method_return
    from jeepney.io.blocking import open_dbus_connection

    def first(bus):
        while (message := bus.receive(timeout=60)).header.message_type is not MessageType.method_call:
            pass
        bus.send(new_method_return(message, "u", (1,)))
        return message.body

    with open_dbus_connection(gnome_keyring.address) as bus, ThreadPoolExecutor(1) as thread:
        bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
        yield thread.submit(first, bus)


@pytest.fixture
def web(web):
    web.routes["/rates"] = lambda request: request.reply(PAGE, headers={"Content-Type": "text/html"})
    return web


@pytest.mark.parametrize("place", ["project", "workspace"])
def test_an_agent_works_in_sight_and_the_project_changes_only_when_the_person_applies(
    ui, at_jail, outside, web, project, tmp_path, place
):
    desk, service = at_jail, at_jail.window.service
    (project / "notes.txt").write_text("mine\n")
    shop = sqlite3.connect(tmp_path / "shop.db")
    shop.executescript("CREATE TABLE sales (price); INSERT INTO sales VALUES (60), (40);")
    shop.close()
    ui.wait(
        service.tools.setup.add_database(DatabaseSource("shop", f"sqlite:///{tmp_path}/shop.db"), project, check=False)
    )
    ui.wait(service.workspaces.create("lab"))
    host = web.entry
    agent = outside(
        "--database", "shop", "--allow-host", host, *(["--workspace", "lab"] if place == "workspace" else [])
    )

    assert "ten percent" in agent.call("fetch_url", url=f"http://{host}/rates").content[0].text
    desk.sees(f"http://{host}/rates  ·  OK")
    assert agent.call("query_database", name="shop", sql="SELECT count(*) FROM sales").structured_content["rows"] == [
        [2]
    ]
    desk.sees("SELECT count(*) FROM sales  ·  OK")
    agent.call("write_file", path="rates.py", content="TAX = 0.2\n")
    desk.sees("Write rates.py  ·  OK")
    agent.call("edit_file", path="rates.py", old="0.2", new="0.1")
    desk.sees("Edit rates.py  ·  OK")
    desk.shot(f"agent-strip-{place}")

    call = agent.begin("run_code", code=REPORT)
    desk.sees("Test agent wants to run code")
    desk.shot(f"agent-asks-{place}")
    desk.click("Read it")
    page = desk.window.agents.page
    for words in ("Can read the database shop", f"Can contact {host}", "Warning", "Line 5", "Python at the Jail level"):
        desk.sees(words, page)
    assert page.view.code.code() == REPORT and not call.done() and unnamed_controls(page) == []
    ui.button(page, "Approve and run")
    desk.shot(f"agent-approval-{place}")
    desk.click("Approve and run", page)
    assert agent.wait(call).content[0].text == "total written\n"
    ui.until(lambda: page.view.output.text() == "total written\n")
    desk.sees("Finished in", page)
    assert [step.tool for step in page.list.model().steps] == [
        "run_code",
        "edit_file",
        "write_file",
        "query_database",
        "fetch_url",
    ]
    assert [path.name for path in project.iterdir()] == ["notes.txt"]

    if place == "workspace":
        assert ui.wait(service.workspaces.read("lab", "total.txt")) == b"110"
        return
    desk.window.action["runs"].trigger()
    ui.until(lambda: [run.origin for run in desk.window.runs.runs] == ["agent"] * 3)
    ui.button(page, "Review 2 changes")
    desk.shot("agent-steps")
    desk.click("Review 2 changes", page)
    ui.until(lambda: desk.window.action["apply"].isEnabled())
    desk.press("Ctrl+Shift+A")
    desk.wait_for_apply()
    assert ((project / "total.txt").read_text(), (project / "rates.py").read_text()) == ("110", "TAX = 0.1\n")
    ui.until(lambda: "Review 2 changes" not in desk.text())


def test_the_person_is_notified_and_can_deny_a_run_or_stop_one(notifications, ui, at_jail, outside):
    desk, agent, sleep = at_jail, outside(), unique_sleep()
    ui.show(QWidget())  # The person is in another window.

    call = agent.begin("run_command", command="echo '<b>bold</b>'")
    desk.sees("wants to run code")
    assert "echo '<b>bold</b>'" in desk.text()
    ui.until(notifications.done)
    assert notifications.result()[3:5] == (TITLE, BODY)
    desk.click("Read it")
    desk.click("Deny")
    assert "The person did not approve" in agent.wait(call).content[0].text

    call = agent.begin("run_command", command=f"echo begun; {sleep}")
    desk.click("Approve and run", page := desk.window.agents.page)
    ui.until(lambda: page.view.output.text() == "begun\n" and running(sleep))
    assert not call.done()
    desk.click("Stop", page)
    stopped = agent.wait(call).structured_content
    assert (stopped["status"], stopped["notices"][0]) == ("stopped", "The person stopped this run.")
    assert not running(sleep)

    call = agent.begin("run_command", command="true")
    ui.button(page, "Deny")
    (server,) = [child for child in psutil.Process().children() if child.cmdline()[-1:] == ["mcp"]]
    server.kill()
    desk.sees("The agent's server ended during this step.", page)
    assert "Deny" not in desk.text(page)


def test_the_window_does_not_poll_for_agents_and_stops_attending_when_it_closes(ui, at_jail, ui_service):
    desk = at_jail
    desk.click("Agents")
    desk.sees("No agent has used Helse yet")
    desk.shot("agent-empty")
    ui.until(lambda: ui.wait(ui_service.agents.is_attended()))
    assert not any(timer.isActive() for timer in desk.window.agents.findChildren(QTimer))
    desk.quit()
    assert not ui.wait(ui_service.agents.is_attended())


def test_settings_has_the_snippet_for_each_client_and_keeps_the_notes(ui, at_jail, project):
    desk, agents = at_jail, at_jail.window.service.agents
    ui.wait(desk.window.service.workspaces.create("lab"))
    ui.wait(desk.window.service.tools.setup.set_search("searxng", "http://search.own.test"))
    desk.click("Agents")
    desk.click("Connect an agent")
    dialog = ui.dialog()
    snippet = ui.field(dialog, "Snippet")
    ui.until(lambda: snippet.toPlainText().startswith("claude mcp add helse") and str(project) in snippet.toPlainText())

    ui.field(dialog, "Client").setCurrentText("Claude Desktop")
    ui.field(dialog, "Works in").setCurrentText("The workspace lab")
    ui.button(dialog, "Approve its runs without asking me").click()
    desk.click("Copy", dialog)
    assert json.loads(QApplication.clipboard().text())["mcpServers"]["helse"]["args"][-4:] == [
        "mcp",
        "--workspace",
        "lab",
        "--yes",
    ]
    notes = ui.field(dialog, "Notes for agents")
    ui.until(lambda: not notes.isReadOnly())
    ui.button(dialog, "Offer it my databases and attached tools").click()
    ui.button(dialog, "Let it search the web").click()
    assert json.loads(snippet.toPlainText())["mcpServers"]["helse"]["args"][-3:] == [
        "--only-named",
        "--tool",
        "web_search",
    ]
    ui.screenshot(dialog, "settings-agents")
    ui.type(notes, "Use polars.\nBe brief.")
    assert unnamed_controls(dialog) == []
    dialog.close()
    ui.until(agents.notes_path.exists)
    assert ui.wait(agents.notes()) == "Use polars.\nBe brief."


def test_twenty_runs_at_once_from_the_window_the_command_line_and_agents(at_jail, outside, helse, project, ui):
    sleep = unique_sleep()

    def script(number):
        return f"#!/bin/bash\necho {number} > {number}.txt\n{sleep}\ncat *.txt"

    agents = [outside("--yes", "--timeout", "170") for _ in range(2)]
    calls = [agent.begin("run_command", command=script(number)) for number, agent in enumerate(agents)]
    at_jail.paste(script(2))
    at_jail.start()
    with ThreadPoolExecutor(17) as terminals:
        arguments = ("run", "--yes", "--timeout", "170", "--level", "jail", "-c")
        commands = [terminals.submit(helse.json, *arguments, script(number)) for number in range(3, 20)]
        try:
            ui.until(lambda: len(running(sleep)) == 20)
        finally:
            for pid in running(sleep):
                psutil.Process(pid).terminate()
        results = [
            *(agent.wait(call).structured_content for agent, call in zip(agents, calls, strict=True)),
            at_jail.finish().to_json(),
            *(command.result() for command in commands),
        ]
    for number, result in enumerate(results):
        assert (result["status"], result["stdout"]) == ("ok", f"{number}\n")
        assert [change["path"] for change in result["changes"]] == [f"{number}.txt"]
    assert {run["id"] for run in helse.json("history", "--limit", "50")} == {result["id"] for result in results}
    assert list(project.iterdir()) == []
