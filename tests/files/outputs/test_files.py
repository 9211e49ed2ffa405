"""New files as outputs: keeping them, saving them, and making them safe to show."""

import contextlib
import csv
import io
import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.boxes.supervised import SupervisedBox
from helse_desktop.files.outputs import keeping, pages, tables
from helse_desktop.files.outputs.drawings import plain_svg
from helse_desktop.files.outputs.names import safe_path
from helse_desktop.files.outputs.reading import picture_named, text_of
from helse_desktop.files.outputs.saving import save_all
from helse_desktop.files.tree import is_plain_path
from helse_desktop.model.artifact import Artifact


def candidate(name, data=b"x", size_bytes=None):
    return keeping.Candidate(name, size_bytes or len(data), lambda: data)


def keep(folder, *files, figures=()):
    return keeping.keep(folder, figures, files, Redactor(dict))


async def test_new_files_and_redrawn_pictures_are_outputs(run, project, level):
    for name in ("old.txt", "plot.png", "moved.csv"):
        (project / name).write_text(name)
    code = "mkdir out; echo a,b > out/t.CSV; echo 1 > z.bin; echo 1 | tee old.txt plot.png .hidden; mv moved.csv m.csv"

    result = await run(f"{code}; ln -s old.txt link.txt", level=level, language="bash")

    kinds = {artifact.name: artifact.media_type for artifact in result.artifacts}
    assert kinds == {"out/t.CSV": "text/csv", "plot.png": "image/png", "z.bin": "application/octet-stream"}
    assert Path(result.artifacts[0].path).read_text() == "a,b\n"


async def test_whatever_a_script_leaves_in_the_figures_folder_is_not_followed(run, tmp_path, jail):
    (tmp_path / "private.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    code = f"mkdir $HELSE_FIGURES; cd $HELSE_FIGURES; ln -s {tmp_path}/private.png .; mkdir a.png; echo > b.png"

    busy = "python3 -c 'import time\nwhile time.process_time() < 0.1: pass'"

    result = await run(f"{code}; {busy}", level=jail, language="bash")

    assert (result.exit_code, result.artifacts) == (0, ())


async def test_figures_are_fetched_only_from_a_run_that_has_a_folder_of_them(run, jail, monkeypatch):
    fetched, download = [], SupervisedBox.download

    async def noting(box, source, *rest):
        fetched.append(source)
        await download(box, source, *rest)

    monkeypatch.setattr(SupervisedBox, "download", noting)
    busy = "import os, time\nwhile time.process_time() < 0.1: pass\n"

    await run(busy, level=jail)
    result = await run(busy + "os.mkdir(folder := os.environ['HELSE_FIGURES']); print(folder)", level=jail)

    assert fetched == [result.stdout.strip()]


def test_the_command_says_where_outputs_are_and_saves_them_beside_what_is_there(helse, tmp_path, jail):
    command = ("run", "--yes", "--level", jail, "--mount", "none", "-c", "open('a.md', 'w').write('new')")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.md").write_text("mine")

    said = helse(*command).stderr
    saved = helse(*command, "--artifacts", tmp_path / "out")
    refused = helse(*command, "--artifacts", tmp_path / "out/a.md/below")

    assert Path(re.search(r"1 output:\nhelse: +(.*)", said)[1]).read_text() == "new"
    assert str(tmp_path / "out/a-2.md") in saved.stderr
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {"a.md": "mine", "a-2.md": "new"}
    assert (refused.returncode, "is not a folder" in refused.stderr) == (2, True)


def test_counts_and_sizes_are_bounded_and_what_can_be_shown_comes_first(tmp_path):
    many = [candidate(f"{number}.bin") for number in range(keeping.MAX_FILES + 10)]

    kept = keep(tmp_path, *many, candidate("huge.png", size_bytes=2 * keeping.MAX_FILE_BYTES), candidate("t.csv"))

    assert (kept.artifacts[0].name, len(kept.artifacts)) == ("t.csv", keeping.MAX_FILES - 1)
    assert kept.notices[0] == "huge.png is not among the outputs. It is 100 MB, and the limit is 50 MB."
    assert "200 of the 212 new files" in kept.notices[1]


def test_a_file_never_takes_the_place_of_a_figure(tmp_path):
    kept = keep(tmp_path, candidate("Figure-1.png", b"file"), figures=[candidate("figure-1.png", b"figure")])

    assert [(each.name, Path(each.path).read_bytes()) for each in kept.artifacts] == [
        ("figure-1.png", b"figure"),
        ("Figure-1-2.png", b"file"),
    ]


def test_saving_follows_no_link_and_does_not_repeat_itself(tmp_path):
    artifacts = keep(tmp_path / "store", candidate("a.txt"), candidate("sub/b.txt")).artifacts
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    out.mkdir()
    elsewhere.mkdir()
    (out / "a.txt").symlink_to(elsewhere / "a.txt")
    (out / "sub").symlink_to(elsewhere)

    assert save_all(artifacts, out) == save_all(artifacts, out) == [out / "a-2.txt", out / "sub-2/b.txt"]
    assert list(elsewhere.iterdir()) == []


def test_saving_an_output_that_is_gone_says_so(tmp_path):
    with pytest.raises(HelseError, match="no longer stored"):
        save_all([Artifact("a.png", "image/png", str(tmp_path / "gone"))], tmp_path)


@given(st.text() | st.text("./\\ -a\0\udcff:é", max_size=400))
def test_any_name_becomes_a_plain_visible_path(name):
    path = safe_path(name)

    assert is_plain_path(path)
    assert all(len(part.encode()) < 200 and not part.startswith((".", "-")) for part in path.split("/"))
    assert safe_path(path) == path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ['by,n\r\n"Ås",1\r\n\r\n', "by;n\nÅs;1", "by\tn\nÅs\t1\n", "sep=|\nby|n\nÅs|1\n"])
def test_a_table_reads_the_same_however_it_was_saved(text, encoding):
    assert tables.read_table(text_of(text.encode(encoding), is_cut=False)) == tables.Table(["by", "n"], [["Ås", "1"]])


@given(st.lists(st.lists(st.text('a,;"\n ', max_size=5), min_size=3, max_size=3), max_size=5))
def test_a_table_keeps_every_cell(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([["x", "y", "z"], *rows])

    assert tables.read_table(text.getvalue()).rows == rows


def test_a_long_table_is_cut_and_says_so():
    table = tables.read_table("a,b\n" + "1,2,3\n" * 10_000)

    assert (table.header, len(table.rows), table.is_cut) == (["a", "b", ""], tables.MAX_ROWS, True)


_PIECES = [
    "<script>",
    "</script>",
    "<style>",
    "<img src='/etc/a'>",
    "<a href=x>",
    "<table background=x>",
    "<td colspan=9",
]


_MARKS = ["<p style='x:url(y)'>", "<!--", "<![", "&lt;b", ">", "<", "\n\n", '<img src="a>b">', "![a](b)", "[a](b)", "*"]


@given(st.lists(st.sampled_from([*_PIECES, *_MARKS]) | st.text()))
def test_a_page_holds_only_bare_tags_and_numbered_pictures(pieces):
    for tag in re.findall("<[^>]*>?", pages.page_of_markdown("".join(pieces)).html):
        assert re.fullmatch(r'</?(?!script|style|a\b)\w+( (start="\d+"|src="picture:\d+"|/))*>', tag)


@pytest.mark.parametrize(
    "text",
    [
        "<table><tr><td>x" * 50_000,
        "<table><tr><td colspan=50 rowspan=50>x" * 60,
        "<p>" + "".join(f"<b a={number}>" for number in range(1000)) + "<p>x" * 1000,
        ("<p>" + "".join(f"<b a={number}>" for number in range(99)) + "<p>x" * 99 + "\n\n") * 20,
        ("|a" * 200 + "\n" + "|-" * 200 + "\n" + "x\n" * 100 + "\n") * 200,
        f"[a]: {'x' * 100_000}\n\n" + "[a] ![a] " * 2000,
        "<b>x" * 5000 + "*a*" * 5000,
    ],
    ids=["nested tables", "spans", "unclosed tags", "many such pieces", "short rows", "one long link", "one word"],
)
def test_a_page_that_would_grow_stays_small(text):
    tracemalloc.start()
    try:
        page = pages.page_of_markdown(text)
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()
    assert page.html.count("<") <= pages.MAX_TAGS and len(page.html) < 1.01 * pages.MAX_TEXT_LENGTH
    assert page.html.count("<table") <= 1 and ' colspan="' not in page.html
    assert max(map(len, re.split("[\\s\N{ZERO WIDTH SPACE}]", re.sub(r"<[^>]*>|(?<=&)\w+;", "", page.html)))) <= 200


def test_emphasis_is_not_nested_deeply():
    page = pages.page_of_markdown("*a " * 100 + "b" + " c*" * 100).html
    assert (page.count("<em>"), page.count("</em>"), page.count("c")) == (8, 8, 100)


def test_a_page_says_when_it_is_cut():
    assert pages.page_of_markdown("a\n\n" * 3001).is_cut and pages.page_of_markdown("a " * 80_000).is_cut
    assert not pages.page_of_markdown("a\n\n" * 3000).is_cut


def test_html_in_markdown_keeps_its_words_lines_and_pictures():
    text = '# A &amp; B<br>\n\n<table onclick="a()"><tr><td colspan=2>1 < 2<td>3</table><script>a()</script><img src=a>'
    page = pages.page_of_markdown(text)
    assert page.html.split() == [
        "<h1>A",
        "&amp;",
        "B<br></h1>",
        "<p>",
        "1",
        "&lt;",
        "2",
        "3",
        "<br><img",
        'src="picture:0"></p>',
    ]
    assert page.untrusted_pictures == ("a",)


def test_a_page_gets_pictures_only_from_itself_and_its_run(tmp_path):
    (tmp_path / "private.png").write_bytes(b"private")
    page, *others = keep(tmp_path, candidate("doc/a.md"), candidate("my plot.png", b"plot")).artifacts
    sources = ["../my%20plot.png", "data:image/png;base64,aGk=", "../private.png", str(tmp_path / "private.png")]

    assert [picture_named(source, page, others) for source in sources] == [b"plot", b"hi", None, None]


def test_a_drawing_loses_what_could_run_or_load():
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:l="http://www.w3.org/1999/xlink"><script>a()</script>'
        '<image l:href="/etc/a.png"/><image href="data:image/png;base64,PHN2Zy8+"/>'
        '<use href="b.svg#c"/><use l:href="#kept"/></svg>'
    )

    plain = plain_svg(svg.encode()).decode()

    assert re.findall(r'<\w+|href="[^"]*"', plain) == ["<svg", "<use", "<use", 'href="#kept"']
    with pytest.raises(InputError, match="damaged"):
        plain_svg(b'<!DOCTYPE a [<!ENTITY b "c">]><svg/>')


@given(st.binary(max_size=30))
def test_any_bytes_are_a_drawing_or_a_clear_error(data):
    with contextlib.suppress(InputError):
        assert plain_svg(b"<svg>" + data + b"</svg>").startswith(b"<svg ")
