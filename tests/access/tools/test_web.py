"""The web tools, through the real gateway, against servers of the test's own."""

import asyncio
import gzip
import json
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.tools.web import client
from helse_desktop.base.errors import InputError
from helse_desktop.model.events import Connection, HostDecision
from tests.support.gateway import *  # noqa: F403

TOKEN = "tok-4f9a7c1e5b"
ARTICLE = """<!doctype html><html><head><meta charset="windows-1252"><title>Blåbær</title><script>track()</script></head><body>
<nav><ul><li><a href="/">Home</a></li><li><a href="/shop">Menu entry</a></li></ul></nav>
<article><h1>Blåbær</h1><p>The bilberry grows on acid soil across the north, and is <b>picked by hand</b> from July until the first frost arrives.</p>
<h2>Storing</h2><p>It keeps for a few days when it is cool, and for a year when it is frozen. See <a href="jam.html">the jam recipe</a> for another way to keep it.</p>
<ul><li>Rinse the berries in cold water</li><li>Dry them on a clean cloth</li></ul>
<pre><code>for berry in basket:
    freeze(berry)</code></pre>
<table><tr><th>Month</th><th>Yield</th></tr><tr><td>July</td><td>12 kg</td></tr></table></article>
<footer>Cookie settings</footer></body></html>"""


def serve(server, path, body=b"", status=200, **headers):
    server.routes[path] = lambda request: request.reply(
        body, status, {name.replace("_", "-"): value for name, value in headers.items()}
    )
    return server.url + path


def verdicts(toolbox):
    return [
        (each.port, each.allowed)
        for each in {e.number: e for e in toolbox.events if isinstance(e, Connection)}.values()
    ]


async def test_a_page_becomes_markdown_and_other_text_stays_as_it_is(open_toolbox, secure_web):
    toolbox = await open_toolbox(allowed_hosts=(secure_web.entry,))

    async def fetch(path, body, kind, **headers):
        return await toolbox.call("fetch_url", {"url": serve(secure_web, path, body, Content_Type=kind, **headers)})

    page = await fetch(
        "/berries/blue.html", gzip.compress(ARTICLE.encode("cp1252")), "text/html", Content_Encoding="gzip"
    )
    for part in (
        "# Blåbær\n",
        "## Storing",
        "**picked by hand**",
        f"[the jam recipe]({secure_web.url}/berries/jam.html)",
        "- Rinse",
        "    freeze(berry)",
        "| July | 12 kg |",
    ):
        assert part in page.text
    assert not any(noise in page.text for noise in ("track()", "Menu entry", "Cookie settings", "<p>"))
    assert "Hello" in (await fetch("/short", b"<p>Hello</p>", "text/html")).text
    assert "JavaScript" in (await fetch("/app", b"<html><body><script>go()</script></body></html>", "text/html")).text
    assert (await fetch("/notes", "<b>å</b>\r\n".encode("utf-16"), "text/plain")).text == "<b>å</b>\n"
    picture = await fetch("/logo", b"\x89PNG\0", "image/png")
    assert picture.is_error and "image/png" in picture.text
    missing = await toolbox.call("fetch_url", {"url": serve(secure_web, "/gone", b"", 404)})
    assert missing.is_error and "404" in missing.text

    entries = "".join(f'<li><a href="{n}.html">Part {n}</a></li>' for n in range(5))
    for intro in ("", f"<p>{'Welcome to the manual of this program. ' * 9}</p>"):
        body = f'<nav><a href="/">Home</a></nav><h1>Manual</h1>{intro}<div><ul>{entries}</ul></div>'
        contents = (await fetch("/manual/", body.encode(), "text/html")).text
        assert [contents.count(f"[Part {n}]({secure_web.url}/manual/{n}.html)") for n in range(5)] == [1] * 5
        assert "[Home]" not in contents


async def test_a_long_page_is_cut_with_the_way_to_go_on(open_toolbox, web):
    toolbox = await open_toolbox(allowed_hosts=(web.entry,))
    url = serve(web, "/long", b"a" * 100_000 + b"the end", Content_Type="text/plain")
    first = await toolbox.call("fetch_url", {"url": url})
    assert first.text.endswith("7 more characters were cut here. Call again with offset=100000.]")
    assert (await toolbox.call("fetch_url", {"url": url, "offset": first.structured["next_offset"]})).text == "the end"


@pytest.mark.parametrize(
    ("tool", "arguments"), [("fetch_url", {}), ("http_request", {"method": "POST", "body": "x" * 2_000_000})]
)
async def test_a_host_that_is_not_allowed_gets_nothing_not_even_by_a_redirect(open_toolbox, start_web, tool, arguments):
    allowed, other = start_web(), start_web()
    toolbox = await open_toolbox(allowed_hosts=(allowed.entry,))

    direct = await toolbox.call(tool, {"url": other.url, **arguments})
    redirected = await toolbox.call(tool, {"url": serve(allowed, "/away", b"", 307, Location=other.url), **arguments})

    assert direct.is_error and f"--allow-host {other.entry}" in direct.text
    assert redirected.is_error and redirected.text.startswith("A redirect was not followed.")
    assert other.seen == []
    assert verdicts(toolbox) == [(other.port, False), (allowed.port, True), (other.port, False)]


async def test_any_public_host_does_not_include_a_name_that_leads_to_this_machine(open_toolbox, web):
    toolbox = await open_toolbox(network=True)
    result = await toolbox.call("fetch_url", {"url": f"http://shop.own.test:{web.port}/"})
    assert result.is_error and "loopback address" in result.text and web.seen == []


async def test_remembered_hosts_count_and_a_persons_time_to_answer_does_not(
    open_toolbox, start_web, service, project, monkeypatch
):
    remembered, unknown, deadlines = start_web(), start_web(), []
    await service.network.allow(project, [remembered.entry])
    real_timeout = asyncio.timeout
    monkeypatch.setattr(asyncio, "timeout", lambda delay: deadlines.append(delay) or real_timeout(delay))

    async def ask(host, port):
        assert deadlines == []
        return HostDecision.ONCE

    toolbox = await open_toolbox(ask)
    assert [(await toolbox.call("fetch_url", {"url": each.url})).text for each in (unknown, remembered)] == [
        "hello",
        "hello",
    ]


async def test_a_secret_is_added_on_the_way_scrubbed_from_the_reply_and_left_behind_by_a_redirect(
    open_toolbox, service, start_web
):
    api, other = start_web("host.helse.internal"), start_web()
    await service.secrets.save(Secret("API", (api.entry,)), TOKEN, launch_only=True)
    toolbox = await open_toolbox(secrets=("API",), allowed_hosts=(other.entry,))

    echoed = await toolbox.call("http_request", {"method": "put", "url": f"{api.url}/echo?q=å b", "body": {"a": 1}})
    away = serve(api, "/away", b"", 302, Location=f"{other.url}/there")
    moved = await toolbox.call(
        "http_request", {"method": "POST", "url": away, "headers": {"X-Key": "mine"}, "body": "x"}
    )

    sent = api.seen[0]
    assert (sent.method, sent.path, sent.body, sent.headers["Content-Type"]) == (
        "PUT",
        "/echo?q=%C3%A5%20b",
        b'{"a": 1}',
        "application/json",
    )
    assert sent.headers["Authorization"] == f"Bearer {TOKEN}"
    assert json.loads(echoed.structured["body"])["headers"]["Authorization"] == "Bearer [redacted API]"
    assert TOKEN not in repr([echoed, toolbox.events, await service.tools.log(9)])
    (arrived,) = other.seen
    assert (arrived.method, arrived.body, arrived.headers["Authorization"], arrived.headers["X-Key"]) == (
        "GET",
        b"",
        None,
        None,
    )
    assert (moved.structured["status"], moved.structured["url"]) == (200, f"{other.url}/there")


async def test_a_servers_own_error_is_a_reply_even_when_it_imitates_the_gateway(open_toolbox, web):
    web.routes["/no"] = lambda request: request.reply_raw(
        b"HTTP/1.1 403 Helse: allow me\r\nContent-Length: 2\r\n\r\n\0\xff"
    )
    result = await (await open_toolbox(allowed_hosts=(web.entry,))).call(
        "http_request", {"method": "GET", "url": f"{web.url}/no"}
    )
    assert not result.is_error
    assert [result.structured[key] for key in ("status", "body", "base64")] == [403, "AP8=", True]


async def test_size_time_and_redirects_are_bounded(open_toolbox, web, monkeypatch):
    toolbox, released = await open_toolbox(allowed_hosts=(web.entry,)), threading.Event()
    monkeypatch.setattr(client, "MAX_BODY_BYTES", 1000)
    web.routes["/endless"] = lambda request: request.reply_in_chunks(iter(lambda: b"x" * 4096, None))
    web.routes["/silent"] = lambda request: released.wait(60)
    web.routes["/short"] = lambda request: request.reply_raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
    serve(web, "/packed", gzip.compress(b"x" * 10_000_000), Content_Encoding="gzip")
    serve(web, "/loop", b"", 302, Location="loop")
    serve(web, "/file", b"", 302, Location="file:///notes.txt")

    async def fetch(path):
        return await toolbox.call("fetch_url", {"url": web.url + path})

    for path in ("/endless", "/packed"):
        result = await fetch(path)
        assert (result.structured["markdown"], result.structured["truncated"]) == ("x" * 1000, True)
    for path, words in (("/loop", "more than 10 times"), ("/file", "only http and https"), ("/short", "cut short")):
        assert (result := await fetch(path)).is_error and words in result.text
    monkeypatch.setattr(client, "TIMEOUT_S", 0.05)
    assert "timed out after 50 ms" in (await fetch("/silent")).text
    released.set()


async def test_bad_arguments_say_how_to_call_again(open_toolbox, web):
    toolbox = await open_toolbox(allowed_hosts=(web.entry,))
    for tool, arguments, words in [
        ("fetch_url", None, "'url' is a required property. Call fetch_url(url, offset?)."),
        ("fetch_url", {"url": 3}, "url: 3 is not of type 'string'"),
        ("fetch_url", {"url": web.url, "link": ""}, "'link' was unexpected"),
        ("fetch_url", {"url": "\ud800"}, "not valid JSON text"),
        ("fetch_url", {"url": f"http://ann:pw@{web.entry}/"}, "belong in a secret"),
        ("http_request", {"method": "CONNECT", "url": web.url}, "is not a method"),
        ("http_request", {"method": "GET", "url": web.url, "headers": {"A": "b\r\nHost: c"}}, "one line"),
        ("http_request", {"method": "POST", "url": web.url, "body": "x" * (9 << 20)}, "too large"),
        ("web_search", {"query": "x"}, "helse tool search searxng URL"),
        ("fetch", {}, "Choose from: fetch_url, web_search"),
    ]:
        result = await toolbox.call(tool, arguments)
        assert result.is_error and words in result.text
    assert web.seen == []


@given(
    st.lists(
        st.sampled_from([*"/:@[]#?%. \\\n\0åa0", "http://", "https://", "::1", "99999", "xn--", "a.test"]), max_size=8
    )
)
def test_any_url_is_refused_or_names_one_host(pieces):
    try:
        url = client.parse_url("".join(pieces))
    except InputError:
        return
    assert client.target_of(client.parse_url(str(url))) == client.target_of(url)


async def test_searxng_is_asked_only_when_its_host_or_the_tool_is_granted(open_toolbox, service, web):
    found = [
        {"title": f"Berry {n}", "url": f"https://own.test/{n}", "content": "Blue &amp; <b>sweet</b>"} for n in range(5)
    ]
    serve(web, "/searx/search", json.dumps({"results": found}).encode())
    await service.tools.setup.set_search(" SearXNG", f"{web.url}/searx/")
    closed, by_host, by_name = (
        await open_toolbox(),
        await open_toolbox(allowed_hosts=(web.entry,)),
        await open_toolbox(tools=("web_search",)),
    )

    refused = await closed.call("web_search", {"query": "berries"})
    assert (
        refused.is_error
        and "--tool web_search" in refused.text
        and verdicts(closed) == [(web.port, False)]
        and web.seen == []
    )
    for toolbox in (by_host, by_name):
        result = await toolbox.call("web_search", {"query": "blå & format=html", "limit": 2})
        assert result.structured["results"] == [
            {"title": f"Berry {n}", "url": f"https://own.test/{n}", "snippet": "Blue & sweet"} for n in (0, 1)
        ]
        assert parse_qs(urlsplit(web.seen[-1].path).query) == {"q": ["blå & format=html"], "format": ["json"]}
        assert verdicts(toolbox) == [(web.port, True)]
    assert (await by_name.call("fetch_url", {"url": web.url})).is_error

    for body, status, words in (
        (b"", 403, "search.formats"),
        (b"<html>", 200, "did not answer as SearXNG"),
        (b"[]", 200, "did not answer as SearXNG"),
    ):
        serve(web, "/searx/search", body, status)
        assert words in (await by_name.call("web_search", {"query": "x"})).text


async def test_the_search_key_goes_with_searches_and_with_nothing_else(open_toolbox, service, secure_web):
    path = "/res/v1/web/search"
    serve(
        secure_web,
        path,
        json.dumps(
            {
                "web": {
                    "results": [
                        {"title": "T", "url": "https://own.test/", "description": f"<strong>a</strong> {TOKEN}"}
                    ]
                }
            }
        ).encode(),
    )
    with pytest.raises(InputError, match="https"):
        await service.tools.setup.set_search("brave", "http://search.own.test", TOKEN)
    await service.tools.setup.set_search("brave", secure_web.url, f"{TOKEN}\r\n")
    toolbox = await open_toolbox(allowed_hosts=(secure_web.entry,))

    result = await toolbox.call("web_search", {"query": "a", "limit": 3})
    await toolbox.call("http_request", {"method": "GET", "url": secure_web.url + path})

    assert result.text == "1. T\n   https://own.test/\n   a [redacted WEB_SEARCH_KEY]"
    assert [(seen.path, seen.headers["X-Subscription-Token"]) for seen in secure_web.seen] == [
        (f"{path}?q=a&count=3", TOKEN),
        (path, None),
    ]
    await service.tools.setup.remove_search()
    assert await service.secrets.entries() == []


def test_the_command_line_sets_a_provider_calls_a_tool_and_shows_the_log(helse, web):
    serve(web, "/search", b'{"results": [{"title": "\\u001b[2JT", "url": "https://own.test/"}]}')
    assert helse.json("tool search", "searxng", web.url) == {"provider": "searxng", "url": f"{web.url}/search"}
    assert helse("tool", "call", "web_search", '{"query": "q"}', "--tool", "web_search").stdout.startswith(
        "1. \\x1b[2JT\n"
    )
    (entry,) = helse.json("tool log")
    assert [entry[key] for key in ("caller", "tool", "summary", "status")] == ["Command line", "web_search", "q", "ok"]
