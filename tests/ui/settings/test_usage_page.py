import pytest
from PySide6.QtWidgets import QCheckBox

from helse_desktop.base.errors import HelseError
from helse_desktop.ui.settings.usage_page import UsagePage
from tests.runs.history.test_usage import rewrite
from tests.ui.driving import unnamed_controls


@pytest.fixture
def show_page(ui, ui_service):
    return lambda: ui.show(UsagePage(ui_service), 680, 570)


def test_with_no_runs_it_says_so(ui, show_page):
    ui.sees(page := show_page(), "Nothing is kept for any project")
    ui.screenshot(page, "usage-empty")


def test_pending_changes_and_undo_go_only_when_ticked(ui, ui_service, project, show_page):
    def remaining():
        return {run.id for run in ui.wait(ui_service.history.list())}

    pinned, discarded, pending, applied = ui.wait(rewrite(ui_service, project, 4))
    [elsewhere] = ui.wait(rewrite(ui_service, project.with_name("<b>photos")))
    ui.wait(ui_service.history.set_pinned(pinned.id, True))
    ui.wait(ui_service.reviews.discard(discarded.id))
    ui.wait(ui_service.reviews.apply(applied.id))
    everything = remaining()
    ui.sees(page := show_page(), "<b>photos")
    ui.screenshot(page, "usage")
    assert unnamed_controls(page) == []

    ui.click(page, "Free up space")
    ui.sees(page, "Deleted 0 runs and freed 2")
    assert remaining() == everything

    ui.click(page, "Free the space kept for “project”")
    dialog = ui.dialog("Free the space kept for “project”")
    boxes = dialog.findChildren(QCheckBox)
    assert [box.isChecked() for box in boxes] == [False] * 3
    ui.press(next(box for box in boxes if "pending" in box.text()), "Space")
    ui.sees(dialog, "The pending changes of 1 run will be lost.")
    ui.screenshot(dialog, "usage-free")
    [since] = ui.wait(rewrite(ui_service, project))
    ui.click(dialog, "Free space")
    ui.sees(page, "Deleted 1 run and freed")
    assert remaining() == {*everything, since.id} - {pending.id}
    assert elsewhere.id in remaining()


def test_a_failure_to_measure_is_shown_and_can_be_tried_again(ui, ui_service, show_page, monkeypatch):
    async def fail():
        raise HelseError("The database is locked.")

    with monkeypatch.context() as patch:
        patch.setattr(ui_service.history, "usage", fail)
        ui.sees(page := show_page(), "The database is locked.")
    ui.click(page, "Try again")
    ui.sees(page, "Nothing is kept for any project")
