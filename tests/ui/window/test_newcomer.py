"""The first start, names of tabs, the room that each panel gets, and the menus."""

from types import SimpleNamespace

from PySide6.QtCore import QUrl
from PySide6.QtWidgets import QApplication, QMenu

from helse_desktop.model.levels import LEVELS
from helse_desktop.service.exports.runs import ImageAction
from helse_desktop.service.images import ImageService
from helse_desktop.ui.secrets.form import SecretForm
from tests.ui.driving import unnamed_controls


def titles(desk):
    return [desk.window.tabs.title_of(page) for page in desk.window.tabs.pages]


def choose(desk, view, point, label):
    """From the context menu of `view`."""
    view.customContextMenuRequested.emit(point)
    menu = desk.ui.until(lambda: next((each for each in desk.window.findChildren(QMenu) if each.isVisible()), None))
    action = next(action for action in menu.actions() if action.text() == label)
    menu.close()
    assert action.isEnabled()
    action.trigger()


def answer(desk, title, text):
    desk.ui.field(dialog := desk.ui.dialog(title), dialog.accessibleName()).setText(text)
    desk.ui.press(dialog, "Return")


def test_the_first_start_leads_to_a_warning_a_chart_and_a_diff_and_then_to_the_manual(ui, desk, jail, tmp_path):
    desk.environ.update(HOME=str(tmp_path), HELSE_SANDBOX_TYPE=jail)
    window, sales = desk.launch(welcome=True).window, tmp_path / "Helse example/sales.csv"
    assert all(level.traits.about and level.traits.about in desk.text() for level in LEVELS)
    assert not sales.parent.exists()
    desk.click("Try the example")
    desk.sees("Deletes unused-notes.txt")
    low = window.results.height()
    result = desk.approve_and_run()
    assert [change.path for change in result.changes] == ["sales.csv", "totals.svg", "unused-notes.txt"]
    assert desk.panel.outputs.isVisible() and window.results.height() > 2 * low and window.preflight.isHidden()

    desk.press("Ctrl+Shift+Return")  # It would now overwrite its chart, and that warning has not been seen.
    desk.sees("This run needs your approval")
    assert window.controller.run.id == result.id

    desk.click("Review changes")
    desk.click("Apply selected")
    desk.wait_for_apply()
    ui.wait(window.help.open_example())
    assert "NORTH" not in sales.read_text()

    desk.press("F1")
    manual = ui.until(lambda: window.help.manual)
    manual.text.anchorClicked.emit(QUrl("architecture.md"))
    assert manual.text.toPlainText().startswith("Architecture")
    window.action["keys"].trigger()
    ui.until(lambda: "Ctrl+Shift+Enter\nApprove and run" in manual.text.toPlainText())
    manual.search.setText("bubblewrap")
    assert manual.text.textCursor().selectedText().lower() == "bubblewrap"
    assert unnamed_controls(manual) == []
    desk.quit()
    assert "Welcome" not in titles(desk.launch(welcome=True))


def test_tabs_are_named_renamed_and_closed_together_and_a_failure_names_its_line(ui, at_jail):
    desk, window = at_jail, at_jail.window
    assert window.preflight.isHidden()
    desk.paste("open('a.txt', 'w')\n{}['<b>total']\n")
    assert titles(desk) == ["Writes a.txt"] and window.preflight.isVisible()
    desk.press("F2")
    answer(desk, "Rename this tab", "Totals")
    ui.until(lambda: titles(desk) == ["Totals"])
    result = desk.run()
    desk.sees("Failed at line 2: KeyError: '<b>total'", desk.panel.ending)
    desk.click("Go to line")
    ui.until(lambda: desk.edit.line() == 2 and not window.tasks.busy)
    assert ui.wait(window.service.history.summary(result.id, None)).title == "Totals"

    desk.press("Ctrl+N")
    desk.paste("# Not run yet\nprint(1)")
    desk.press("Ctrl+N")
    choose(desk, window.tabs.bar, window.tabs.bar.tabRect(2).center(), "Close all")
    desk.sees("Not run yet", dialog := ui.dialog("1 tab has unsaved text"))
    ui.click(dialog, "Keep those open")
    ui.until(lambda: titles(desk) == ["Not run yet"])
    window.documents.new("print(2)", "Mine")
    assert titles(desk.restart()) == ["Not run yet", "Mine"]


def test_the_menu_of_files_copies_a_path_and_renames_without_replacing(ui, desk, project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (project / "a.py").write_text("print('a')")
    (project / "b.py").write_text("print('b')")
    files = desk.launch(project / "a.py").window.files
    ui.until(lambda: files.model.rowCount(files.view.rootIndex()) == 2)

    def on_a(label):
        choose(desk, files.view, files.view.visualRect(files.model.index(str(project / "a.py"))).center(), label)

    on_a("Copy the path in the project")
    assert QApplication.clipboard().text() == "a.py"
    for name, words in (("b.py", "There is already a file"), ("../c.py", "Give a name, not a path")):
        on_a("Rename…")
        answer(desk, "Rename a.py", name)
        desk.sees(words)
    on_a("Rename…")
    answer(desk, "Rename a.py", " c.py ")
    ui.until(lambda: titles(desk) == ["c.py"])
    assert {path.name: path.read_text() for path in project.iterdir()} == {"b.py": "print('b')", "c.py": "print('a')"}

    point = files.view.visualRect(files.model.index(str(project / "b.py"))).center()
    choose(desk, files.view, point, "Move to the trash…")
    ui.click(ui.dialog("Move b.py"), "Move to the trash")
    ui.until((tmp_path / "Trash/files/b.py").exists)


def test_a_new_secret_gets_the_scripts_host_unless_a_preset_knows_better(ui, ui_service):
    for name, hosts, wanted in (
        ("API_KEY", ["api.shop.test"], "api.shop.test"),
        ("SHOP_API_KEY", ["api.other.test", "api.shop.test"], "api.shop.test"),
        ("API_KEY", ["api.other.test", "api.shop.test"], ""),
        ("API_KEY", ["*.shop.test"], ""),
        ("OPENAI_API_KEY", ["thief.test"], "api.openai.com"),
    ):
        form = SecretForm(None, ui_service, name=name)
        form.suggest_hosts(hosts)
        assert ui.field(ui.show(form), "Hosts").text() == wanted


def test_a_level_that_stands_in_until_the_image_is_built_outlasts_a_change_of_project(
    ui, desk, jail, project, monkeypatch
):
    async def not_built(*_):
        return SimpleNamespace(action=ImageAction.BUILD, summary="")

    monkeypatch.setattr(ImageService, "check_default", not_built)  # The tests share an engine, which has it.
    controller = desk.launch().window.controller
    desk.click("Use Jail for now")
    ui.wait(desk.window.projects.open(project))
    ui.until(lambda: (controller.project, controller.options) == (project, {"level": "jail"}))
