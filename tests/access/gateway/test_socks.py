"""The gateway behind a user's SOCKS proxy."""

import asyncio
import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.gateway.socks import request_socks_tunnel
from helse_desktop.access.hosts import Target
from tests.support.socks import socks_proxy


async def test_it_carries_tls_and_plain_http_and_gets_the_name(open_gateway, start_web):
    for target, url in ((start_web("far.test"), "https://far.test:8443/a"), (start_web(), "http://far.test:8443/a")):
        async with socks_proxy(target.port, (b"me", b"p@ss")) as (port, asked):
            door = await open_gateway("far.test:8443", environ={"ALL_PROXY": f"socks5h://me:p%40ss@127.0.0.1:{port}"})
            assert (await door.fetch(url)).body == b"hello"
        assert (asked, target.seen[0].path) == ([("far.test", 8443)], "/a")
        assert "Proxy-Authorization" not in target.seen[0].headers


@pytest.mark.parametrize(
    ("account", "words"),
    [("", "wants a user name"), ("me:no@", "refused the user name"), ("me:yes@", "far.test:443: host unreachable")],
)
async def test_its_refusal_is_explained(open_gateway, account, words):
    async with socks_proxy(0, (b"me", b"yes"), code=4) as (port, _):
        door = await open_gateway("far.test", environ={"HTTPS_PROXY": f"socks5://{account}127.0.0.1:{port}"})
        assert words in await door.knock("far.test:443")


class Replies:
    def __init__(self, data, size):
        self.chunks = [data[start : start + size] for start in range(0, len(data), size)]

    async def read(self):
        return self.chunks.pop(0) if self.chunks else b""

    async def write(self, data):
        pass


async def said_after(data, size):
    link = await request_socks_tunnel(Replies(data, size), (b"a", b"b"), Target("::2", 1))
    return b"".join([await link.read() for _ in data])


@pytest.mark.parametrize("address", [b"\1" + bytes(4), b"\4" + bytes(16), b"\3\2ab"])
async def test_what_a_server_says_first_is_kept_however_the_reply_is_cut(address):
    assert {await said_after(b"\5\0\5\0\0" + address + b"\0\1hello", size) for size in (1, 3, 99)} == {b"hello"}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from([b"", b"\5\0", b"\5\2\1\0\5\0"]), st.binary(max_size=30))
def test_any_reply_gives_a_refusal_or_only_its_own_end(start, rest):
    with contextlib.suppress(RefusalError), contextlib.closing(asyncio.new_event_loop()) as loop:
        assert rest.endswith(loop.run_until_complete(said_after(start + rest, 4)))
