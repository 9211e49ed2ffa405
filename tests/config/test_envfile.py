import io

import dotenv
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.config import envfile

NAMES = st.from_regex(r"[A-Z][A-Z_0-9]{0,6}", fullmatch=True)
PLAIN = st.text("abc019 =:/,.*$", max_size=12)
VALUES = st.one_of(
    PLAIN,
    st.text('ab #="\n$', max_size=12).map("'{}'".format),
    st.lists(st.sampled_from(["a", " ", "#", "'", "\n", "B=1", '\\"']), max_size=8).map("".join).map('"{}"'.format),
)
ASSIGNMENTS = st.builds(
    "{}{}{}{}{}".format,
    st.sampled_from(["", "  ", "export "]),
    NAMES,
    st.sampled_from(["=", " = "]),
    VALUES.filter(str.strip),
    st.sampled_from(["", " ", " # why"]),
)
FILES = st.lists(ASSIGNMENTS | st.sampled_from(["", "# A=1"]), max_size=8).map("\n".join)


def read(text):
    return {line.name: line.value for line in envfile.parse(text)}


@given(FILES)
def test_a_well_formed_file_reads_as_it_does_in_python_dotenv(text):
    assert read(text) == dotenv.dotenv_values(stream=io.StringIO(text), interpolate=False)


@given(st.text("A=\"'\\\n #é\u201c", max_size=40))
def test_any_text_is_read_with_true_line_numbers(text):
    for line in envfile.parse(text):
        assert line.number == text.count("\n", 0, line.start) + 1


@given(FILES, NAMES, st.text(st.characters(exclude_categories=["C", "Zl", "Zp"]), max_size=10) | st.none())
def test_rewriting_changes_one_name_and_no_other(text, name, value):
    expected = {key: kept for key, kept in (read(text) | {name: value}).items() if kept is not None}
    assert read(envfile.rewrite(text, {name: value})) == expected


def test_rewriting_keeps_comments_order_and_unknown_lines():
    text = "# mine\nA=1 # why\nwhat is this\n\nB=2\na=3"
    assert envfile.rewrite(text, {"A": "5", "C": "6"}) == "# mine\nA=5 # why\nwhat is this\n\nB=2\nC=6\n"


@pytest.mark.parametrize("line", ["a=5", " A = 5 ", "A='5'", "set A=5", "A: 5", "A=\u201c5\u201d", "\xa0A=5\xa0\t#x"])
def test_a_line_may_be_written_loosely(line):
    assert read(line) == {"A": "5"}


def test_a_name_may_begin_like_a_shell_keyword():
    assert read("SETTING=1\nexport EXPORTS=2") == {"SETTING": "1", "EXPORTS": "2"}


def test_a_quote_that_another_program_left_open_hides_nothing():
    assert read('OTHER="open\nA=5\nB="6"\n') == {"OTHER": '"open', "A": "5", "B": "6"}


def test_a_line_inside_a_quoted_value_is_not_a_setting():
    assert list(read('KEY="first\nHELSE_NETWORK=on\nlast"\n')) == ["KEY"]


@pytest.mark.parametrize("piece", [" ", 'A="', "A='x\n", 'A="\\"\n', "\\", "A= #", "export "])
def test_a_megabyte_of_anything_is_read_to_its_end(piece):
    assert read("X=" + piece * ((1 << 20) // len(piece)) + "\nLAST=1")["LAST"] == "1"
