import contextlib
import os
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.cli.terminal_codes import ScreenFilter, TerminalFilter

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


@pytest.mark.parametrize("kind", [TerminalFilter, ScreenFilter])
@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("a<8mb<008mc<8:1md", "abcd"),
        ("<1;8;31ma<;8mb", "<1;31ma<mb"),
        ("<38;5;8;8m<38:2::200:8:8;8m<4:3;58;5;8m", "<38;5;8m<38:2::200:8:8m<4:3;58;5;8m"),
        ("<1;38;8m<038;5;8m<38;5;264m<11m", "<1m"),
        ("<31;41ma<49mb", "<31;41m<38;5;231ma<49m<38;5;1mb"),
        ("<38;2;250;0;0m<48;5;196ma", "<38;2;250;0;0m<48;5;196m<38;5;231ma"),
        ("<30ma<97mb<32m", "<30m<39ma<97m<39mb<32m<38;5;2m"),
        ("<107ma", "<107m<38;5;16ma"),
        ("<97;41ma<30;42mb<0m", "<97;41ma<30;42mb<0m"),
        ("a\u202eb\u2067c\u200bd", r"a\u202eb\u2067c\u200bd"),
        ("blå שלום 👩\u200d💻\ta\n", "blå שלום 👩\u200d💻\ta\n"),
    ],
)
def test_output_cannot_conceal_or_reorder_text(kind, printed, shown):
    assert "".join(map(kind().feed, printed.replace("<", "\x1b["))) == shown.replace("<", "\x1b[")


def on_a_terminal(helse, *arguments):
    ours, theirs = os.openpty()
    with subprocess.Popen(
        helse.argv(*arguments), stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, cwd=helse.folder
    ):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(65536):
                shown += chunk
    return shown.decode()


@pytest.mark.parametrize("options", [(), ("--format", "text")])
def test_a_terminal_shows_all_of_a_runs_output_and_a_pipe_gets_its_bytes(helse, jail, options):
    run = ("run", "--yes", "--level", jail, *options, "-c", r"print('a\x1b[8mb\u202ec\x1b]0;title\x07')")
    assert helse(*run, stdin=b"").stdout == "a\x1b[8mb\u202ec\x1b]0;title\x07\n".encode()
    assert "ab\\u202ec\r\n" in on_a_terminal(helse, *run)
    assert "ab\\u202ec\r\n" in on_a_terminal(helse, "show", "last")


def test_one_stream_cannot_take_the_colour_that_the_other_set_behind_it(helse, jail):
    code = r"import os, time; os.write(2, b'\x1b[41m'); time.sleep(0.3); os.write(1, b'\x1b[31mword')"
    assert "\x1b[38;5;231m" in on_a_terminal(helse, "run", "--yes", "--level", jail, "-c", code)
