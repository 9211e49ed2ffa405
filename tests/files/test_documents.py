"""Workbooks and PDFs are read in a confined process, and whatever is wrong with one becomes a sentence."""

import asyncio
import datetime
import io
import subprocess
import sys
import zipfile

import psutil
import pytest

from helse_desktop.base.errors import InputError
from helse_desktop.files.documents import confinement, reading
from helse_desktop.files.documents.comparing import compare_workbooks
from helse_desktop.files.documents.reading import read_pdf_page, read_workbook
from helse_desktop.files.rename_summary import summary_of_renames
from tests.support.documents import pdf, workbook
from tests.support.running import eventually

SHEET = "xl/worksheets/sheet1.xml"
PRICES = [["Item", "Price", "Tax"], *([f"item {n}", n, f"=B{n + 2}*0.2"] for n in range(6))]
ODS = """<office:document-content xmlns:office="o" xmlns:table="t" xmlns:text="x"><office:body><office:spreadsheet>
<table:table table:name="One"><table:table-row><table:table-cell/><table:table-cell office:value-type="float"
office:value="3"/></table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"""


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def altered(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[SHEET]
    return zipped(members | {SHEET: members[SHEET].replace(old, new, 1)})


async def test_cells_read_as_a_spreadsheet_shows_them():
    data = workbook(A=[[], [None, 0.1 + 0.2, True, datetime.date(2024, 5, 1), "=1+1", "=2+2", "<b>é"]], Empty=[])
    data = altered(altered(data, b"1+1</f>", b"1+1</f><v>2</v>"), b'<dimension ref="A2:G2"', b'<dimension ref="A1"')
    first, empty = await read_workbook(altered(data, b"<v>2</v><v></v>", b"<v>2</v>"))
    table = first.as_table()
    assert table.header == list("ABCDEFG") and (empty.name, empty.as_table().rows) == ("Empty", [])
    assert table.rows == [("",) * 7, ("", "0.3", "TRUE", "2024-05-01", "2", "=2+2", "<b>é")]
    manifest = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<m/>"}
    (sheet,) = await read_workbook(zipped(manifest | {"content.xml": ODS}))
    assert sheet.rows == [(1, ("", "3"))]


async def test_changed_cells_formulas_and_sheets_are_found():
    changed = [*PRICES[:2], ["item 1", 9, "=B3*0.25"], *PRICES[3:-1]]
    old = workbook(Prices=PRICES, Same=[[1]], Old=[["a"], [1]], Gone=[["x"]])
    pages = await compare_workbooks(old, workbook(Prices=changed, Same=[[1]], New=[["a"], [1]]))
    assert [(page.name, page.kind) for page in pages] == [
        *(("Prices", "modified"), ("Same", None), ("New", "renamed"), ("Gone", "deleted"))
    ]
    rows = [(row.number, row.before, row.after) for row in pages[0].table.rows]
    assert rows == [
        (3, ("item 1", "1", "=B3*0.2"), ("item 1", "9", "=B3*0.25")),
        (7, ("item 5", "5", "=B7*0.2"), None),
    ]


async def test_a_long_sheet_says_how_far_it_was_read_and_the_cut_is_no_change(monkeypatch):
    monkeypatch.setitem(reading._TO_COMPARE, "cells", 100)
    rows = [[f"row {n}", n] for n in range(200)]
    (page,) = await compare_workbooks(workbook(A=rows), workbook(A=rows[:5] + rows[6:]))
    assert (page.last_row, page.table.totals) == (50, {"deleted": 1})


async def test_pages_are_drawn_at_a_bounded_size():
    page = await read_pdf_page(pdf("First", "Second", size="0 0 9000000 4500000"), 1)
    assert (page.pages, page.text, len(page.picture)) == (2, "Second", 54 + 4 * 2000 * 1000)
    assert (await read_pdf_page(pdf("First"), 1)).picture is None


def claiming_two_gigabytes(data):
    entry = data.index(b"PK\x01\x02")
    return data[: entry + 24] + (2 << 30).to_bytes(4, "little") + data[entry + 28 :]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: workbook(A=PRICES)[:-200], "damaged, or is not a workbook"),
        (lambda: altered(workbook(A=PRICES), b"</row>", b"<row"), "damaged, or is not a workbook"),
        (lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(900), "damaged, needs a password"),
        (lambda: claiming_two_gigabytes(workbook(A=PRICES)), "unpacks to over 1 GB"),
        (lambda: bytes(reading.MAX_DOCUMENT_BYTES + 1), "the limit is 64 MB"),
        (lambda: pdf("One")[:60], "damaged, or is not a PDF"),
    ],
)
async def test_a_damaged_or_huge_file_gets_a_sentence(make, words):
    with pytest.raises(InputError, match=words):
        await (read_pdf_page(make(), 0) if "PDF" in words else read_workbook(make()))


async def test_a_reader_ends_when_its_time_is_up_or_nobody_waits(monkeypatch):
    slow = altered(workbook(A=[[1]]), b"<sheetData>", b"<sheetData>" + b"<row/>" * 5_000_000)
    before = set(psutil.Process().children())
    task = asyncio.ensure_future(read_workbook(slow))
    await eventually(lambda: set(psutil.Process().children()) - before)
    task.cancel()
    await asyncio.wait([task])
    monkeypatch.setattr(confinement, "PATIENCE_S", 0.3)
    with pytest.raises(InputError, match="too large or too intricate"):
        await read_workbook(slow)
    assert set(psutil.Process().children()) <= before


def test_a_reader_cannot_write_connect_start_a_program_or_take_much_memory(tmp_path):
    (tmp_path / "kept").write_text("mine")
    script = """
import os, socket
from helse_desktop.files.documents.confinement import confine
confine()
for attempt in (
    lambda: open("kept", "w"), lambda: open("new", "x"), lambda: os.unlink("kept"), lambda: os.chmod("kept", 0),
    socket.socket, os.fork, lambda: os.execv("/bin/true", ["true"]), lambda: os.kill(os.getppid(), 0),
    lambda: bytearray(2 << 30),
):
    try:
        attempt()
    except (PermissionError, MemoryError):
        print("refused")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["refused"] * 9
    assert {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()} == {"kept": "mine"}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("IMG_{}.jpeg", "2024/IMG_{}.jpg", '20 moved to 2024. 20 got a new name: "jpeg" became "jpg".'),
        ("a/{}.txt", "{0}/{0}.txt", "20 moved to 20 folders."),
        ("a{}.TXT", "a{}.txt", "20 got a new name: only letter case changed."),
        ("{} copy.txt", "{}.txt", '20 got a new name: " copy" was removed.'),
        ("a{}.txt", "{}b.txt", "20 got a new name."),
    ],
)
def test_renames_are_summed_up(old, new, words):
    summary = summary_of_renames((old.format(n), new.format(n)) for n in range(20))
    assert summary == f"20 files renamed, with the same content. {words}"
