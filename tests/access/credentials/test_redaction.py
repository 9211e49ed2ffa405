import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.credentials.redaction import Redactor, redact_patterns

VALUE = 'tok/9f+Q "blå" ~?>>>&=7731'
MARK = b"[redacted API]"


def redactor(*values):
    return Redactor(lambda: dict.fromkeys(values or [VALUE], "API"))


def streamed(subject, chunks):
    return b"".join(map(subject.feed, chunks)) + subject.flush()


def byte_by_byte(data):
    return [data[i : i + 1] for i in range(len(data))]


@pytest.mark.parametrize(
    "form",
    [
        VALUE,
        quote(VALUE),
        quote(VALUE, safe=""),
        quote_plus(VALUE),
        json.dumps(VALUE)[1:-1],
        json.dumps(VALUE, ensure_ascii=False)[1:-1],
        json.dumps(VALUE)[1:-1].replace("/", "\\/"),
        base64.b64encode(VALUE.encode()).decode(),
        base64.urlsafe_b64encode(VALUE.encode()).decode().rstrip("="),
        VALUE.encode().hex(),
    ],
)
def test_each_form_of_a_value_goes_even_when_it_arrives_byte_by_byte(form):
    assert streamed(redactor(), byte_by_byte(f"<{form}>".encode())) == b"<" + MARK + b">"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_value_inside_longer_base64_goes_at_every_offset(user):
    shown = redactor().whole(base64.b64encode(f"{user}:{VALUE}\n".encode()))
    before, after = shown.split(MARK)
    assert len(before) <= 6
    assert len(after) <= 5


def test_base64_that_is_wrapped_into_lines_goes():
    value = "".join(f"{n:03}x" for n in range(40))
    assert len(redactor(value).whole(base64.encodebytes(f"{value}\n".encode())).replace(MARK, b"")) < 6


def test_a_value_of_several_lines_goes_with_either_line_end():
    assert redactor("one\ntwo").whole(b"one\ntwo, one\r\ntwo") == MARK + b", " + MARK


def test_a_prompt_shows_at_once_and_only_a_possible_start_waits():
    subject = redactor()
    assert subject.feed(b"n? ") == b"n? "
    assert subject.feed(b"a tok") == b"a "
    assert subject.feed(b"en!") == b"token!"
    assert subject.feed(b" tok/") == b" "
    assert subject.flush() == b"tok/"


def test_a_value_that_is_minted_later_goes_from_then_on():
    values = {}
    subject = Redactor(lambda: values)
    assert subject.feed(b"first ") == b"first "
    values["minted-1"] = "API"
    assert subject.feed(b"minted-1 ") == MARK + b" "


def test_values_that_overlap_leave_no_part_of_either():
    assert redactor("abcdef", "defghi").whole(b"-abcdefghi-") == b"-" + MARK + b"-"


def test_a_flood_that_always_could_be_a_value_is_not_hoarded():
    subject = redactor("aaaa")
    assert subject.feed(b"a" * 1000) == MARK
    assert subject.feed(b"a" * 1000 + b"!") == b"!"


@given(
    st.lists(st.text("xyz", min_size=1, max_size=5), min_size=1, max_size=3),
    st.lists(st.text("xyz ", max_size=7).map(str.encode), max_size=12),
)
def test_where_a_stream_is_cut_makes_no_difference_and_no_value_is_left(values, chunks):
    shown = streamed(redactor(*values), chunks)
    assert shown == redactor(*values).whole(b"".join(chunks))
    assert not any(value.encode() in shown for value in values)


@given(st.lists(st.binary(max_size=8), max_size=8))
def test_output_without_a_value_passes_unchanged(chunks):
    assert streamed(redactor(), chunks) == b"".join(chunks)


def test_text_is_redacted_without_disturbing_the_stream():
    subject = redactor()
    subject.feed(b"tok/")
    assert subject.text(f"\udcff {VALUE}") == "\udcff [redacted API]"
    assert subject.feed(VALUE.encode()[4:] + b"\n") == MARK + b"\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_that_holds_a_value_is_recognised(encoding):
    subject = Redactor(lambda: {VALUE: "API", "something-else": "OTHER"})
    assert subject.holds(f"key = {VALUE}".encode(encoding)) == ["API"]
    assert subject.holds("key = none".encode(encoding)) == []


BODY = "Ab1" * 12
PEM = "-----{} RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("use ", "ghp_" + BODY, "."),
        ("(", "sk-ant-api03-" + BODY, ")"),
        ("", "hf_" + BODY, "\n"),
        ("", "glpat-" + BODY, "."),
        ("id ", "AKIA" + "A1" * 8, " x"),
        ("", f"eyJ{BODY}.eyJ{BODY}.{BODY}", " "),
        ("postgres://app:", "p@ss-w0rd", "@db.example/app"),
        ('{"Authorization": "Bearer ', "abcdefghij", '"}'),
        ("DB_PASSWORD = '", "hunter-two", "'"),
        ('os.environ["API_KEY"] = "', "abcdefgh", '"'),
        ("AWS_SECRET_ACCESS_KEY=", BODY + "/+", "\nHOME=/x"),
        ("GET /x?access_token=", BODY, "&page=2"),
        ("a\n", f"{PEM.format('BEGIN')}\n{BODY}\nAb==\n{PEM.format('END')}", "\nb"),
        ('"', f"{PEM.format('BEGIN')}\\n{BODY}\\n{PEM.format('END')}", '"'),
        ("", f"{PEM.format('BEGIN')}\n{BODY}", "\n[cut here]"),
    ],
)
def test_what_looks_like_a_key_goes_and_its_surroundings_stay(before, secret, after):
    assert redact_patterns(before + secret + after) == f"{before}[redacted]{after}"


@pytest.mark.parametrize(
    "text",
    [
        'token = os.environ["GITHUB_TOKEN"]',
        "client(api_key=settings.key2, token=read_token_v2())",
        'headers = {"Authorization": f"Bearer {token}"}',
        'password = "${DB_PASSWORD}"',
        "max_tokens=10000000",
        "pip install sk-learn-compatible-estimators",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "http://localhost:8000/@someone",
        "token='[redacted API]'",
    ],
)
def test_ordinary_code_is_left_alone(text):
    assert redact_patterns(text) == text


@pytest.mark.parametrize("unit", ["token=", "sk-", "://a:", "eyJ", "Bearer ", PEM.format("BEGIN"), "password='", " "])
def test_a_flood_of_near_misses_is_got_through(unit):
    assert redact_patterns(unit * 30_000 + "\n!end").endswith("\n!end")


def test_keys_are_found_all_through_a_long_text():
    assert redact_patterns(f"line with ghp_{BODY}\n" * 2000) == "line with [redacted]\n" * 2000


def test_on_a_screen_a_letter_is_shown_at_once_and_the_rest_of_a_value_never():
    def typed(text):
        redactor = Redactor(lambda: {"sk-made-up-0123": "KEY"})
        return [redactor.feed(bytes([letter])) + redactor.show_start() for letter in text]

    assert typed(b"ask") == [b"a", b"s", b"k"]
    assert b"".join(typed(b"a sk-made-up-0123 b sk-mad!")) == b"a sk- b sk-mad!"
