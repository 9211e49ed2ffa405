"""Web apps and pages in the real window."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QWidget

from helse_desktop.model.events import Status
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from helse_desktop.ui.pages.live_page import LivePage
from helse_desktop.ui.sessions.controls import SessionControls
from tests.support.answers import fenced
from tests.support.running import result_of
from tests.ui.driving import unnamed_controls
from tests.ui.pages.browsing import WITHOUT_A_GPU, click, shows, value_of
from tests.ui.window.conftest import at_jail, desk  # noqa: F401

pytestmark = WITHOUT_A_GPU
APP = """
from base64 import b64encode
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = open("templates/index.html", "rb").read()

class App(BaseHTTPRequestHandler):
    def do_GET(self):
        if key := self.headers["Sec-WebSocket-Key"]:
            proof = b64encode(sha1(key.encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
            head = b"HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\nSec-WebSocket-Accept: %b\\r\\n\\r\\n"
            self.wfile.write(head % proof + b"\\x81\\x06Pushed")
        else:
            self.reply(PAGE if self.path == "/" else b"At " + self.path.encode())

    def do_POST(self):
        self.reply(b"Got " + self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, body):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\nContent-Type: text/html\\r\\n\\r\\n" + body)

server = ThreadingHTTPServer(("127.0.0.1", 5000), App)
print("Running on http://127.0.0.1:5000", flush=True)
server.serve_forever()
"""
PAGE = """<h1>First app</h1>
<form method=post><input name=word value=hello><button id=send>Send</button></form>
<script>new WebSocket(`ws://${location.host}/`).onmessage = event => document.body.append(event.data)</script>"""
ANSWER = f"### app.py\n{fenced(APP, 'python')}\n### templates/index.html\n{fenced(PAGE, 'html')}"
PATCH = fenced("--- a/index.html\n+++ b/index.html\n-<h1>First app</h1>\n+<h1>Second app</h1>", "diff")


@pytest.fixture
def here(at_jail):  # noqa: F811
    return at_jail


def preview_of(here):
    here.ui.until(lambda: here.panel.preview.isVisible())
    return here.panel.preview.get()


def start(here, code):
    here.paste(code)
    return here.start(
        lambda: here.click("Approve and run") if "Approve and run" in here.text() else here.press("Ctrl+Return")
    )


def take_and_run(here, answer):
    QApplication.clipboard().setText(answer)
    here.press("Ctrl+Shift+N")
    here.ui.click(here.ui.dialog(), "Use these changes")
    here.sees("Running this answer changes")
    here.finish()
    return here.start(
        lambda: here.click("Approve and run") if "Approve and run" in here.text() else here.press("Ctrl+Return")
    )


def test_an_answers_app_comes_forward_works_and_shows_the_follow_up_patch(here):
    ui = here.ui
    take_and_run(here, ANSWER)
    preview = preview_of(here)
    shows(ui, preview.live, "Pushed")
    assert unnamed_controls(here.panel) == []
    here.shot("preview")
    click(ui, preview.live, "send")
    shows(ui, preview.live, "Got word=hello")
    preview.address.selectAll()
    ui.type(preview.address, "docs?a=1\n")
    shows(ui, preview.live, "At /docs?a=1")

    take_and_run(here, PATCH)
    shows(ui, preview_of(here).live, "Second app")
    here.click("Open large", preview)
    large = ui.dialog("Preview")
    shows(ui, large.findChild(type(preview)).live, "Second app")
    here.panel.run.stop()
    here.finish()
    ui.until(lambda: not here.panel.preview.isVisible() and not preview.findChildren(type(large)))
    assert here.panel.console.isVisible() and preview.live.view is None


def test_a_page_that_keeps_itself_busy_does_not_count_as_used(here, project):
    """A person's use does, and keeps the run alive past its limit."""
    (project / "templates").mkdir()
    (project / "templates/index.html").write_text(PAGE)
    here.window.controller.set_options({"timeout": 5})
    run = start(here, APP)
    shows(here.ui, live := preview_of(here).live, "First app")
    live.view.used_at = -1000
    here.ui.qtbot.mouseClick(live.view.focusProxy(), Qt.MouseButton.LeftButton, pos=QPoint(5, 5))
    here.ui.until(lambda: run.time_limit_s > 10 or run.ended)
    assert not run.ended

    live.view.used_at = -1000
    value_of(here.ui, live, "setInterval(() => [fetch('/a'), dispatchEvent(new MouseEvent('mousemove'))], 200)")
    assert here.finish().status is Status.TIMED_OUT


def test_a_bare_page_is_shown_with_no_project(desk, jail):  # noqa: F811
    desk.environ["HELSE_SANDBOX_TYPE"] = jail
    here = desk.launch()
    take_and_run(
        here, "<!DOCTYPE html>\n<body>\n<h1>First app</h1>\n<script>document.body.append(6 * 7)</script>\n</body>"
    )
    shows(here.ui, preview_of(here).live, "42")


def test_an_output_is_live_with_its_runs_files_and_names_those_that_it_lacks(here, project):
    (project / "old.js").write_text("document.body.append('private')")
    page = "<body>Größe <script src=new.js></script><script src=old.js></script>"
    start(
        here,
        f"open('a.html', 'w').write({page!r} + ' ' * 3_000_000)\nopen('new.js', 'w').write('document.body.append(6 * 7)')",
    )
    here.finish()
    here.panel.show_page("Outputs")
    live = here.panel.outputs.viewer.live
    shows(here.ui, live, "Größe 42")
    here.sees("The page asked for old.js, which this run did not make or change.")
    assert value_of(here.ui, live, "document.body.innerText") == "Größe 42"
    here.shot("live-output")


def test_an_answers_page_is_shown_and_follows_a_patch(here):
    take_and_run(
        here,
        fenced("<!DOCTYPE html>\n<h1>Old</h1>\n<script src='a.js'></script>", "html")
        + fenced("document.body.append('words');", "js"),
    )
    shows(here.ui, preview_of(here).live, "Old\nwords")
    here.finish()
    take_and_run(here, fenced("-<h1>Old</h1>\n+<h1>New</h1>", "diff"))
    shows(here.ui, preview_of(here).live, "New\nwords")


def test_a_server_in_another_processs_session_is_shown(ui, ui_service, project, jail):
    (project / "index.html").write_text("Served")
    other = Service(ui_service.environ)
    try:
        code, options = "python3 -m http.server 8000 &> /dev/null &", {"language": "bash", "level": jail}
        ui.wait(result_of(other, Request(code, project=project, options=options, keeps_box=True)))
        controls = SessionControls(ui.show(QWidget()), ui_service)
        ui.until(lambda: ui.wait(ui_service.sessions.list())[0].ports)
        controls.show_info(ui.wait(ui_service.sessions.list())[0])
        controls.ports.click()
        next(action for action in controls.menu.actions() if action.text() == "Show port 8000 here").trigger()
        controls.menu.hide()
        shows(ui, live := ui.dialog("Preview").findChild(LivePage), "Served")
        live.view.load("http://localhost:8001/")
        shows(ui, live, "Nothing in the sandbox listens on port 8001.")
    finally:
        ui.wait(other.close())
