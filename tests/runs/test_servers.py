"""A server that any run starts: `--preview`, the ports that the window offers, and the time that using one gives."""

import asyncio
import re
import subprocess
from urllib.parse import urlsplit

import pytest

from helse_desktop.base.errors import InputError
from helse_desktop.config.options import parse_option
from helse_desktop.model.events import Notice, Status
from helse_desktop.model.results import Origin
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.runs.servers import Servers
from tests.support.running import eventually, printed
from tests.support.visiting import free_port, get

SERVE = "python3 -u -m http.server {} --bind 127.0.0.1"


async def notice_of(run, pattern):
    async for batch in run.follow():
        for event in batch:
            if isinstance(event, Notice) and (found := re.search(pattern, event.text)):
                return found
    raise AssertionError((await run.wait()).message)


async def test_a_run_is_previewed_until_it_ends(run, project, level):
    (project / "page.txt").write_text("hello")
    live = await run.start(SERVE.format(port := free_port()), language="bash", level=level, preview=port)
    url = (await notice_of(live, rf"Port {port} of the sandbox is at (\S+) .* in your browser"))[1]
    await printed(live, "Serving")
    assert await asyncio.to_thread(get, url, "/page.txt") == (200, b"hello")
    live.stop()
    await live.wait()
    with pytest.raises(ConnectionRefusedError):
        get(url)


async def test_using_a_preview_keeps_its_run_alive_and_leaving_it_does_not(run, jail):
    """One connection does it all, as a WebSocket would. At the end it sends only what a browser sends by itself."""
    code = "import socket\nc = socket.create_server(('', 8000))\nprint('up', flush=True)\nc = c.accept()[0]\nwhile True: c.sendall(c.recv(9))"
    live = await run.start(code, level=jail, timeout=2, preview=[8000])
    url = urlsplit((await notice_of(live, r"is at (\S+)"))[1])
    await printed(live, "up")
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    for _ in range(12):
        writer.write(b"a")
        assert await reader.read(1) == b"a"
        await asyncio.sleep(0.25)
    while not live.ended:
        writer.write(b"\x8a")
        await asyncio.sleep(0.25)
    writer.close()
    assert (await live.wait()).status is Status.TIMED_OUT


async def test_the_window_learns_of_a_server_and_of_its_death(service, project, level):
    code = f"{SERVE.format(port := free_port())} & read; kill $!; read"
    request = Request(code, project=project, origin=Origin.WINDOW, options={"level": level, "language": "bash"})
    live = await service.start(request, APPROVED_AHEAD)
    await eventually(lambda: live.servers.ports == (port,) and live.servers.announced_path(port) == "/")
    assert live.servers.previews.local_ports == {}
    await live.write(b"\n")
    await eventually(lambda: live.servers.ports == ())
    assert not live.ended


async def test_an_address_that_only_works_inside_is_explained(run, jail):
    live = await run.start(SERVE.format(8000), language="bash", level=jail)
    assert await notice_of(live, r"Port 8000 is inside the sandbox. To open it from here, add --preview 8000\.")


@pytest.mark.parametrize(
    "command",
    [("run", "-y", "--language", "bash", "-c", SERVE.format(8000)), ("exec", "--", *SERVE.format(8000).split())],
)
def test_the_command_line_prints_the_address_even_when_quiet(helse, project, jail, command):
    (project / "page.txt").write_text("hello")
    argv = helse.argv(command[0], "--quiet", "--level", jail, "--preview", "8000", *command[1:])
    with subprocess.Popen(argv, cwd=project, text=True, stdin=subprocess.DEVNULL, stdout=-1, stderr=-1) as process:
        try:
            url = next(found[1] for line in process.stderr if (found := re.search(r"is at (\S+)", line)))
            assert "Serving" in process.stdout.readline()
            assert get(url, "/page.txt") == (200, b"hello")
        finally:
            process.terminate()
            process.communicate()


@pytest.mark.parametrize(
    ("output", "port", "path"),
    [
        (" * Running on http://127.0.0.1:5000\n", 5000, "/"),
        ("  ➜  Local:   \x1b[36mhttp://localhost:\x1b[1m5173\x1b[22m/app/\x1b[39m\n", 5173, "/app/"),
        ("Serving HTTP on :: port 8000 (http://[::]:8000/) ...\n", 8000, "/"),
        ("Open http://0.0.0.0:8888/lab?token=a1.\n", 8888, "/lab?token=a1"),
        ("http://localhost:8000@example.org/x", 8000, "/"),
        ("http://example.org:8000/x", 8000, None),
    ],
)
def test_the_address_that_a_server_prints_gives_its_first_page(output, port, path):
    servers = Servers(None, None)
    servers.read(output.encode())
    assert servers.announced_path(port) == path


def test_a_port_is_a_number_in_range():
    assert parse_option("preview", [8000, " 08000", "80,443"]) == ("8000", "80", "443")
    for bad in (0, 65536, "-1", "http", True, 1.5):
        with pytest.raises(InputError, match="from 1 to 65535"):
            parse_option("preview", bad)
