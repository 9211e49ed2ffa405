"""A workspace, its commands, its shell and its session, through the real window."""

import asyncio
import re

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from helse_desktop.model.events import Status
from helse_desktop.model.results import Origin
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from helse_desktop.ui.sessions.session_list import SessionList
from tests.support.processes import running, unique_sleep
from tests.support.running import result_of
from tests.support.visiting import get
from tests.ui.driving import unnamed_controls
from tests.ui.window.shells import Shell

TOTAL = """\
import csv
rows = list(csv.DictReader(open("sorted.csv")))
with open("total.txt", "w") as file:
    file.write(str(sum(int(row["amount"]) for row in rows)))
"""


class Bench:
    """Someone at a workspace's page."""

    def __init__(self, desk, name):
        self.desk, self.ui = desk, desk.ui
        desk.press("Ctrl+Shift+W")
        desk.click("New workspace…")
        dialog = self.ui.dialog()
        self.ui.type(self.ui.field(dialog, "Name"), name)
        self.ui.click(dialog, "Create")
        self.page = self.ui.until(lambda: desk.window.workspaces.pages.get(name))
        self.sessions = desk.window.findChild(SessionList)
        desk.focus()

    def drop(self, path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        common = (Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(self.page, QDragEnterEvent(QPointF(5, 5), *common))
        QApplication.sendEvent(self.page, QDropEvent(QPointF(5, 5), *common))

    def type(self, line):
        self.desk.press("Ctrl+J")
        self.ui.type(self.desk.window.focusWidget(), f"{line}\n")

    def run(self, command):
        return self.desk.run(lambda: self.type(command))

    def approve(self, command, concern, then=lambda: None):
        self.type(command)
        self.desk.sees("This run needs your approval.")
        self.desk.sees(concern)
        return self.desk.run(lambda: (self.desk.press("Ctrl+Shift+Return"), then()))


def test_files_outlive_their_sandbox_and_are_found_at_every_other_level(docker, e2b, at_jail, tmp_path):
    desk, window, sleep = at_jail, at_jail.window, unique_sleep()
    bench = Bench(desk, "sales")
    (tmp_path / "q1.csv").write_text("city,amount\nTromso,30\nBergen,12\n")
    bench.drop(tmp_path / "q1.csv")
    desk.sees("Uploaded 1 file", bench.page)

    bench.run(f"{sleep} &")
    sort = bench.run("cd uploads; (head -1 q1.csv; tail -n +2 q1.csv | sort) | tee ../sorted.csv")
    assert (desk.console, [change.path for change in sort.changes]) == (
        "city,amount\nBergen,12\nTromso,30\n",
        ["sorted.csv"],
    )
    desk.sees("Jail, opened by this window", bench.sessions)
    desk.ui.until(lambda: re.search(r"Shuts down in 14:\d\d", desk.text(bench.sessions)))
    assert unnamed_controls(bench.page) + unnamed_controls(bench.sessions) == []
    desk.shot("session")

    desk.press("Ctrl+N")
    desk.paste(TOTAL)
    assert [change.path for change in desk.run().changes] == ["total.txt"]
    assert len(running(sleep)) == 1  # The script ran in the session's box.

    desk.click_row(*_first_row(window))
    window.service.parts.environ["HELSE_IDLE_TIMEOUT"] = "0.3"
    bench.run("true")
    desk.sees("No sandbox is running", bench.sessions)
    desk.ui.until(lambda: not running(sleep))
    del window.service.parts.environ["HELSE_IDLE_TIMEOUT"]

    desk.choose_level("Docker")
    look = "cat total.txt; ls . uploads"
    results = [bench.run(look)]
    assert "The sandbox was shut down after 300 ms idle. This is a fresh sandbox" in desk.console

    def agree_to_the_files():
        desk.sees("3 files", question := desk.ui.dialog())
        desk.ui.screenshot(question, "e2b-workspace-upload")
        desk.ui.click(question, "Upload and run")

    desk.choose_level("E2B")
    results.append(bench.approve(look, "uploaded to E2B", agree_to_the_files))
    desk.shot("session-e2b")
    desk.choose_level("Host")
    results.append(bench.approve(look, "No isolation"))
    assert [result.level for result in results] == ["docker", "e2b", "host"]
    assert {result.stdout for result in results} == {"42.:\nsorted.csv\ntotal.txt\nuploads\n\nuploads:\nq1.csv\n"}

    desk.click("Stop the session of sales", bench.sessions)
    desk.sees("No sandbox is running", bench.sessions)


def test_stop_on_a_card_that_is_behind_a_change_of_level_stops_the_session_that_followed(at_jail):
    desk, bench = at_jail, Bench(at_jail, "sales")
    bench.run("true")
    [earlier] = desk.ui.wait(desk.window.service.sessions.list())
    desk.choose_level("Host")
    bench.approve("true", "No isolation")
    desk.sees("Host, opened by this window", bench.sessions)

    [card] = bench.sessions.rows.values()
    card.show_info(earlier)
    card.controls.stop.click()
    card.controls.show_info = lambda _: None  # so that the next look does not bring it up to date first

    desk.sees("No sandbox is running", bench.sessions)


def _first_row(window):
    names = window.findChild(SessionList).parent().workspaces
    return names, names.model().index(0, 0)


def test_a_shell_shares_the_workspaces_sandbox_and_its_files_are_saved_when_it_ends(at_jail):
    desk, bench = at_jail, Bench(at_jail, "notes")
    bench.run("echo kept > ~/outside")
    desk.click_row(*_first_row(desk.window))
    desk.shot("workspace-page")
    desk.click("Open shell", bench.page)
    shell = Shell(desk)
    assert shell.run("mkdir data; cd data; cp ~/outside .; cat outside") == "kept"
    desk.press("Ctrl+`")
    run = desk.start(lambda: desk.ui.type(desk.window.focusWidget(), "cat data/outside\n"))
    desk.sees("Waiting for the open shell to end")

    desk.window.tabs.select(shell.page)
    result = shell.leave()

    assert (result.status, [change.path for change in result.changes]) == (Status.OK, ["data/outside"])
    assert desk.ui.wait(run.wait()).stdout == "kept\n"


@pytest.fixture
def browser(monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()) or True)
    return opened


def test_an_agents_session_is_listed_previewed_and_stopped(at_jail, browser):
    desk, ui, bench = at_jail, at_jail.ui, Bench(at_jail, "site")
    agent = Service(desk.environ)
    try:
        code = "echo hi > page; python3 -m http.server 8000 --bind 127.0.0.1 &> /dev/null & echo $! > ~/server"
        plan = ui.wait(agent.prepare(Request(code, workspace="site", origin=Origin.AGENT, options={"language": "sh"})))
        ui.wait(result_of(agent, plan.request, keeps_box=True))
        desk.sees("Jail, opened by an agent", bench.sessions)
        desk.sees("Port 8000", bench.sessions)
        assert "in use" in bench.run("ls").message
        desk.shot("session-of-an-agent")

        desk.click("Preview a port of site", bench.sessions)
        (menu,) = (card.controls.menu for card in bench.sessions.rows.values())
        ui.qtbot.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(menu.actions()[0]).center())
        assert ui.wait(asyncio.to_thread(get, ui.until(lambda: browser)[0], "/page")) == (200, b"hi\n")

        ui.wait(result_of(agent, plan.request, code="kill $(cat ~/server)", keeps_box=True))
        (controls,) = (card.controls for card in bench.sessions.rows.values())
        ui.until(lambda: controls.ports.text() == "Preview")
        desk.click("Preview a port of site", bench.sessions)
        assert [action.text() for action in menu.actions()] == ["Close the preview of port 8000", "Preview a port…"]
        menu.hide()

        desk.click("Stop the session of site", bench.sessions)
        ui.click(ui.dialog(), "Stop")
        desk.sees("No sandbox is running", bench.sessions)
        assert bench.run("ls").stdout == "page\n"
    finally:
        ui.wait(agent.close())
