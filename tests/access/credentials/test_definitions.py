import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.credentials.checks import checked_value, fits_header, parse_header
from helse_desktop.access.credentials.definition import OAuthClient, Secret
from helse_desktop.access.credentials.presets import PRESETS, from_preset
from helse_desktop.base.errors import InputError
from helse_desktop.service.secrets import tidied

HOSTS = ("api.example.org",)


def basic(credentials):
    return "Basic " + base64.b64encode(credentials).decode()


@pytest.mark.parametrize(
    ("line", "name", "sent"),
    [
        (" X-Api-Key ", "X-Api-Key", "abc"),
        ("X-Api-Key:", "X-Api-Key", "abc"),
        ("Authorization: token", "Authorization", "token abc"),
        ("Authorization:Bearer {}", "Authorization", "Bearer abc"),
        ("Cookie: session={VALUE}; v=2", "Cookie", "session=abc; v=2"),
        ("Authorization: Basic me:{value}", "Authorization", basic(b"me:abc")),
    ],
)
def test_a_header_is_given_by_name_scheme_or_template(line, name, sent):
    secret = Secret("API", HOSTS, *parse_header(line))
    assert (secret.header, secret.header_value("abc")) == (name, sent)


@given(st.text() | st.from_regex(r"[A-Za-z-]{1,8}:[\s!-~]{0,12}", fullmatch=True))
def test_no_header_that_is_accepted_can_start_another(line):
    try:
        secret = Secret("API", HOSTS, *parse_header(line))
    except InputError:
        return
    assert fits_header(secret.header + secret.header_value("abc"))
    assert parse_header(secret.header_line) == (secret.header, secret.template)


@pytest.mark.parametrize(("preset", "user"), [("GitHub", b"x-access-token"), ("gitlab", b"oauth2")])
def test_git_gets_basic_authentication_where_the_api_gets_a_bearer_token(preset, user):
    secret = from_preset(preset)
    assert secret.header_value("abc", "/api/v4/user?next=/info/refs") == "Bearer abc"
    for path in ("/o/r.git/info/refs?service=git-upload-pack", "/o/r/git-upload-pack", "/o/r.git/info/lfs/locks"):
        assert secret.header_value("abc", path) == basic(user + b":abc")


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_valid_as_it_stands_and_survives_storage(preset):
    secret = from_preset(preset)
    assert tidied(secret) == Secret.from_json(secret.to_json()) == secret


def test_settings_as_people_type_them_are_tidied():
    typed = Secret(
        " API ",
        ("API.Example.org., b.example:8443", "api.example.org"),
        methods=("get,Post",),
        path_prefixes=(" /v1/*",),
    )
    assert tidied(typed) == Secret("API", (*HOSTS, "b.example:8443"), methods=("GET", "POST"), path_prefixes=("/v1/",))


@pytest.mark.parametrize(
    ("secret", "words"),
    [
        (Secret(""), "needs a name"),
        (Secret("my-token"), "letters, digits and underscores"),
        (Secret("API=value"), "only the secret's name"),
        (Secret("LD_PRELOAD"), "already has a meaning"),
        (Secret("https_proxy"), "already has a meaning"),
        (Secret("API", ("*",)), "cannot go to"),
        (Secret("API", ("*.com:443",)), "cannot go to"),
        (Secret("API", ("https://api.example.org/v1",)), "Write api.example.org"),
        (Secret("API", HOSTS, "Host"), "belongs to the connection"),
        (Secret("API", HOSTS, template="Bearer the-value-itself-7731"), "where the value goes"),
        (Secret("API", HOSTS, methods=("TRACE",)), "not a method"),
        (Secret("API", HOSTS, path_prefixes=("v1",)), "not the start of a path"),
        (Secret("API", HOSTS, path_prefixes=("/v1/../admin",)), "not the start of a path"),
        (Secret("API", methods=("GET",)), "has none"),
        (Secret("API", lifetime_s=5), "lifetime"),
        (Secret("API", command="x", oauth=OAuthClient("https://a.example", "id")), "not from both"),
        (Secret("API", oauth=OAuthClient("https://a.example", "")), "client id"),
        (Secret("API", oauth=OAuthClient("http://a.example/token", "id")), "https://"),
        (Secret("API", oauth=OAuthClient("ftp://a.example", "id")), "cannot be used"),
        (Secret("API", oauth=OAuthClient("https://a.example:port", "id")), "cannot be used"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_reason(secret, words):
    with pytest.raises(InputError, match=words):
        tidied(secret)


@pytest.mark.parametrize(
    ("value", "words"),
    [(" \n", "empty"), ("a\0b", "not text"), ("x" * 70_000, "64 kB"), ("one\ntwo", "header cannot carry")],
    ids=["blank", "binary", "long", "lines"],
)
def test_a_value_that_cannot_work_is_refused(value, words):
    with pytest.raises(InputError, match=words):
        checked_value(Secret("API", HOSTS), value)


def test_a_value_of_several_lines_is_fine_as_a_variable():
    assert checked_value(Secret("KEY"), "\ufeffone\ntwo\n") == "one\ntwo"
