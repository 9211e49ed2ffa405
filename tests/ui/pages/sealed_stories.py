"""Web apps and pages in the real window."""

import pytest
from PySide6.QtCore import QPoint, Qt

from helse_desktop.model.events import Status
from tests.support.answers import fenced
from tests.ui.driving import unnamed_controls
from tests.ui.pages.browsing import WITHOUT_A_GPU, click, shows, value_of
from tests.ui.window.conftest import at_jail, desk  # noqa: F401

pytestmark = WITHOUT_A_GPU
APP = '''
from base64 import b64encode
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = b"""<h1>First app</h1><form method=post><input name=word value=hello><button id=send>Send</button></form>
<script>new WebSocket(`ws://${location.host}/`).onmessage = event => document.body.append(event.data)</script>"""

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
'''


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


def test_an_app_comes_forward_works_and_is_replaced_by_its_next_version(here):
    ui = here.ui
    start(here, APP)
    preview = preview_of(here)
    shows(ui, preview.live, "Pushed")
    assert unnamed_controls(here.panel) == []
    here.shot("preview")
    click(ui, preview.live, "send")
    shows(ui, preview.live, "Got word=hello")
    preview.address.selectAll()
    ui.type(preview.address, "docs?a=1\n")
    shows(ui, preview.live, "At /docs?a=1")

    here.click("Open large", preview)
    large = ui.dialog("Preview")
    shows(ui, large.findChild(type(preview)).live, "First app")
    here.panel.run.stop()
    here.finish()
    ui.until(lambda: not here.panel.preview.isVisible() and not preview.findChildren(type(large)))
    assert here.panel.console.isVisible() and preview.live.view is None

    start(here, APP.replace("First", "Second"))
    shows(ui, preview_of(here).live, "Second app")


def test_a_run_lives_while_its_preview_is_on_screen_and_no_longer(here):
    here.window.controller.set_options({"timeout": 4})
    run = start(here, APP)
    shows(here.ui, preview_of(here).live, "First app")
    here.ui.until(lambda: run.time_limit_s > 9 or run.ended)
    assert not run.ended
    here.panel.show_page("Console")
    assert here.finish().status is Status.TIMED_OUT


def test_a_page_that_keeps_itself_busy_does_not_count_as_used(here):
    live = (start(here, APP) and preview_of(here)).live
    shows(here.ui, live, "First app")
    live.view.used_at = 0
    value_of(here.ui, live, "[fetch('/a'), dispatchEvent(new MouseEvent('mousemove'))]")
    assert live.view.used_at == 0
    here.ui.qtbot.mouseClick(live.view.focusProxy(), Qt.MouseButton.LeftButton, pos=QPoint(5, 5))
    assert live.view.used_at > 0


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


def take_and_run(here, answer):
    here.paste(answer)
    here.ui.click(here.ui.dialog(), "Use these changes")
    here.sees("Run changes")
    here.finish()
    here.start(lambda: here.click("Approve and run") if "Approve and run" in here.text() else here.press("Ctrl+Return"))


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
