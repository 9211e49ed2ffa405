import base64
import itertools
import random

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QAction, QColor, QDesktopServices, QInputMethodEvent, QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from helse_desktop.base.terminal.styles import PLAIN, Style
from helse_desktop.ui.terminal.emulator import SCROLL_BACK_LINES, Cell, Emulator
from helse_desktop.ui.terminal.rows import Snapshot
from helse_desktop.ui.terminal.view import TerminalView

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


@pytest.fixture
def view(ui):
    view = ui.show(TerminalView(has_locations=True), 700, 300)
    view.set_live(True)
    view.got = bytearray()
    view.sent.connect(view.got.extend)
    view.answered.connect(view.got.extend)
    view.setFocus()
    return view


def show(ui, view, text):
    view.write(text.encode() if isinstance(text, str) else text)
    ui.until(lambda: view.is_drawn)


def middle(view, column, row):
    return view.place_of(Cell(column, row)) + QPoint(view.grid.width // 2, view.grid.height // 2)


def drag(ui, view, start, end, held=NONE):
    ui.qtbot.mousePress(view.viewport(), LEFT, held, middle(view, *start))
    ui.qtbot.mouseMove(view.viewport(), middle(view, *end))
    ui.qtbot.mouseRelease(view.viewport(), LEFT, held, middle(view, *end))


def turn_wheel_up(view):
    at = QPointF(middle(view, 0, 0))
    turn = QWheelEvent(
        at, at, QPoint(), QPoint(0, 120), Qt.MouseButton.NoButton, NONE, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(view.viewport(), turn)


def pieces_of(text):
    emulator = Emulator(2, 20, lambda _: None)
    emulator.feed(text.encode())
    row, _ = Snapshot().take(emulator, whole=True)
    return [tuple(piece) for piece in row.pieces if piece.text.strip() or piece.style != PLAIN]


def test_styles_and_wide_characters_keep_their_columns():
    assert pieces_of("\x1b[1;31mab\x1b[0m日本e\u0301\x1b[9;38;2;1;2;3;48;5;200m😀z") == [
        (0, 2, "ab", Style(1, bold=True)),
        (2, 2, "日", PLAIN),
        (4, 2, "本", PLAIN),
        (6, 1, "e\u0301", PLAIN),
        (7, 2, "😀", Style((1, 2, 3), 200, struck=True)),
        (9, 1, "z", Style((1, 2, 3), 200, struck=True)),
    ]
    assert pieces_of("\x1b[44m\x1b[K") == [(0, 20, "", Style(background=4))]


def test_what_a_program_paints_is_on_the_screen(ui, view):
    show(ui, view, "\x1b[3;5H\x1b[48;2;10;200;30m \x1b[0;38;2;250;250;250m█")
    picture = view.viewport().grab().toImage()
    assert [picture.pixelColor(middle(view, column, 2)) for column in (4, 5)] == [
        QColor(10, 200, 30),
        QColor(250, 250, 250),
    ]


def test_the_other_screen_gives_the_first_one_back(ui, view):
    show(ui, view, "before\r\n\x1b[?1049h\x1b[Heditor")
    assert view.text() == "editor"
    show(ui, view, "\x1b[?1049lafter")
    assert view.text() == "before\nafter"


def test_resizing_is_reported_and_wraps_lines_anew(ui, view):
    sizes = []
    view.resized.connect(lambda *size: sizes.append(size))
    show(ui, view, line := "word " * 30 + "end")
    view.resize(350, 200)
    ui.until(lambda: sizes and view.is_drawn)
    assert view.emulator.size == sizes[-1] and sizes[-1][1] < 50 and view.text() == line


@pytest.mark.parametrize(
    ("modes", "keys", "sent"),
    [
        ("", "A", b"a"),
        ("", "Return", b"\r"),
        ("", "Shift+Return", b"\r"),
        ("", "Tab", b"\t"),
        ("", "Shift+Tab", b"\x1b[Z"),
        ("", "Backspace", b"\x7f"),
        ("", "Escape", b"\x1b"),
        ("", "Ctrl+C", b"\x03"),
        ("", "Ctrl+W", b"\x17"),
        ("", "Ctrl+Space", b"\0"),
        ("", "Ctrl+\\", b"\x1c"),
        ("", "Ctrl+[", b"\x1b"),
        ("", "Ctrl+M", b"\r"),
        ("", "Ctrl+Shift+_", b"\x1f"),
        ("", "Alt+B", b"\x1bb"),
        ("", "Ctrl+Left", b"\x1b[1;5D"),
        ("", "F5", b"\x1b[15~"),
        ("", "Up", b"\x1b[A"),
        ("\x1b[?1h", "Up", b"\x1bOA"),
        ("\x1b[>1u", "Shift+Return", b"\x1b[13;2u"),
        ("\x1b[>1u", "Ctrl+C", b"\x1b[99;5u"),
        ("", "F6", b""),
        ("", "Ctrl+Shift+P", b""),
    ],
)
def test_keys_are_sent_as_the_program_asked_and_before_the_window_sees_them(ui, view, modes, keys, sent):
    triggered = []
    view.addAction(action := QAction(view, shortcut=keys))
    action.triggered.connect(lambda: triggered.append(keys))
    show(ui, view, modes)
    ui.press(view, keys)
    assert (view.got, bool(triggered)) == (sent, not sent)


def test_other_alphabets_and_input_methods_type_text(ui, view):
    QApplication.sendEvent(view, QKeyEvent(QKeyEvent.Type.KeyPress, ord("Ж"), NONE, "ж"))
    QApplication.sendEvent(view, QKeyEvent(QKeyEvent.Type.KeyPress, 0x421, Qt.KeyboardModifier.ControlModifier, "\x03"))
    QApplication.sendEvent(view, composing := QInputMethodEvent("にほ", []))
    assert view.got.decode() == "ж\x03" and view.composing == composing.preeditString()
    (done := QInputMethodEvent()).setCommitString("日本")
    QApplication.sendEvent(view, done)
    assert view.got.decode() == "ж\x03日本" and not view.composing


def test_a_paste_is_bracketed_when_asked_and_cannot_end_its_bracket(ui, view):
    QApplication.clipboard().setText("one\r\ntwo\x1b[201~rm")
    ui.press(view, "Ctrl+Shift+V")
    show(ui, view, "\x1b[?2004h")
    ui.press(view, "Shift+Ins")
    assert view.got == b"one\rtwo [201~rm" + b"\x1b[200~one\ntwo [201~rm\x1b[201~"


def test_a_selection_is_copied_and_stays_on_its_text(ui, view):
    show(ui, view, "first 日本 line\r\nsecond line\r\n")
    drag(ui, view, (5, 1), (6, 0))
    show(ui, view, "more\r\n" * 100)
    ui.press(view, "Ctrl+C")
    assert (QApplication.clipboard().text(), view.got) == ("日本 line\nsecond", b"")
    ui.press(view, "Ctrl+C")
    assert view.got == b"\x03"


def test_two_clicks_select_a_word_and_three_a_line(ui, view):
    show(ui, view, "see src/app.py now")
    selected = []
    for _ in range(3):
        ui.qtbot.mouseClick(view.viewport(), LEFT, NONE, middle(view, 6, 0))
        selected.append(view.emulator.selected_text())
    assert selected == ["", "src/app.py", "see src/app.py now"]


def test_scroll_back_is_bounded_holds_still_and_typing_returns_to_the_end(ui, view):
    show(ui, view, "".join(f"{number}\r\n" for number in range(30_000)))
    assert SCROLL_BACK_LINES * 0.9 < len(view.text().split()) < SCROLL_BACK_LINES * 1.1
    ui.press(view, "Shift+PgUp")
    turn_wheel_up(view)
    top = view.emulator.line_at(Cell(0, 0))[0]
    show(ui, view, "new\r\n" * 50)
    assert view.emulator.line_at(Cell(0, 0))[0] == top == str(30_000 - 2 * (view.screen_size[0] - 1) - 3)
    ui.press(view, "A")
    assert view.emulator.line_at(Cell(0, 0))[0] == "new"


def test_a_program_gets_the_mouse_when_it_asks_unless_shift_is_held(ui, view):
    show(ui, view, "\x1b[?1049htext")
    turn_wheel_up(view)
    show(ui, view, "\x1b[?1000;1006h")
    ui.qtbot.mouseClick(view.viewport(), LEFT, NONE, middle(view, 4, 2))
    drag(ui, view, (0, 0), (3, 0), Qt.KeyboardModifier.ShiftModifier)
    assert view.got == b"\x1b[A" * 3 + b"\x1b[<0;5;3M\x1b[<0;5;3m" and view.emulator.selected_text() == "text"


def test_a_place_in_a_traceback_can_be_clicked(ui, view):
    places = []
    view.location_activated.connect(lambda *place: places.append(place))
    show(ui, view, '  File "/work/app.py", line 7, in main')
    for column in (3, 12):
        ui.qtbot.mouseClick(view.viewport(), LEFT, NONE, middle(view, column, 0))
    assert places == [("/work/app.py", 7)]


def test_codes_that_reach_beyond_the_screen_do_nothing(ui, view, tmp_path, monkeypatch):
    opened, size = [], view.size()
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    QApplication.clipboard().setText("mine")
    (picture := tmp_path / "tty-graphics-protocol").write_bytes(b"abc")
    path = base64.b64encode(bytes(picture)).decode()
    pictures = "".join(f"\x1b_Gi=1,a=T,s=1,v=1,f=24,t={medium};{path}\x1b\\" for medium in "fts")
    clipboard, title = "\x1b]52;c;dGhlaXJz\x07\x1b]52;c;?\x07", "\x1b]0;title\x07\x1b[21t\x1b[8;90;90t"
    link = "\x1b]8;;https://example.invalid\x07link\x1b]8;;\x07"
    show(ui, view, clipboard + title + pictures + "\x1bc" + pictures + "\x1b]9;note\x07" + link)
    ui.qtbot.mouseClick(view.viewport(), LEFT, NONE, middle(view, 1, 0))
    assert (view.text(), view.got, opened) == ("link", b"", [])
    assert (QApplication.clipboard().text(), view.windowTitle(), view.size()) == ("mine", "", size)
    assert picture.exists()


def test_a_program_is_told_where_the_cursor_is_and_what_the_background_is(ui, view):
    show(ui, view, "ab\x1b[6n\x1b]11;?\x07")
    assert view.got == b"\x1b[1;3R\x1b]11;rgb:ffff/ffff/ffff\x07"


def test_any_output_however_it_is_cut_gives_the_same_screen(ui, view):
    chance = random.Random(16)
    parts = ["\x1b[", "\x1b]", "\x1b", *"0123456789;;;?mHJKLMrhlb@P\r\n\t\b\x07 x日😀\u0301\u202e", "1049", "48;5;"]
    for _ in range(10):
        data = "".join(chance.choices(parts, k=3000)).encode() + chance.randbytes(300)
        whole = Emulator(*view.screen_size, lambda _: None)
        whole.feed(data)
        view.clear()
        cuts = [0, *sorted(chance.sample(range(len(data)), 40)), len(data)]
        for start, end in itertools.pairwise(cuts):
            view.write(data[start:end])
        show(ui, view, "")
        drag(ui, view, (chance.randrange(90), chance.randrange(15)), (chance.randrange(90), chance.randrange(15)))
        assert view.text() == whole.text()
