"""E2B and batches, in the real window."""

from helse_desktop.model.events import Status
from tests.support.keyring import gnome_keyring  # noqa: F401
from tests.ui.driving import unnamed_controls


def cells(table, column):
    return [table.topLevelItem(position).text(column) for position in range(table.topLevelItemCount())]


def test_from_no_key_to_an_applied_run_and_a_killed_sandbox(gnome_keyring, e2b, ui, desk, project):  # noqa: F811
    del desk.environ["E2B_API_KEY"]
    (project / "<b>sales.csv").write_text("1,2\n" * 500)
    (project / ".env").write_text("TOKEN=private\n")
    desk.launch(project).paste("name = input('who? ')\nopen('hello.txt', 'w').write(name)\nprint('hello', name)")
    desk.choose_level("E2B")
    desk.sees("There is no E2B key.")
    desk.shot("e2b-no-key")

    desk.click("Enter a key…")
    settings = ui.dialog()
    ui.type(field := ui.field(settings, "E2B key"), "e2b_wrong\n")
    ui.sees(settings, "E2B did not accept the key.")
    field.selectAll()
    ui.type(field, f"{e2b.key}\n")
    ui.sees(settings, "Key in use: saved in Helse")
    ui.sees(settings, "No sandbox is running")
    assert (list(gnome_keyring.entries().values()), field.text(), unnamed_controls(settings)) == ([e2b.key], "", [])
    ui.click(settings, "Close")

    desk.sees("first upload: 1 file (2")
    desk.shot("e2b-first-upload")
    desk.click("Approve and run")
    question = ui.dialog()
    assert cells(ui.field(question, "Files that are uploaded"), 0) == ["<b>sales.csv"]
    ui.screenshot(question, "e2b-upload")
    ui.click(question, "Cancel")
    ui.until(lambda: not desk.window.controller.phase.is_busy)
    assert e2b.sandboxes == []

    desk.click("Approve and run")
    run = desk.start(lambda: ui.click(ui.dialog(), "Upload and run"))
    desk.printed("who? ")
    ui.wait(run.write(b"cloud\n"))
    assert desk.finish().stdout == "who? hello cloud\n"
    desk.window.action["review"].trigger()
    ui.until(desk.window.action["apply"].isEnabled)
    desk.window.action["apply"].trigger()
    desk.wait_for_apply()
    assert (project / "hello.txt").exists()
    desk.press("Ctrl+W")
    desk.settle()

    run = desk.start(lambda: desk.click("Approve and run"))
    ui.until(lambda: e2b.live and desk.console.endswith("who? "))
    desk.window.action["sandboxes"].trigger()
    table = ui.field(settings, "Live sandboxes")
    assert (cells(table, 1), cells(table, 2), cells(table, 3)[0].endswith(" s")) == ([run.id], ["In use"], True)
    ui.screenshot(settings, "e2b-settings")
    ui.click(settings, f"Kill {e2b.live[0].id}")
    ui.click(ui.until(lambda: next((w for w in settings.findChildren(type(question)) if w.isVisible()), None)), "Kill")
    ui.sees(settings, "No sandbox is running")
    ui.click(settings, "Close")
    result = desk.finish()
    assert (result.status, "sandbox died" in result.message, e2b.live) == (Status.ERROR, True, [])


def test_a_key_in_the_env_file_moves_to_the_keyring_with_one_click(gnome_keyring, e2b, ui, desk, project):  # noqa: F811
    del desk.environ["E2B_API_KEY"]
    (project / ".env").write_text(f"E2_API_KEY={e2b.key}\nOTHER=1\n")
    desk.launch(project).window.action["sandboxes"].trigger()
    settings = ui.dialog()
    ui.sees(settings, "A file holds a key in plain text.")
    ui.screenshot(settings, "e2b-move-key")
    ui.click(settings, "Move to the keyring")
    ui.sees(settings, "Key in use: saved in Helse")
    assert ((project / ".env").read_text(), list(gnome_keyring.entries().values())) == ("OTHER=1\n", [e2b.key])
    ui.until(lambda: desk.window.controller.probes["e2b"].available)


def test_a_template_is_built_with_a_live_log_on_the_images_page_and_removed(e2b, ui, desk, project):
    (project / "sandbox.Dockerfile").write_text("FROM python:3.11-slim\nRUN echo ma''king the tool\n")
    desk.launch(project).window.action["images"].trigger()
    desk.click("E2B templates")
    page = desk.window.pages.images.e2b
    ui.until(lambda: page.selected and page.selected.kind == "This project")
    assert cells(page.table, 2) == ["Ready", *["Not built"] * 4]
    ui.click(page, "Build")
    ui.click(ui.dialog(), "Approve and build")
    ui.until(lambda: page.selected.is_ready and "making the tool\n" in page.log.text())
    assert unnamed_controls(page) == []
    desk.shot("e2b-templates")
    ui.click(page, "Remove template")
    ui.click(ui.dialog(), "Remove")
    ui.until(lambda: not page.selected.is_ready)
    assert e2b.templates == {}


def test_a_script_runs_for_each_file_and_the_good_runs_are_applied(ui, at_jail, project):
    desk = at_jail
    for name, text in {"1.txt": "1", "<i>2.txt": "two", "3.txt": "3"}.items():
        (project / name).write_text(text)
    desk.paste("import sys\nnumber = int(open(sys.argv[1]).read())\nopen(f'{number}.out', 'w').close()")
    desk.window.action["run_each"].trigger()
    dialog = ui.dialog()
    ui.type(field := ui.field(dialog, "Files"), "*.csv")
    ui.sees(dialog, "No file that a run can see matches *.csv")
    field.selectAll()
    ui.type(field, "*.txt")
    ui.sees(dialog, "3 runs, ")
    ui.screenshot(dialog, "batch-dialog")
    ui.press(field, "Return")
    desk.sees("3 files: 2 OK, 1 failed")
    page = desk.window.pages.batch
    assert (cells(page.table, 0), unnamed_controls(page)) == (["1.txt", "3.txt", "<i>2.txt"], [])
    ui.button(page, "Apply all…")
    desk.shot("batch")
    ui.click(page, "Apply all…")
    ui.click(ui.dialog(), "Apply")
    desk.sees("Applied the changes of 2 runs.")
    assert sorted(path.name for path in project.glob("*.out")) == ["1.out", "3.out"]
    desk.click_row(page.table, page.table.model().index(2, 0))
    ui.click(page, "Open run")
    desk.printed("ValueError")
