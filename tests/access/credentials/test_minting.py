import asyncio
import base64
import json
import os
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.credentials import minting
from helse_desktop.access.credentials.definition import OAuthClient, Secret
from helse_desktop.access.credentials.secret import BoundSecret
from helse_desktop.access.credentials.token_answers import parse_token
from helse_desktop.access.gateway.authority import Authority
from helse_desktop.base.errors import HelseError, UnavailableError
from tests.support.running import eventually
from tests.support.web import Web, tunnel_to

CLIENT_SECRET = "client secret/7731"


class TokenServer(ThreadingHTTPServer):
    """Hands out token-1, token-2 and so on, unless `answer` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), TokenHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.requests = []
        self.accepts_basic = True
        self.answer = None


class TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.requests.append((self.path, self.headers["Authorization"], form))
        status, body = 200, {"access_token": f"token-{len(self.server.requests)}", "expires_in": 3600}
        if not self.server.accepts_basic and "client_secret" not in form:
            status, body = 401, {"error": "invalid_client"}
        status, body = self.server.answer or (status, body)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with TokenServer() as started:
        threading.Thread(target=started.serve_forever, args=[0.01]).start()
        yield started
        started.shutdown()


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def minted(home, clock):
    def bind(**fields):
        secret = Secret("API", ("api.example.org",), **fields)
        return BoundSecret(
            secret, minting.minter(secret, CLIENT_SECRET, os.environ, home.cache, None), lambda: clock[0]
        )

    return bind


async def test_a_token_is_minted_once_for_many_requests_and_again_just_before_it_expires(server, minted, clock):
    bound = minted(oauth=OAuthClient(server.url, "my app", "read write"))
    assert set(await asyncio.gather(*(bound.header_value() for _ in range(20)))) == {"Bearer token-1"}
    basic = "Basic " + base64.b64encode(b"my+app:client+secret%2F7731").decode()
    assert server.requests == [("/token", basic, {"grant_type": "client_credentials", "scope": "read write"})]
    clock[0] = 3500
    assert await bound.value() == "token-1"
    clock[0] = 3590
    assert await bound.value() == "token-2"
    assert bound.seen_values == ("token-1", "token-2")


async def test_a_refused_token_is_replaced_but_not_for_every_refusal(server, minted, clock):
    bound = minted(oauth=OAuthClient(server.url, "app"))
    await bound.value()
    clock[0] = 60
    for _ in range(3):
        bound.rejected()
        assert await bound.value() == "token-2"


async def test_a_server_that_wants_the_client_in_the_form_gets_it_there(server, minted):
    server.accepts_basic = False
    assert await minted(oauth=OAuthClient(server.url, "app")).value() == "token-2"
    assert server.requests[1][2]["client_secret"] == CLIENT_SECRET


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((401, {"error": "invalid_client", "error_description": f"not {CLIENT_SECRET}\x1b"}), "401 .invalid_client"),
        ((307, {}), "answered 307"),
        ((200, "a login page"), "not a JSON object"),
        ((200, {"access_token": "a\r\nX-Other: 1"}), "more than one line"),
    ],
)
async def test_a_bad_answer_is_explained_and_the_client_secret_goes_nowhere_else(server, minted, answer, words):
    server.answer = answer
    with pytest.raises(UnavailableError, match=f"secret API.*{words}") as caught:
        await minted(oauth=OAuthClient(server.url, "app")).value()
    assert CLIENT_SECRET not in str(caught.value)
    assert str(caught.value).isprintable()
    assert {path for path, _, _ in server.requests} == {"/token"}


async def test_a_token_server_gets_the_client_secret_only_if_its_certificate_is_trusted(minted, tmp_path, monkeypatch):
    authority = Authority()
    secure = Web(authority.server_context("127.0.0.1"))
    secure.fallback = lambda request: request.reply(b'{"access_token": "over-tls"}')
    client = OAuthClient(f"https://127.0.0.1:{secure.port}/token", "app")
    try:
        with pytest.raises(UnavailableError, match="certificate"):
            await minted(oauth=client).value()
        assert secure.seen == []
        (tmp_path / "company.pem").write_bytes(authority.certificate_pem)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
        assert await minted(oauth=client).value() == "over-tls"
    finally:
        secure.stop()


async def test_a_failed_mint_is_not_repeated_at_once_but_is_later(server, minted, clock):
    server.answer = 500, {}
    bound = minted(oauth=OAuthClient(server.url, "app"))
    for _ in range(3):
        with pytest.raises(UnavailableError):
            await bound.value()
    server.answer, clock[0] = None, 10
    assert await bound.value() == "token-2"


async def test_a_token_request_takes_the_users_proxy_unless_its_host_is_exempt(minted, web, tmp_path, monkeypatch):
    authority = Authority()
    (tmp_path / "company.pem").write_bytes(authority.certificate_pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{web.port}")
    # 127.1 leads to this machine too, but Helse does not take it for loopback.
    for host, exempt, tunnels in [("127.0.0.1", "", 0), ("127.1", "other.test, 127.1", 0), ("127.1", "other.test", 1)]:
        secure = Web(authority.server_context(host))
        secure.fallback = lambda request: request.reply(b'{"access_token": "over-tls"}')
        web.fallback = tunnel_to(secure.port)
        monkeypatch.setenv("no_proxy", exempt)
        try:
            assert await minted(oauth=OAuthClient(f"https://{host}:{secure.port}/t", "app")).value() == "over-tls"
        finally:
            secure.stop()
        assert [seen.method for seen in web.seen] == ["CONNECT"] * tunnels


async def test_a_saved_command_runs_outside_the_project_and_never_finds_a_program_there(
    launch, project, tmp_path, monkeypatch
):
    for folder, word in ((project, "project"), (tmp_path, "user")):
        (folder / "mint").write_text(f'#!/bin/sh\necho "{word}|$PWD|$(ls -A)|$HELSE_PASSPHRASE"\n')
        (folder / "mint").chmod(0o755)
    monkeypatch.chdir(project)
    variables = {"HELSE_PASSPHRASE": "phrase", "PATH": f".::{project}:{tmp_path}:{os.environ['PATH']}"}
    launch(**variables).save(Secret("API", command="mint"), None)
    word, folder, listing, passphrase = (await launch(**variables).bind("API", project=project).value()).split("|")
    assert (word, listing, passphrase) == ("user", "", "")
    assert not folder.startswith(str(project))
    assert not os.path.exists(folder)


async def test_a_command_stays_out_of_a_project_that_holds_helses_home(launch, helse_home):
    vault = launch()
    vault.save(Secret("API", command="pwd"), None, launch_only=True)
    assert not (await vault.bind("API", project=helse_home).value()).startswith(str(helse_home))


async def test_a_command_runs_again_when_its_lifetime_is_over(minted, clock, tmp_path):
    bound = minted(command=f"echo >> {tmp_path}/calls; wc -l < {tmp_path}/calls", lifetime_s=20)
    assert [await bound.value(), await bound.value()] == ["1", "1"]
    clock[0] = 20
    assert await bound.value() == "2"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo not logged in >&2; exit 4", "status 4: not logged in"),
        ("no-such-program", "status 127.*not found"),
        ("cat", "empty"),
        ("echo one; echo two", "more than one line"),
        ("head -c 200000 /dev/zero", "more than 64 kB"),
    ],
)
async def test_a_command_that_gives_no_token_is_explained(minted, command, words):
    with pytest.raises(UnavailableError, match=words):
        await minted(command=command).value()


async def test_a_command_that_hangs_is_ended_with_its_children(minted, tmp_path, monkeypatch):
    monkeypatch.setattr(minting, "TIMEOUT_S", 1)
    with pytest.raises(UnavailableError, match="no answer within 1 s"):
        await minted(command=f"sleep 60 & echo $! > {tmp_path}/pid; wait").value()
    pid = int((tmp_path / "pid").read_text())

    def is_running():
        return any(
            process.pid == pid and process.info["status"] != "zombie" for process in psutil.process_iter(["status"])
        )

    assert await eventually(lambda: not is_running())


def test_the_lifetime_comes_from_the_answer_or_from_the_token_itself():
    claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time() + 9000}).encode()).decode().rstrip("=")
    later = (datetime.now(UTC) + timedelta(seconds=9000)).isoformat()
    for answer in (
        f"head.{claims}.signature\r\n",
        json.dumps({"token": "t", "expires_at": later}),
        json.dumps({"accessToken": "t", "expires_on": int(time.time()) + 9000}),
        json.dumps({"access_token": "t", "expires_in": "9000"}),
    ):
        assert parse_token(answer, 5).lifetime_s == pytest.approx(9000, rel=0.1)
    assert parse_token("plain", 5).lifetime_s == 5


FIELDS = st.dictionaries(
    st.sampled_from(["token", "access_token", "expires_in", "expires_at"]),
    st.none() | st.text() | st.floats() | st.integers() | st.lists(st.integers()),
)


@given(st.text() | FIELDS.map(json.dumps))
def test_any_answer_gives_a_usable_token_or_a_clear_error(answer):
    try:
        token = parse_token(answer, 5)
    except HelseError:
        return
    assert token.value
    assert token.value.isprintable()
    assert token.lifetime_s >= 1
