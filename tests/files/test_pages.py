import shutil

import pytest

from helse_desktop.files.pages import page_of
from helse_desktop.files.table_page import table_page
from helse_desktop.files.text_page import changed_words, text_page
from tests.files.bench import git_apply
from tests.support.folders import NUMBERED, snapshot

PEOPLE = "id,name,city\n1,Ada,Oslo\n2,Bo,Bergen\n3,Cy,Tromsø\n"
MOVED = "id,name,city\n1,Ada,Oslo\n3,Cy,Bodø\n4,Di,Molde\n"


def only_page(bench):
    [change] = bench.store.load(bench.id)[0].changes
    return page_of(change, lambda entry, _, most: bench.store.blobs.read_start(entry.content, most))


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        ("echo x >> a", "text"),
        ("chmod +x a", "same_content"),
        ("mv a b", "same_content"),
        ("touch b", "same_content"),
        (r"printf '\0\1\2\0\0' > a", "binary"),
        ("ln -sf x a", "link"),
        ("mkdir d", "folder"),
        ("echo x > a.PNG", "image"),
        ("seq 500000 > a", "huge"),
    ],
)
def test_each_kind_of_change_gets_its_page(bench, script, kind):
    bench.write({"a": NUMBERED})
    bench.run(script)
    assert only_page(bench).kind == kind


def test_utf16_is_shown_as_text_but_applied_whole(bench):
    bench.write({"a": "blå\r\n".encode("utf-16")})
    bench.run({"a": "grå\r\n".encode("utf-16")})
    page = only_page(bench)
    assert (page.text.line(False, 0), page.text.line(True, 0), page.has_hunks) == ("blå", "grå", False)


def test_lines_are_shown_with_nothing_hidden():
    page = text_page(b"a\r\n", "a\n\x1b[2J\u202e\n".encode() + b"caf\xe9\n" + b"x" * 2500, "f")
    assert [page.line(False, 0), page.line(True, 1), page.line(True, 2)] == [r"a\r", r"\x1b[2J\u202e", "café"]
    assert page.line(True, 3).endswith("500 more characters")
    assert text_page(b"a\r\n", b"b\r\n", "f").line(True, 0) == "b"


def test_only_the_changed_words_are_emphasised():
    assert changed_words("total = price * 2", "total = amount * 2") == ([(8, 13)], [(8, 14)])
    assert changed_words("import os", "return None") == ([], [])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: (text + "\n,,\n").encode("cp1252"),
        lambda text: ("People,,\n\n" + text).encode(),
        lambda text: ("sep=;\n" + text.replace(",", ";")).encode(),
    ],
)
def test_a_table_shows_its_changed_rows_however_it_was_saved(save):
    table = table_page(save(PEOPLE), save(MOVED))
    assert [name for name, _ in table.columns] == ["id", "name", "city"]
    assert [(row.before, row.after) for row in table.rows] == [
        (("2", "Bo", "Bergen"), None),
        (("3", "Cy", "Tromsø"), ("3", "Cy", "Bodø")),
        (None, ("4", "Di", "Molde")),
    ]


def test_columns_are_matched_by_name():
    assert table_page(b"a,b\n1,2\n", b"b,a\n2,1\n").rows == ()
    table = table_page(b"a,b\n1,2\n", b'a,c\n1,"x\ny"\n')
    assert table.columns == (("a", None), ("c", "added"), ("b", "deleted"))
    assert [(row.before, row.after) for row in table.rows] == [(("1", "", "2"), ("1", "x\ny", ""))]


def test_git_applies_a_patch_forwards_and_backwards_and_skips_its_own_folder(bench, tmp_path):
    bench.write({"bin": bytes(range(256)) * 40, "text": "no end", "old": NUMBERED})
    twin = shutil.copytree(bench.project, tmp_path / "twin")
    before = snapshot(twin)
    bench.run("head -c 1200000 /dev/urandom >> bin; echo >> text; mv old new; mkdir .git e; echo evil > .git/config")
    assert b"# +evil\n" in bench.patch()
    git_apply(twin, bench.patch())
    bench.apply("bin", "text", "new")
    assert snapshot(twin) == snapshot(bench.project)
    git_apply(twin, bench.patch(), "--reverse")
    assert snapshot(twin) == before
