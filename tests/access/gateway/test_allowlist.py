"""The deciding functions. Nothing here connects anywhere."""

import contextlib
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.gateway.allowlist import is_address_allowed, normalise_entry, parse_entry
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.gateway.resolver import alternate_families
from helse_desktop.access.gateway.upstream import permitted_addresses
from helse_desktop.access.hosts import Scope, Target, normalise_host, parse_target, scope_of
from helse_desktop.access.outer_proxy import is_exempt, outer_proxy_for
from helse_desktop.base.errors import InputError


@pytest.mark.parametrize(
    ("written", "usual"),
    [
        (" Example.ORG. ", "example.org"),
        ("example.org.:0443", "example.org:443"),
        ("*.Example.org:8443", "*.example.org:8443"),
        ("*", "*"),
        ("*:443", "*:443"),
        ("BLÅ.no", "xn--bl-zia.no"),
        ("faß.de", "xn--fa-hia.de"),
        ("example\u3002org", "example.org"),
        ("_srv.example.org", "_srv.example.org"),
        ("2130706433", "127.0.0.1"),
        ("0x7F.1:80", "127.0.0.1:80"),
        ("0251.0376.0251.0376", "169.254.169.254"),
        ("\uff11\uff10.0.0.1", "10.0.0.1"),
        ("[::ffff:10.0.0.1]:80", "10.0.0.1:80"),
        ("2001:DB8:0::1", "[2001:db8::1]"),
        ("[::1]:8000", "[::1]:8000"),
    ],
)
def test_an_entry_has_one_spelling(written, usual):
    assert normalise_entry(written) == usual


@pytest.mark.parametrize(
    "written",
    [
        *("", ".", "a..b", "a b", "a.org:", "a.org:0", "a.org:65536", "a.org:http", "a.org:\u0664\u0664", "a.org/x"),
        *("u@a.org", "a*.org", "*.*.org", "a.*", "*.", "*.10.0.0.1", "1.2.3.256", "1.2.3.4.5", "08.1", "1_0.1"),
        *("[fe80::1%eth0]", "[a.org]", "a.org\nb.org", "a\0.org", "a" * 64 + ".org", "a." * 200, "\x1b[2J", "-a.org"),
    ],
)
def test_a_bad_entry_is_refused_with_an_example(written):
    with pytest.raises(InputError, match=r"is not a host: .* example\.org") as caught:
        normalise_entry(written)
    assert str(caught.value).isprintable()


def test_a_url_is_answered_with_its_host_and_without_its_password():
    with pytest.raises(InputError, match=r"URL\. Write api\.example\.org:8443\.$"):
        normalise_entry("https://me:hunter2@api.example.org:8443/v1")


@given(st.text("ab01x9.:*[]-_ Åß\u3002%") | st.text())
def test_any_text_is_refused_or_reaches_a_spelling_that_stays(text):
    with contextlib.suppress(InputError):
        usual = normalise_entry(text)
        assert usual.isascii()
        assert parse_entry(usual) == parse_entry(text)


@given(st.lists(st.tuples(st.integers(0, 300), st.sampled_from(["%d", "0%o", "0x%x"])), min_size=1, max_size=4))
def test_numeric_hosts_are_read_as_the_system_reads_them(parts):
    written = ".".join(form % number for number, form in parts)
    try:
        expected = socket.inet_ntoa(socket.inet_aton(written))
    except OSError:
        with pytest.raises(ValueError, match="IPv4"):
            normalise_host(written)
    else:
        assert normalise_host(written) == expected


@pytest.mark.parametrize(
    ("entry", "target", "covered"),
    [
        ("a.org", "A.org.:22", True),
        ("a.org", "www.a.org:443", False),
        ("a.org:443", "a.org:80", False),
        ("*.a.org", "x.y.a.org:443", True),
        ("*.a.org", "a.org:443", False),
        ("*.a.org", "evila.org:443", False),
        ("*.a.org", "x.a.org.evil.org:443", False),
        ("*", "8.8.8.8:53", True),
        ("*", "host.helse.internal:80", False),
        ("*.internal", "host.helse.internal:80", False),
        ("*", "app.localhost:80", False),
        ("*", "0x7f.1:80", False),
        ("*", "[::ffff:169.254.169.254]:80", False),
        ("10.0.0.1:80", "[::ffff:a00:1]:80", True),
    ],
)
def test_what_an_entry_covers(entry, target, covered):
    assert parse_entry(entry).covers(parse_target(target, None)) is covered


@pytest.mark.parametrize(
    ("scope", "hosts"),
    [
        (Scope.PUBLIC, "8.8.8.8 2606:4700::1 64:ff9b::808:808 example.org"),
        (Scope.LOOPBACK, "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1 localhost host.helse.internal"),
        (Scope.PRIVATE, "10.0.0.1 172.17.0.1 192.168.1.1 100.64.0.1 0.1.2.3 224.0.0.1 255.255.255.255 fd00::1"),
        (Scope.PRIVATE, "fec0::1 ff02::1 ::7f00:1 64:ff9b::a00:1 64:ff9b::7f00:1 2002:c0a8:101:: 2001::1"),
        (Scope.METADATA, "169.254.169.254 fe80::1 fd00:ec2::254 168.63.129.16 100.100.100.200 64:ff9b::a9fe:a9fe"),
    ],
)
def test_what_kind_of_place_an_address_is(scope, hosts):
    assert {host: scope_of(host) for host in hosts.split()} == dict.fromkeys(hosts.split(), scope)


@pytest.mark.parametrize("address", ["127.0.0.1", "10.0.0.5", "169.254.169.254", "fd00::1"])
def test_an_allowed_name_may_not_lead_inwards_without_an_entry_for_the_address(address):
    target, entries = Target("a.org", 443), [parse_entry("a.org"), parse_entry("*")]
    with pytest.raises(RefusalError) as caught:
        permitted_addresses(target, [address], entries)
    assert address in caught.value.reason
    assert address not in caught.value.message
    assert permitted_addresses(target, [address, "8.8.8.8"], entries) == ["8.8.8.8"]
    assert permitted_addresses(target, [address], [*entries, parse_entry(address)]) == [address]


def test_the_entry_for_the_users_loopback_opens_only_its_port():
    entries = [parse_entry("host.helse.internal:8000")]
    assert is_address_allowed(entries, Target("127.0.0.1", 8000))
    assert not is_address_allowed(entries, Target("127.0.0.1", 8001))


def test_address_families_take_turns():
    assert alternate_families(["a::1", "a::2", "a::3", "1.1.1.1"]) == ["a::1", "1.1.1.1", "a::2", "a::3"]


@pytest.mark.parametrize(
    ("no_proxy", "target", "exempt"),
    [
        ("*", "a.org:443", True),
        ("b.org, .A.org", "x.a.org:443", True),
        ("*.a.org", "a.org:443", True),
        ("a.org", "evila.org:443", False),
        ("a.org:80", "a.org:443", False),
        ("<local>,10.0.0.0/8", "10.1.2.3:443", True),
        ("10.0.0.0/8,nonsense/x", "a.org:443", False),
        ("fd00::1", "[fd00::1]:443", True),
    ],
)
def test_no_proxy_is_read_as_other_programs_read_it(no_proxy, target, exempt):
    assert is_exempt(no_proxy, parse_target(target, None)) is exempt


def test_the_proxy_is_chosen_by_scheme_and_never_for_the_users_loopback():
    environ = {"http_proxy": "plain.corp:3128", "HTTP_PROXY": "ignored", "ALL_PROXY": "https://all.corp"}
    assert outer_proxy_for(environ, Target("a.org", 80), plain_http=True).address == ("plain.corp", 3128)
    assert outer_proxy_for(environ, Target("a.org", 443), plain_http=False).address == ("all.corp", 443)
    assert outer_proxy_for(environ, Target("host.helse.internal", 80), plain_http=True) is None


@pytest.mark.parametrize("url", ["socks4://me:hunter2@corp:1080", "http://me:hunter2@corp:port", "http://"])
def test_an_unusable_proxy_is_named_without_its_password(url):
    with pytest.raises(InputError, match="HTTPS_PROXY") as caught:
        outer_proxy_for({"HTTPS_PROXY": url}, Target("a.org", 443), plain_http=False)
    assert "hunter2" not in str(caught.value)
