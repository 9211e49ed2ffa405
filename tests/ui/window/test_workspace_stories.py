import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from helse_desktop.ui.workspaces.pane import WorkspacesPane
from tests.support.folders import held_in
from tests.support.s3 import KEY, KEY_ID, KEYS, s3, seaweed  # noqa: F401
from tests.ui.driving import unnamed_controls

TOTAL = "rows = open('uploads/q1.csv').read().split()[1:]\nopen('total.txt', 'w').write(str(sum(map(int, rows))))\n"


def fill(desk, form, fields):
    for name, text in fields.items():
        (field := desk.ui.field(form, name)).selectAll()
        desk.ui.type(field, text)


def drop(widget, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    rest = (
        Qt.DropAction.CopyAction | Qt.DropAction.MoveAction,
        data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.NoModifier,
    )
    QApplication.sendEvent(widget, QDragEnterEvent(QPointF(9, 9), *rest))
    QApplication.sendEvent(widget, QDropEvent(QPointF(9, 9), *rest))


def click_item(desk, view, text):
    def find():
        return view.findItems(text, Qt.MatchFlag.MatchRecursive | Qt.MatchFlag.MatchStartsWith)

    desk.click_row(view, view.indexFromItem(desk.ui.until(find)[0]))


def choose(page, label):
    next(action for action in page.menu.actions() if action.text() == label).trigger()


def opened(desk, name):
    return desk.ui.until(lambda: desk.window.workspaces.pages.get(name))


def files_of(desk, name):
    return held_in(desk.window.service.parts.workspaces.get(name).root)


def test_make_upload_run_roll_back_and_delete(at_jail, tmp_path):
    desk, ui, window = at_jail, at_jail.ui, at_jail.window
    script = window.documents.current
    desk.click("Workspaces", window.sidebar.rail)
    desk.click("New workspace…", window.sidebar)
    fill(desk, form := desk.ui.dialog("New workspace"), {"Name": "../sales"})
    ui.click(form, "Create")
    ui.sees(form, "is a path")
    fill(desk, form, {"Name": "sales"})
    ui.click(form, "Create")
    page = opened(desk, "sales")
    desk.sees("0 files", page)
    desk.shot("workspace-empty")
    (tmp_path / "q1.csv").write_text("n\n1\n2\n")
    drop(page, tmp_path / "q1.csv")
    desk.sees("Uploaded 1 file", page)

    window.tabs.select(script)
    desk.paste(TOTAL)
    desk.sees("The workspace sales")
    result = desk.run()
    assert (result.workspace, files_of(desk, "sales")["total.txt"]) == ("sales", "3")
    desk.sees("1 change saved in the workspace")
    desk.shot("workspace-run")

    click_item(desk, window.findChild(WorkspacesPane).workspaces, "sales")
    click_item(desk, page.files.tree, "total.txt")
    ui.until(lambda: page.files.editor.document and page.files.editor.document.edit.code() == "3")
    desk.shot("workspace-files")
    page.tabs.setCurrentWidget(page.saves)
    ui.until(lambda: page.saves.table.topLevelItemCount() == 2)
    desk.click("Show changes", page)
    desk.sees("1 change saved")
    desk.shot("workspace-diff")
    window.tabs.select(page)
    desk.click("Roll back to before this", page)
    ui.click(desk.ui.dialog("End the session"), "End session")
    desk.sees("Rolled back to before “Writes total.txt”.", page)
    assert list(files_of(desk, "sales")) == ["uploads/q1.csv"]
    desk.shot("workspace-saves")
    assert unnamed_controls(page) + unnamed_controls(window.sidebar) == []

    choose(page, "Delete workspace…")
    ui.click(desk.ui.dialog("Delete the workspace"), "Cancel")
    ui.until(lambda: QApplication.activeModalWidget() is None)
    assert files_of(desk, "sales")
    choose(page, "Delete workspace…")
    ui.click(desk.ui.dialog("Delete the workspace"), "Delete")
    ui.until(lambda: not window.workspaces.pages)
    assert (window.controller.workspace, ui.wait(window.service.workspaces.names())) == (None, [])


def test_search_edit_and_download_lose_nothing(at_jail, tmp_path):
    desk, ui, workspaces = at_jail, at_jail.ui, at_jail.window.service.workspaces
    path = "d/<b>notes.txt"
    ui.wait(workspaces.create("w"))
    ui.wait(workspaces.write("w", path, "one\r\nneedle\r\n".encode("utf-16")))
    page = desk.window.workspaces.open("w")
    editor = page.files.editor
    ui.type(ui.field(page, "Search the workspace"), "NEEDLE")
    click_item(desk, page.files.matches, "needle")
    edit = ui.until(lambda: editor.document).edit
    assert edit.line() == 2
    ui.type(edit, "a ")
    assert desk.window.workspaces.has_unsaved_text
    desk.press("Ctrl+S")
    ui.until(lambda: not editor.is_unsaved)
    assert ui.wait(workspaces.read("w", path)) == "one\r\na needle\r\n".encode("utf-16")
    desk.shot("workspace-search")

    ui.type(edit, "mine ")
    ui.wait(workspaces.write("w", path, b"from a run"))
    desk.click("Save", page)
    ui.click(desk.ui.dialog(f"{path} has changed"), "Cancel")
    ui.until(lambda: QApplication.activeModalWidget() is None)
    assert "mine" in edit.code()
    desk.click("Download", page)
    desk.pick(tmp_path / "out.txt")
    desk.sees("Downloaded to", page)
    assert (tmp_path / "out.txt").read_text() == "from a run"


@pytest.mark.parametrize(("answer", "left"), [("Delete", []), ("Delete, but keep the workspace", ["nightly"])])
def test_a_workflow_is_approved_once_and_again_after_an_edit(at_jail, answer, left):
    desk, ui, window = at_jail, at_jail.ui, at_jail.window
    desk.paste(
        "log = open('log.txt', 'a')\nprint('run', log.tell() + 1)\nlog.write('x')\nopen('report.csv', 'w').write('a,b')\n"
    )
    window.action["workspaces"].trigger()
    window.action["save_workflow"].trigger()
    fill(desk, form := desk.ui.dialog("Save as a workflow"), {"Name": "nightly"})
    ui.screenshot(form, "workflow-new")
    ui.click(form, "Review…")
    ui.sees(approval := desk.ui.dialog("Approve nightly"), "The workspace nightly")
    ui.screenshot(approval, "workflow-approval")
    ui.click(approval, "Approve and save")
    page = ui.until(lambda: window.workspaces.workflow_pages.get("nightly"))

    def run(number):
        desk.click("Run workflow", page)
        ui.until(lambda: len(page.runs) == number and page.runs[0].exit_code == 0)
        return page.runs[0].stdout

    assert run(1) == "run 1\n"
    page.script.edit.replace_code("print('edited')")
    assert run(2) == "run 2\n"
    assert "report.csv" in page.table.topLevelItem(1).text(4)
    desk.shot("workflow")
    page.tabs.setCurrentIndex(1)
    desk.click("Review and save…", page)
    ui.click(desk.ui.dialog("Approve nightly"), "Approve and save")
    desk.sees("Approved and saved", page)
    assert run(3) == "edited\n"
    assert unnamed_controls(page) + unnamed_controls(window.sidebar) == []
    desk.click("Delete workflow", page)
    ui.screenshot(question := desk.ui.dialog("Delete the workflow"), "workflow-delete")
    ui.click(question, answer)
    ui.until(lambda: not window.workspaces.workflow_pages)
    assert ui.wait(window.service.workspaces.names()) == left
    assert ui.wait(window.service.workflows.list()) == []


@pytest.fixture
def with_passphrase(ui_environ):
    ui_environ["HELSE_PASSPHRASE"] = "a passphrase"


def test_a_bucket_is_added_in_settings_and_the_page_says_what_is_not_uploaded(with_passphrase, at_jail, s3, tmp_path):  # noqa: F811
    desk, ui, window = at_jail, at_jail.ui, at_jail.window
    window.pages.open_settings()
    (settings := window.pages.settings).show_page("Storage")
    ui.click(settings, "Add a bucket…")
    fields = {"Name": "team", "Bucket": s3.url, "Endpoint": s3.endpoint, "Access key ID": KEY_ID}
    fill(desk, form := desk.ui.dialog("Add a bucket"), fields | {"Secret access key": "wrong"})
    ui.click(form, "Check and save")
    ui.sees(form, "refused the keys")
    ui.screenshot(form, "storage-form")
    fill(desk, form, {"Secret access key": KEY})
    ui.click(form, "Check and save")
    ui.click(settings, "Make team the default")
    ui.button(settings, "Make This machine the default")
    ui.screenshot(settings, "storage-settings")
    settings.close()

    window.action["new_workspace"].trigger()
    fill(desk, form := desk.ui.dialog("New workspace"), {"Name": "shared"})
    ui.click(form, "Create")
    page = opened(desk, "shared")
    ui.button(page, "Sync")
    s3.before = lambda *_: True
    (tmp_path / "q1.csv").write_text("n\n")
    drop(page, tmp_path / "q1.csv")
    desk.sees("team, 1 change not yet uploaded", page)
    desk.shot("workspace-offline")
    s3.before = lambda *_: False
    desk.click("Sync", page)
    desk.sees("Uploaded 1 change", page)
