import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.cli.terminal_codes import TerminalFilter

PIECES = st.sampled_from(["\x1b", "[", "]", "P", "\\", "\x07", "31", ";", "m", "A", "K", "\n", "\r", "\x9b", "x", "?"])


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("\x1b[31mred\x1b[0m\r\x1b[2K50%", "\x1b[31mred\x1b[0m\r\x1b[2K50%"),
        ("a\x1b[2A\x1b[2Jb", "ab"),
        ("a\x1b]52;c;cm0gLXJm\x07b", "ab"),
        ("a\x1b[6n\x1bP$q\x1b\\\x9b6nb", "a6nb"),
    ],
)
def test_colours_and_progress_bars_pass_and_other_codes_do_not(printed, shown):
    assert TerminalFilter().feed(printed) == shown


@given(st.lists(st.lists(PIECES, max_size=12).map("".join), max_size=6))
def test_however_output_is_cut_no_other_code_gets_through(chunks):
    terminal = TerminalFilter()
    shown = "".join(map(terminal.feed, chunks))
    assert not re.search("[\x1b\x07\x9b]", re.sub(r"\x1b\[[0-9;:]*[mK]", "", shown))
