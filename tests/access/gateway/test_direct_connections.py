"""Programs that know nothing of proxies reach an allowed host by its name, and still go through the gateway."""

import os
import shlex
import shutil
import socket
import socketserver
import threading

import pytest

from helse_desktop.model.events import HostDecision
from tests.access.gateway.test_boxes import VALUE, asked, save_secret, verdicts
from tests.boxes.levels.test_jail import fake_program, run_with
from tests.boxes.levels.test_ordinary_user import as_user  # noqa: F401
from tests.runs.sessions.conftest import do  # noqa: F401
from tests.support.databases import Postgres
from tests.support.programs import needs

TALK = """
import asyncio, errno, select, socket
def chat(connection):
    with connection, connection.makefile('rb') as heard:
        greeting = heard.readline()
        connection.sendall(b'ping')
        connection.shutdown(socket.SHUT_WR)
        return (greeting + heard.read()).decode().replace('\\n', ' ')
def talk(host, port):
    try:
        return chat(socket.create_connection((host, port), 20))
    except socket.gaierror:
        return 'unknown'
    except OSError as error:
        return errno.errorcode[error.errno]
"""
ANSWER = "hello PING"


class _Greeter(socketserver.StreamRequestHandler):
    """It speaks first, as a database or an SSH server does. As a proxy, it plays whichever host is asked for."""

    def handle(self):
        if self.server.is_proxy:
            self.server.asked_for.append(self.rfile.readline().split()[1].decode())
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.wfile.write(self.server.greeting)
        self.wfile.write(self.rfile.read().upper())


@pytest.fixture
def start_greeter(look_ups):
    servers = []

    def start(is_proxy=False, greeting=b"hello\n"):
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Greeter, bind_and_activate=False)
        server.request_queue_size, server.daemon_threads = 100, True
        server.server_bind()
        server.server_activate()
        server.is_proxy, server.greeting, server.asked_for = is_proxy, greeting, []
        server.port = server.server_address[1]
        server.entry = f"host.helse.internal:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def greeter(start_greeter):
    return start_greeter()


@pytest.fixture
def users_proxy(start_greeter, monkeypatch):
    """Lets a test use any name, address and port, with no server but its own."""
    proxy = start_greeter(is_proxy=True)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.port}")
    return proxy


async def test_any_kind_of_socket_connects_by_name_and_is_logged(run, isolated_level, greeter):
    code = f"""{TALK}
place = 'host.helse.internal', {greeter.port}
print(talk(*place))

early, events = socket.socket(), select.epoll()  # Watched before it connects, and asked twice, as C libraries do.
early.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
early.setblocking(False)
events.register(early, select.EPOLLIN)
early.connect_ex(place)
assert events.poll(20) and early.connect_ex(place) in (0, errno.EISCONN)
assert early.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE) and early.getpeername()[1] == place[1]
early.setblocking(True)
print(chat(early))

with socket.create_server(('', place[1])):  # The script's own server on that port must not get the connection.
    print(talk(*place))

async def many():
    return await asyncio.gather(*(asyncio.to_thread(talk, *place) for _ in range(20)))
print(*set(asyncio.run(many())))
"""
    result = await run(code, level=isolated_level, allow_host=(greeter.entry,))
    assert result.stdout.splitlines() == [ANSWER] * 4, result.stderr
    rows = [(row.host, row.port, row.allowed, row.sent_bytes, row.received_bytes) for row in result.connections]
    assert rows == [("host.helse.internal", greeter.port, True, 4, 10)] * 23


async def test_wildcards_low_ports_and_addresses_are_reached(users_proxy, run, isolated_level):
    places = [("a.b.helse.test", 22), ("DB.helse.test.", 5432), ("192.0.2.7", 25), ("2001:db8::7", 993)]
    code = f"{TALK}\nfor place in {places}: print(talk(*place))"
    result = await run(code, level=isolated_level, allow_host=("*.helse.test", "192.0.2.7:25", "[2001:db8::7]"))
    assert result.stdout.splitlines() == [ANSWER] * 4, result.stderr
    assert users_proxy.asked_for == ["a.b.helse.test:22", "db.helse.test:5432", "192.0.2.7:25", "[2001:db8::7]:993"]


def test_an_ordinary_user_reaches_a_low_port_and_the_code_has_no_capability(as_user, users_proxy):  # noqa: F811
    as_user.env["HTTPS_PROXY"] = f"http://127.0.0.1:{users_proxy.port}"
    held = "{line.split()[1] for line in open('/proc/self/status') if line[:6] in ('CapEff', 'CapPrm', 'CapAmb')}"
    code = f"{TALK}\nprint(talk('git.helse.test', 22), *{held})"
    result = as_user("run", "--allow-host", "git.helse.test", "-c", code)
    assert result["stdout"] == f"{ANSWER} {'0' * 16}\n", result["stderr"]


async def test_what_is_not_allowed_fails_to_connect_and_no_look_up_leaves_the_box(run, jail, greeter, look_ups):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        code = f"""{TALK}
socket.gethostbyname('only-looked-up.own.test')
print(talk('other.helse.test', 22), talk('host.helse.internal', {greeter.port}), talk('nas.own.test', {greeter.port}))
print(talk('host.helse.internal', {port}), talk('nothing.invalid', 80))
print(errno.errorcode[socket.socket(type=socket.SOCK_DGRAM).connect_ex(('nas.own.test', 123))])
"""
        result = await run(code, level=jail, allow_host=("*.own.test", f"host.helse.internal:{port}"))
    assert result.stdout.split() == [*["ECONNREFUSED"] * 4, "unknown", "ENETUNREACH"], result.stderr
    assert verdicts(result) == [(22, False), (greeter.port, False), (greeter.port, False), (port, True)]
    assert "needs an entry of its own" in result.connections[2].reason
    assert look_ups == ["nas.own.test"]
    assert any("--allow-host other.helse.test:22" in notice for notice in result.notices)


async def test_an_unknown_host_is_asked_about_while_the_program_waits(run, jail, greeter):
    live = await run.start(f"{TALK}\nprint(talk('host.helse.internal', {greeter.port}))", level=jail, can_ask=True)
    question = await asked(live)
    assert (question.host, question.port) == ("host.helse.internal", greeter.port)
    live.answer(question.host, question.port, HostDecision.ONCE)
    assert (await live.wait()).stdout == f"{ANSWER}\n"


async def test_a_secret_is_added_and_scrubbed_for_a_client_that_ignores_the_proxy(run, service, jail, secure_web):
    secure_web.fallback = lambda request: request.reply(request.headers["Authorization"].encode())
    await save_secret(service, secure_web)
    code = f"""
import http.client
connection = http.client.HTTPSConnection('host.helse.internal', {secure_web.port})
connection.request('GET', '/')
print(connection.getresponse().read().decode()[::-1])
"""
    result = await run(code, level=jail, secret=("API",))
    assert [seen.headers["Authorization"] for seen in secure_web.seen] == [f"Bearer {VALUE}"], result.stderr
    assert result.stdout.strip()[::-1] == "Bearer [redacted API]"


@needs("ssh")
async def test_ssh_and_bash_hear_a_server_that_speaks_first(run, jail, start_greeter):
    server = start_greeter(greeting=b"SSH-2.0-Greeter\r\n")
    code = f"""
head -1 < /dev/tcp/host.helse.internal/{server.port}
touch log; ssh -v -p {server.port} host.helse.internal 2>> log &
until grep -o 'version Greeter' log; do sleep 0.05; done
"""
    result = await run(code, level=jail, language="bash", allow_host=(server.entry,), timeout=20)
    assert result.stdout.split() == ["SSH-2.0-Greeter", "version", "Greeter"], result.stderr


async def test_in_a_session_a_waiting_program_reaches_a_host_that_is_allowed_later(do, jail, greeter):  # noqa: F811
    script = f"""{TALK}
import os, time
while not os.path.exists('go'): time.sleep(0.02)
print(talk('host.helse.internal', {greeter.port}), file=open('/tmp/said', 'w'))
"""
    await do.says(f"python3 -c {shlex.quote(script)} &", level=jail)
    wait = "touch go; until [ -s /tmp/said ]; do sleep 0.02; done; cat /tmp/said"
    result = await do(wait, level=jail, allow_host=(greeter.entry,))
    assert (result.stdout, verdicts(result)) == (f"{ANSWER}\n", [(greeter.port, True)])


async def test_a_jail_that_cannot_pass_connections_on_says_so(project, jail, greeter, tmp_path):
    refuse = 'for a in "$@"; do case $a in *port_start) echo "bwrap: Cannot write $a" >&2; exit 1;; esac; done'
    fake_program(tmp_path / "bin", "bwrap", f'{refuse}\nexec {shutil.which("bwrap")} "$@"')
    code = f"{TALK}\nprint(talk('host.helse.internal', {greeter.port}))"
    path = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    result = await run_with(project, code, path, level=jail, allow_host=(greeter.entry,))
    assert result.stdout == "unknown\n"
    assert any("only Node and programs that honour https_proxy" in notice for notice in result.notices)


@needs("psql")
async def test_a_database_client_queries_an_allowed_server(run, jail):
    server = Postgres()
    try:
        query = f"psql -h host.helse.internal -p {server.port} -U owner -Atc 'SELECT count(*) FROM orders' shop"
        code = f"PGPASSWORD={shlex.quote(server.password)} {query}"
        result = await run(code, level=jail, language="bash", allow_host=(f"host.helse.internal:{server.port}",))
    finally:
        server.stop()
    assert (result.stdout, set(verdicts(result))) == ("2\n", {(server.port, True)}), result.stderr
