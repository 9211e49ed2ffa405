"""Bytes become the text that was saved, however short the file, and are saved again as they were."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import decode, decode_line

SHORT = ["å", "ab", "é\n", "ÅÄÖ", "½ °C ± µ", "x=blå\r\n", "été à l'hôtel", "€5 “ok”\n", "\x1b[31mé\x1b[0m\n"]
ANY_TEXT = st.text(st.characters(min_codepoint=27, codec="utf-8", exclude_characters="\x1c\x1d\x1e\x1f\ufeff"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_few_characters_are_enough(encoding):
    assert [decode(text.encode(encoding), "a").original for text in SHORT] == SHORT


@given(ANY_TEXT)
@example("\u202eabc\u200b")
@example("# coding: utf-7\n+AAo-")
def test_utf8_is_never_taken_for_anything_else(text):
    assert (decode(text.encode(), "a").original, decode(text.encode(), "a").encoding) == (text, "utf-8")
    assert decode_line(f"\ufeff{text}".encode()) == f"\ufeff{text}"


@given(ANY_TEXT, st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]))
def test_a_mark_decides(text, encoding):
    data = f"\ufeff{text}".encode(encoding)
    decoded = decode(data, "a")
    assert (decoded.text, decoded.encoding, decoded.encode(decoded.text)) == (text, encoding, data)


def test_cp1252_is_read_as_such_whatever_it_starts_with():
    for letter in bytes(range(32, 256)).decode("cp1252", "ignore"):
        assert decode(f"{letter} 5 € é ".encode("cp1252"), "a").text == f"{letter} 5 € é "


@given(st.binary())
def test_whatever_is_read_as_text_gives_its_bytes_back(data):
    assert len(decode_line(data)) <= len(data)
    try:
        decoded = decode(data, "a")
    except InputError:
        return
    assert decoded.mark + decoded.original.encode(decoded.encoding) == data


@pytest.mark.parametrize("data", [b"\0", b"\0\1\2\3", b"a.txt\0b.txt\0", b"print(1)\0\n", bytes(range(1, 256))])
def test_binary_data_is_not_text(data):
    with pytest.raises(InputError, match="binary"):
        decode(data, "a")
