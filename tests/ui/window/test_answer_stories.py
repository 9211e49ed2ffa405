from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from helse_desktop.model.events import Status
from tests.support.answers import fenced

APP = (
    "import pathlib, time\nfrom helpers import shout\n\nprint(shout(pathlib.Path('templates/index.html').read_text()))\n"
    "time.sleep(50)"
)
ANSWER = (
    "Here is the app.\n\n### app.py\n"
    + fenced(APP, "python")
    + "\n### helpers.py\n"
    + fenced("def shout(text):\n    return text.upper()", "python")
    + "\n### templates/index.html\n"
    + fenced("<h1>Hello</h1>", "html")
    + "\nIt prints:\n"
    + fenced("<H1>HELLO</H1>")
)
FOLLOW_UP = "Change the heading:\n\n" + fenced(
    "--- a/index.html\n+++ b/index.html\n-<h1>Hello</h1>\n+<h1>Again</h1>", "diff"
)


def rows(dialog):
    return [dialog.blocks.item(at).text().replace("\u2028", ": ") for at in range(dialog.blocks.count())]


def use(desk, dialog):
    desk.ui.until(dialog.use_button.isEnabled)
    desk.ui.click(dialog, "Use these changes")
    desk.sees("Running this answer changes")
    desk.settle()


def test_an_app_is_pasted_run_patched_while_it_runs_and_applied(ui, at_jail, project):
    desk = at_jail
    desk.paste(ANSWER)
    dialog = ui.dialog()
    assert rows(dialog) == [
        "1. app.py: New file, 5 lines",
        "2. helpers.py: New file, 2 lines",
        "3. templates/index.html: New file, 1 line",
        "4. Text or output: Left out, 1 line",
    ]
    assert dialog.command.text() == "python3 app.py"
    ui.screenshot(dialog, "answer-review")
    use(desk, dialog)
    (finding,) = desk.window.controller.preview.audit.findings
    assert "read_text" in desk.edit.code().split("\n")[finding.line - 1]
    desk.shot("answer")
    first = desk.start()
    desk.printed("<H1>HELLO</H1>")

    ui.until(lambda: desk.window.controller.base)
    QApplication.clipboard().setText(FOLLOW_UP)
    desk.press("Ctrl+Shift+N")
    dialog = ui.dialog()
    assert rows(dialog) == ["1. templates/index.html: Patches the file, 4 lines"]
    use(desk, dialog)
    ui.until(lambda: first.ended)
    desk.finish()
    assert [document.edit.code() for document in desk.window.tabs.documents] == [FOLLOW_UP]
    desk.start()
    desk.printed("<H1>AGAIN</H1>")
    desk.window.controller.stop()
    desk.finish()
    assert not (project / "app.py").exists()

    desk.press("Ctrl+Shift+D")
    ui.until(lambda: desk.window.results.review and desk.window.results.review.pages.page)
    desk.press("Ctrl+Shift+A")
    desk.wait_for_apply()
    assert (project / "templates/index.html").read_text() == "<h1>Again</h1>\n"


def test_a_refused_block_is_explained_and_the_person_corrects_it(ui, at_jail, project):
    desk = at_jail
    desk.paste("### ../notes.txt\n" + fenced("one") + FOLLOW_UP)
    dialog = ui.dialog()
    desk.sees("../notes.txt leads outside the project", dialog)
    assert not dialog.use_button.isEnabled()
    ui.screenshot(dialog, "answer-refused")
    dialog.path.selectAll()
    ui.type(dialog.path, "mine.txt")
    dialog.blocks.item(1).setCheckState(Qt.CheckState.Unchecked)
    use(desk, dialog)
    result = desk.run()
    assert (result.status, [change.path for change in result.changes]) == (Status.OK, ["mine.txt"])
    desk.shot("answer-written")

    desk.click("Correct…")
    dialog = ui.dialog()
    assert rows(dialog) == ["1. mine.txt: Already there, 1 line", "2. A patch: Left out, 4 lines"]
    ui.click(dialog, "Cancel")


def test_a_block_that_is_labelled_is_no_guess_and_its_language_goes_with_it(ui, desk):
    desk.launch().paste(fenced("df.head()", "python"))
    ui.until(lambda: desk.edit.code() == "df.head()\n")
    desk.settle()
    assert "Python" in desk.text(desk.window.status) and "guess" not in desk.text()
    desk.paste("console.log(1);")
    desk.sees("JavaScript", desk.window.status)


def test_a_page_that_is_pasted_into_a_file_is_just_text(ui, desk, project):
    (project / "a.html").write_text("old")
    desk.launch(project / "a.html").paste("<!DOCTYPE html>\n<p>")
    assert desk.edit.code() == "<!DOCTYPE html>\n<p>"


def test_with_no_project_an_answer_runs_and_takes_a_follow_up(ui, desk, jail):
    desk.environ["HELSE_SANDBOX_TYPE"] = jail
    desk.launch().paste(ANSWER.replace("time.sleep(50)", ""))
    use(desk, ui.dialog())
    desk.sees("To keep them, open a folder.")
    assert "HELLO" in desk.run().stdout
    desk.paste(FOLLOW_UP)
    use(desk, ui.dialog())
    assert "AGAIN" in desk.run().stdout
