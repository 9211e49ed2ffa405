"""Workbooks, PDFs, pictures and tables in Files, Outputs and the review, and a great many renames."""

from tests.support.documents import pdf, workbook
from tests.support.folders import write
from tests.ui.driving import unnamed_controls
from tests.ui.outputs.test_gallery import png

SALES = [
    ["Region", "Units", "Price", "Total"],
    *([f"Region {n}", 10 + n, 2.5, f"=B{n + 2}*C{n + 2}"] for n in range(9)),
]


def open_from_files(desk, path):
    files = desk.window.files
    desk.ui.until(lambda: files.model.index(str(path)).isValid())
    files.view.activated.emit(files.model.index(str(path)))
    desk.ui.until(lambda: desk.window.tabs.title_of(desk.window.tabs.current) == path.name)
    return desk.window.tabs.current


def test_files_open_as_what_they_are(desk, ui, project):
    files = {"sales.xlsx": workbook(Sales=SALES, Notes=[["<b>note</b>"]]), "report.pdf": pdf("First", "Second")}
    write(project, files | {"a.csv": "a;b\n1;2\n", "a.png": png(30, 20), "bad.xlsx": b"PK\0", "bad.pdf": "nothing"})
    desk.launch(project)
    viewer = open_from_files(desk, project / "sales.xlsx")
    desk.sees("10 rows, 4 columns")
    assert unnamed_controls(viewer) == []
    desk.shot("files-workbook")
    viewer.parts.sheets.setCurrentIndex(1)
    ui.until(lambda: viewer.preview.table.rows == [("<b>note</b>",)])
    viewer = open_from_files(desk, project / "report.pdf")
    desk.click("Next page")
    ui.until(lambda: viewer.picture.accessibleDescription() == "Second")
    assert viewer.preview.image.pixelColor(5, 1490).name() == "#ff0000"
    desk.shot("files-pdf")
    for name, words in {"bad.xlsx": "is not a workbook", "bad.pdf": "is not a PDF", "a.png": "30 \xd7 20"}.items():
        open_from_files(desk, project / name)
        desk.sees(words)
    viewer = open_from_files(desk, project / "a.csv")
    desk.sees("1 row, 2 columns")
    desk.click("Edit as text")
    ui.until(lambda: desk.window.documents.current and desk.edit.code() == "a;b\n1;2\n")
    write(project, {"a.csv": "a;b\n1;2\n3;4\n"})
    desk.window.tabs.select(viewer)
    desk.sees("2 rows, 2 columns")


def test_a_run_that_rewrites_a_workbook_and_renames_hundreds_of_files(at_jail, ui, project):
    desk, changed = at_jail, [*SALES[:3], ["Region 2", 99, 2.5, "=B4*C4*1.2"], *SALES[4:], ["Online", 5, 3, None]]
    write(project, {f"photos/IMG_{n:03}.jpeg": f"photo {n}" for n in range(300)})
    write(project, {"sales.xlsx": workbook(Notes=[["a"]], Sales=SALES), "report.pdf": pdf("Old", "Same")})
    write(project, {"in/1": workbook(Notes=[["a"]], Sales=changed), "in/2": pdf("New", "Same")})
    desk.paste(
        "import os, pathlib, shutil\n"
        "for old in sorted(pathlib.Path('photos').iterdir()):\n"
        "    os.renames(old, f'{2020 + int(old.stem[-1]) % 4}/{old.stem}.jpg')\n"
        "for source, name in (('1', 'sales.xlsx'), ('1', 'new.xlsx'), ('2', 'report.pdf')):\n"
        "    shutil.copyfile(f'in/{source}', name)\n"
    )
    assert desk.approve_and_run().status == "ok"
    desk.panel.show_page("Outputs")
    ui.until(lambda: desk.panel.outputs.viewer.parts.sheets.count() == 2)
    desk.window.results.open_review()
    review = desk.window.tabs.current
    desk.sees('300 moved to 4 folders. 300 got a new name: "jpeg" became "jpg".', review)
    ui.type(ui.field(review, "Filter the renames"), "2021/img_1")
    desk.sees("30 of 300", review)
    desk.click("Untick these", review)
    desk.shot("review-renames")

    review.tree.select("sales.xlsx")
    desk.sees("1 row changed, 1 row added", review)
    cells = review.pages.document.table.model()
    assert [cells.cell(0, column)[0] for column in (1, 3)] == ["12  →  99", "=B4*C4  →  =B4*C4*1.2"]
    assert unnamed_controls(review) == []
    desk.shot("review-workbook")
    desk.click("Open the run's version", review)
    ui.sees(dialog := ui.dialog("The run's version"), "1 row, 1 column")
    ui.click(dialog, "Close")
    review.tree.select("report.pdf")
    desk.sees("This page changed", review)
    desk.shot("review-pdf")
    desk.click("Next page", review)
    desk.sees("This page looks the same", review)

    desk.window.step_views.open_pending("new.xlsx")
    ui.until(lambda: desk.window.tabs.title_of(desk.window.tabs.current) == "Pending: new.xlsx")
    desk.window.tabs.select(review)
    desk.click("Apply selected", review)
    desk.sees("Partly applied", review)
    assert len(list((project / "photos").iterdir())) == 30
