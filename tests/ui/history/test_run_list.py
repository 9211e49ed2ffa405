from dataclasses import replace

import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QLineEdit

from helse_desktop.model.changes import Change, ChangeKind, ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.policy import Level
from helse_desktop.ui.history.run_list import PAGE_SIZE, RunList
from helse_desktop.ui.widgets.tasks import Tasks
from tests.support.past_runs import past_run, record
from tests.ui.driving import unnamed_controls

CHANGES = tuple(Change(f"file{number}", ChangeKind.ADDED) for number in range(30))


@pytest.fixture
def history(ui_service):
    return ui_service.parts.history


@pytest.fixture
def run_list(ui, ui_service, project):
    widget = RunList(ui_service)
    widget.set_project(project)
    return ui.show(widget, 270, 560)


def shows(ui, run_list, *results):
    ui.until(lambda: [run.id for run in run_list.runs] == [result.id for result in results])


def click_row(ui, run_list, row, modifier=Qt.KeyboardModifier.NoModifier):
    view = run_list.view
    middle = view.visualRect(view.model().index(row)).center()
    ui.qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, modifier, middle)


def collect(signal):
    received = []
    signal.connect(lambda *arguments: received.append(arguments))
    return received


def menu_action(menu, caption):
    return next(action for action in menu.actions() if action.text() == caption)


def test_each_row_says_its_status_and_changes_in_words(ui, run_list, history, project):
    ui.sees(run_list, "No runs yet")
    ui.screenshot(run_list, "runs-empty")
    runs = [
        record(history, project, code="<b>x</b>\0\udcff", status=Status.INTERRUPTED, days_ago=400),
        record(history, project, code="data = load()", status=Status.OUT_OF_MEMORY, days_ago=3, level=Level.DOCKER),
        record(history, project, path="/x", name="tidy.py", changes=CHANGES, review=ReviewState.APPLIED, pinned=True),
        record(history, project, code="while True: pass", status=Status.TIMED_OUT, level=Level.HOST),
        record(history, project, code="import os\n# Rename every photo after its date", status=Status.FAILED),
        record(history, project, path="/x", name="clean.py", changes=CHANGES, review=ReviewState.PENDING),
    ]
    shows(ui, run_list, *reversed(runs))
    click_row(ui, run_list, 1)
    ui.screenshot(run_list, "runs")
    model = run_list.view.model()
    spoken = model.index(0).data(Qt.ItemDataRole.AccessibleTextRole)
    assert "clean.py; OK.; Jail" in spoken
    assert "30 files changed, not applied" in spoken
    assert "&lt;b&gt;x" in model.index(5).data(Qt.ItemDataRole.ToolTipRole)
    assert unnamed_controls(run_list) == []


def test_it_follows_another_process_and_then_rests(ui, run_list, history, project, helse):
    first, second = record(history, project), record(history, project)
    shows(ui, run_list, second, first)
    run_list.select(first.id)
    helse("delete", second.id, "--yes")
    shows(ui, run_list, first)
    assert [index.row() for index in run_list.view.selectedIndexes()] == [0]
    timers, tasks = run_list.findChildren(QTimer), run_list.findChild(Tasks)
    ui.until(lambda: not tasks.busy and not any(timer.isActive() for timer in timers))


def test_a_running_run_changes_in_place_and_cannot_be_deleted(ui, ui_service, run_list, history, project):
    running = past_run(project, status=Status.RUNNING)
    run_list.select(running.id)
    history.begin(running, ui_service.parts.owner.id)
    ui.click(run_list, "More actions")
    menu = ui.until(QApplication.activePopupWidget)
    assert not menu_action(menu, "Delete…").isEnabled()
    menu.close()
    history.finish(replace(running, status=Status.OK), ())
    ui.button(run_list, "Delete run")
    assert run_list.runs[0].status is Status.OK


def test_search_and_filters_narrow_the_list(ui, run_list, history, project, tmp_path):
    failed = record(history, project, stderr="KeyError", status=Status.FAILED)
    ok, other = record(history, project), record(history, tmp_path / "other", stderr="KeyError")
    ui.type(ui.field(run_list, "Search runs"), "keyerr")
    shows(ui, run_list, failed)
    ui.click(run_list, "Filters")
    ui.press(ui.field(run_list, "Project"), "Down")
    shows(ui, run_list, other, failed)
    ui.screenshot(run_list, "runs-filters")
    ui.field(run_list, "Status").setCurrentText("Timed out")
    ui.sees(run_list, "No run matches")
    ui.click(run_list, "Clear")
    shows(ui, run_list, ok, failed)


def test_scrolling_to_the_end_loads_more(ui, history, project, run_list):
    for _ in range(PAGE_SIZE + 5):
        record(history, project)
    ui.until(lambda: len(run_list.runs) == PAGE_SIZE)
    click_row(ui, run_list, 0)
    ui.press(run_list.view, "End")
    ui.until(lambda: len(run_list.runs) == PAGE_SIZE + 5)


def test_a_run_opens_by_click_and_by_keyboard(ui, run_list, history, project):
    older, newer = record(history, project), record(history, project)
    opened = collect(run_list.run_opened)
    shows(ui, run_list, newer, older)
    click_row(ui, run_list, 0)
    ui.until(lambda: opened == [(newer,)])
    ui.press(run_list.view, "Down")
    ui.press(run_list.view, "Return")
    ui.until(lambda: opened == [(newer,), (older,)])


def test_runs_are_compared_and_run_again_at_another_level(ui, run_list, history, project):
    first, second, third = (record(history, project) for _ in range(3))
    compared, again = collect(run_list.compare_requested), collect(run_list.rerun_requested)
    shows(ui, run_list, third, second, first)
    click_row(ui, run_list, 0)
    ui.click(run_list, "Compare runs")
    ui.until(lambda: compared == [(second, third)])

    ui.click(run_list, "More actions")
    menu = ui.until(QApplication.activePopupWidget)
    ui.screenshot(menu, "runs-menu")
    menu_action(menu_action(menu, "Run again at").menu(), "Docker").trigger()
    menu.close()
    ui.until(lambda: again == [(third, "docker")])

    click_row(ui, run_list, 2, Qt.KeyboardModifier.ControlModifier)
    ui.click(run_list, "Compare runs")
    ui.until(lambda: compared[1:] == [(first, third)])


def test_the_report_is_copied_and_exported_without_secrets(ui, run_list, history, project):
    result = record(history, project, stdout="password = 'hunter2hunter2'")
    run_list.select(result.id)
    ui.click(run_list, "Copy report for the AI")
    ui.sees(run_list, "Report copied")
    assert "password = '[redacted]'" in QApplication.clipboard().text()

    ui.click(run_list, "More actions")
    menu = ui.until(QApplication.activePopupWidget)
    menu_action(menu, "Export as Markdown…").trigger()
    menu.close()
    ui.press(ui.dialog().findChild(QLineEdit, "fileNameEdit"), "Return")
    ui.sees(run_list, "Saved helse-run-")
    assert "password = '[redacted]'" in (project / f"helse-run-{result.id}.md").read_text()


def test_deleting_says_what_would_be_lost_and_can_be_called_off(ui, run_list, history, project):
    result = record(history, project, changes=CHANGES, review=ReviewState.PENDING)
    deleted = collect(run_list.run_deleted)
    run_list.select(result.id)
    ui.click(run_list, "Pin or unpin")
    ui.until(lambda: run_list.runs[0].pinned)
    ui.press(run_list.view, "Delete")
    ui.sees(ui.dialog(), "It is pinned. Its changes have not been applied")
    ui.click(ui.dialog(), "Cancel")
    ui.click(run_list, "Delete run")
    assert history.get(result.id).pinned
    ui.click(ui.dialog(), "Delete")
    ui.sees(run_list, "No runs yet")
    ui.until(lambda: deleted == [(result.id,)])


def test_a_store_that_cannot_be_read_is_explained(ui, ui_service, run_list):
    with ui_service.parts.database.write() as connection:
        connection.execute("PRAGMA user_version = 99")
    run_list.refresh()
    ui.sees(run_list, "newer version of Helse")
