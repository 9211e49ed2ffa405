"""What a page can reach. Every address here is this test's own, and every packet of its network is looked at."""

import contextlib
import json
import os
import socket
import struct
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog

from helse_desktop.files.outputs.media import media_type_of
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.events import HostAsked, HostDecision
from helse_desktop.model.policy import Policy
from helse_desktop.model.results import Origin
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.ui.pages import live_page
from helse_desktop.ui.pages.live_page import LivePage
from helse_desktop.ui.widgets.buttons import Button
from tests.support.past_runs import past_run
from tests.ui.pages.browsing import WITHOUT_A_GPU, click, shows, value_of

pytestmark = WITHOUT_A_GPU
OUTSIDE, FORBIDDEN = "192.0.2.1", 8001
HOSTS = [f"{host}:{FORBIDDEN}" for host in (OUTSIDE, "127.0.0.1", "localhost", "words.helse.test")]
WORKER = 'fetch(location.search.slice(1), {mode: "no-cors"}).catch(() => {})'
WAYS = "fetch beacon events image script style font video frame object form worker shared-worker service-worker socket"


class Wire:
    """Where connections were begun and datagrams were sent, as (protocol, address, port)."""

    def __init__(self):
        self.seen = []
        self._tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(3))
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        while True:
            packet, (_, kind, *_) = self._tap.recvfrom(100)
            if kind in (0x0800, 0x86DD):
                is_v4 = kind == 0x0800
                protocol, address, rest = (
                    (packet[9], packet[16:20], packet[20:]) if is_v4 else (packet[6], packet[24:40], packet[40:])
                )
                if protocol == socket.IPPROTO_UDP or (protocol == socket.IPPROTO_TCP and rest[13] & 0x12 == 2):
                    place = socket.inet_ntop(socket.AF_INET if is_v4 else socket.AF_INET6, address)
                    self.seen.append((protocol, place, struct.unpack("!H", rest[2:4])[0]))

    def besides(self, *ports):
        return {seen for seen in self.seen if seen not in [(socket.IPPROTO_TCP, "127.0.0.1", port) for port in ports]}


@pytest.fixture(scope="module")
def network():
    """A machine with a network card, a name server, and a server that no page may reach."""
    card = (
        f"link add out type veth peer name in\naddr add {OUTSIDE}/24 dev out\nlink set in up\nlink set out arp off up"
    )
    subprocess.run(["ip", "-batch", "-"], input=f"{card}\nroute add default dev out\n", text=True, check=True)
    # None of these may weaken the engine.
    os.environ.update(no_proxy="*", QTWEBENGINE_CHROMIUM_FLAGS="--no-proxy-server", QTWEBENGINE_DISABLE_SANDBOX="1")
    with contextlib.ExitStack() as servers:
        servers.enter_context(socket.create_server(("", FORBIDDEN), backlog=1000))
        for port in (53, FORBIDDEN):
            servers.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("", port))
        yield Wire()


@pytest.fixture
def wire(network):
    network.seen.clear()
    return network


@pytest.fixture
def live(ui, ui_service, wire, monkeypatch):
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: pytest.fail(f"A browser was given {url}"))
    return ui.show(LivePage(ui_service))


@pytest.fixture
def made(project, tmp_path):
    def made(files, **policy):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        artifacts = tuple(Artifact(name, media_type_of(name), str(tmp_path / name)) for name in files)
        return past_run(project, artifacts=artifacts, policy=Policy(**policy))

    return made


def trying(project, hosts, udp_hosts=()):
    (project / "private.js").write_text("read.push('private')")
    page = Path(__file__).with_name("ways_out.html").read_text()
    for name, value in {"UDP_HOSTS": udp_hosts, "HOSTS": hosts, "FILE": str(project / "private.js")}.items():
        page = page.replace(name, json.dumps(value), 1)
    return {"index.html": page, "worker.js": WORKER}


def deny_all(ui, live):
    site, asked = ui.until(lambda: live.view).site, []
    show = site.on_event

    def deny(event):
        show(event)
        if isinstance(event, HostAsked):
            asked.append(event.host)
            site.answer(event.host, event.port, HostDecision.DENY)

    site.on_event = deny
    return asked


def test_the_wire_shows_what_leaves(ui, wire):
    socket.create_connection((OUTSIDE, FORBIDDEN)).close()
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"words", (OUTSIDE, 53))
    ui.until(lambda: wire.besides() == {(socket.IPPROTO_TCP, OUTSIDE, FORBIDDEN), (socket.IPPROTO_UDP, OUTSIDE, 53)})


def test_no_packet_of_a_page_goes_anywhere_but_to_the_gateway(ui, ui_service, live, wire, made, project):
    live.show_page(made(trying(project, HOSTS, HOSTS)), "index.html")
    asked = deny_all(ui, live)
    shows(ui, live, "Tried all")

    assert wire.besides(ui_service.pages.proxy_port) == set()
    assert asked == ["words.helse.test"] and value_of(ui, live, "read") == []
    assert "2 hosts, 2 refused" in [button.text() for button in live.tools.findChildren(Button)]


def test_each_of_those_ways_reaches_an_allowed_host_through_the_gateway(ui, ui_service, live, wire, made, project, web):
    web.fallback = lambda request: request.reply_raw(
        b"HTTP/1.1 404 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    )
    page = trying(project, [web.entry])
    page["index.html"] = page["index.html"].replace("https://${host}/tls", "/")
    live.show_page(made(page, allowed_hosts=(web.entry,)), "index.html")
    shows(ui, live, "Tried all")

    ui.until(lambda: {seen.path[1:] for seen in web.seen} >= set(WAYS.split()))
    assert "/pop-up" not in [seen.path for seen in web.seen]
    assert not any("Proxy-Authorization" in seen.headers for seen in web.seen)
    assert wire.besides(ui_service.pages.proxy_port, web.port) == set()


def test_a_servers_page_reaches_its_own_box_and_no_other_port_of_this_machine(ui, ui_service, live, wire, project):
    """On Host the box has this machine's loopback."""
    for name, text in trying(project, HOSTS, HOSTS).items():
        (project / name).write_text(text.replace('"/private.js"', '"/none.js"'))
    options = {"level": "host", "language": "bash"}
    request = Request("python3 -m http.server 8000 --bind 127.0.0.1", project=project, options=options)
    run = ui.wait(ui_service.start(replace(request, origin=Origin.WINDOW), APPROVED_AHEAD))
    ui.until(lambda: run.servers.ports)
    wire.seen.clear()
    live.show_page(run, 8000)
    deny_all(ui, live)
    shows(ui, live, "Tried all")

    assert wire.besides(ui_service.pages.proxy_port, 8000) == set()
    assert value_of(ui, live, "read") == []


def test_what_one_page_is_allowed_is_not_anothers(ui, ui_service, live, made, web):
    page = f"<body><script>fetch('{web.url}/' + location.pathname[1], {{mode: 'no-cors'}}).then(() => document.body.append('Answered'))</script>"
    web.fallback = lambda request: request.reply(b"")
    live.show_page(made({"a.html": page}), "a.html")
    ui.sees(live, "The page is waiting to contact your own machine.")
    assert web.seen == []
    ui.click(live, "Allow once")
    shows(ui, live, "Answered")

    other = ui.show(LivePage(ui_service))
    other.show_page(made({"b.html": page}), "b.html")
    ui.click(other, "Deny")
    shows(ui, other, "Answered")
    assert [seen.path for seen in web.seen] == ["/a"]


@pytest.mark.parametrize("how", ["location = '{}'", "window.open('{}')", "away.action = '{}'; away.submit()"])
def test_a_page_cannot_go_elsewhere_even_on_a_click(ui, ui_service, live, wire, made, project, web, how):
    (project / "private.txt").write_text("private")
    places = [f"file://{project}/private.txt", "mailto:a@helse.test", "chrome://gpu", f"{web.url}/away"]
    buttons = "".join(
        f"<button id={n} onclick=\"{how.format(at)}; this.append('ed')\">{n}Click</button>"
        for n, at in enumerate(places)
    )
    live.show_page(made({"a.html": f"<form id=away></form>{buttons}"}, allowed_hosts=(web.entry,)), "a.html")
    shows(ui, live, "Click")
    for number in range(len(places)):
        click(ui, live, number)
        shows(ui, live, f"{number}Clicked")

    ui.sees(live, f"{web.url}/away")
    assert ui.button(live, "Open the link…") and live.view.url().path() == "/a.html"
    assert wire.besides(ui_service.pages.proxy_port) == set()


def test_a_download_is_saved_only_where_the_person_says(ui, live, made, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "mine.csv"), ""))
    live.show_page(made({"a.html": "<a id=a download=rows.csv href='data:text/csv,1'>Rows</a>"}), "a.html")
    shows(ui, live, "Rows")
    for answer in ("Cancel", "Save as…"):
        assert not (tmp_path / "mine.csv").exists()
        with answering(ui, live, answer) as asked:
            click(ui, live, "a")
        assert "The page offers the file rows.csv" in asked[0]
    ui.until(lambda: (tmp_path / "mine.csv").exists() and (tmp_path / "mine.csv").read_text() == "1")
    assert list(Path.home().rglob("rows*")) == []


@contextlib.contextmanager
def answering(ui, live, answer):
    """The page's question holds up whoever waits, so a timer has to answer it."""
    asked, timer = [], QTimer(interval=20)

    def look():
        if live.page_question.isVisible():
            timer.stop()
            asked.append(ui.text(live))
            answer() if callable(answer) else ui.click(live.page_question, answer)

    timer.timeout.connect(look)
    timer.start()
    yield asked
    ui.until(lambda: asked)


def test_a_pages_question_is_text_and_does_not_hold_the_window(ui, live, made):
    page = '<button id=a onclick="this.append(confirm(\'<b>Sure</b>?\'))">Is </button><button id=b onclick="while (true) alert(1)">b</button>'
    live.show_page(made({"a.html": page}), "a.html")
    shows(ui, live, "Is")
    with answering(ui, live, "OK") as asked:
        click(ui, live, "a")
    shows(ui, live, "Is true")
    assert "The page asks: <b>Sure</b>?" in asked[0]

    process = Path(f"/proc/{live.view.page().renderProcessPid()}")
    with answering(ui, live, live.clear):
        click(ui, live, "b")
    ui.until(lambda: not process.exists())


def test_a_page_gets_no_file_device_or_clipboard(ui, live, made):
    asks = "navigator.clipboard.readText(), navigator.mediaDevices.getUserMedia({audio: true}), new Promise((a, b) => navigator.geolocation.getCurrentPosition(a, b))"
    page = f"<input id=a type=file><button id=b onclick=\"Promise.any([{asks}]).catch(() => this.append('Refused'))\">Ask</button>"
    live.show_page(made({"a.html": page}), "a.html")
    shows(ui, live, "Ask")
    click(ui, live, "a")
    ui.sees(live, "A page cannot open your files.")
    click(ui, live, "b")
    shows(ui, live, "Refused")


def test_nothing_of_a_page_is_kept(ui, live, made):
    keep = "localStorage.a = document.cookie = 'a=' + 'kept'.repeat(3); indexedDB.open(localStorage.a).onsuccess"
    result = made(
        {
            "a.html": f"<body><script>had = (localStorage.a ?? '') + document.cookie; {keep} = () => document.body.append(`Had [${{had}}]`)</script>"
        }
    )
    for expected in ("Had []", "Had [a=kept", "Had []"):
        if expected == "Had []":
            live.clear()
            live.show_page(result, "a.html")
        else:
            live.reload()
        shows(ui, live, expected)
    assert [path for path in Path.home().rglob("*") if path.is_file() and b"keptkept" in path.read_bytes()] == []


def test_a_page_runs_in_chromiums_sandbox_and_under_a_memory_limit(ui, live, made, monkeypatch):
    monkeypatch.setattr(live_page, "_LEAST_MEMORY_MB", 300)
    live.show_page(made({"a.html": "Small"}, memory_mb=300), "a.html")
    shows(ui, live, "Small")
    process = Path(f"/proc/{live.view.page().renderProcessPid()}")
    status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    assert status["Seccomp"] == "2" and len(status["NSpid"].split()) > 1

    live.view.page().runJavaScript("all = new Uint8Array(300e6).fill(1); while (true);")
    ui.sees(live, "It passed the memory limit of 300 MB.")
    ui.until(lambda: not process.exists())
    ui.click(live, "Reload")
    shows(ui, live, "Small")
