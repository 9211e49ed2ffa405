"""Traffic through a real gateway to real servers."""

import asyncio
import base64
import http.client
import os
import resource
import socket
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.credentials.certificates import trusted_certificates
from helse_desktop.access.gateway import ledger, proxy
from helse_desktop.access.gateway.box_setup import CERTIFICATES_FILE
from helse_desktop.access.gateway.refusals import entry_to_allow
from helse_desktop.access.gateway.resolver import dial
from helse_desktop.access.hosts import Target
from helse_desktop.model.events import Connection
from tests.access.gateway.door import Door, ask_on
from tests.support.running import eventually
from tests.support.web import tunnel_to


async def test_an_allowed_host_is_reached_and_its_bytes_are_listed(open_gateway, web, secure_web):
    door = await open_gateway(web.entry, secure_web.entry)
    for server in (web, secure_web):
        assert (await door.fetch(server.url, "POST", body=b"x" * 5000)).body == b"hello"
    await door.close()
    assert door.verdicts == [("host.helse.internal", web.port, True), ("host.helse.internal", secure_web.port, True)]
    assert all(each.sent_bytes > 5000 and each.received_bytes > 5 for each in door.gateway.connections)
    assert tuple({event.number: event for event in door.events}.values()) == door.gateway.connections


async def test_an_unknown_host_is_refused_with_the_way_to_allow_it_and_never_looked_up(open_gateway, look_ups):
    door = await open_gateway("other.own.test")
    reply = await door.fetch("http://data.own.test/")
    assert reply.status == 403
    assert b"--allow-host data.own.test:80" in reply.body
    assert "--allow-host data.own.test:443" in await door.knock("DATA.own.test.:443")
    assert look_ups == []
    assert [entry_to_allow(each) for each in door.gateway.connections] == ["data.own.test:80", "data.own.test:443"]
    assert "--allow-host data.own.test:80" in door.notices[0]


async def test_another_port_of_an_allowed_host_is_refused(open_gateway, web, secure_web):
    door = await open_gateway(secure_web.entry)
    assert (await door.fetch(web.url)).status == 403
    assert web.seen == []


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "LOCALHOST.", "host.helse.internal", "a.own.test"],
)
async def test_a_star_does_not_open_the_users_loopback_in_any_spelling(open_gateway, web, host):
    door = await open_gateway("*")
    assert " 403 " in await door.knock(f"{host}:{web.port}")
    assert [allowed for *_, allowed in door.verdicts] == [False]


async def test_a_name_is_looked_up_once_and_the_checked_address_is_dialled(open_gateway, web, look_ups):
    door = await open_gateway("*.own.test", f"127.0.0.1:{web.port}")
    assert (await door.fetch(f"http://API.own.test.:{web.port}/")).body == b"hello"
    assert look_ups == ["api.own.test"]


async def test_a_host_that_cannot_be_reached_is_explained(open_gateway):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        door = await open_gateway("host.helse.internal", "missing.test")
        assert "Connection refused" in await door.knock(f"host.helse.internal:{unused.getsockname()[1]}")
    assert "502 Helse: The name missing.test was not found" in await door.knock("missing.test:443")
    listed = [(each.allowed, each.reason) for each in door.gateway.connections]
    assert listed == [(True, "Connection refused"), (True, "The name was not found")]


async def test_the_next_address_is_tried_when_one_fails(web):
    link = await dial(["::1", "127.0.0.1"], web.port)
    await link.write(b"GET / HTTP/1.0\r\n\r\n")
    assert (await link.read()).startswith(b"HTTP/1.1 200")
    link.close()


async def test_each_request_on_a_kept_connection_is_checked(open_gateway, start_web):
    first, second, closed = start_web(), start_web(), start_web()
    door = await open_gateway(first.entry, second.entry)

    def browse():
        with door.client(first.url) as connection:
            return [ask_on(connection, server.url).status for server in (first, first, second, closed)]

    assert await asyncio.to_thread(browse) == [200, 200, 200, 403]
    assert [port for _, port, _ in door.verdicts] == [first.port, second.port, closed.port]
    assert closed.seen == []


async def test_a_server_that_closes_an_idle_connection_is_dialled_again(open_gateway, web):
    web.routes["/once"] = lambda request: request.reply(b"bye", headers={"Connection": "close"})
    door = await open_gateway(web.entry)

    def browse():
        with door.client(web.url) as connection:
            return [ask_on(connection, f"{web.url}/once").body for _ in range(3)]

    assert await asyncio.to_thread(browse) == [b"bye"] * 3


async def test_messages_arrive_as_they_were_sent_without_the_proxys_own_headers(open_gateway, web):
    data = os.urandom(3_000_000)
    web.routes["/mirror"] = lambda request: request.reply_in_chunks([request.body[:7], request.body[7:]])
    door = await open_gateway(web.entry)
    headers = {"X-Mixed-Case": "1", "Proxy-Authorization": "x", "Connection": "X-Hop", "X-Hop": "1"}
    reply = await door.fetch(f"{web.url}/mirror?a=%20b", "PUT", headers, iter([data[:99], data[99:]]))
    assert reply.body == data
    assert web.seen[0].path == "/mirror?a=%20b"
    assert set(web.seen[0].headers) == {"Host", "Accept-Encoding", "Transfer-Encoding", "X-Mixed-Case"}
    head = await door.fetch(web.url, "HEAD")
    assert (head.headers["Content-Length"], head.body) == ("5", b"")


async def test_a_client_that_waits_for_100_continue_gets_it(open_gateway, web):
    door = await open_gateway(web.entry)
    async with door.connection() as (reader, writer):
        head = f"PUT {web.url}/ HTTP/1.1\r\nHost: {web.entry}\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
        writer.write(head.encode())
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 100")
        writer.write(b"hi")
        await reader.readuntil(b"hello")
    assert web.seen[0].body == b"hi"


async def test_an_upgraded_connection_carries_bytes_both_ways(open_gateway, web):
    def shout(request):
        request.reply_raw(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nready ")
        request.wfile.write(request.rfile.read(4).upper())

    web.fallback = shout
    door = await open_gateway(web.entry)
    async with door.connection() as (reader, writer):
        head = f"GET {web.url}/ HTTP/1.1\r\nHost: {web.entry}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
        writer.write(head.encode())
        assert b"Upgrade: websocket" in await reader.readuntil(b"ready ")
        writer.write(b"ping")
        assert await reader.read() == b"PING"


async def test_a_tunnel_keeps_early_bytes_and_outlives_a_half_close(open_gateway, web):
    door = await open_gateway(web.entry)
    answer = await door.send(f"CONNECT {web.entry} HTTP/1.0\r\n\r\nGET / HTTP/1.0\r\n\r\n".encode())
    assert answer.startswith(b"HTTP/1.1 200 Connection established")
    assert answer.endswith(b"hello")


async def test_an_https_url_sent_to_the_proxy_in_the_clear_is_fetched_over_tls(open_gateway, secure_web):
    door = await open_gateway(secure_web.entry)
    assert (await door.send(f"GET {secure_web.url}/ HTTP/1.0\r\n\r\n".encode())).endswith(b"hello")


async def test_a_reply_that_is_cut_short_does_not_look_whole(open_gateway, web):
    web.fallback = lambda request: request.reply_raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
    door = await open_gateway(web.entry)
    with pytest.raises(http.client.IncompleteRead):
        await door.fetch(web.url)


@pytest.mark.parametrize(
    "opening", ["GET {url}/ HTTP/1.0\r\n\r\n", "CONNECT {entry} HTTP/1.0\r\n\r\nGET / HTTP/1.0\r\n\r\n"]
)
async def test_a_box_that_does_not_read_holds_the_server_back(open_gateway, web, opening):
    stalled = threading.Event()

    def flood(request):
        request.reply_raw(b"HTTP/1.1 200 OK\r\n\r\n")
        request.connection.settimeout(0.3)
        try:
            for _ in range(512):
                request.wfile.write(bytes(1 << 20))
        except TimeoutError:
            stalled.set()

    web.fallback = flood
    door = await open_gateway(web.entry)
    async with door.connection() as (_, writer):
        writer.write(opening.format(url=web.url, entry=web.entry).encode())
        await eventually(stalled.is_set)
        assert door.gateway.connections[0].received_bytes < 64 << 20


@pytest.fixture
def few_descriptors():
    """As macOS starts a program."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


async def test_200_connections_are_open_at_once(open_gateway, web, few_descriptors):
    everyone = threading.Barrier(200, timeout=60)
    web.fallback = lambda request: request.reply(b"%d" % everyone.wait())
    door = await open_gateway(web.entry)
    opening = f"CONNECT {web.entry} HTTP/1.0\r\n\r\nGET / HTTP/1.0\r\n\r\n".encode()
    answers = await asyncio.gather(*(door.send(opening) for _ in range(200)))
    assert sorted(int(answer.rpartition(b"\n")[2]) for answer in answers) == list(range(200))


async def test_connections_past_the_limit_are_refused_until_one_closes(open_gateway, web, monkeypatch):
    monkeypatch.setattr(proxy, "MAX_CONNECTIONS", 1)
    door = await open_gateway(web.entry)
    async with door.connection() as (reader, writer):
        writer.write(f"CONNECT {web.entry} HTTP/1.0\r\n\r\n".encode())
        await reader.readline()
        assert "503 Helse: At most 1 connections" in await door.knock(web.entry)
    while " 200 " not in await door.knock(web.entry):
        await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("request_text", "status"),
    [
        ("\x16\x03\x01\x02\0", 400),
        ("nonsense\r\n\r\n", 400),
        ("GET / HTTP/1.1\r\nHost: {entry}\r\n\r\n", 400),
        ("GET ftp://{entry}/ HTTP/1.0\r\n\r\n", 400),
        ("GET http://{entry}@a.own.test/ HTTP/1.0\r\n\r\n", 400),
        ("GET http://a.own.test\\@{entry}/ HTTP/1.0\r\n\r\n", 400),
        ("GET {url}/ HTTP/1.1\r\nHost: {entry}\r\nHost: a.own.test\r\n\r\n", 400),
        ("GET {url}/ HTTP/1.1\r\nHost: a.own.test\r\n\r\n", 421),
        ("POST {url}/ HTTP/1.1\r\nHost: {entry}\r\nContent-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
        ("TRACE {url}/ HTTP/1.0\r\n\r\n", 405),
        ("CONNECT host.helse.internal HTTP/1.0\r\n\r\n", 400),
        ("CONNECT host.helse.internal:99999 HTTP/1.0\r\n\r\n", 400),
        ("CONNECT {entry} HTTP/1.0\r\nContent-Length: 1\r\n\r\nx", 400),
        pytest.param("GET {url}/ HTTP/1.0\r\nX: " + "a" * 70_000 + "\r\n\r\n", 431, id="long header"),
        pytest.param("GET {url}/" + "a" * 3_000_000, 431, id="endless line"),
        pytest.param("GET {url}/ HTTP/1.0\r\n" + "X: 1\r\n" * 300 + "\r\n", 431, id="many headers"),
    ],
)
async def test_a_malformed_request_gets_a_short_refusal(open_gateway, web, request_text, status):
    door = await open_gateway(web.entry)
    answer = await door.send(request_text.format(url=web.url, entry=web.entry).encode())
    assert answer.startswith(b"HTTP/1.1 %d Helse: " % status)
    assert len(answer) < 600
    assert web.seen == []


_PIECES = ["GET ", "CONNECT ", "http://", "a.test", ":80", "/", " HTTP/1.1", " HTTP/1.0", "\r\n", "Host: ", "[", "\xff"]


@given(st.lists(st.sampled_from(_PIECES), min_size=1, max_size=14))
def test_whatever_a_closed_box_sends_is_refused(pieces):
    async def send():
        door = await Door([], project=None, grants=None).open()
        try:
            return await door.send("".join(pieces).encode("latin-1") + b"\r\n\r\n")
        finally:
            await door.close()

    assert asyncio.run(send()).startswith((b"HTTP/1.1 400 Helse: ", b"HTTP/1.1 403 Helse: "))


async def test_a_head_that_never_ends_is_given_up(open_gateway, monkeypatch):
    monkeypatch.setattr(proxy, "HEAD_TIMEOUT_S", 0.2)
    door = await open_gateway()
    async with door.connection() as (reader, writer):
        writer.write(b"GET http://a.test/ HT")
        assert b" 408 " in await reader.read()


async def test_a_flood_of_refusals_is_bounded_and_does_not_hide_what_got_out():
    events = []
    attempts = ledger.Ledger(events.append)
    for number in range(20_000):
        attempts.add(Target(f"{number}.test", 443), allowed=False)
    for _ in range(3):
        attempts.add(Target("out.test", 443), allowed=True).count_sent(10)
    attempts.flush()
    assert len(events) < 1300
    *_, overflow, last = attempts.connections
    assert overflow.host == "(other hosts)"
    assert last == Connection(overflow.number + 1, "out.test", 443, True, sent_bytes=30)


async def test_only_the_first_refusals_are_announced(open_gateway):
    door = await open_gateway()
    for number in range(30):
        await door.knock(f"h{number}.test:443")
    assert (len(door.notices), len(door.verdicts)) == (5, 30)


async def test_closing_the_gateway_ends_its_tunnels(open_gateway, web):
    door = await open_gateway(web.entry)
    async with door.connection() as (reader, writer):
        writer.write(f"CONNECT {web.entry} HTTP/1.0\r\n\r\n".encode())
        await reader.readuntil(b"\r\n\r\n")
        await door.gateway.close()
        assert await reader.read() == b""


@pytest.mark.parametrize("proxy_name", [None, "proxy.own.test"], ids=["http proxy", "https proxy"])
async def test_the_users_proxy_sees_the_targets_own_host_and_port(open_gateway, start_web, proxy_name):
    target, outer = start_web("far.test"), start_web(proxy_name)
    outer.fallback = tunnel_to(target.port)
    url = f"{'https' if proxy_name else 'http'}://me:p%40ss@proxy.own.test:{outer.port}"
    door = await open_gateway("far.test:8443", environ={"HTTPS_PROXY": url})
    assert (await door.fetch("https://far.test:8443/")).body == b"hello"
    assert [(seen.method, seen.path) for seen in outer.seen] == [("CONNECT", "far.test:8443")]
    assert outer.seen[0].headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()


async def test_plain_http_reaches_the_users_proxy_as_a_url_even_from_a_tunnel(open_gateway, web):
    door = await open_gateway("far.test", environ={"http_proxy": f"127.0.0.1:{web.port}"})
    await door.fetch("http://far.test:8080/a")
    await door.send(b"CONNECT far.test:80 HTTP/1.0\r\n\r\nGET /b HTTP/1.0\r\n\r\n")
    assert [seen.path for seen in web.seen] == ["http://far.test:8080/a", "http://far.test/b"]


async def test_no_proxy_goes_around_the_users_proxy(open_gateway, start_web):
    target, outer = start_web(), start_web()
    environ = {"HTTP_PROXY": f"http://127.0.0.1:{outer.port}", "NO_PROXY": ".own.test"}
    door = await open_gateway("near.own.test", target.entry, environ=environ)
    await door.fetch(f"http://near.own.test:{target.port}/")
    assert (len(target.seen), outer.seen) == (1, [])


async def test_the_users_proxy_is_no_way_around_the_address_check(open_gateway, web):
    door = await open_gateway("*", environ={"HTTPS_PROXY": f"http://127.0.0.1:{web.port}"})
    assert " 403 " in await door.knock(f"near.own.test:{web.port}")
    assert web.seen == []


@pytest.mark.parametrize(("status", "words"), [(407, "user name and password"), (403, "refused far.test:443")])
async def test_a_refusal_by_the_users_proxy_is_explained(open_gateway, web, status, words):
    web.fallback = lambda request: request.reply(status=status)
    door = await open_gateway("far.test", environ={"HTTPS_PROXY": f"http://127.0.0.1:{web.port}"})
    assert words in await door.knock("far.test:443")


async def test_a_box_gets_the_users_certificates_but_no_key_from_the_same_file(open_gateway, users_certificates):
    certificate = users_certificates.read_bytes()
    users_certificates.write_bytes(b"-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n" + certificate)
    given_to_box = (await open_gateway()).files[CERTIFICATES_FILE]
    assert certificate in given_to_box
    assert b"hunter2" not in given_to_box


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_certificates_saved_on_windows_are_the_same(open_gateway, secure_web, users_certificates, encoding):
    clean = trusted_certificates(os.environ)
    users_certificates.write_text(users_certificates.read_text(), encoding, newline="\r\n")
    assert trusted_certificates(os.environ) == clean
    door = await open_gateway(secure_web.entry)
    assert (await door.send(f"GET {secure_web.url}/ HTTP/1.0\r\n\r\n".encode())).endswith(b"hello")


async def test_a_certificate_file_without_certificates_is_named(open_gateway, secure_web, users_certificates):
    users_certificates.write_text("nothing here")
    door = await open_gateway(secure_web.entry)
    assert b" 502 " in await door.send(f"GET {secure_web.url}/ HTTP/1.0\r\n\r\n".encode())
    assert f"SSL_CERT_FILE names {users_certificates}" in door.notices[0]


def test_a_gateway_that_is_never_used_loads_no_heavy_library():
    code = """
import sys
from helse_desktop.access.gateway.gateway import Gateway
nothing = dict(project=None, grants=None, secrets=[], environ={}, ask=None)
Gateway(allowed_hosts=["a.test"], emit=print, **nothing).box_setup(1, "/")
print({"h11", "cryptography", "truststore", "idna"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
