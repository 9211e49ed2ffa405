import codecs
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtWidgets import QApplication

from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.model.findings import Finding, Severity
from helse_desktop.model.languages import Language
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.editor.drafts import Draft, Drafts
from helse_desktop.ui.editor.files import MAX_FILE_BYTES, MAX_LINE_LENGTH, UnencodableError, read_file, save_file
from helse_desktop.ui.editor.stand_ins import StandIns
from helse_desktop.ui.theme.current import Appearance, color, theme
from helse_desktop.ui.theme.roles import Role


@pytest.fixture
def document(ui):
    document = ui.show(Document("a.py"))
    document.set_language(Language.PYTHON)
    return document


def colours_of(edit, line):
    formats = edit.document().findBlockByNumber(line - 1).layout().formats()
    return {part.format.foreground().color().name() for part in formats}


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "cp1252")],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_edit_changes_only_what_was_typed(ui, tmp_path, mark, encoding, end):
    path, text = tmp_path / "a.py", f'a = "blå\xa0bær" {end}{end}b = 2'
    path.write_bytes(mark + text.encode(encoding))
    path.chmod(0o751)
    document = ui.show(Document("", file=read_file(path)))
    ui.type(document.edit, "# top\n")
    save_file(document.file, document.edit.code())
    assert path.read_bytes() == mark + f"# top{end}{text}".encode(encoding)
    assert path.stat().st_mode & 0o777 == 0o751
    assert os.listdir(tmp_path) == ["a.py"]


def test_mixed_line_ends_stay_on_their_lines(tmp_path):
    path = tmp_path / "a.sh"
    path.write_bytes(b"a\nb\r\nc\nd\r\n")
    save_file(read_file(path), "new\na\nb\nd\n")
    assert path.read_bytes() == b"new\na\nb\r\nd\r\n"


def test_saving_keeps_a_link_a_link(tmp_path):
    (tmp_path / "real.py").write_text("a")
    (tmp_path / "link.py").symlink_to("real.py")
    save_file(read_file(tmp_path / "link.py"), "b")
    assert (tmp_path / "link.py").is_symlink()
    assert (tmp_path / "real.py").read_text() == "b"


def test_a_save_that_cannot_be_made_leaves_the_file(tmp_path):
    path = tmp_path / "a.py"
    path.write_bytes("å".encode("cp1252"))
    file = read_file(path)
    with pytest.raises(UnencodableError, match="cp1252, which has no 'ж'"):
        save_file(file, "ж")
    path.write_text("newer")
    with pytest.raises(ConflictError):
        save_file(file, "mine")
    assert path.read_text() == "newer"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: path.write_bytes(bytes(range(256))), "binary"),
        (lambda path: path.write_bytes(b"a\n" * MAX_FILE_BYTES), "too large"),
        (lambda path: path.write_bytes(b"a" * (MAX_LINE_LENGTH + 1)), "a line of more than"),
        (os.mkfifo, "not an ordinary file"),
        (lambda path: None, "no file"),
    ],
)
def test_a_file_that_cannot_be_edited_says_why(tmp_path, make, words):
    make(tmp_path / "a.py")
    with pytest.raises(InputError, match=words):
        read_file(tmp_path / "a.py")


@given(st.lists(st.text("a\u2029\u202e\ufdd0\ufdd1\U000e0041\n\xa0", max_size=8), max_size=4), st.text("\ufdd2\ufdd3"))
def test_stand_ins_give_back_exactly_what_went_in(pastes, own):
    stand_ins, shown = StandIns(), ""
    for text in (own, *pastes, own):
        shown += stand_ins.hide(text, shown)
    assert stand_ins.reveal(shown) == "".join((own, *pastes, own))
    assert not set(shown) & set("\u2029\u202e\ufdd0\ufdd1\U000e0041")


def test_misleading_characters_are_marked_and_survive_copying(ui, document):
    code = "# a comment\u2029print(1)\u202e\xa0\ufdd0"
    QApplication.clipboard().setText(code)
    ui.press(document.edit, "Ctrl+V")
    assert (document.edit.code(), document.edit.blockCount()) == (code, 1)
    ui.until(lambda: len(document.edit.extraSelections()) > 1)
    marks = [s for s in document.edit.extraSelections() if s.format.background().color() == color(Role.DANGER_FILL)]
    assert len(marks) == 3
    QApplication.clipboard().clear()
    ui.press(document.edit, "Ctrl+A")
    ui.press(document.edit, "Ctrl+C")
    assert QApplication.clipboard().text() == code
    QApplication.clipboard().clear()


def test_typing_indents_as_the_file_does(ui, document):
    ui.type(document.edit, "def f():\nif x:\nreturn 1\ny")
    assert document.edit.code() == "def f():\n    if x:\n        return 1\n    y"
    document.set_language(Language.JAVASCRIPT)
    document.edit.set_code("if (a) {\n  b()")
    ui.press(document.edit, "Ctrl+End")
    ui.type(document.edit, "\nif (c) {\nd\n}\n}")
    assert document.edit.code() == "if (a) {\n  b()\n  if (c) {\n    d\n  }\n}"


def test_lines_are_indented_and_commented_together(ui, document):
    document.edit.set_code("a\n\n\tb")
    document.edit.selectAll()
    ui.press(document.edit, "Tab")
    assert document.edit.code() == "\ta\n\n\t\tb"
    document.edit.toggle_comment()
    assert document.edit.code() == "\t# a\n\n\t# \tb"
    document.edit.toggle_comment()
    ui.press(document.edit, "Backtab")
    assert document.edit.code() == "a\n\n\tb"


def test_colours_reach_the_end_of_a_long_file_and_follow_edits_and_the_theme(ui, document):
    edit = document.edit
    edit.set_code("import os\n" * 2000 + '"""')
    ui.until(lambda: colours_of(edit, 2000) == {color(Role.SYNTAX_KEYWORD).name()})
    assert not edit.document().isModified()
    ui.type(edit, '"""')
    ui.until(lambda: colours_of(edit, 2000) == {color(Role.SYNTAX_STRING).name()})
    theme().set_appearance(Appearance.DARK)
    ui.until(lambda: colours_of(edit, 2000) == {color(Role.SYNTAX_STRING).name()})


def test_the_gutter_marks_the_worst_finding_of_a_line(ui, document):
    document.edit.set_code("a\nb\nc")
    before = document.edit.gutter.grab().toImage()
    document.edit.set_findings([Finding("x", Severity.DANGER, 2, "Bad"), Finding("y", Severity.INFO, 2, "Fine")])
    after = document.edit.gutter.grab().toImage()
    rows = [area for _, area in document.edit.visible_blocks()]
    assert [before.copy(row) != after.copy(row) for row in rows] == [False, True, False]
    assert document.edit.severity_at(2) is Severity.DANGER


def test_find_steps_round_and_replace_can_be_undone(ui, document):
    code = "\U0001f600 a.b\nA.B axb a.b"
    document.edit.set_code(code)
    document.find_bar.open(replace=True)
    query = ui.field(document, "Find")
    ui.type(query, "a.b\n")
    assert (document.edit.selected_code(), document.find_bar.tally.text()) == ("A.B", "2 of 3")
    ui.press(query, "Shift+Return")
    ui.press(query, "Shift+Return")
    assert document.find_bar.tally.text() == "3 of 3"
    ui.click(document, "Match case")
    ui.type(ui.field(document, "Replace with"), r"\1")
    ui.click(document, "Replace all")
    assert document.edit.code() == "\U0001f600 \\1\nA.B axb \\1"
    ui.press(query, "Escape")
    ui.press(document.edit, "Ctrl+Z")
    assert (document.edit.code(), document.find_bar.isVisible()) == (code, False)


def test_drafts_pass_to_one_new_window_and_never_from_a_live_one(tmp_path):
    alive = {"a"}
    first, second, third = (Drafts(tmp_path, name, alive.__contains__) for name in "abc")
    first.save([Draft("Script 1", text="print('\ud800')")])
    alive |= {"b", "c"}
    assert second.recover() == []
    alive.remove("a")
    assert [draft.text for draft in second.recover()] == ["print('\ud800')"]
    assert third.recover() == []
    alive.remove("b")  # It died before it had saved anything of its own.
    assert len(third.recover()) == 1


@pytest.mark.parametrize("rest", ["", '", "title": 7}]}'])
def test_damaged_drafts_are_set_aside_rather_than_deleted(tmp_path, rest):
    (tmp_path / "gone.json").write_text('{"version": 1, "drafts": [{"text": "precious' + rest)
    drafts = Drafts(tmp_path, "me", lambda _: False)
    assert drafts.recover() == []
    drafts.save([])
    assert any("precious" in file.read_text() for file in tmp_path.iterdir())
