import os
import shlex
import struct
import sys
import zlib

import pytest
from PySide6.QtCore import QBuffer, QPoint, Qt
from PySide6.QtGui import QColor, QGuiApplication, QImage, QPainter

from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.ui.review.panel import ReviewPanel
from tests.files.test_files_in_use import CREATE, app, sql
from tests.support.folders import NUMBERED, THREE_HUNKS, snapshot, write
from tests.support.git import sh
from tests.ui.driving import unnamed_controls

OLD_CODE = '''"""Tidy the monthly sales files."""

import csv
from pathlib import Path

RATE = 0.25


def load(path):
    with open(path) as file:
        return list(csv.DictReader(file))


def total(rows):
    """The sum of every row, with tax."""
    amount = 0
    for row in rows:
        amount += float(row["price"]) * int(row["count"])
    return amount * (1 + RATE)


def regions(rows):
    return sorted({row["region"] for row in rows})


def main():
    for path in Path("data").glob("*.csv"):
        print(path.name, total(load(path)))
'''
NEW_CODE = (
    OLD_CODE.replace("open(path)", 'open(path, encoding="utf-8-sig", newline="")')
    .replace("import csv\n", "import csv\nfrom decimal import Decimal\n")
    .replace("print(path.name, total(load(path)))", 'print(f"{path.stem:<12} {total(load(path)):>10.2f}")')
)


@pytest.fixture
def review(ui, ui_service, project, tmp_path):
    """`review(files, script)` really runs a script that writes `files`, and shows its changes."""

    async def run(code):
        plan = await ui_service.prepare(Request(code, project=project, options={"level": "host", "language": "bash"}))
        running = await ui_service.start(plan.request, APPROVED_AHEAD)
        running.close_stdin()
        return await running.wait()

    def show(files, script="", size=(950, 600)):
        (tmp_path / "written").mkdir()
        write(tmp_path / "written", files)
        result = ui.wait(run(f"cp -R {tmp_path}/written/. .\n{script}"))
        assert result.status == "ok", result
        panel = ui.show(ReviewPanel(ui_service), *size)
        panel.show_run(result.id)
        ui.until(lambda: panel.review and (panel.pages.page or not panel.review.items))
        return panel

    return show


def go_to(ui, panel, name):
    panel.tree.select(name)
    ui.until(lambda: panel.pages.page and panel.pages.page.change.name == name)


def png(width, height, colour):
    image = QImage(width, height, QImage.Format.Format_ARGB32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        for bar in range(5):
            top = height * (bar * QColor(colour).red() % 7) // 9
            painter.fillRect(width * bar // 5 + 4, top, width // 7, height, QColor(colour))
    buffer = QBuffer()
    image.save(buffer, "PNG")
    return bytes(buffer.data().data())


def claiming_size(data, width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def test_a_review_from_pending_to_applied_and_back(ui, review, project):
    write(project, {"src/report.py": OLD_CODE, "docs/old.md": NUMBERED, "tmp.log": "x\n"})
    before = snapshot(project)
    files = {"src/report.py": NEW_CODE, "src/util/dates.py": "import time\n", ".github/workflows/ci.yml": "on: push\n"}
    panel = review(files, "mv docs/old.md docs/guide.md; rm tmp.log")
    ui.sees(panel, "5 changes pending")
    assert "unchanged" not in ui.text(panel)  # Host cannot promise that.
    assert (snapshot(project), unnamed_controls(panel)) == (before, [])
    ui.sees(panel, "Held back. Continuous integration")
    go_to(ui, panel, "src/report.py")
    ui.screenshot(panel, "review-pending")
    ui.click(panel, "Side by side")
    ui.screenshot(panel, "review-split")
    with ui.qtbot.waitSignal(panel.run_changed) as changed:
        ui.click(panel, "Apply selected")
    ui.sees(panel, "4 applied, 1 pending")
    assert changed.args[0].applied
    assert ((project / "src/report.py").read_text(), (project / ".github").exists()) == (NEW_CODE, False)
    go_to(ui, panel, ".github/workflows/ci.yml")
    ui.press(panel.tree, "Space")
    ui.click(panel, "Apply selected")
    ui.sees(panel, "5 changes in your project")
    ui.screenshot(panel, "review-applied")
    ui.click(panel, "Undo")
    ui.sees(panel, "5 changes pending")
    assert snapshot(project) == before


def test_hunks_are_chosen_by_mouse_and_keyboard(ui, review, project):
    write(project, {"a": NUMBERED, "b": "1\n"})
    panel = review({"a": THREE_HUNKS, "b": "2\n"}, size=(700, 240))
    diff = panel.pages.diff
    ui.qtbot.mouseClick(diff.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(16, 8))
    ui.screenshot(panel, "review-short")
    assert panel.size().toTuple() == (700, 240)
    panel.next_hunk()
    panel.next_hunk()
    ui.press(diff, "Space")
    assert "Hunk 3 of 3" in diff.accessibleDescription()
    panel.next_hunk()
    ui.until(lambda: panel.pages.page.change.name == "b")
    ui.press(panel.tree, "Space")
    panel.next_hunk(backwards=True)
    ui.until(lambda: panel.pages.page.change.name == "a" and diff.current_hunk == 3)
    panel.apply_selected()
    ui.sees(panel, "Partly applied")
    assert [(project / name).read_text() for name in "ab"] == [NUMBERED.replace("line 20\n", "twenty\n"), "1\n"]
    ui.click(panel, "Apply selected")
    ui.sees(panel, "1 applied, 1 pending")
    ui.until(lambda: (project / "a").read_text() == THREE_HUNKS)
    assert (project / "b").read_text() == "1\n"


def test_what_git_ignores_is_a_closed_group_that_is_applied_too(ui, review, project):
    write(project, {".gitignore": "htmlcov/\n*.xml\n", "src/report.py": OLD_CODE})
    panel = review({"src/report.py": NEW_CODE, "htmlcov/a.html": "a", "coverage.xml": "x", ".ruff_cache/c": "c"})
    model = panel.tree.model()
    group = model.index(1, 0, model.index(0, 0))
    assert (group.data(), panel.tree.isExpanded(group)) == ("Ignored by git", False)
    assert panel.pages.page.change.name == "src/report.py"
    ui.sees(panel, "2 ignored by git")
    ui.screenshot(panel, "review-ignored")
    ui.click(panel, "Apply selected")
    ui.sees(panel, "3 changes in your project")


def test_the_ignored_group_starts_open_when_it_holds_a_deletion(ui, review, project):
    write(project, {".gitignore": "data\n", "data": "mine"})
    model = (panel := review({"a": "1"}, "rm data")).tree.model()
    assert panel.tree.isExpanded(model.index(1, 0, model.index(0, 0)))


def test_a_folders_box_never_ticks_what_is_held_back(ui, review, project):
    panel = review({"a": "1", ".env": "2"})
    panel.tree.setCurrentIndex(panel.tree.model().index(0, 0))
    ui.press(panel.tree, "Space")
    assert not panel.can_apply
    ui.press(panel.tree, "Space")
    ui.click(panel, "Apply selected")
    ui.sees(panel, "Partly applied")
    assert os.listdir(project) == ["a"]


@pytest.mark.parametrize(
    ("button", "files"),
    [
        ("Merge", {"r.py": "both"}),
        ("Keep mine", {"r.py": "mine"}),
        ("Use the run's", {"r.py": "run"}),
        ("Save a copy", {"r.py": "mine", "r.from-run.py": "run"}),
    ],
)
def test_a_conflict_shows_both_versions_and_four_ways_out(ui, review, project, button, files):
    versions = {"mine": OLD_CODE.replace("0.25", "0.15"), "run": NEW_CODE, "both": NEW_CODE.replace("0.25", "0.15")}
    write(project, {"r.py": OLD_CODE})
    panel = review({"r.py": NEW_CODE, "b": "2"})
    write(project, {"r.py": versions["mine"]})
    ui.click(panel, "Apply selected")
    ui.sees(panel, "Nothing was written")
    ui.sees(panel, "From your file to the run's version")
    assert b"RATE = 0.15\n" in panel.pages.page.text.diff.old
    ui.screenshot(panel, "review-conflict")
    ui.click(panel, button)
    ui.until(lambda: panel.review.items[1].outcome)
    assert {path.name: path.read_text() for path in project.iterdir()} == {n: versions[v] for n, v in files.items()}


def test_overlapping_edits_are_chosen_side_by_side(ui, review, project):
    mine = OLD_CODE.replace("open(path)", "path.open()").replace("path.name", "path").replace("0.25", "0.15")
    mine = mine.replace("import csv\n", "import csv\nimport sys\n")
    write(project, {"r.py": OLD_CODE})
    panel = review({"r.py": NEW_CODE})
    write(project, {"r.py": mine})
    panel.refresh()
    ui.sees(panel, "The edits overlap in 3 places")
    sides = panel.pages.overlaps.sides
    ui.click(panel, "Take both")
    ui.press(sides, "Space")
    assert (sides.accessibleDescription(), unnamed_controls(panel)) == ("Overlap 2 of 3, taking yours", [])
    assert panel.pages.overlaps.picks is None
    panel.refresh()
    ui.screenshot(panel, "review-overlaps")
    panel.next_hunk()
    ui.click(panel, "Take the run's")
    sides.verticalScrollBar().setValue(0)
    ui.qtbot.mouseClick(sides.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(20, 8))  # Yours is unticked again.
    ui.click(panel, "Merge")
    ui.sees(panel, "merged with your own edits")
    expected = NEW_CODE.replace('open(path, encoding="utf-8-sig", newline="")', "path.open()").replace("0.25", "0.15")
    assert (project / "r.py").read_text() == expected
    ui.click(panel, "Undo")
    ui.sees(panel, "1 conflict")
    assert (project / "r.py").read_text() == mine


def test_the_commits_of_a_run_are_listed_and_put_on_a_branch(ui, review, project):
    who = "git config user.name Ada; git config user.email ada@example.org"
    sh(project, f"git init -q -b main; {who}; git commit -q --allow-empty -m First; git branch taken")
    panel = review(
        {"r.py": OLD_CODE},
        "git add .; git commit -qm 'Add the <b>report</b>'; git commit -q --allow-empty -m 'Fix the parser'",
    )
    ui.click(panel, "List the commits")
    assert [panel.commits.list.item(row).text()[9:] for row in range(2)] == ["Fix the parser", "Add the <b>report</b>"]
    ui.click(panel, "Create branch…")
    field = ui.field(dialog := ui.dialog("Create a branch"), "Name of the branch")
    assert (field.text(), unnamed_controls(panel)) == ("fix-the-parser", [])
    ui.type(field, "taken\n")
    ui.until(lambda: ui.dialog() is not dialog)
    ui.sees(ui.dialog(), "already has a branch")
    ui.type(ui.field(ui.dialog(), "Name of the branch"), "report\n")
    ui.sees(panel, "On the branch report")
    ui.screenshot(panel, "review-commits")
    assert sh(project, "git ls-tree --name-only report; ls") == "r.py\n"


def test_the_tests_run_on_just_what_is_ticked_and_their_ending_goes_with_the_ticks(ui, review, ui_service, project):
    write(project, {"r.py": OLD_CODE})
    panel = review(
        {"r.py": OLD_CODE.replace("import csv", "import broken").replace("path.name", "path.stem"), "b": "1"}
    )

    def run_tests(ending):
        ui.click(ui.dialog("Run the tests?"), "Run the tests")  # It is on Host.
        ui.sees(panel, ending)

    ui.click(panel, "Test")
    ui.type(ui.field(panel, "Test command"), "ls; grep stem r.py && ! grep broken r.py; exit $?\n")
    run_tests("Tests failed")
    assert "import broken" in panel.trial.console.text() and unnamed_controls(panel) == []
    ui.screenshot(panel, "review-test-failed")
    go_to(ui, panel, "r.py")
    panel.pages.diff.hunk_toggled.emit(1)
    assert "Tests failed" not in ui.text(panel)
    ui.click(panel, "Test")
    run_tests("Tests passed")
    panel.refresh()
    ui.click(panel, "Hide the tests")
    ui.screenshot(panel, "review-test-passed")
    assert "Tests passed" in ui.text(panel) and os.listdir(project) == ["r.py"]
    assert ui.wait(ui_service.trials.command(panel.run_id)).startswith("ls; grep")
    ui.click(panel, "Apply selected")
    ui.sees(panel, "Partly applied")
    assert "Tests passed" not in ui.text(panel)


def test_tests_that_are_going_stop_when_the_ticks_change(ui, review, ui_service):
    panel = review({"a": "1", "b": "2"})
    ui.wait(ui_service.trials.remember(panel.run_id, "echo begun; sleep 60"))
    ui.click(panel, "Test")
    ui.click(ui.dialog("Run the tests?"), "Run the tests")
    ui.until(lambda: "begun" in panel.trial.console.text())
    ui.press(panel.tree, "Space")
    ui.until(lambda: ui.wait(ui_service.history.list())[0].status == "stopped")
    assert "Testing" not in ui.text(panel)


def test_applying_a_list_of_packages_says_to_install_them(ui, review):
    panel = review({"package.json": "{}"})
    ui.click(panel, "Apply selected")
    ui.sees(panel, "npm install")
    ui.screenshot(panel, "review-install")
    ui.click(panel, "Undo")
    ui.sees(panel, "1 change pending")
    assert "npm install" not in ui.text(panel)


def test_undo_names_later_edits_and_offers_to_leave_them(ui, review, project):
    panel = review({"a": "1", "b": "2"})
    ui.click(panel, "Apply selected")
    ui.button(panel, "Undo")
    write(project, {"a": "mine"})
    ui.click(panel, "Undo")
    ui.sees(panel, "you have since changed a")
    ui.click(panel, "Undo the other files")
    ui.sees(panel, "1 conflict")
    assert os.listdir(project) == ["a"]


def test_a_change_of_dates_and_a_database_in_use_say_what_they_are(ui, review, project):
    write(project, {"a.jpg": "photo"})
    os.utime(project / "a.jpg", (0, 1_300_000_000))
    sql(CREATE.format("WAL"))(project)
    insert = shlex.join(
        [sys.executable, "-c", "import sqlite3; sqlite3.connect('app.db').execute('CREATE TABLE u (n)')"]
    )
    panel = review({}, f"touch -d @1000000000 a.jpg; {insert}")
    ui.sees(panel, "Only the date changed")
    ui.sees(panel, "Date 2011-03-1")
    ui.screenshot(panel, "review-dates")
    with app(project):
        ui.click(panel, "Apply selected")
        ui.sees(panel, "Close the program that is using the file")
        ui.sees(panel, "The database is in use by")
        ui.screenshot(panel, "review-in-use")
    panel.refresh()
    ui.sees(panel, "2 changes pending")


def test_two_panels_stay_in_step_through_a_discard(ui, ui_service, review):
    panel = review({"a": "1"})
    other = ui.show(ReviewPanel(ui_service))
    other.show_run(panel.run_id)
    ui.click(other, "Discard")
    ui.sees(panel, "Discarded")
    ui.click(panel, "Bring back")
    ui.sees(other, "1 change pending")


@pytest.mark.qt_log_ignore("libpng", extend=True)
def test_every_kind_of_file_has_its_page(ui, review, project):
    sales = "region,month,sold\nNorth,Jan,120\nSouth,Jan,95\nEast,Jan,\nWest,Jan,77\n"
    write(project, {"chart.png": png(320, 200, "#3b5bdb"), "sales.csv": sales, "run.sh": "true\n"})
    files = {
        "chart.png": png(400, 240, "#16753c"),
        "broken.png": png(320, 200, "red")[:100],
        "bomb.png": claiming_size(png(8, 8, "red"), 60_000, 60_000),
        "sales.csv": sales.replace("East,Jan,", "East,Jan,0").replace("South,Jan,95\n", "") + "North,Feb,131\n",
        "model.bin": bytes(range(256)),
        "<b>x&y\n": "markup",
    }
    panel = review(files, "chmod +x run.sh; ln -s /etc/passwd away; mkdir empty; seq 450000 > huge.txt")
    for name, words in {
        "chart.png": "400 \N{MULTIPLICATION SIGN} 240",
        "broken.png": "damaged",
        "bomb.png": "Too large to show",
        "sales.csv": "1 row changed, 1 row added, 1 row removed",
        "model.bin": "A binary file",
        "run.sh": "rwxr-xr-x",
        "away": "Link to /etc/passwd",
        "empty/": "An empty folder",
        "huge.txt": "A very large file",
        "<b>x&y\n": r"<b>x&y\n",
    }.items():
        go_to(ui, panel, name)
        ui.sees(panel, words)
        panel.repaint()
        if name in ("chart.png", "sales.csv", "away"):
            ui.screenshot(panel, f"review-{name.split('.')[0]}")


def test_a_long_diff_scrolls_to_its_end_and_copies_as_code(ui, review, project):
    write(project, {"a.py": "".join(f"x = {n}\n" for n in range(20_000))})
    panel = review({"a.py": "".join(f"x = {n} + 1\n" for n in range(20_000))})
    for keys in ("End", "Shift+Up", "Ctrl+C"):
        ui.press(panel.pages.diff, keys)
    assert QGuiApplication.clipboard().text() == "x = 19998 + 1\nx = 19999 + 1\n"
    assert panel.pages.diff.verticalScrollBar().value() == panel.pages.diff.verticalScrollBar().maximum() > 39_000


def test_a_folder_of_many_files_is_grouped_and_each_can_be_reached(ui, review):
    panel = review({}, "mkdir d; cd d; touch $(seq -w 450)")
    model = panel.tree.model()
    assert model.rowCount(model.index(0, 0, model.index(0, 0))) == 3
    go_to(ui, panel, "d/450")


def test_a_run_without_changes_and_an_unknown_run_say_so(ui, review):
    panel = review({})
    ui.sees(panel, "This run changed no files")
    panel.show_run("nosuchrun")
    ui.sees(panel, "nosuchrun")
    assert not panel.can_apply
