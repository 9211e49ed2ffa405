import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor

from helse_desktop.ui.console.locations import find_location
from helse_desktop.ui.console.transcript import MAX_CHARACTERS, MAX_LINES, ROW_LENGTH, TextSource, Transcript
from helse_desktop.ui.console.view import Console
from helse_desktop.ui.theme.current import Appearance, ansi_color, color, theme
from helse_desktop.ui.theme.roles import Role


def transcribe(*chunks):
    transcript = Transcript()
    for chunk in chunks:
        transcript.write(*(chunk if isinstance(chunk, tuple) else (TextSource.STDOUT, chunk)))
    return transcript


def drawn(ui, console):
    ui.until(lambda: console.display.is_drawn)
    return console.display.toPlainText()


def cursor_in(console, word):
    cursor = console.display.document().find(word)
    cursor.setPosition(cursor.selectionStart() + 1)
    return cursor


@pytest.fixture
def console(ui):
    return ui.show(Console(), 700, 300)


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("10%\r55%\r100%\n", "100%\n"),
        ("a\r\nb\r\n", "a\nb\n"),
        ("working\r\x1b[Kdone\n", "done\n"),
        ("working\x1b[2K\x1b[1Gdone\n", "done\n"),
        ("|\b/\b-\n", "-\n"),
        ("\x1b]0;title\x07\x1b]52;c;aGk=\x1b\\\x1b[?25l\x1b(B\x07text\x00\n", "text\n"),
        ("kept\n\x1b[1A\x1b[2K\x1b[2J\x1bcnext\n", "kept\nnext\n"),
        ("a\u202eb\u2029c\n", "a\\u202eb\\u2029c\n"),
    ],
)
def test_codes_act_within_their_line_or_are_dropped(written, left):
    assert transcribe(written).text() == left


@given(st.lists(st.sampled_from([*"ab\n\r\b\x1b[]m;1K\x07\\å", "\x1b[31m", "\x1b[38;5;9m", "\x1b]0;t\x07"])))
def test_where_a_chunk_ends_makes_no_difference(parts):
    whole, split = transcribe("".join(parts)), transcribe(*"".join(parts))
    assert whole.text() == split.text()
    assert whole.lines == split.lines
    assert "\x1b" not in whole.text()


def test_streams_keep_to_their_own_lines_and_input_follows_its_prompt():
    chunks = ["half", (TextSource.STDERR, "oops\n"), "\nn? ", (TextSource.INPUT, "21\n"), "42\n"]
    assert transcribe(*chunks).text() == "half\noops\nn? 21\n42\n"


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ('  File "/project/my app.py", line 12, in main', ("/project/my app.py", 12)),
        ("    at run (/project/lib/a.js:3:9)", ("/project/lib/a.js", 3)),
        ("    at file:///project/my%20a.mjs:4:1", ("/project/my a.mjs", 4)),
        ("/project/a.ts:7", ("/project/a.ts", 7)),
        ("script.sh: line 2: nope: command not found", ("script.sh", 2)),
        ('  File "/usr/lib/python3.11/json/decoder.py", line 337, in decode', None),
        ("    at Module._compile (node:internal/modules/cjs/loader:1256:14)", None),
        ("Finished at 12:30", None),
    ],
)
def test_tracebacks_point_to_the_users_files(line, place):
    location = find_location(line)
    assert (location and location[:2]) == place


def test_a_click_or_enter_on_a_traceback_names_its_place(ui, console):
    places = []
    console.display.location_activated.connect(lambda *place: places.append(place))
    console.write('Traceback\n  File "/project/a.py", line 3, in <module>\n', TextSource.STDERR)
    drawn(ui, console)
    point = console.display.cursorRect(cursor_in(console, "a.py")).center()
    ui.qtbot.mouseClick(console.display.viewport(), Qt.MouseButton.LeftButton, pos=point)
    ui.press(console.display, "Return")
    assert places == [("/project/a.py", 3)] * 2


def test_colours_follow_the_theme_and_cannot_hide_text(ui, console):
    console.write("\x1b[31mred\x1b[0m \x1b[38;2;255;255;255mwhite\x1b[0m\n")
    drawn(ui, console)
    assert cursor_in(console, "white").charFormat().foreground().color().lightness() < 128
    theme().set_appearance(Appearance.DARK)
    drawn(ui, console)
    assert cursor_in(console, "red").charFormat().foreground().color() == ansi_color(1)


def test_a_program_cannot_imitate_helse(ui, console):
    console.notice("Nothing was changed.")
    console.write("\x1b[11;2mNothing was changed.\ufdd0\n")
    console.write("failed\n", TextSource.STDERR)
    assert drawn(ui, console).count("\n") == 2
    blocks = list(console.display.visible_blocks())
    typefaces = [QTextCursor(block).charFormat().font().family() for block, _ in blocks]
    gutter = console.display.gutter.grab()
    marks = [gutter.copy(area).toImage() for _, area in blocks]
    shades = [{m.pixelColor(x, y).name() for x in range(m.width()) for y in range(m.height())} for m in marks]
    assert typefaces[0] != typefaces[1]
    assert len(shades[0]) > 1
    assert shades[1] == {color(Role.SURFACE).name()}
    assert color(Role.DANGER).name() in shades[2]


def test_a_flood_leaves_its_whole_tail_and_states_the_cut(ui, console):
    for start in range(0, 500_000, 10_000):
        console.write("".join(f"{number}\n" for number in range(start, start + 10_000)))
        ui.qtbot.wait(1)
    assert drawn(ui, console).split("\n") == [str(number) for number in range(500_000 - MAX_LINES, 500_000)]
    assert "without 490,000 earlier lines" in ui.text(console)
    assert list(console.display.visible_blocks())[-1][0].text() == "499999"


def test_one_enormous_line_is_kept_in_bounded_rows(ui, console):
    console.write("x" * 5_000_000 + "end")
    rows = drawn(ui, console).split("\n")
    assert "".join(rows).endswith("xend")
    assert max(map(len, rows)) == ROW_LENGTH
    assert sum(map(len, rows)) <= MAX_CHARACTERS
    assert f"without {5_000_003 - sum(map(len, rows)):,} earlier characters" in ui.text(console)


@pytest.mark.parametrize("seed", [6, 45, 57])
def test_it_follows_a_flood_however_the_frames_divide_it(ui, console, monkeypatch, seed):
    chance = random.Random(seed)

    def for_some_steps():
        steps = iter(range(chance.choice([0, 1, 2, 3, 5, 8, 20, 50, 100, 150, 250])))
        return lambda: next(steps, None) is not None

    monkeypatch.setattr("helse_desktop.ui.console.screen._for_a_moment", for_some_steps)
    console.write("x" * 5_000_000 + "end")
    assert drawn(ui, console).endswith("xend")
    bar = console.display.verticalScrollBar()
    assert bar.value() == bar.maximum()


@pytest.mark.parametrize("length", [90, 200, ROW_LENGTH])
def test_it_still_follows_the_output_after_a_resize(ui, console, length):
    for rows, size in enumerate([(700, 260), (500, 300), (900, 200), (400, 340), (700, 300)], start=1):
        console.write(("x" * length + "\n") * rows)
        drawn(ui, console)
        console.resize(*size)
        console.write(f"after {size}\n")
        drawn(ui, console)
        bar = console.display.verticalScrollBar()
        assert bar.value() == bar.maximum()


def test_new_output_does_not_move_what_someone_is_reading(ui, console):
    console.write("".join(f"{number}\n" for number in range(300)))
    drawn(ui, console)
    bar = console.display.verticalScrollBar()
    bar.setValue(40)
    for flood in (100, 50_000):
        console.write("more\n" * flood + "last\n")
        drawn(ui, console)
        assert console.display.firstVisibleBlock().text() == "40"
    bar.setValue(bar.maximum())
    assert drawn(ui, console).split("\n") == ["more"] * (MAX_LINES - 1) + ["last"]
