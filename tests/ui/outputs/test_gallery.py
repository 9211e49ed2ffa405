import struct
import zlib
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QLineEdit

from helse_desktop.files.outputs.media import media_type_of
from helse_desktop.model.artifact import Artifact
from helse_desktop.ui.outputs.gallery import OutputsGallery
from tests.support.past_runs import past_run
from tests.ui.driving import unnamed_controls


def png(width, height, *, filled=True):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = (b"\0" + b"\x20\x60\xd0" * width) * height if filled else b""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.fixture
def gallery(ui, ui_service):
    yield ui.show(OutputsGallery(ui_service), 860, 300)
    QApplication.clipboard().clear()


@pytest.fixture
def show(ui, gallery, tmp_path):
    def show(files):
        for name, data in files.items():
            (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        artifacts = tuple(Artifact(name, media_type_of(name), str(tmp_path / name)) for name in files)
        gallery.show_run(past_run(tmp_path, artifacts=artifacts))
        ui.until(lambda: gallery.viewer.preview)
        return gallery.viewer

    return show


def pick(ui, path):
    field = ui.dialog().findChild(QLineEdit, "fileNameEdit")
    field.setText(str(path))
    ui.press(field, "Return")


def test_a_figure_that_the_script_saved_too_is_listed_once(gallery, show):
    show({"figure-1.png": png(20, 5), "figure-2.png": png(5, 20), "sales.png": png(20, 5), "copy.png": png(20, 5)})
    listed = [gallery.list.item(number).text() for number in range(gallery.list.count())]
    assert listed == ["figure-2.png", "sales.png", "copy.png"]


def test_a_figure_can_be_zoomed_copied_and_saved(ui, gallery, show, tmp_path):
    viewer = show({"figure-1.png": png(2000, 500)})
    fitted = viewer.picture.zoom
    assert fitted < 0.5
    assert unnamed_controls(gallery) == []

    ui.click(gallery, "Zoom in")
    assert viewer.picture.zoom > fitted
    ui.click(gallery, "Actual size")
    assert viewer.picture.horizontalScrollBar().maximum() > 1000
    ui.type(viewer.picture, "0")
    assert viewer.picture.zoom == fitted

    ui.press(gallery.list, "Ctrl+C")
    assert QApplication.clipboard().image().size().toTuple() == (2000, 500)
    ui.click(gallery, "Save as")
    pick(ui, tmp_path / "mine.png")
    ui.sees(gallery, "Saved as")
    assert (tmp_path / "mine.png").read_bytes() == png(2000, 500)


def test_a_copied_table_holds_no_formula_and_each_cell_stays_one(ui, gallery, show):
    viewer = show({"t.csv": 'a,b\n=1+1,-5\n"x\t=2",@y\n'})
    cells = "'=1+1\t-5\n\"x\t=2\"\t'@y"
    viewer.rows.selectAll()
    ui.press(viewer.rows, "Ctrl+C")
    assert QApplication.clipboard().text() == cells
    ui.click(gallery, "Copy")
    ui.sees(gallery, "Copied")
    assert QApplication.clipboard().text() == f"a\tb\n{cells}"


def test_the_keyboard_moves_through_outputs_and_opens_one_large(ui, gallery, show):
    viewer = show({"a.png": png(8, 8), "t.csv": "city;sum\n<b>Oslo</b>;12\n"})

    ui.press(gallery.list, "Down")
    ui.sees(gallery, "1 row, 2 columns")
    assert viewer.rows.model().index(0, 0).data() == "<b>Oslo</b>"
    viewer.rows.selectAll()
    ui.press(viewer.rows, "Ctrl+C")
    assert QApplication.clipboard().text() == "<b>Oslo</b>\t12"

    ui.press(gallery.list, "Return")
    large = ui.dialog()
    ui.sees(large, "t.csv")
    ui.click(large, "Next output")
    ui.sees(large, "a.png")
    ui.click(large, "Close")


def test_a_page_shows_its_runs_pictures_and_loads_nothing_else(ui, gallery, show, tmp_path):
    (tmp_path / "private.png").write_bytes(png(30, 30))
    outside = f'<img src="{tmp_path}/private.png"> <img src="private.png"><table background="private.png"></table>'
    page = f'<h1>Report</h1><script>document.write("ran")</script><img src="plot.png"> {outside}'

    viewer = show({"a.md": page, "plot.png": png(20, 10)})

    assert viewer.page.toPlainText().split() == ["Report", "\ufffc", "[picture]", "[picture]"]
    assert viewer.page.document().resource(2, "picture:0").size().toTuple() == (20, 10)
    assert viewer.page.loadResource(2, str(tmp_path / "private.png")).width() == 1
    ui.sees(gallery, "Outside pictures are not loaded")


def test_markdown_and_drawings_are_rendered(show, tmp_path):
    assert show({"a.md": "# Title\n\n| a |\n|---|\n| *b* |"}).page.toPlainText().split() == ["Title", "a", "b"]

    (tmp_path / "private.png").write_bytes(png(4, 4))
    outside = f'<image x="2" width="2" height="4" href="{tmp_path}/private.png"/>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 4"><rect width="2" height="4" fill="red"/>{outside}</svg>'
    image: QImage = show({"a.svg": svg}).preview.image
    assert (image.pixelColor(100, 100), image.pixelColor(1500, 100).alpha()) == (Qt.GlobalColor.red, 0)


@pytest.mark.qt_log_ignore("libpng", extend=True)
@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("cut.png", png(300, 300)[:80], "damaged"),
        ("text.jpg", b"<svg/>", "damaged"),
        ("bad.svg", b"<svg", "damaged"),
        ("huge.png", png(60_000, 60_000, filled=False), "Too large to show"),
        ("model.bin", b"\0\1\2\0\0\0", "no preview"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_shown_says_why_and_can_be_saved(ui, gallery, show, name, data, words):
    show({name: data})

    assert words in ui.text(gallery)
    assert ui.button(gallery, "Save it")


def test_all_outputs_are_saved_and_one_that_is_gone_is_named(ui, gallery, show, tmp_path):
    show({"a.txt": "one", "b.txt": "two"})
    (tmp_path / "out").mkdir()

    ui.click(gallery, "Save all…")
    pick(ui, tmp_path / "out")
    ui.sees(gallery, "Saved 2 outputs")
    assert sorted(map(Path.read_text, (tmp_path / "out").iterdir())) == ["one", "two"]

    (tmp_path / "b.txt").unlink()
    gallery.list.setCurrentRow(1)
    ui.sees(gallery, "b.txt is no longer stored")
    gallery.show_run(None)
    ui.sees(gallery, "No outputs")
