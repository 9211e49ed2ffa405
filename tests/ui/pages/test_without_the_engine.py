"""What the window offers where Qt WebEngine is not installed, and when it offers a preview at all."""

import asyncio
import base64
import contextlib
from urllib.parse import urlsplit

import pytest
from PySide6.QtGui import QDesktopServices

from helse_desktop.model.results import Origin
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.ui.pages.engine import switches
from helse_desktop.ui.running.run_panel import RunPanel
from tests.support.running import result_of
from tests.support.visiting import get
from tests.ui.driving import unnamed_controls


@pytest.fixture
def browser(monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()) or True)
    return opened


@pytest.fixture
def panel(ui, ui_service):
    return ui.show(RunPanel(ui_service, "Ctrl+Enter"), 700, 400)


@pytest.fixture
def begin(ui, ui_service, panel, project, jail):
    def begin(code):
        request = Request(code, project=project, origin=Origin.WINDOW, options={"level": jail, "language": "bash"})
        panel.begin(run := ui.wait(ui_service.start(request, APPROVED_AHEAD)))
        return run

    return begin


def is_offered(panel):
    return any(panel.tabs.tabText(at) == "Preview" and panel.tabs.isTabVisible(at) for at in range(panel.tabs.count()))


def visit(ui, address, path=""):
    return ui.wait(asyncio.to_thread(get, address, urlsplit(address).path.rpartition("/")[0] + "/" + path))


def test_a_server_is_offered_to_the_browser_with_a_warning_and_is_gone_when_it_dies(ui, panel, begin, browser):
    run = begin("echo hi > page; python3 -u -m http.server 8000 --bind 127.0.0.1 & read; kill $!; read")
    ui.sees(panel, "Your browser runs the page's scripts with its own network")
    assert panel.tabs.tabRect(0).left() == 0
    assert run.servers.previews.local_ports == {} and unnamed_controls(panel) == []
    ui.screenshot(panel, "preview-without-the-engine")
    ui.click(panel.preview.get().live, "Open in browser")
    assert visit(ui, ui.until(lambda: browser)[0], "page") == (200, b"hi\n")

    ui.wait(run.write(b"\n"))
    ui.until(lambda: not is_offered(panel))
    assert panel.console.isVisible() and not run.ended


def test_a_port_that_may_be_no_web_server_is_offered_but_not_visited(ui, panel, begin):
    begin("python3 -c \"import socket; socket.create_server(('', 9000)).accept()\"")
    ui.until(lambda: is_offered(panel))
    assert panel.preview.made is None


def test_a_written_page_comes_forward_with_only_the_files_of_its_steps(ui, ui_service, panel, project, browser):
    (project / "private.txt").write_text("private")
    files = {"index.html": b"<h1>Hello</h1>", "css/a b.css": b"h1 {}", "templates/t.html": b"{{ a }}", ".hidden": b"x"}
    panel.replay(ui.wait(ui_service.steps.write(Request("", project=project), files, "A page")))
    preview = ui.until(lambda: panel.preview.made)
    assert [preview.chooser.itemText(at) for at in range(preview.chooser.count())] == ["index.html"]
    ui.click(preview.live, "Open in browser")

    address = ui.until(lambda: browser)[0]
    assert visit(ui, address) == visit(ui, address, "index.html") == (200, b"<h1>Hello</h1>")
    assert visit(ui, address, "css/a%20b.css?v=1") == (200, b"h1 {}")
    for path in ("private.txt", ".hidden", "../index.html", f"../../../../../../..{project}/private.txt", "%00", "%ff"):
        assert visit(ui, address, path)[0] == 404
    assert ui.wait(asyncio.to_thread(get, address, "/index.html"))[0] == 404


def test_a_changed_file_that_holds_a_secret_is_not_served(ui, ui_service, project, jail):
    (project / "old.js").write_text("old")
    ui_service.environ["MY_API_KEY"] = "sk-a-value-that-no-page-may-see"
    options = {"level": jail, "language": "bash", "env": ["MY_API_KEY"]}
    result = ui.wait(
        result_of(ui_service, Request("echo $MY_API_KEY | tee old.js new.js", project=project, options=options))
    )
    address = ui.wait(ui_service.pages.address_for_browser(result, "new.js"))
    assert visit(ui, address, "old.js")[0] == 404
    status, body = visit(ui, address, "new.js")
    assert status == 200 and b"no-page" not in body


def test_chromiums_sandbox_is_off_only_for_root():
    assert "--no-sandbox" in switches(1, "", is_root=True)
    assert switches(1, "--no-sandbox --disable-gpu", is_root=False) == [
        "--disable-gpu",
        *switches(1, "", is_root=False),
    ]
    assert "--no-sandbox" not in switches(1, "", is_root=False)


def test_the_proxy_lets_in_only_an_open_site(ui, ui_service, project):
    async def status(key):
        reader, writer = await asyncio.open_connection("127.0.0.1", pages.proxy_port)
        password = base64.b64encode(f"page:{key}".encode())
        writer.write(
            b"GET http://files.localhost/ HTTP/1.1\r\nHost: files.localhost\r\nProxy-Authorization: Basic %b\r\n\r\n"
            % password
        )
        with contextlib.closing(writer):
            return (await reader.readline()).split()[1]

    pages = ui_service.pages
    site = pages.open_site(
        ui.wait(ui_service.steps.write(Request("", project=project), {"index.html": b"a"}, "A page"))
    )
    assert [ui.wait(status(key)) for key in (site.key, "", site.key[:-1])] == [b"200", b"407", b"407"]
    pages.close_site(site)
    assert ui.wait(status(site.key)) == b"407"
