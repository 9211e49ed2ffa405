"""A secret's header is added on the host, and its value never comes back into the box."""

import asyncio
import base64
import gzip
import http.client
import itertools
import json
import posixpath
import ssl
import threading
import zlib
from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.credentials.secret import BoundSecret, Token
from helse_desktop.access.gateway.authority import Authority
from helse_desktop.access.gateway.injection import is_under
from helse_desktop.access.gateway.links import CHUNK_BYTES
from helse_desktop.access.gateway.scrubbing import BodyScrubber
from helse_desktop.base.errors import UnavailableError
from tests.access.gateway.door import ask_on
from tests.support.web import tunnel_to

VALUE = "tok-9f8e/7d6c5b4a"
BEARER = f"Bearer {VALUE}"


def secret_for(*hosts, name="API", source=VALUE, **narrowing):
    return BoundSecret(Secret(name, hosts=hosts, **narrowing), source)


@pytest.fixture
async def door(open_gateway, secure_web):
    return await open_gateway(secrets=[secret_for(secure_web.entry)])


async def test_the_header_replaces_the_placeholder_and_the_box_holds_no_value(door, secure_web):
    reply = await door.fetch(f"{secure_web.url}/echo", headers={"authorization": f"Bearer {door.env['API']}"})
    assert secure_web.seen[0].headers.get_all("Authorization") == [BEARER]
    assert json.loads(reply.body)["headers"]["Authorization"] == "Bearer [redacted API]"
    assert int(reply.headers["Content-Length"]) == len(reply.body)
    assert VALUE not in repr((door.env, door.files, door.events))
    assert b"PRIVATE KEY" not in b"".join(door.files.values())
    assert door.gateway.connections[0].reason == "With the secret API"


async def test_tls_is_read_only_for_the_secrets_hosts(open_gateway, start_web, secure_web, users_authority):
    other = start_web("host.helse.internal")
    door = await open_gateway(other.entry, secrets=[secret_for(secure_web.entry)])
    assert (await door.fetch(other.url, trusted=users_authority.certificate_pem)).status == 200
    assert other.seen[0].headers["Authorization"] is None
    with pytest.raises(ssl.SSLCertVerificationError):
        await door.fetch(secure_web.url, trusted=users_authority.certificate_pem)


@pytest.mark.parametrize("fault", ["unknown authority", "wrong name"])
async def test_nothing_is_sent_to_a_server_whose_certificate_is_wrong(open_gateway, start_web, fault):
    server = start_web("other.test") if fault == "wrong name" else start_web("localhost", Authority())
    door = await open_gateway(secrets=[secret_for(server.entry)])
    reply = await door.fetch(server.url)
    assert (reply.status, server.seen) == (502, [])
    assert "certificate could not be verified" in door.gateway.connections[0].reason


async def test_a_server_on_the_users_machine_may_have_a_certificate_for_localhost(open_gateway, start_web):
    server = start_web("localhost")
    await (await open_gateway(secrets=[secret_for(server.entry)])).fetch(server.url)
    assert server.seen[0].headers["Authorization"] == BEARER


async def test_plain_http_carries_a_secret_only_to_the_users_loopback(open_gateway, web):
    named = f"api.own.test:{web.port}"
    door = await open_gateway(secrets=[secret_for(web.entry, named)])
    for entry in (web.entry, named):
        await door.fetch(f"http://{entry}/")
        await door.send(f"CONNECT {entry} HTTP/1.0\r\n\r\nGET / HTTP/1.0\r\n\r\n".encode())
    assert [seen.headers["Authorization"] for seen in web.seen] == [BEARER, BEARER, None, None]
    assert door.notices == [f"A request to {named} went without the secret API: plain HTTP."]


async def test_a_star_is_never_a_secrets_host(open_gateway, start_web):
    server = start_web("a.own.test")
    door = await open_gateway(server.entry, secrets=[secret_for("*")])
    await door.fetch(f"https://a.own.test:{server.port}/")
    assert server.seen[0].headers["Authorization"] is None


async def test_a_secret_reaches_its_host_through_the_users_proxy_unread(open_gateway, start_web):
    target, outer = start_web("api.far.test"), start_web()
    outer.fallback = tunnel_to(target.port)
    door = await open_gateway(secrets=[secret_for("*.far.test")], environ={"https_proxy": f"127.0.0.1:{outer.port}"})
    await door.fetch("https://api.far.test/")
    assert (target.seen[0].headers["Host"], target.seen[0].headers["Authorization"]) == ("api.far.test", BEARER)
    assert [(seen.path, seen.headers["Authorization"]) for seen in outer.seen] == [("api.far.test:443", None)]


async def test_a_redirect_is_left_to_the_program(door, secure_web, web):
    secure_web.fallback = lambda request: request.reply(status=302, headers={"Location": f"{web.url}/?t={VALUE}"})
    reply = await door.fetch(secure_web.url)
    assert (reply.status, reply.headers["Location"], web.seen) == (302, f"{web.url}/?t=[redacted API]", [])


async def test_a_request_that_names_another_host_inside_the_tunnel_is_not_sent(door, secure_web):
    def send(path, host):
        with door.client(secure_web.url) as connection:
            connection.request("GET", path, headers={"Host": host})
            with connection.getresponse() as response:
                return response.status

    assert await asyncio.to_thread(send, "/", "evil.test") == 421
    assert await asyncio.to_thread(send, "/", "host.helse.internal:1") == 421
    assert await asyncio.to_thread(send, "https://evil.test/", "evil.test") == 421
    assert await asyncio.to_thread(send, "https://evil.test/", secure_web.entry) == 421
    assert secure_web.seen == []


async def test_methods_and_paths_narrow_each_request_of_a_connection(open_gateway, secure_web):
    door = await open_gateway(secrets=[secret_for(secure_web.entry, methods=("GET",), path_prefixes=("/v1",))])
    requests = [
        ("GET", "/v1/a", {}),
        ("DELETE", "/v1/a", {}),
        ("GET", "/v1/../admin", {}),
        ("GET", "/v1/a", {"X-HTTP-Method-Override": "DELETE"}),
        ("GET", "/v1/a?%5Fmethod=DELETE", {}),
        ("GET", "/v1/a", {"X_Original_URL": "/admin"}),
        ("GET", "/v1?a=..", {"X-Forwarded-Host": "evil.test", "Connection": "Authorization"}),
    ]

    def send():
        with door.client(secure_web.url) as connection:
            for method, path, headers in requests:
                ask_on(connection, secure_web.url + path, method, headers)

    await asyncio.to_thread(send)
    assert [seen.headers["Authorization"] for seen in secure_web.seen] == [BEARER, *[None] * 5, BEARER]
    assert secure_web.seen[-1].headers["X-Forwarded-Host"] is None


@pytest.mark.parametrize(
    "path", ["/v1/me", "/v1/me/", "/v1/%6de/a", "/v1/me/a%2Fb", "/v1/me/.config/a..b?x=/../", "/bl%c3%a5/"]
)
def test_a_path_under_a_prefix_is_recognised(path):
    assert is_under(path, ["/v1/me", "/blå/"])


@pytest.mark.parametrize(
    "path",
    [
        *("/v1/me-too", "/v1", "/V1/me", "//v1/me", "/v1%2Fme", "/x?/v1/me", "*", "/v1/me/..", "/v1/me/./../x"),
        *("/v1/me/%2e%2E/x", "/v1/me/%252e%252e/x", "/v1/me/..%2fx", "/v1/me/..\\x", "/v1/me/..;/x", "/v1/me/..%20/x"),
        *("/v1/me/..%00/x", "/v1/me/%c0%ae%c0%ae/x", "/v1/me/%u002e%u002e/x", "/v1/me/%ef%bc%8e%ef%bc%8e/x"),
        "/v1/me/%2525252e%2525252e/x",
    ],
)
def test_a_path_that_some_server_would_read_as_outside_is_outside(path):
    assert not is_under(path, ["/v1/me"])


@given(st.lists(st.sampled_from(["/", "a", ".", "..", "%2e", "%2f", "%25", "2e", "\\", "%5c", ";"]), max_size=8))
def test_no_accepted_path_climbs_out_however_often_it_is_decoded(pieces):
    path = "/v1/" + "".join(pieces)
    if is_under(path, ["/v1"]):
        for _ in range(5):
            assert (posixpath.normpath(path.replace("\\", "/")) + "/").startswith("/v1/")
            path = unquote(path)


async def test_the_placeholder_chooses_between_two_secrets_for_one_header(open_gateway, web):
    second = secret_for(web.entry, name="API_2", source="second-value")
    door = await open_gateway(secrets=[secret_for(web.entry), second])
    await door.fetch(web.url)
    await door.fetch(web.url, headers={"Authorization": f"Bearer {second.placeholder}"})
    assert [seen.headers["Authorization"] for seen in web.seen] == [BEARER, "Bearer second-value"]


async def test_a_secret_never_follows_a_body_that_the_server_may_have_skipped(door, secure_web):
    secure_web.fallback = lambda request: request.reply(b"%d" % request.client_address[1])

    def send():
        with door.client(secure_web.url) as connection:
            requests = [("GET", None), ("POST", b"x"), ("GET", b"x"), ("GET", None)]
            return [ask_on(connection, secure_web.url, method, body=body).body for method, body in requests]

    first, second, third, fourth = await asyncio.to_thread(send)
    assert first == second == third != fourth


ECHO = f"a {VALUE} b {quote(VALUE, safe='')} c".encode()
PADDING = b"." * 300_000
ECHOES = {
    "byte by byte": lambda r: r.reply_in_chunks(bytes([byte]) for byte in ECHO),
    "gzip": lambda r: r.reply(gzip.compress(ECHO), headers={"Content-Encoding": "GZIP"}),
    "two gzip streams": lambda r: r.reply_in_chunks(
        map(gzip.compress, [ECHO[:9], ECHO[9:]]), {"Content-Encoding": "gzip"}
    ),
    "deflate": lambda r: r.reply(zlib.compress(ECHO), headers={"Content-Encoding": "deflate"}),
    "raw deflate": lambda r: r.reply(zlib.compress(ECHO, wbits=-15), headers={"Content-Encoding": "deflate"}),
    "large": lambda r: r.reply(PADDING + ECHO),
    "until close": lambda r: r.reply_raw(b"HTTP/1.0 200 OK\r\n\r\n" + ECHO),
}


@pytest.mark.parametrize("form", ECHOES)
async def test_an_echo_in_the_body_is_scrubbed(door, secure_web, form):
    secure_web.fallback = ECHOES[form]
    reply = await door.fetch(secure_web.url, headers={"Accept-Encoding": "br, gzip, zstd"})
    assert reply.body.removeprefix(PADDING) == b"a [redacted API] b [redacted API] c"
    assert reply.headers["Content-Encoding"] is None
    assert secure_web.seen[0].headers["Accept-Encoding"] == "gzip"


@pytest.mark.parametrize(
    "reply",
    [
        "HTTP/1.1 401 Bad {0}\r\nX-Got: {0}\r\nContent-Length: 0\r\n\r\n",
        "HTTP/1.1 200 OK\r\nX-{0}: 1\r\nContent-Length: 0\r\n\r\n",
        "HTTP/1.1 103 {0}\r\nLink: {0}\r\n\r\nHTTP/1.1 204 OK\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;{0}\r\na\r\n0\r\nX-Got: {0}\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\na{0}",
        "HTTP/1.1 200 OK\r\nnot a header {0}\r\n\r\n",
        "{0}\r\n\r\n",
    ],
)
async def test_an_echo_outside_the_body_is_scrubbed(open_gateway, web, reply):
    web.fallback = lambda request: request.reply_raw(reply.format("plain-value").encode())
    door = await open_gateway(secrets=[secret_for(web.entry, source="plain-value")])
    answer = await door.send(f"GET {web.url}/ HTTP/1.1\r\nHost: {web.entry}\r\n\r\n".encode())
    assert answer.startswith(b"HTTP/1.1 ")
    assert "plain-value" not in repr((answer, door.events))


async def test_a_reply_that_cannot_be_checked_is_withheld(door, secure_web):
    secure_web.fallback = lambda request: request.reply(ECHO, headers={"Content-Encoding": "br"})
    reply = await door.fetch(secure_web.url)
    assert (reply.status, b"cannot be checked" in reply.body) == (502, True)
    assert (await door.fetch(secure_web.url, headers={"Upgrade": "websocket"})).status == 426


async def test_damaged_compression_does_not_look_whole(door, secure_web):
    secure_web.fallback = lambda request: request.reply(gzip.compress(ECHO)[:-9], headers={"Content-Encoding": "gzip"})
    with pytest.raises(http.client.IncompleteRead):
        await door.fetch(secure_web.url)


async def test_an_event_stream_is_not_held_back(door, secure_web):
    received = threading.Event()

    def events():
        yield b"data: 1\n"
        yield b"data: %r\n" % received.wait(30)

    def listen():
        with door.client(secure_web.url) as connection:
            connection.request("GET", "/")
            with connection.getresponse() as response:
                first = response.readline()
                received.set()
                return first + response.read()

    secure_web.fallback = lambda request: request.reply_in_chunks(events())
    assert await asyncio.to_thread(listen) == b"data: 1\ndata: True\n"


def scrubber(encoding):
    return BodyScrubber([(b"Content-Encoding", encoding)], Redactor(lambda: {VALUE: "API"}))


@given(st.lists(st.binary(max_size=9) | st.just(VALUE.encode())), st.integers(1, 40), st.booleans())
def test_a_body_is_scrubbed_wherever_it_is_split(parts, step, compressed):
    body = b"".join(parts)
    sent, scrubbing = (gzip.compress(body), scrubber(b"gzip")) if compressed else (body, scrubber(b""))
    pieces = [piece for start in range(0, len(sent), step) for piece in scrubbing.feed(sent[start : start + step])]
    assert b"".join(pieces) + scrubbing.finish() == body.replace(VALUE.encode(), b"[redacted API]")


def test_a_compression_bomb_comes_out_in_small_pieces():
    scrubbing = scrubber(b"gzip")
    sizes = [len(piece) for piece in scrubbing.feed(gzip.compress(bytes(CHUNK_BYTES * 64)))]
    assert (max(sizes), sum(sizes), scrubbing.finish()) == (CHUNK_BYTES, CHUNK_BYTES * 64, b"")


async def test_a_minted_token_is_renewed_after_a_401_and_the_old_one_stays_scrubbed(open_gateway, web):
    numbers, now = itertools.count(1), [0]

    async def mint():
        return Token(f"minted-{next(numbers)}")

    web.fallback = lambda request: request.reply(b"minted-1", 401)
    door = await open_gateway(secrets=[BoundSecret(Secret("API", hosts=(web.entry,)), mint, lambda: now[0])])
    await door.fetch(web.url)
    now[0] = 60
    assert (await door.fetch(web.url)).body == b"[redacted API]"
    assert [seen.headers["Authorization"] for seen in web.seen] == ["Bearer minted-1", "Bearer minted-2"]


async def test_a_failed_mint_is_told_to_the_person_and_not_to_the_box(open_gateway, web):
    async def mint():
        raise UnavailableError("The command said: private words.")

    door = await open_gateway(secrets=[secret_for(web.entry, source=mint)])
    reply = await door.fetch(web.url)
    assert (reply.status, b"private" in reply.body, web.seen) == (502, False, [])
    assert "private words" in door.notices[0]


async def test_a_git_host_that_asks_for_basic_gets_the_token_as_a_password(door, secure_web):
    basic = "Basic " + base64.b64encode(f"x-access-token:{VALUE}".encode()).decode()

    def guard(request):
        status = 200 if request.headers["Authorization"] == basic else 401
        request.reply(request.headers["Authorization"].encode(), status, {"WWW-Authenticate": "Basic"})

    secure_web.fallback = guard
    reply = await door.fetch(f"{secure_web.url}/a.git/info/refs?service=git-upload-pack")
    assert (reply.status, b"[redacted API]" in reply.body) == (200, True)
    await door.fetch(f"{secure_web.url}/a.git/git-upload-pack", "POST", body=b"0000")
    assert (await door.fetch(f"{secure_web.url}/api")).status == 401
    assert [seen.headers["Authorization"] for seen in secure_web.seen] == [BEARER, basic, basic, BEARER]
