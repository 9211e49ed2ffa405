"""Real clients in real boxes, which have no network device, reach the tests' servers through the gateway."""

import asyncio
import base64
import importlib.util
import os
import shutil
import subprocess

import pytest

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.model.events import HostAsked, HostDecision, Status
from helse_desktop.service.core import Service
from tests.access.gateway.registries import serve_greeting
from tests.support.levels import require_level
from tests.support.programs import needs
from tests.support.running import Runner
from tests.support.web import git_repository, tunnel_to

VALUE = "tok-1a2b3c4d5e6f"
CLIENTS = """
set -e
for url in "$@"; do curl -fsS "$url"; echo; done
PYTHONPATH=libraries python3 - "$@" <<'END'
import sys, urllib.request, httpx, requests
for url in sys.argv[1:]:
    print(urllib.request.urlopen(url).read().decode(), requests.get(url).text, httpx.get(url).text, sep="\\n")
END
node --input-type=module - "$@" <<'END'
for (const url of process.argv.slice(2)) {
  console.log(await (await fetch(url)).text());
  const { get } = await import(url.split(':')[0]);
  await new Promise((done) => get(url, (reply) => reply.on('data', (text) => console.log(`${text}`)).on('end', done)));
}
END
"""


@pytest.fixture(params=["bwrap", "docker"])
def box(request):
    return require_level(request.param)


@pytest.fixture
def libraries(project):
    """requests and httpx, which not every box's Python has."""
    for name in ("requests", "urllib3", "idna", "certifi", "charset_normalizer", "httpx", "httpcore", "h11"):
        if found := importlib.util.find_spec(name):
            (folder,) = found.submodule_search_locations
            shutil.copytree(folder, project / "libraries" / name)


async def save_secret(service, *servers):
    await service.secrets.save(Secret("API", hosts=tuple(server.entry for server in servers)), VALUE, launch_only=True)


async def asked(run):
    async for batch in run.follow():
        for event in batch:
            if isinstance(event, HostAsked):
                return event
    raise AssertionError(f"The run ended without a question: {await run.wait()}")


def verdicts(result):
    return [(connection.port, connection.allowed) for connection in result.connections]


@needs("curl", "node")
async def test_common_clients_work_unchanged_with_and_without_a_secret(run, service, box, start_web, libraries):
    plain, secure, plain_api, secure_api = servers = [start_web(name) for name in (None, "host.helse.internal") * 2]
    await save_secret(service, plain_api, secure_api)
    result = await run(
        CLIENTS,
        args=[server.url for server in servers],
        level=box,
        language="bash",
        allow_host=(plain.entry, secure.entry),
        secret=("API",),
    )
    assert result.stdout.split() == ["hello"] * 24, result.stderr
    headers = [[seen.headers["Authorization"] for seen in server.seen] for server in servers]
    assert headers == [[None] * 6] * 2 + [[f"Bearer {VALUE}"] * 6] * 2


@needs("node", "npm", "pip3")
async def test_pip_and_npm_install_from_an_allowed_registry(run, box, secure_web):
    serve_greeting(secure_web)
    code = f"""
set -e; cd /tmp
python3 -m pip install -q --disable-pip-version-check --index-url {secure_web.url}/simple --target . greeting
python3 -m greeting
npm install --silent --no-audit --registry {secure_web.url} --prefix . greeting
node -r greeting -e ''
"""
    result = await run(code, level=box, language="bash", allow_host=(secure_web.entry,))
    assert result.stdout == "pip hello\nnpm hello\n", result.stderr
    assert set(verdicts(result)) == {(secure_web.port, True)}


async def test_a_private_repository_is_cloned_and_pushed_to_without_the_token(run, service, box, secure_web, tmp_path):
    basic = "Basic " + base64.b64encode(f"x-access-token:{VALUE}".encode()).decode()
    secure_web.fallback = git_repository(tmp_path / "git", basic)
    await save_secret(service, secure_web)
    code = f"""
set -e; cd /tmp
git clone -q {secure_web.url}/private.git; cd private; cat plans.txt
head -c 3000000 /dev/urandom > large; git add large
git -c user.name=test -c user.email=test@helse.test commit -qm second
git push -q origin HEAD:refs/heads/second; git ls-remote origin | grep -c second
"""
    result = await run(code, level=box, language="bash", secret=("API",))
    assert result.stdout == "private plans\n1\n", result.stderr


async def test_the_token_is_nowhere_in_the_box(run, service, isolated_level, secure_web, start_web):
    elsewhere = start_web()
    secure_web.routes["/away"] = lambda request: request.reply(status=302, headers={"Location": elsewhere.url})
    await save_secret(service, secure_web)
    # The run's output is redacted too, so the search happens in the box, for a value that the code does not hold.
    code = f"""
import glob, os, urllib.request
def get(path):
    request = urllib.request.Request("{secure_web.url}" + path, headers={{"Authorization": os.environ["API"]}})
    return urllib.request.urlopen(request).read()
seen = [get("/echo"), get("/away")]
support = os.path.dirname(os.environ["SSL_CERT_FILE"])
for path in glob.glob("/proc/*/environ") + glob.glob("/proc/*/cmdline") + glob.glob(support + "/*.*"):
    try:
        seen.append(open(path, "rb").read())
    except OSError:
        pass
print(len(seen) > 4, [text for text in seen if b"{VALUE[::-1]}"[::-1] in text], b"[redacted API]" in seen[0])
"""
    result = await run(code, level=isolated_level, secret=("API",), allow_host=(elsewhere.entry,))
    assert result.stdout == "True [] True\n", result.stderr
    assert [seen.headers["Authorization"] for seen in secure_web.seen] == [f"Bearer {VALUE}"] * 2
    assert VALUE not in str(elsewhere.seen[0].headers)


@needs("node")
async def test_nodes_fetch_is_logged_once_like_pythons(run, service, box, web):
    python = f"import urllib.request; print(urllib.request.urlopen('{web.url}').status)"
    node = f"fetch('{web.url}').then((reply) => console.log(reply.status))"
    for code, language in ((python, "python"), (node, "javascript")):
        result = await run(code, level=box, language=language, allow_host=(web.entry,))
        assert (result.stdout, verdicts(result)) == ("200\n", [(web.port, True)]), result.stderr
        assert result.connections[0].received_bytes > 0
        assert (await service.history.find(result.id, None)).connections == result.connections


@needs("curl", "node")
async def test_every_client_is_told_how_to_allow_a_refused_host(run, box, secure_web):
    code = f"""
python3 -c "import urllib.request; urllib.request.urlopen('{secure_web.url}')" 2>&1 | tail -1
node -e "fetch('{secure_web.url}').catch((error) => console.log(error.cause.message))"
curl -s http://{secure_web.entry}
"""
    result = await run(code, level=box, language="bash")
    assert [f"--allow-host {secure_web.entry}" in line for line in result.stdout.splitlines()] == [True] * 3
    assert (verdicts(result), secure_web.seen) == ([(secure_web.port, False)] * 3, [])


@needs("curl", "node")
async def test_a_server_on_the_boxs_own_loopback_stays_reachable(run, box):
    code = """
import http.server, subprocess, threading, urllib.request
server = http.server.ThreadingHTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
urls = [f"http://{host}:{server.server_port}" for host in ("localhost", "127.0.0.1", "0.0.0.0")]
for url in urls:
    print(urllib.request.urlopen(url).status, flush=True)
    subprocess.run(["curl", "-so", "/dev/null", "-w", "%{http_code} ", url])
subprocess.run(["node", "-e", f"for (const url of {urls[1:]}) fetch(url).then((r) => console.log(r.status))"])
"""
    result = await run(code, level=box)
    assert (result.stdout.split(), result.connections) == (["200"] * 8, ()), result.stderr


@needs("curl")
async def test_a_held_connection_stops_the_clock_and_always_is_remembered(run, jail, secure_web):
    options = {"level": jail, "language": "bash", "timeout": 2}
    live = await run.start(f"curl -s {secure_web.url}", can_ask=True, **options)
    question = await asked(live)
    await asyncio.sleep(2.5)
    assert secure_web.seen == []
    live.answer(question.host, question.port, HostDecision.ALWAYS)
    assert ((await live.wait()).status, (await live.wait()).stdout) == (Status.OK, "hello")
    assert (await run(f"curl -s {secure_web.url}", level=jail, language="bash")).stdout == "hello"


async def test_in_the_cloud_too_a_host_is_asked_about_logged_and_reached_from_here(e2b, run, web, secure_web):
    code = f"curl -s {secure_web.url}; curl -so /dev/null {web.url}"
    live = await run.start(code, can_ask=True, level="e2b", language="bash")
    async for batch in live.follow():
        for question in (event for event in batch if isinstance(event, HostAsked)):
            decision = HostDecision.ONCE if question.port == secure_web.port else HostDecision.DENY
            live.answer(question.host, question.port, decision)
    result = await live.wait()
    assert (result.stdout, web.seen) == ("hello", [])
    assert verdicts(result) == [(secure_web.port, True), (web.port, False)]
    assert e2b.sandboxes[0].order["allow_internet_access"] is False


CROWD = """
import os, socket, sys, time, urllib.error, urllib.parse, urllib.request
def status():
    try:
        return urllib.request.urlopen(sys.argv[1], timeout=30).status
    except urllib.error.HTTPError as error:
        return error.code
gateway = urllib.parse.urlsplit(os.environ["http_proxy"])
idle = [socket.create_connection((gateway.hostname, gateway.port)) for _ in range(int(sys.argv[2]))]
print(status())
for connection in idle:
    connection.close()
while status() != 200:
    time.sleep(0.1)
"""


@pytest.mark.parametrize("idle", ["450", "900"])
async def test_a_request_behind_too_many_idle_connections_gets_503_until_they_close(run, box, web, idle):
    result = await run(CROWD, args=[web.url, idle], level=box, allow_host=(web.entry,))
    assert (result.status, result.stdout) == (Status.OK, "503\n"), result.stderr


@needs("curl")
async def test_stop_ends_a_run_that_waits_for_an_answer(run, jail, web):
    live = await run.start(f"curl -s {web.url}", can_ask=True, level=jail, language="bash")
    await asked(live)
    live.stop()
    result = await live.wait()
    assert (result.status, verdicts(result)) == (Status.STOPPED, [(web.port, False)])


@needs("curl")
async def test_a_chained_proxy_sees_the_targets_own_host_and_port(project, box, start_web):
    target, outer = start_web("far.test"), start_web()
    outer.fallback = tunnel_to(target.port)
    async with Service({**os.environ, "HTTPS_PROXY": f"http://127.0.0.1:{outer.port}"}) as service:
        code = "curl -sS https://far.test:8443"
        result = await Runner(service, project)(code, level=box, language="bash", allow_host=("far.test",))
    assert result.stdout == "hello", result.stderr
    assert [(seen.method, seen.path) for seen in outer.seen] == [("CONNECT", "far.test:8443")]


@needs("curl")
def test_the_command_line_lists_connections_and_honours_a_remembered_host(helse, jail, start_web):
    remembered, closed = start_web(), start_web()
    helse("host", "allow", remembered.entry)
    code = f"curl -s {remembered.url}; curl -so /dev/null {closed.url}"
    result = helse.json("run", "--yes", "--level", jail, "--language", "bash", "-c", code)
    assert result["stdout"] == "hello"
    assert [(each["port"], each["allowed"]) for each in result["connections"]] == [
        (remembered.port, True),
        (closed.port, False),
    ]


@needs("curl")
def test_a_terminal_is_asked_while_the_connection_waits(helse, jail, web):
    screen, terminal = os.openpty()
    argv = helse.argv("run", "--yes", "--level", jail, "--language", "bash", "-c", f"curl -s {web.url}")
    with subprocess.Popen(argv, stdin=terminal, stdout=subprocess.PIPE, stderr=terminal, cwd=helse.folder) as process:
        os.close(terminal)
        shown = b""
        while b"eny" not in shown:
            shown += os.read(screen, 4096)
        assert (web.entry.encode() in shown, web.seen) == (True, [])
        os.write(screen, b"o\n")
        assert process.stdout.read() == b"hello"
    os.close(screen)


@needs("node")
async def test_fetch_waits_longer_for_a_person_than_it_would_for_a_server(run, jail, web):
    # By itself, fetch gives up on connecting after ten seconds. This script's timers run ten times as fast.
    code = f"""
const later = setTimeout;
globalThis.setTimeout = (act, delay, ...rest) => later(act, delay / 10, ...rest);
fetch('{web.url}').then((reply) => console.log(reply.status));
"""
    live = await run.start(code, can_ask=True, level=jail, language="javascript")
    question = await asked(live)
    await asyncio.sleep(2)
    live.answer(question.host, question.port, HostDecision.ONCE)
    assert (await live.wait()).stdout == "200\n"
